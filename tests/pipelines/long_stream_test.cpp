// Counts and positions past 32 bits.
#include <doctest/doctest.h>

#include <algorithm>

#include "pipelines/samples.hpp"

namespace {

using namespace sluice;

constexpr std::uint64_t length = (std::uint64_t{1} << 32U) + 5;
constexpr std::uint64_t marked = length - 2;
constexpr io::sample_type type = io::sample_type::u8;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool takes_minutes = true;
#else
constexpr bool takes_minutes = false;
#endif

/// Ones, but for a 200 at `marked`.
class made_stream final : public source {
 public:
  [[nodiscard]] std::optional<std::uint64_t> size() const override { return length; }
  [[nodiscard]] bool random_access() const override { return true; }

  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw error("a run should read this source by position");
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::memset(into.data(), 1, into.size());
    if (marked - offset < into.size()) into[marked - offset] = std::byte{200};
  }
};

TEST_CASE("stats of 2^32 + 5 bytes has their exact count and sum" * doctest::skip(takes_minutes)) {
  made_stream stream;
  std::vector<ready::channel_stats> got;
  const report done = ready::stats({type}).pipeline.run(std::array{any_input(stream)}, std::array{any_output(got)},
                                                        test::usual_schedule());
  CHECK(done.items == length);
  CHECK(got.at(0).count == length);
  CHECK(std::llround(got[0].mean * length) == length + 199);
  CHECK(got[0].max == 200);
}

TEST_CASE("pulses finds a byte past 2^32 at its exact position") {
  made_stream stream;
  std::vector<ready::pulse> got;
  const any_pipeline pulses = ready::pulses({type}, {2}).pipeline;
  // A CPU would take seconds over what comes before, so there the run starts shortly before 2^32.
  const std::uint64_t first = test::on_gpu() ? 0 : length - 1'000'000;
  const partial done = pulses.run_range({first, length - first}, std::array{any_input(stream)},
                                        std::array{any_output(got)}, test::usual_schedule());
  pulses.merge(std::array{done.bytes}, std::array{any_output(got)}, test::usual_schedule());
  CHECK(got == std::vector<ready::pulse>{{marked, 1, 200 * 200}});
}

}  // namespace
