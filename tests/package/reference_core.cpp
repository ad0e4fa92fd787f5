// The examples of docs/reference/ that need only the core library.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <sluice/flow/check.hpp>
#include <sluice/flow/gather.hpp>
#include <sluice/flow/keys.hpp>
#include <sluice/flow/records.hpp>
#include <sluice/flow/reduce.hpp>
#include <sluice/flow/stencil.hpp>
#include <sluice/flow/text.hpp>
#include <sluice/flow/untyped.hpp>
#include <sluice/sluice.hpp>

#ifdef HAS_CUDA_RUNTIME
#include <cuda_runtime_api.h>

// This one needs a GPU, so it is compiled but not run.
sluice::report run_pinned(const sluice::pipeline<sluice::in<float>, sluice::out<float>>& job, std::span<float> values) {
  if (cudaHostRegister(values.data(), values.size_bytes(), cudaHostRegisterDefault) != cudaSuccess) {
    throw std::runtime_error("cannot pin the array");
  }
  const std::unique_ptr<void, decltype(&cudaHostUnregister)> pinned(values.data(), cudaHostUnregister);
  return job.run({values}, {values}, {.device = sluice::device::cuda()});  // In place, with no staging copy.
}
#endif

namespace {

using floats = std::vector<float>;
using float_pipeline = sluice::pipeline<sluice::in<float>, sluice::out<float>>;

template <class T, class X>
auto results_of(const sluice::signal<T>& from, const X& computed, const std::vector<T>& values) {
  std::vector<typename X::value_type> results;
  sluice::pipeline{sluice::inputs(from), sluice::outputs(computed)}.run({values}, {results}, {.chunk = 3});
  return results;
}

float_pipeline make_doubler() {
  const auto x = sluice::input<float>("x");
  const sluice::pipeline doubler{sluice::inputs(x), sluice::outputs(x * 2)};
  return doubler;
}

struct look_up {
  SLUICE_FN float operator()(std::uint8_t code, sluice::device_span<const float> levels) const { return levels[code]; }
};

TEST_CASE("a map reads a table whole, or broadcast") {
  const auto codes = sluice::input<std::uint8_t>("codes", 2);             // (0 1) (2 2)
  const sluice::table levels(std::vector<float>{-1, 0.5F, 4});            // The function gets all of it.
  const sluice::table gains(std::vector<float>{1, 10}, sluice::dims{2});  // Each channel gets its own value.
  const auto volts = sluice::map(look_up{}, codes, levels) * gains;       // (-1 5) (4 40)
  CHECK(results_of(codes, volts, {0, 1, 2, 2}) == floats{-1, 5, 4, 40});
}

struct rise {
  SLUICE_FN float operator()(sluice::recent<float> last) const { return last.back() - last[0]; }
};

struct slope {
  SLUICE_FN float operator()(sluice::neighbours<float> near) const { return near(1) - near(-1); }
};

struct pair_sum {
  SLUICE_FN float operator()(sluice::gather_index, sluice::signal_view<float> x) const { return x(0) + x(1); }
};

TEST_CASE("windows, stencils, gathers and filters") {
  const auto x = sluice::input<float>("x");                                      // 1 2 4 8
  const auto rises = sluice::window(2, rise{}, x);                               // 1 1 2 4
  const auto slopes = sluice::stencil({3}, slope{}, sluice::frames(x, 4));       // (1 3 6 4)
  const auto pairs = sluice::gather<float>({.rate = {1, 2, 1}}, pair_sum{}, x);  // 3 12
  const floats values{1, 2, 4, 8};
  CHECK(results_of(x, rises, values) == floats{1, 1, 2, 4});
  CHECK(results_of(x, slopes, values) == floats{1, 3, 6, 4});
  CHECK(results_of(x, pairs, values) == floats{3, 12});
}

TEST_CASE("reductions") {
  const auto x = sluice::input<int>("x");                                              // 2 0 2 1
  const auto total = sluice::reduce(x * x, sluice::sum<int>{});                        // 9
  const auto by_value = sluice::reduce_by_key(x, x, sluice::sum<int>{}, {.keys = 3});  // 0 1 4
  CHECK(results_of(x, total, {2, 0, 2, 1}) == std::vector<std::int64_t>{9});
  CHECK(results_of(x, by_value, {2, 0, 2, 1}) == std::vector<std::int64_t>{0, 1, 4});
}

struct upward_crossings {
  float level;
  SLUICE_FN void operator()(sluice::sample<float> at, sluice::emitter<std::uint64_t>& emit) const {
    if (at.value(1) < level && at.value() >= level) emit(at.position());
  }
};

TEST_CASE("records") {
  const auto x = sluice::input<float>("x");                                                 // 0 7 8 1 9
  const auto starts = sluice::emit<std::uint64_t>({.history = 1}, upward_crossings{5}, x);  // 1 4
  CHECK(results_of(x, starts, {0, 7, 8, 1, 9}) == std::vector<std::uint64_t>{1, 4});

  const auto text = sluice::input<char>("text");                                // "a\nbc\n"
  const auto found = sluice::find(sluice::split(text), sluice::contains("c"));  // Line 1: 2 bytes at offset 2.
  CHECK(results_of(text, found, {'a', '\n', 'b', 'c', '\n'}) ==
        std::vector<sluice::hit<sluice::text_place>>{{1, 0, 0, {2, 2}}});
}

TEST_CASE("a custom stage with a lead") {
  const auto x = sluice::input<float>("x");
  static constexpr sluice::rate one_of_four{.out = 1, .in = 4, .lead = 3};
  const auto add_groups = [](const sluice::context& chunk, std::span<const float> in, std::span<float> out) {
    for (std::size_t j = 0; j < out.size(); ++j) {
      // The span starts 3 items before the chunk, so this is the index of the group's oldest item.
      const auto first = one_of_four.newest_input(chunk.output.known.position + j) - chunk.input.known.position;
      out[j] = in[first] + in[first + 1] + in[first + 2] + in[first + 3];
    }
  };
  const auto sums = sluice::custom<float>({.name = "sums", .rate = one_of_four, .history = 3}, add_groups, x);
  CHECK(results_of(x, sums, {1, 2, 3, 4, 5, 6, 7, 8, 9}) == floats{10, 26});

  const sluice::pipeline job{sluice::inputs(x), sluice::outputs(sums)};
  std::vector<float> values(100);
  std::iota(values.begin(), values.end(), 0.0F);
  if (const auto result = sluice::check(job, {values}); !result) throw std::runtime_error(result.problem);
}

TEST_CASE("a pipeline without types") {
  const float_pipeline doubler = make_doubler();
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const sluice::any_pipeline job = doubler;
  const std::vector<float> values{1, 2, 3};
  std::vector<std::byte> bytes;  // job.outputs()[0].type says what they will hold.
  job.run(std::array{sluice::any_input(values)}, std::array{sluice::any_output(bytes)});
  CHECK(std::ranges::equal(bytes, std::as_bytes(std::span<const float>(floats{2, 4, 6}))));
}

TEST_CASE("a definition without types") {
  const sluice::any_signal x = sluice::input("x", sluice::element_type::f32);
  const sluice::any_signal y = x.as<float>() * 2;  // This throws if x is of another type.
  const sluice::any_pipeline job({x}, {y});
  CHECK(job.outputs()[0].type == sluice::element_type::f32);
}

TEST_CASE("runs, live runs and services") {
  const float_pipeline doubler = make_doubler();
  {
    const std::vector<float> values{1, 2, 3};
    std::vector<float> doubled;
    const sluice::report done = doubler.run({values}, {doubled}, {.chunk = 2, .streams = 2});  // 2 chunks
    CHECK(doubled == floats{2, 4, 6});
    CHECK(done.chunks == 2);
  }
  {
    std::vector<float> doubled;
    auto live =
        doubler.start([&](sluice::chunk<float> part) { doubled.insert(doubled.end(), part.begin(), part.end()); });
    live.push(std::vector<float>{1, 2});
    const auto [room] = live.acquire();  // Or fill sluice's own buffer.
    room[0] = 3;
    live.commit(1);
    live.finish();  // Now doubled is 2 4 6.
    CHECK(doubled == floats{2, 4, 6});
  }
  {
    const auto service = doubler.serve();
    auto producer = service.connect();
    std::vector<float> answer;
    producer.call({std::vector<float>{1, 2}}, {answer});  // 2 4
    CHECK(answer == floats{2, 4});
  }
}

/// Gives `count` floats: 0, 1, 2 and so on.
class ramp : public sluice::source {
 public:
  explicit ramp(std::uint64_t count) : end_(count * sizeof(float)) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    if (offset_ == end_) return std::nullopt;
    std::size_t filled = 0;
    for (; filled < into.size() && offset_ < end_; ++filled, ++offset_) {
      const std::uint64_t index = offset_ / sizeof(float);
      const auto value = static_cast<float>(index);
      into[filled] = std::as_bytes(std::span(&value, 1))[offset_ % sizeof(float)];
    }
    return filled;
  }

 private:
  std::uint64_t offset_ = 0;
  std::uint64_t end_;
};

/// Adds up the floats that it is given.
struct adder : sluice::sink {
  void write(std::span<const std::byte> bytes, const std::stop_token&) override {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      total += value;
    }
  }
  double total = 0;
};

TEST_CASE("a source and a sink") {
  const float_pipeline doubler = make_doubler();
  ramp numbers(1000);
  adder results;
  doubler.run({numbers}, {results});  // Now results.total is 999,000.
  CHECK(results.total == 999'000);
}

TEST_CASE("the simulated device") {
  const float_pipeline doubler = make_doubler();
  sluice::simulator gpu({.seed = 7});
  std::vector<float> values(1000, 1), doubled;
  doubler.run({values}, {doubled}, {.device = gpu, .chunk = 100, .mode = sluice::mode::streams});
  const std::uint64_t uploaded = gpu.uploaded_bytes();  // 4000
  gpu.fail_call(gpu.calls());                           // The next device call fails, so the next run throws.
  CHECK(uploaded == 4000);
  CHECK_THROWS_AS(doubler.run({values}, {doubled}, {.device = gpu}), sluice::error);
}

}  // namespace
