#pragma once

// One output whose parts several processes write. Only the process that opened it commits it.

#include <functional>

#include "sluice/io/writer.hpp"

namespace sluice::io::detail {

/// What the others need, or nothing if only this process can write it.
std::string invite_to_parts(writer& whole);

/// A writer for `write_at`, and then `leave`. For a store it calls `open`, which must do what made `whole`.
/// Two processes may write the same part, even after the commit, and either may die meanwhile.
std::unique_ptr<writer> open_part(const std::string& invitation, const std::function<std::unique_ptr<writer>()>& open);

/// Takes what `leave` gave for a part, once for each.
void take_over_part(writer& whole, const std::string& invitation, std::span<const std::byte> left);

}  // namespace sluice::io::detail
