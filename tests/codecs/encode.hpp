#pragma once

// Makes frames of filter 32008 the slow and plain way, and LZ4 blocks that no compressor would.

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace test {

using byte_vector = std::vector<std::uint8_t>;

/// Noise, small counts, runs and repeats, in stretches, so that LZ4 has use for all its means.
byte_vector varied_values(std::mt19937_64& random, std::size_t bytes, std::size_t value_bytes);

byte_vector encode_frame(std::span<const std::uint8_t> values, std::size_t value_bytes, std::size_t block_bytes);

/// Random valid sequences that append so many bytes to `planes`, which is empty.
byte_vector make_up_block(std::mt19937_64& random, std::size_t bytes, byte_vector& planes);

/// A frame whose blocks are random valid sequences, with every kind of length and offset. Fills in what it stands for.
byte_vector make_up_frame(std::mt19937_64& random, std::span<std::uint8_t> values, std::size_t value_bytes,
                          std::size_t block_bytes);

/// Changes a few bytes, cuts it short, or both.
void spoil(std::mt19937_64& random, byte_vector& frame);

/// Changes the byte order of numbers of that size.
byte_vector reversed(byte_vector numbers, std::size_t number_bytes);

}  // namespace test
