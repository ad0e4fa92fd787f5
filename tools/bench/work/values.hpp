#pragma once

// Making and checking large arrays, on all cores.

#include <cstdint>
#include <cstring>
#include <span>

#include "harness/measure.hpp"

namespace bench {

/// Bits that look random, and depend on `index` alone.
constexpr std::uint32_t noise(std::size_t index) {
  const std::uint32_t mixed = static_cast<std::uint32_t>(index) * 0x9E3779B1U;
  return (mixed ^ (mixed >> 15U)) * 0x85EBCA77U;
}

/// From 0 to 256, with enough digits for the order of additions to show.
constexpr float noise_value(std::size_t index) {
  return static_cast<float>(static_cast<std::int32_t>(noise(index) >> 8U)) / 65536;
}

/// From -1 to 1, in steps of 2^-23, so that sums in 64 bits are exact in any order.
constexpr float signed_noise(std::size_t index) { return noise_value(index) / 128 - 1; }

inline constexpr auto noise_byte = [](std::size_t index) { return static_cast<std::byte>(noise(index) >> 24U); };

template <class T, class Formula>
std::span<T> fill_with(std::span<T> values, Formula value_at) {
  on_all_cores(values.size(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; ++at) values[at] = value_at(at);
  });
  return values;
}

/// Throws unless `is_right(index)` holds for every index below `count`.
template <class Predicate>
void require_each(std::size_t count, Predicate is_right, const char* otherwise) {
  on_all_cores(count, [&](std::size_t begin, std::size_t end) {
    unsigned wrong = 0;  // Without an early exit, the loop is vectorized.
    for (std::size_t at = begin; at < end; ++at) wrong |= is_right(at) ? 0U : 1U;
    require(wrong == 0, otherwise);
  });
}

/// Fills with bytes that no run gives: as floats they are NaN.
template <class T>
void poison(std::span<T> output) {
  if (output.empty()) return;
  on_all_cores(output.size(), [&](std::size_t begin, std::size_t end) {
    std::memset(static_cast<void*>(output.data() + begin), 0xFF, (end - begin) * sizeof(T));
  });
}

template <class T>
expectation expect_copy(std::span<T> original, std::span<T> copy) {
  const auto is_same = [=](std::size_t at) { return copy[at] == original[at]; };
  return {[=] { poison(copy); }, [=] { require_each(copy.size(), is_same, "the data changed on its way"); }};
}

}  // namespace bench
