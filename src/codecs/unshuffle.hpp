#pragma once

// The shuffles of bytes and of bits, on the CPU.

#include <cstddef>
#include <span>

namespace sluice::stores::detail {

/// `planes` has the first byte of every value, then the second, and so on. Bytes after the last whole value stay.
void unshuffle_bytes(const std::byte* planes, unsigned value_bytes, std::span<std::byte> into);
/// `planes` has the lowest bit of every value, then the next, and so on. The values are a multiple of eight, and have
/// 1, 2, 4, 8 or 16 bytes.
void unshuffle_bits(const std::byte* planes, unsigned value_bytes, std::span<std::byte> into);
/// The other way, for whole values of those sizes.
void shuffle_bytes(std::span<const std::byte> values, unsigned value_bytes, std::byte* planes);
void shuffle_bits(std::span<const std::byte> values, unsigned value_bytes, std::byte* planes);
/// Changes the byte order of numbers of 1, 2, 4 or 8 bytes.
void reverse_bytes(std::span<std::byte> numbers, unsigned number_bytes);

}  // namespace sluice::stores::detail
