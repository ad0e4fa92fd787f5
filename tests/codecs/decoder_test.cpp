#include <doctest/doctest.h>

#include <algorithm>

#include "codecs/decoders.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;
using sluice::stores::detail::frame_layout;

decoder kernels() { return on_gpu() ? decoder::kernels : decoder::kernels_on_host; }

frame_layout random_layout(std::mt19937_64& random) {
  const std::uint32_t value_bytes = 1U << random() % 5;
  const std::uint32_t number_bytes =
      value_bytes == 16 || (value_bytes > 1 && random() % 2 == 0) ? value_bytes / 2 : value_bytes;
  const std::uint32_t groups = random() % 3 == 0 ? 1024 / value_bytes : (1 + random() % 80) * 16 / value_bytes;
  const std::uint32_t block_bytes = random() % 20 == 0 ? 32768 : groups * 8 * value_bytes;
  const auto values = static_cast<std::uint32_t>((1024 + random() % (2 * block_bytes)) / value_bytes);
  return {value_bytes, random() % 2 == 0 ? 0 : number_bytes - 1, values * value_bytes, block_bytes};
}

/// Some frames, and in `values` all that they decode to.
packet_case random_frames(std::mt19937_64& random, byte_vector& values) {
  packet_case made{random_layout(random)};
  const frame_layout& layout = made.layout;
  for (std::uint64_t frames = 1 + random() % 3; frames > 0; --frames) {
    byte_vector own = varied_values(random, layout.bytes, layout.value_bytes);
    const std::uint64_t kind = random() % 8;
    made.frames.push_back({kind == 0  ? own
                           : kind < 4 ? encode_frame(own, layout.value_bytes, layout.block_bytes)
                                      : make_up_frame(random, own, layout.value_bytes, layout.block_bytes),
                           kind == 0});
    own = reversed(own, layout.byte_flip + 1);
    values.insert(values.end(), own.begin(), own.end());
  }
  made.bytes = values.size();
  made.misalignment = random() % 2 == 0 ? 0 : random() % 16;
  return made;
}

TEST_CASE("the kernels and liblz4 decode any stretch of any valid frames") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    byte_vector values;
    packet_case given = random_frames(random, values);
    if (seed % 2 == 0) {
      given.skip_bytes = random() % given.layout.bytes;
      given.bytes -=
          given.skip_bytes + random() % (given.layout.bytes - (given.frames.size() == 1 ? given.skip_bytes : 0));
    }
    for (const decoder which : {decoder::libraries, kernels()}) {
      const outcome got = decode_with(which, given);
      CHECK_FALSE(got.damaged_frame);
      CHECK(std::ranges::equal(got.values, std::span(values).subspan(given.skip_bytes, given.bytes)));
    }
  }
}

TEST_CASE("a damaged frame is reported, or else decodes as liblz4 has it, and spoils no other") {
  unsigned reported = 0;
  constexpr unsigned trials = 600;
  for (unsigned seed = 0; seed < trials / 6; ++seed) {
    std::mt19937_64 random(seed);
    byte_vector values;
    const packet_case sound = random_frames(random, values);
    for (unsigned trial = 0; trial < 6; ++trial) {
      CAPTURE(seed);
      CAPTURE(trial);
      packet_case given = sound;
      const std::size_t frame = random() % given.frames.size();
      spoil(random, given.frames[frame].bytes);
      const outcome got = decode_with(kernels(), given);
      const outcome reference = decode_with(decoder::libraries, given);
      CHECK(got.damaged_frame.value_or(frame) == frame);
      reported += got.damaged_frame ? 1 : 0;
      // On the host, the same code has met the sanitizers.
      CHECK(got.damaged_frame == decode_with(decoder::kernels_on_host, given).damaged_frame);
      if (!got.damaged_frame && !reference.damaged_frame) CHECK(got.values == reference.values);
      const std::size_t start = frame * given.layout.bytes;
      std::copy_n(&got.values[start], given.layout.bytes, &values[start]);
      CHECK(got.values == values);
      values = decode_with(decoder::libraries, sound).values;
    }
  }
  CHECK(reported > trials / 2);
}

TEST_CASE("each way to leave a block is refused") {
  const auto is_refused = [](byte_vector block) {
    byte_vector frame{0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0, 0, static_cast<std::uint8_t>(block.size())};
    frame.insert(frame.end(), block.begin(), block.end());
    return decode_with(kernels(), {{1, 0, 1024, 1024}, {{frame}}, 0, 1024}).damaged_frame.has_value();
  };
  // One literal, a match of 1,018 bytes, and five literals.
  CHECK_FALSE(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 234, 0x50, 1, 2, 3, 4, 5}));
  CHECK(is_refused({0x1F, 7, 0, 0, 255, 255, 255, 234, 0x50, 1, 2, 3, 4, 5}));          // An offset of 0.
  CHECK(is_refused({0x1F, 7, 2, 0, 255, 255, 255, 234, 0x50, 1, 2, 3, 4, 5}));          // One from before the start.
  CHECK(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 233, 0x50, 1, 2, 3, 4, 5}));          // A byte too few.
  CHECK(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 235, 0x50, 1, 2, 3, 4, 5}));          // A byte too many.
  CHECK(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 255, 255, 0, 0x50, 1, 2, 3, 4, 5}));  // A match far too long.
  CHECK(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 234, 0x50, 1, 2, 3, 4}));             // Literals past the end.
  CHECK(is_refused({0x1F, 7, 1, 0, 255, 255, 255, 239}));                               // No literals at the end.
  CHECK(is_refused(byte_vector(200, 255)));                                             // A length without an end.
  CHECK(is_refused({}));
}

}  // namespace
