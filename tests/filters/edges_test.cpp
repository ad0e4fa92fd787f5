// What a stage reads outside the stream. A filter with one tap that is not zero shows any item within its reach.
#include <doctest/doctest.h>

#include "filters/reference.hpp"
#include "sluice/sluice.hpp"

namespace {

using sluice::edge;
using floats = std::vector<float>;

constexpr std::array stream_edges{edge::zero, edge::nearest, edge::reflect, edge::mirror, edge::odd};

/// Item `at` of the extended stream, one reflection at a time.
float extended_item(const floats& x, std::ptrdiff_t at, edge rule) {
  const std::ptrdiff_t end = std::clamp<std::ptrdiff_t>(at, 0, std::ssize(x) - 1);
  if (at == end) return x[at];
  if (rule == edge::zero) return 0;
  if (rule == edge::nearest || x.size() == 1) return x[end];
  if (rule == edge::reflect) return extended_item(x, 2 * end - at + (at < 0 ? -1 : 1), rule);
  const float mirrored = extended_item(x, 2 * end - at, rule);
  return rule == edge::odd ? 2 * x[end] - mirrored : mirrored;
}

/// The sum of the first and the last item within reach.
sluice::signal<float> farthest_items(const sluice::signal<float>& x, sluice::window_reach reach) {
  floats taps(reach.history + 1 + reach.ahead);
  taps.front() += 1;
  taps.back() += 1;
  auto filter = sluice::detail::define_filter("farthest", x, sluice::table(taps), 1, 1, reach.edge);
  filter.ahead = reach.ahead;
  return sluice::signal<float>(sluice::detail::add_filter(filter));
}

floats farthest_items(const floats& x, sluice::window_reach reach) {
  floats sums;
  for (std::ptrdiff_t at = 0; at < std::ssize(x); ++at) {
    sums.push_back(extended_item(x, at - static_cast<std::ptrdiff_t>(reach.history), reach.edge) +
                   extended_item(x, at + static_cast<std::ptrdiff_t>(reach.ahead), reach.edge));
  }
  return sums;
}

floats whole_numbers(std::size_t count, std::uint64_t seed) {
  const std::vector<std::int32_t> values = test::integers(count, seed);
  return {values.begin(), values.end()};
}

TEST_CASE("each reader of a signal has its own edge, also on a stream shorter than its reach") {
  std::mt19937_64 random(1);
  for (unsigned round = 0; round < 60; ++round) {
    const auto any_reach = [&] {
      return sluice::window_reach{random() % 30, random() % 30, stream_edges[random() % 5]};
    };
    const std::array reaches{any_reach(), any_reach(), any_reach()};
    const floats x = whole_numbers(1 + random() % (round % 3 == 0 ? 12 : 200), round);
    const auto in = sluice::input<float>("x");
    const auto first = farthest_items(in, reaches[0]);
    const sluice::any_pipeline tested = sluice::pipeline(
        sluice::inputs(in), sluice::outputs(farthest_items(first, reaches[1]), farthest_items(in, reaches[2])));
    test::for_random_schedules(round, 3, x.size(), [&](sluice::schedule how) {
      if (random() % 3 == 0) how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
      std::array<floats, 2> y;
      tested.run(std::array{sluice::any_input(x)}, std::array{sluice::any_output(y[0]), sluice::any_output(y[1])}, how);
      CHECK(y[0] == farthest_items(farthest_items(x, reaches[0]), reaches[1]));
      CHECK(y[1] == farthest_items(x, reaches[2]));
    });
  }
}

TEST_CASE("an edge holds for a history that stays in one place, and across a checkpoint") {
  constexpr std::size_t channels = 512;
  constexpr sluice::window_reach reach{40, 9, edge::odd};
  const floats x = whole_numbers(120, 2);
  const auto widened = [](const floats& narrow) {
    floats wide;
    for (const float value : narrow) wide.insert(wide.end(), channels, value);
    return wide;
  };
  const floats wide = widened(x);
  const auto in = sluice::input<float>("x", channels);
  const auto tested = sluice::pipeline(sluice::inputs(in), sluice::outputs(farthest_items(in, reach)));
  for (const std::size_t stop : {5, 50, 120}) {
    floats y;
    const auto keep = [&](sluice::chunk<float> more) { y.insert(y.end(), more.begin(), more.end()); };
    auto live = tested.start(keep, {.device = test::accelerator(stop), .chunk = 3});
    live.push(std::span(wide).first(stop * channels));
    const std::vector<std::byte> saved = live.checkpoint();
    auto resumed = tested.start(keep, {.device = test::accelerator(), .chunk = 2, .resume = saved});
    resumed.push(std::span(wide).subspan(stop * channels));
    resumed.finish();
    CHECK(y == widened(farthest_items(x, reach)));
  }
}

TEST_CASE("a result is absent if it reaches the reflection of a gap") {
  constexpr std::size_t items = 40;
  for (const edge rule : {edge::nearest, edge::reflect, edge::mirror}) {
    for (const std::size_t lost : {4, 35}) {
      const sluice::window_reach reach{lost == 4 ? 9U : 1U, lost == 4 ? 1U : 9U, rule};
      floats marked(items);
      marked[lost] = 1;
      std::vector<bool> expected;
      for (std::ptrdiff_t at = 0; at < std::ssize(marked); ++at) {
        float reached = 0;
        for (auto step = -static_cast<std::ptrdiff_t>(reach.history); std::cmp_less_equal(step, reach.ahead); ++step) {
          reached += extended_item(marked, at + step, rule);
        }
        expected.push_back(reached == 0);
      }
      const auto in = sluice::input<float>("x");
      std::vector<bool> found;
      auto live = sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::present(farthest_items(in, reach))))
                      .start([&](sluice::chunk<bool> more) { found.insert(found.end(), more.begin(), more.end()); },
                             {.device = test::accelerator(), .chunk = 3});
      live.push(floats(lost));
      live.skip(1);
      live.push(floats(items - lost - 1));
      live.finish();
      CHECK(found == expected);
    }
  }
}

TEST_CASE("edges that a stream cannot have are refused") {
  const auto copy = [](const sluice::context&, std::span<const int>, std::span<int>) {};
  const auto refusal = [&](edge rule) {
    return test::error_from([&] { sluice::custom<int>({.history = 1, .edge = rule}, copy, sluice::input<int>("x")); });
  };
  CHECK(test::contains(refusal(edge::wrap), "cannot wrap around"));
  CHECK(test::contains(refusal(edge::odd), "needs floats of 32 or 64 bits, but 'x' holds i32"));
}

}  // namespace

TEST_CASE("the CPU reads history in the caller's array, with any threads, and from a checkpoint") {
  std::mt19937_64 random(2);
  for (unsigned round = 0; round < 20; ++round) {
    const sluice::window_reach reach{random() % 700, round % 2 * (random() % 30), stream_edges[random() % 5]};
    const floats x = whole_numbers(40'000 + random() % 600'000, round);
    const auto in = sluice::input<float>("x");
    const auto tested = sluice::pipeline(sluice::inputs(in), sluice::outputs(farthest_items(in, reach)));
    sluice::schedule how{.device = sluice::device::cpu(), .threads = 1 + round % 3};
    std::vector<std::vector<std::byte>> saved;
    if (round % 4 < 2) {
      how.checkpoint_every = {};
      how.on_checkpoint = [&](std::span<const std::byte> bytes) { saved.emplace_back(bytes.begin(), bytes.end()); };
    }
    const floats expected = farthest_items(x, reach);
    floats result(x.size());
    tested.run({x}, {std::span(result)}, how);
    CHECK(result == expected);
    for (const std::vector<std::byte>& checkpoint : saved) {
      result.back() = -1;
      tested.run(
          {x}, {std::span(result)},
          {.device = how.device, .chunk = round % 2 == 0 ? std::optional(50'000) : std::nullopt, .resume = checkpoint});
      CHECK(result == expected);
    }
  }
}

TEST_CASE("a long device array is read with its history where it lies, and only its ends are copied") {
  const sluice::schedule how{.device = test::accelerator()};
  const floats x = whole_numbers((std::size_t{5} << 20U) + 77, 3);
  const sluice::device_array<float> given(x, how.device);
  for (const sluice::window_reach reach : {sluice::window_reach{2, 0}, {1, 2, edge::mirror}}) {
    const auto in = sluice::input<float>("x");
    const auto tested = sluice::pipeline(sluice::inputs(in), sluice::outputs(farthest_items(in, reach)));
    sluice::device_array<float> result(x.size(), how.device);
    CHECK(tested.explain({given}, {result}, how).device_bytes < x.size());
    CHECK(tested.run({given}, {result}, how).chunks == (reach.ahead == 0 ? 2 : 3));
    CHECK(result.to_vector() == farthest_items(x, reach));
  }
}
