#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::cli {

// Each of these throws `usage_error`, with the text and what would work.

/// A whole number, where `64k`, `1M` and `2GiB` are powers of two.
std::uint64_t parse_count(std::string_view text, std::uint64_t least = 0, std::uint64_t most = INT64_MAX);
double parse_real(std::string_view text);
/// In hertz, where `48k` and `2.4MHz` are powers of ten.
double parse_frequency(std::string_view text);
/// In seconds, from `2`, `2s`, `10ms`, `75us`, `5m` and the like.
double parse_seconds(std::string_view text);
std::chrono::nanoseconds parse_duration(std::string_view text);

/// Throws `usage_error` for a name that is none of `known`, with the nearest of them or else a list.
[[noreturn]] void refuse_unknown(std::string_view kind, std::string_view name,
                                 const std::vector<std::string_view>& known);

}  // namespace sluice::cli
