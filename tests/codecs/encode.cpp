#include "codecs/encode.hpp"

#include <lz4.h>

#include <algorithm>

namespace test {
namespace {

void append_big_endian(byte_vector& to, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) to.push_back(static_cast<std::uint8_t>(number >> 8 * bytes));
}

/// Calls `pair(bit of the values, bit of the planes)` for each bit of a block.
template <class Pair>
void for_each_bit(std::size_t bytes, std::size_t value_bytes, Pair pair) {
  const std::size_t values = bytes / value_bytes;
  for (std::size_t value = 0; value < values; ++value) {
    for (std::size_t bit = 0; bit < 8 * value_bytes; ++bit) pair(8 * value * value_bytes + bit, bit * values + value);
  }
}

void copy_bit(const std::uint8_t* from, std::size_t from_bit, std::uint8_t* to, std::size_t to_bit) {
  to[to_bit / 8] |= (from[from_bit / 8] >> from_bit % 8 & 1U) << to_bit % 8;
}

/// `compress(first byte, bytes)` gives a block.
template <class Compress>
byte_vector frame_of(std::span<const std::uint8_t> values, std::size_t value_bytes, std::size_t block_bytes,
                     Compress compress) {
  byte_vector frame;
  append_big_endian(frame, values.size(), 8);
  append_big_endian(frame, block_bytes, 4);
  const std::size_t shuffled = values.size() - values.size() % (8 * value_bytes);
  for (std::size_t at = 0; at < shuffled; at += block_bytes) {
    const byte_vector block = compress(at, std::min(block_bytes, shuffled - at));
    append_big_endian(frame, block.size(), 4);
    frame.insert(frame.end(), block.begin(), block.end());
  }
  frame.insert(frame.end(), values.begin() + static_cast<std::ptrdiff_t>(shuffled), values.end());
  return frame;
}

/// Each power of two is as likely as another.
std::size_t up_to(std::mt19937_64& random, std::size_t most) {
  return random() % (std::min(most, std::size_t{1} << random() % 14) + 1);
}

void append_length(byte_vector& block, std::size_t length) {
  if (length < 15) return;
  for (length -= 15; length >= 255; length -= 255) block.push_back(255);
  block.push_back(static_cast<std::uint8_t>(length));
}

}  // namespace

/// The format wants the last match to start 12 bytes before the end or sooner, and 5 literals after it.
byte_vector make_up_block(std::mt19937_64& random, std::size_t bytes, byte_vector& planes) {
  byte_vector block;
  const std::size_t longest = random() % 2 == 0 ? 20 : bytes;
  for (;;) {
    std::size_t literals = std::max<std::size_t>(up_to(random, longest), planes.empty() ? 1 : 0);
    const bool is_last = planes.size() + literals + 12 > bytes;
    if (is_last) literals = bytes - planes.size();
    const std::size_t extra = is_last ? 0 : up_to(random, std::min(longest, bytes - planes.size() - literals - 9));
    block.push_back(std::min<std::size_t>(literals, 15) << 4U | std::min<std::size_t>(extra, 15));
    append_length(block, literals);
    while (literals-- > 0) block.push_back(planes.emplace_back(random()));
    if (is_last) return block;
    const std::size_t offset = 1 + up_to(random, planes.size() - 1);
    block.insert(block.end(), {static_cast<std::uint8_t>(offset), static_cast<std::uint8_t>(offset >> 8U)});
    append_length(block, extra);
    for (std::size_t copied = 0; copied < extra + 4; ++copied) planes.push_back(planes[planes.size() - offset]);
  }
}

byte_vector varied_values(std::mt19937_64& random, std::size_t bytes, std::size_t value_bytes) {
  byte_vector values(bytes);
  for (std::size_t at = 0; at < bytes;) {
    const std::size_t end = std::min(bytes, at + (1 + random() % 5000) * value_bytes);
    for (const std::uint64_t kind = random() % 4; at < end; ++at) {
      const bool is_small = at % value_bytes == 0 && random() % 8 == 0;
      values[at] = kind == 0 ? random() : kind == 1 ? 255 : is_small ? random() % (2 * kind) : 0;
    }
  }
  return values;
}

byte_vector encode_frame(std::span<const std::uint8_t> values, std::size_t value_bytes, std::size_t block_bytes) {
  return frame_of(values, value_bytes, block_bytes, [&](std::size_t at, std::size_t bytes) {
    byte_vector planes(bytes);
    for_each_bit(bytes, value_bytes, [&](auto from, auto to) { copy_bit(&values[at], from, planes.data(), to); });
    byte_vector block(LZ4_compressBound(static_cast<int>(bytes)));
    block.resize(LZ4_compress_default(reinterpret_cast<const char*>(planes.data()),
                                      reinterpret_cast<char*>(block.data()), static_cast<int>(bytes),
                                      static_cast<int>(block.size())));
    return block;
  });
}

byte_vector make_up_frame(std::mt19937_64& random, std::span<std::uint8_t> values, std::size_t value_bytes,
                          std::size_t block_bytes) {
  for (std::uint8_t& each : values) each = random();
  return frame_of(values, value_bytes, block_bytes, [&](std::size_t at, std::size_t bytes) {
    byte_vector planes;
    byte_vector block = make_up_block(random, bytes, planes);
    std::fill_n(&values[at], bytes, 0);
    for_each_bit(bytes, value_bytes, [&](auto to, auto from) { copy_bit(planes.data(), from, &values[at], to); });
    return block;
  });
}

void spoil(std::mt19937_64& random, byte_vector& frame) {
  const std::uint64_t kind = random() % 8;
  for (std::uint64_t changes = kind == 0 ? 0 : 1 + random() % 4; changes > 0; --changes) {
    const std::size_t at = kind < 4 ? up_to(random, frame.size() - 1) : random() % frame.size();
    const std::size_t count = std::min<std::size_t>(kind == 7 ? random() % 300 : 1, frame.size() - at);
    std::fill_n(&frame[at], count, kind == 6 ? 0 : kind == 7 ? 255 : random());
  }
  if (kind <= 1) frame.resize(frame.size() - 1 - up_to(random, frame.size() - 1));
}

byte_vector reversed(byte_vector numbers, std::size_t number_bytes) {
  for (std::size_t at = 0; at < numbers.size(); at += number_bytes)
    std::reverse(&numbers[at], &numbers[at] + number_bytes);
  return numbers;
}

}  // namespace test
