#include "sluice/stores/frames.hpp"

#include <blosc.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "codecs/encode.hpp"
#include "sluice/device/simulator.hpp"
#include "sluice/flow/fir.hpp"
#include "sluice/flow/on_host.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/runtime/checkpoint.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "support/devices.hpp"

namespace {

using namespace sluice;
using test::byte_vector;

constexpr std::size_t frame_values = 5003;
constexpr stores::frame_format format{{io::sample_type::u16}, frame_values};

/// The same frames by position and in order.
class recording final : public stores::frame_store, public stores::frame_feed {
 public:
  explicit recording(std::size_t frames, std::uint64_t seed = 1) {
    std::mt19937_64 random(seed);
    values = test::varied_values(random, frames * frame_values * 2, 2);
    for (std::uint8_t& each : values) each &= 0xBFU;  // So that they can also be read as finite floats.
    for (std::size_t frame = 0; frame < frames; ++frame) {
      stored.push_back(
          test::encode_frame(std::span(values).subspan(frame * frame_values * 2, frame_values * 2), 2, 8192));
      stored_bytes += stored.back().size();
    }
  }

  [[nodiscard]] std::uint64_t count() const override { return stored.size(); }
  [[nodiscard]] place find(std::uint64_t frame) override { return {frame, stored[frame].size()}; }
  void read(std::uint64_t, const place& found, std::size_t skip, std::span<std::byte> into) override {
    std::ranges::copy(std::as_bytes(std::span(stored[found.offset])).subspan(skip, into.size()), into.begin());
  }

  /// A frame comes in two halves, with a pause between them.
  std::optional<std::size_t> receive(std::span<std::byte> into, source::time_point, const std::stop_token&) override {
    if (halves_ == 2 * stored.size()) return std::nullopt;
    const byte_vector& frame = stored[halves_ / 2];
    const bool is_second = halves_++ % 2 == 1;
    const std::size_t skip = is_second ? frame.size() / 2 : 0;
    read(0, {(halves_ - 1) / 2}, skip, into.subspan(skip, is_second ? frame.size() - skip : frame.size() / 2));
    return is_second ? frame.size() : 0;
  }

  std::unique_ptr<source> open(bool in_order, const stores::frame_format& as = format) {
    halves_ = 0;
    return in_order ? stores::open_frames(static_cast<frame_feed&>(*this), as)
                    : stores::open_frames(static_cast<frame_store&>(*this), as);
  }

  byte_vector values;
  std::vector<byte_vector> stored;
  std::size_t stored_bytes = 0;

 private:
  std::size_t halves_ = 0;
};

signal<std::uint8_t> as_numbers(const signal<std::byte>& bytes) { return signal<std::uint8_t>(wire_of(bytes)); }

auto copy_of(std::size_t width) {
  const signal<std::byte> bytes = input<std::byte>("frames", width);
  return pipeline(inputs(bytes), outputs(as_numbers(bytes)));
}

std::uint64_t uploaded_bytes(const report& done) {
  return std::ranges::find(done.parts, part::kind::upload, &part::what)->bytes;
}

TEST_CASE("frames give their values, whatever the items and the schedule") {
  recording frames(12);
  for (const bool in_order : {false, true}) {
    for (const std::size_t width : {std::size_t{1}, std::size_t{24}, 2 * frame_values, 6 * frame_values}) {
      CAPTURE(in_order);
      CAPTURE(width);
      const auto copy = copy_of(width);
      test::for_random_schedules(width, 8, frames.values.size() / width, [&](const schedule& how) {
        byte_vector got;
        copy.run({*frames.open(in_order)}, {got}, how);
        CHECK(got == frames.values);
      });
    }
  }
}

TEST_CASE("frames may be buffers of Blosc") {
  recording frames(5);
  for (std::size_t frame = 0; frame < frames.count(); ++frame) {
    byte_vector& stored = frames.stored[frame] = byte_vector(2 * frame_values + BLOSC_MAX_OVERHEAD);
    stored.resize(blosc_compress_ctx(5, BLOSC_SHUFFLE, 2, 2 * frame_values, &frames.values[frame * 2 * frame_values],
                                     stored.data(), stored.size(), "lz4", 0, 1));
  }
  const stores::frame_format blosc{format.type, frame_values, 0, stores::frame_codec::blosc_lz4};
  for (const bool in_order : {false, true}) {
    for (const device& on : test::devices()) {
      byte_vector got;
      copy_of(2).run({*frames.open(in_order, blosc)}, {got}, {.device = on});
      CHECK(got == frames.values);
    }
  }
}

TEST_CASE("no stretch of joined parts touches more frames than their sizes say") {
  constexpr std::size_t frame_bytes = 16;
  std::mt19937_64 random(1);
  for (unsigned trial = 0; trial < 100; ++trial) {
    std::vector<std::size_t> frame_at;  // Of each byte. Parts start anywhere in a frame, as ranges do.
    std::vector<framed_part> lists(1 + random() % 3);
    for (framed_part& list : lists) {
      std::vector<framed_part> parts(1 + random() % 5, {frame_sizes{.decoded_bytes = frame_bytes}});
      for (framed_part& part : parts) {
        const std::size_t first = (frame_at.empty() ? 0 : frame_at.back() + 1) * frame_bytes + random() % frame_bytes;
        list.bytes += part.bytes = frame_bytes / 4 + random() % 40;
        for (std::size_t at = first; at < first + part.bytes; ++at) frame_at.push_back(at / frame_bytes);
      }
      list.frames = joined_sizes(parts);
    }
    const frame_sizes joined = joined_sizes(lists).value();
    bool holds = true;
    for (std::size_t first = 0; first < frame_at.size(); ++first) {
      for (std::size_t last = first; last < frame_at.size(); ++last) {
        holds &= frame_at[last] - frame_at[first] < joined.most_frames(last + 1 - first);
      }
    }
    CHECK(holds);
  }
  const framed_part one{frame_sizes{.decoded_bytes = frame_bytes}, 100};
  CHECK_FALSE(joined_sizes(std::array{one, framed_part{frame_sizes{.decoded_bytes = frame_bytes, .codec = 1}, 100}}));
  CHECK_FALSE(joined_sizes(std::array{one, framed_part{std::nullopt, 100}}));
}

/// Its items are two values, so every other frame starts within one.
auto smoother() {
  const signal<float> x = input<float>("x", 2);
  return pipeline(inputs(x), outputs(fir(x, table(std::vector<float>(300, 0.25F)))));
}

TEST_CASE("a stage with history gets the same values across chunks and devices") {
  recording frames(12);
  const auto smooth = smoother();
  std::vector<float> expected;
  std::vector<std::uint16_t> counts(frames.values.size() / 2);
  std::memcpy(counts.data(), frames.values.data(), frames.values.size());
  const std::vector<float> x(counts.begin(), counts.end());
  smooth.run({x}, {expected}, {.device = test::accelerator()});
  const device two = test::on_gpu() ? device::cuda() : device::several({test::accelerator(1), test::accelerator(2)});
  for (const bool in_order : {false, true}) {
    for (const device& on : {test::accelerator(), two}) {
      std::vector<float> got;
      const report done = smooth.run({*frames.open(in_order)}, {got}, {.device = on, .chunk = 3001});
      CHECK(got == expected);
      CHECK(uploaded_bytes(done) != done.input_bytes);
    }
  }

  const std::unique_ptr<source> stored = frames.open(false);
  std::vector<float> got(expected.size());
  for (const extent range : smooth.split(got.size() / 2, 5)) {
    (void)smooth.run_range(range, std::array{any_input(*stored)}, std::array{any_output(std::span(got))},
                           {.device = test::accelerator()});
  }
  CHECK(got == expected);
}

TEST_CASE("a run goes on from a checkpoint within a frame") {
  recording frames(12);
  const auto smooth = smoother();
  for (const bool in_order : {false, true}) {
    std::vector<std::vector<std::byte>> saved;
    schedule how{.device = test::accelerator(), .chunk = 4001, .max_delay = std::chrono::hours(1)};
    how.on_checkpoint = [&](std::span<const std::byte> taken) { saved.emplace_back(taken.begin(), taken.end()); };
    how.checkpoint_every = {};
    std::vector<float> expected;
    smooth.run({*frames.open(in_order)}, {expected}, how);

    how = {.device = test::accelerator(), .chunk = 2800};
    how.resume = saved.at(3);
    std::vector<float> got(expected.data(), expected.data() + 2 * inspect_checkpoint(saved[3]).outputs.at(0));
    smooth.run({*frames.open(in_order)}, {got}, how);
    CHECK(got == expected);
  }
}

TEST_CASE("compressed inputs go beside each other, and beside one that the host reads") {
  recording first(6, 1);
  recording second(6, 2);
  recording third(6, 3);
  const auto a = input<std::byte>("a", 4);
  const auto b = input<std::byte>("b", 4);
  const auto c = input<std::byte>("c", 4);
  const auto same = [](std::uint64_t, std::span<const std::byte> in, std::span<std::byte> out) {
    std::ranges::copy(in, out.begin());
  };
  const pipeline copy{inputs(a, b, c), outputs(as_numbers(a), as_numbers(b),
                                               as_numbers(on_host<std::byte>("same", order::serial, same, c)))};
  for (const unsigned in_order : {0, 1, 3, 6, 7}) {
    CAPTURE(in_order);
    std::array<byte_vector, 3> got;
    copy.run({*first.open((in_order & 1U) != 0), *second.open((in_order & 2U) != 0), *third.open((in_order & 4U) != 0)},
             {got[0], got[1], got[2]}, {.device = test::accelerator(), .chunk = 2700});
    CHECK(got == std::array{first.values, second.values, third.values});
  }
}

TEST_CASE("a run takes a feed from where it stands") {
  recording frames(5);
  const std::unique_ptr<source> feed = frames.open(true);
  std::array<std::byte, 6> start{};
  while (feed->read(start, source::time_point::max(), {}) == 0) {
  }
  byte_vector got;
  copy_of(2).run({*feed}, {got}, {.device = test::accelerator()});
  CHECK(got == byte_vector(frames.values.begin() + start.size(), frames.values.end()));
}

TEST_CASE("big-endian frames give native values") {
  recording frames(3);
  for (const device& each : test::devices()) {
    byte_vector got;
    copy_of(2).run({*frames.open(false, {{io::sample_type::u16, std::endian::big}, frame_values})}, {got},
                   {.device = each});
    CHECK(got == test::reversed(frames.values, 2));
  }
}

TEST_CASE("the CPU decodes a frame once, however its threads share it") {
  recording frames(40);
  const std::unique_ptr<source> from = frames.open(false);
  byte_vector got;
  const report done = copy_of(1).run({*from}, {got}, {.device = device::cpu(), .chunk = 999, .threads = 4});
  CHECK(got == frames.values);
  CHECK(done.stored_bytes == frames.stored_bytes);
}

TEST_CASE("only the stored bytes cross the link, and the report has them") {
  recording frames(12);
  for (const bool in_order : {false, true}) {
    CAPTURE(in_order);
    byte_vector got;
    const report done =
        copy_of(2).run({*frames.open(in_order)}, {got},
                       {.device = test::accelerator(), .chunk = 3 * frame_values, .max_delay = std::chrono::hours(1)});
    CHECK(done.input_bytes == frames.values.size());
    CHECK(done.stored_bytes == frames.stored_bytes);
    CHECK(uploaded_bytes(done) == frames.stored_bytes + 32 * frames.count());
  }
}

TEST_CASE("a chunk that is left to sluice is whole frames") {
  recording frames(300);
  byte_vector got;
  const report done = copy_of(2).run({*frames.open(false)}, {got}, {.device = test::accelerator()});
  CHECK(got == frames.values);
  CHECK(done.stored_bytes == frames.stored_bytes);
  CHECK((done.chunk % frame_values == 0 || done.chunks == 1));
}

TEST_CASE("a damaged frame is named, and what was delivered is right") {
  recording frames(9);
  frames.stored[6].resize(frames.stored[6].size() / 2);
  for (const bool in_order : {false, true}) {
    test::for_random_schedules(2, 10, 9, [&](const schedule& how) {
      byte_vector got;
      try {
        copy_of(2 * frame_values).run({*frames.open(in_order)}, {got}, how);
        FAIL("the run went through");
      } catch (const run_error& failure) {
        CHECK(test::contains(failure.what(), "frame 6 is damaged"));
        CHECK(failure.where() == "source 'frames'");
        REQUIRE(failure.delivered() <= 6);
        CHECK(std::equal(&frames.values[0], &frames.values[failure.delivered() * 2 * frame_values], got.begin()));
        if (how.device.name() != "cpu") CHECK(failure.delivered() + *how.chunk > 6);
      }
    });
  }
}

TEST_CASE("a format that cannot be is refused") {
  recording frames(1);
  const auto refusal = [&](const stores::frame_format& given) {
    return test::error_from([&] { frames.open(false, given); });
  };
  CHECK(test::contains(refusal({{io::sample_type::u16}, 0}), "1 to 536870912 values"));
  CHECK(test::contains(refusal({{io::sample_type::f64}, std::size_t{1} << 61U}), "1 to 134217728 values"));
  CHECK(test::contains(refusal({{io::sample_type::u16}, 100, 12}), "multiple of 8"));
}

}  // namespace
