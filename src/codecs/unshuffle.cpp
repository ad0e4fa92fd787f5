#include "codecs/unshuffle.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "codecs/value_size.hpp"

namespace sluice::stores::detail {
namespace {

// Every processor that CUDA runs on has vectors of this size.
constexpr std::size_t lanes = 16;
using byte_vector [[gnu::vector_size(lanes)]] = std::uint8_t;
using word_vector [[gnu::vector_size(lanes)]] = std::uint32_t;

/// Transposes: the result has the first byte of every row, then the second, and so on. With `lanes` for `Ways` it
/// undoes that.
template <std::size_t Ways, std::size_t Rows>
[[gnu::always_inline]] inline void interleave(byte_vector (&rows)[Rows]) {
#pragma GCC unroll 7
  for (std::size_t mixed = 1; Rows > 1 && mixed < Ways; mixed *= 2) {
    byte_vector next[Rows];
#pragma GCC unroll 8
    for (std::size_t row = 0; row < Rows / 2; ++row) {
      const byte_vector a = rows[row];
      const byte_vector b = rows[row + Rows / 2];
      next[2 * row] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      next[2 * row + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (std::size_t row = 0; row < Rows; ++row) rows[row] = next[row];
  }
}

/// In every lane, transposes the 8 by 8 bits of eight rows that lie `Stride` apart.
template <std::size_t Stride>
[[gnu::always_inline]] inline void transpose_bits(byte_vector* rows) {
  constexpr std::array<std::uint32_t, 3> masks{0x55555555, 0x33333333, 0x0F0F0F0F};
#pragma GCC unroll 3
  for (unsigned round = 0; round < masks.size(); ++round) {
    const unsigned distance = 1U << round;
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; ++row) {
      if ((row & distance) != 0) continue;
      byte_vector& low = rows[row * Stride];
      byte_vector& high = rows[(row + distance) * Stride];
      const word_vector different = ((word_vector(low) >> distance) ^ word_vector(high)) & masks[round];
      low ^= byte_vector(different << distance);
      high ^= byte_vector(different);
    }
  }
}

template <class Step>
[[gnu::always_inline]] inline void in_vectors(std::size_t columns, const Step& step) {
  const std::size_t whole = columns - columns % lanes;
  for (std::size_t column = 0; column < whole; column += lanes) step(column, std::integral_constant<size_t, lanes>());
  if (whole != columns) step(whole, columns - whole);
}

/// Turns `Planes` rows of `columns` bytes into values, a vector of each row at a time.
template <std::size_t Planes, std::size_t ValueBytes>
void unshuffle(const std::byte* planes, std::size_t columns, std::byte* into) {
  constexpr bool of_bits = Planes != ValueBytes;
  const auto step = [&](std::size_t column, auto count) {
    byte_vector rows[Planes];
#pragma GCC unroll 16
    for (std::size_t plane = 0; plane < Planes; ++plane) {
      byte_vector row{};
      std::memcpy(&row, planes + plane * columns + column, count);
      rows[of_bits ? plane % 8 * ValueBytes + plane / 8 : plane] = row;
    }
    if constexpr (of_bits) {
#pragma GCC unroll 2
      for (std::size_t byte = 0; byte < ValueBytes; ++byte) transpose_bits<ValueBytes>(rows + byte);
    }
    interleave<Planes>(rows);
    std::memcpy(into + column * Planes, rows, count * Planes);
  };
  in_vectors(columns, step);
}

template <std::size_t Planes, std::size_t ValueBytes>
void shuffle(const std::byte* values, std::size_t columns, std::byte* planes) {
  constexpr bool of_bits = Planes != ValueBytes;
  const auto step = [&](std::size_t column, auto count) {
    byte_vector rows[Planes]{};
    std::memcpy(rows, values + column * Planes, count * Planes);
    interleave<lanes>(rows);
    if constexpr (of_bits) {
      for (std::size_t byte = 0; byte < ValueBytes; ++byte) transpose_bits<ValueBytes>(rows + byte);
    }
    for (std::size_t plane = 0; plane < Planes; ++plane) {
      std::memcpy(planes + plane * columns + column, &rows[of_bits ? plane % 8 * ValueBytes + plane / 8 : plane],
                  count);
    }
  };
  in_vectors(columns, step);
}

template <class Number, class Swap>
void swap_each(std::span<std::byte> numbers, Swap swap) {
  for (std::size_t at = 0; at < numbers.size(); at += sizeof(Number)) {
    Number number;
    std::memcpy(&number, numbers.data() + at, sizeof number);
    number = swap(number);
    std::memcpy(numbers.data() + at, &number, sizeof number);
  }
}

}  // namespace

void unshuffle_bytes(const std::byte* planes, unsigned value_bytes, std::span<std::byte> into) {
  const std::size_t values = into.size() / value_bytes;
  if (is_value_size(value_bytes)) {
    with_value_size(value_bytes, [&](auto size) { unshuffle<size(), size()>(planes, values, into.data()); });
  } else {
    for (std::size_t value = 0; value < values; ++value) {
      for (unsigned byte = 0; byte < value_bytes; ++byte)
        into[value * value_bytes + byte] = planes[byte * values + value];
    }
  }
  std::copy(planes + values * value_bytes, planes + into.size(), into.data() + values * value_bytes);
}

void unshuffle_bits(const std::byte* planes, unsigned value_bytes, std::span<std::byte> into) {
  with_value_size(value_bytes,
                  [&](auto size) { unshuffle<8 * size(), size()>(planes, into.size() / (8 * size()), into.data()); });
}

void shuffle_bytes(std::span<const std::byte> values, unsigned value_bytes, std::byte* planes) {
  with_value_size(value_bytes,
                  [&](auto size) { shuffle<size(), size()>(values.data(), values.size() / size(), planes); });
}

void shuffle_bits(std::span<const std::byte> values, unsigned value_bytes, std::byte* planes) {
  with_value_size(value_bytes,
                  [&](auto size) { shuffle<8 * size(), size()>(values.data(), values.size() / (8 * size()), planes); });
}

void reverse_bytes(std::span<std::byte> numbers, unsigned number_bytes) {
  if (number_bytes == 2) swap_each<std::uint16_t>(numbers, [](std::uint16_t each) { return __builtin_bswap16(each); });
  if (number_bytes == 4) swap_each<std::uint32_t>(numbers, [](std::uint32_t each) { return __builtin_bswap32(each); });
  if (number_bytes == 8) swap_each<std::uint64_t>(numbers, [](std::uint64_t each) { return __builtin_bswap64(each); });
}

}  // namespace sluice::stores::detail
