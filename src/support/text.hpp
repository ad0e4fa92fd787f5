#pragma once

// Counts and quantities for people to read, whatever the locale. This header includes no fmt, so nvcc may see it.

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

enum class digit_style {
  plain,    ///< `65536`
  grouped,  ///< `65,536`
};

/// `1 byte`, `3 bytes`.
std::string counted(std::uint64_t count, std::string_view noun, digit_style style = digit_style::plain);

/// The prefix for 1000 to the power of `thousands`, from -4 (`p`) to 5 (`P`).
std::string_view si_prefix(int thousands);

enum class si_style {
  table,     ///< Trailing zeros are kept, so that columns line up: `48.0 GB/s`, `75.0 µs`.
  sentence,  ///< ASCII, as short as it can be, and never in kiloseconds: `48 GB/s`, `75 us`, `7200 s`.
};

/// A value of 0 or more, in three figures and with an SI prefix before `unit`.
std::string with_si_prefix(double value, std::string_view unit, si_style style = si_style::table);

}  // namespace sluice
