#include <blosc.h>
#include <doctest/doctest.h>

#include <algorithm>

#include "codecs/decoders.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;
using sluice::stores::detail::frame_layout;

decoder device_code() { return on_gpu() ? decoder::kernels : decoder::kernels_on_host; }

byte_vector compressed(std::mt19937_64& random, const byte_vector& values, std::size_t value_bytes) {
  byte_vector frame(values.size() + BLOSC_MAX_OVERHEAD);
  const std::size_t stated_bytes = random() % 6 == 0 ? 1 + random() % 20 : value_bytes;
  frame.resize(blosc_compress_ctx(static_cast<int>(random() % 10), static_cast<int>(random() % 3), stated_bytes,
                                  values.size(), values.data(), frame.data(), frame.size(),
                                  random() % 4 == 0 ? "lz4hc" : "lz4", random() % 2 == 0 ? 0 : random() % 9000, 1));
  return frame;
}

/// One block that is neither shuffled nor split, of sequences that no compressor would make.
byte_vector made_up(std::mt19937_64& random, byte_vector& values) {
  const std::size_t bytes = values.size();
  byte_vector block;
  do {
    values.clear();
    block = make_up_block(random, bytes, values);
  } while (block.size() == bytes);
  byte_vector frame{2, 1, 0x30, 1};
  for (const std::size_t number : {bytes, bytes, block.size() + 24, std::size_t{20}, block.size()}) {
    for (unsigned byte = 0; byte < 4; ++byte) frame.push_back(static_cast<std::uint8_t>(number >> 8 * byte));
  }
  frame.insert(frame.end(), block.begin(), block.end());
  return frame;
}

/// Frames that differ in all that their headers may state, and in `values` all that they decode to.
packet_case random_buffers(std::mt19937_64& random, byte_vector& values) {
  const std::uint32_t value_bytes = 1U << random() % 5;
  const auto count =
      static_cast<std::uint32_t>((1024 + random() % (random() % 16 == 0 ? 300'000 : 9000)) / value_bytes);
  packet_case made{{value_bytes, random() % 3 != 0 ? 0 : std::min(value_bytes, 8U) - 1,
                    (random() % 2 == 0 ? count : count / 8 * 8) * value_bytes, 1U << (10 + random() % 8), true}};
  for (std::uint64_t frames = 1 + random() % 2; frames > 0; --frames) {
    byte_vector own = varied_values(random, made.layout.bytes, value_bytes);
    const std::uint64_t kind = random() % 8;
    made.frames.push_back({kind == 0  ? own
                           : kind < 3 ? made_up(random, own)
                                      : compressed(random, own, value_bytes),
                           kind == 0});
    own = reversed(own, made.layout.byte_flip + 1);
    values.insert(values.end(), own.begin(), own.end());
  }
  made.bytes = values.size();
  made.misalignment = random() % 2 == 0 ? 0 : random() % 16;
  return made;
}

TEST_CASE("the kernels and c-blosc decode any stretch of any buffers with LZ4") {
  for (unsigned seed = 0; seed < (on_gpu() ? 1500 : 250); ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    byte_vector values;
    packet_case given = random_buffers(random, values);
    if (seed % 2 == 0) {
      given.skip_bytes = random() % (given.layout.bytes / 2);
      given.bytes -= given.skip_bytes + random() % (given.layout.bytes / 2);
    }
    for (const decoder which : {decoder::libraries, device_code()}) {
      const outcome got = decode_with(which, given);
      CHECK_FALSE(got.damaged_frame);
      CHECK(std::ranges::equal(got.values, std::span(values).subspan(given.skip_bytes, given.bytes)));
    }
  }
}

TEST_CASE("a damaged buffer is reported, or else decodes as c-blosc has it, and spoils no other") {
  unsigned reported = 0;
  constexpr unsigned trials = 250;
  for (unsigned seed = 0; seed < trials; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    byte_vector values;
    packet_case given = random_buffers(random, values);
    spoil(random, given.frames[0].bytes);
    const outcome got = decode_with(device_code(), given);
    const outcome reference = decode_with(decoder::libraries, given);
    CHECK(got.damaged_frame.value_or(0) == 0);
    reported += got.damaged_frame ? 1 : 0;
    if (!got.damaged_frame && !reference.damaged_frame) CHECK(got.values == reference.values);
    CHECK(std::equal(values.begin() + given.layout.bytes, values.end(), got.values.begin() + given.layout.bytes));
  }
  CHECK(reported > trials / 2);
}

TEST_CASE("the libraries decode what the encoders make") {
  for (unsigned seed = 0; seed < (on_gpu() ? 600 : 60); ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const std::uint32_t value_bytes = 1U << random() % 5;
    const auto rest = static_cast<std::uint32_t>(random() % (random() % 2 == 0 ? 40 : 20'000) / value_bytes);
    const frame_layout layout{value_bytes, 0, 8192 + rest * value_bytes, 8192, seed % 2 == 0};
    const byte_vector values = varied_values(random, std::size_t{2} * layout.bytes, value_bytes);
    for (const decoder which : {decoder::libraries, device_code()}) {
      const packet_case made{layout, encode_with(which, layout, values, random() % 16), 0, values.size()};
      const outcome got = decode_with(decoder::libraries, made);
      CHECK_FALSE(got.damaged_frame);
      CHECK(got.values == values);
    }
  }
}

TEST_CASE("the kernels compress counts nearly as well as c-blosc") {
  std::mt19937_64 random(1);
  for (const double mean : {0.01, 1.0, 100.0}) {
    std::poisson_distribution<int> count(mean);
    byte_vector values(256 << 10);
    for (std::size_t at = 0; at < values.size(); at += 2) values[at] = static_cast<std::uint8_t>(count(random));
    const frame_layout layout{2, 0, 256 << 10, 8192, true};
    const auto size_with = [&](decoder which) {
      return static_cast<double>(encode_with(which, layout, values, 0)[0].bytes.size());
    };
    CAPTURE(mean);
    // Each of their smaller blocks has a start, a length, and an end that LZ4 does not compress.
    CHECK(size_with(device_code()) < 1.15 * size_with(decoder::libraries) + 16 * layout.blocks());
  }
}

}  // namespace
