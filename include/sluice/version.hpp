#pragma once

namespace sluice {

/// The library's version, as `major.minor.patch`.
const char* version() noexcept;

}  // namespace sluice
