// Maps and a window on device arrays, beside a copy within the device, and for array_peers.py to compare.
#include "work/maps.hpp"

#include <cmath>

#include "groups/jobs.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

/// The input repeats with this period, so that all of a large result is quick to check.
constexpr std::size_t period = 10'007;

/// `right(index)` is needed for two periods, after which the output repeats too. Returns sluice's share of the copy.
template <class T, class Value, class Right>
double on_device_arrays(workbench& bench, const sluice::any_pipeline& subject, Value value_at, Right right) {
  arena memory = bench.pinned();
  const std::size_t count = bench.array_bytes() / sizeof(T);
  const std::span<T> given = fill_with(memory.take<T>(count), [&](std::size_t at) { return value_at(at % period); });
  const std::span<T> found = memory.take<T>(count);
  std::vector<T> expected(2 * period);
  fill_with(std::span(expected), [&](std::size_t at) { return right(given, at); });

  const sluice::schedule where = bench.on_gpu();
  const sluice::device_array<T> input(given, where.device);
  sluice::device_array<T> output(count, where.device);
  const auto prepare = [&] {
    poison(found);
    bench.by_hand().copy(output.span().data(), found.data(), found.size_bytes());
  };
  const auto is_right = [&](std::size_t at) {
    return std::abs(static_cast<float>(found[at] - expected[at < period ? at : period + at % period])) < 1e-6F;
  };
  const auto verify = [&] {
    bench.by_hand().copy(found.data(), output.span().data(), found.size_bytes());
    require_each(count, is_right, "an output is wrong");
  };
  const auto copy = [&] { bench.by_hand().copy(output.span().data(), input.span().data(), given.size_bytes()); };
  const auto run = [&] {
    subject.run(std::array{sluice::any_input(input)}, std::array{sluice::any_output(output)}, where);
  };
  const auto [ceiling, ours] = bench.race(bench.rounds(5), rate("a copy within the device", given.size_bytes(), copy),
                                          rate("sluice, device arrays", given.size_bytes(), run, {prepare, verify}));
  return ours / ceiling;
}

void map_of_floats(workbench& bench) {
  const auto right = [](std::span<float> given, std::size_t at) { return squash{}(given[at]); };
  bench.compare("sluice / the copy", on_device_arrays<float>(bench, squashing(), signed_noise, right));
}

void map_of_bytes(workbench& bench) {
  const auto level = [](std::size_t at) { return static_cast<std::uint8_t>(noise(at) >> 25U); };
  const auto right = [](std::span<std::uint8_t> given, std::size_t at) { return brighten{}(given[at]); };
  bench.compare("sluice / the copy", on_device_arrays<std::uint8_t>(bench, brightening(), level, right));
}

void window_of_floats(workbench& bench) {
  constexpr std::size_t size = 256;
  const auto right = [](std::span<float> given, std::size_t at) {
    return at + 1 < size ? std::max(0.0F, std::ranges::max(given.first(at + 1)))
                         : std::ranges::max(given.subspan(at + 1 - size, size));
  };
  on_device_arrays<float>(bench, greatest_of_last(size), signed_noise, right);
}

void video_on_one_core(workbench& bench) {
  constexpr int rows = 1080;
  constexpr int columns = 1920;
  constexpr std::size_t pixels = std::size_t{rows} * columns;
  std::vector<std::uint8_t> video(std::max<std::size_t>(bench.scaled(24), 2) * pixels);
  fill_with(std::span(video), [](std::size_t at) {
    const bool moves = at % pixels / columns / 100 == at / pixels % 10 && at % columns / 100 == at / pixels % 19;
    return static_cast<std::uint8_t>(moves ? 200 : noise(at) % 16);
  });
  std::vector<box> expected(video.size() / pixels);
  std::vector<box> found(expected.size());
  const auto plain_loop = [&] {
    std::vector<float> backgrounds(pixels);
    const std::uint8_t* level = video.data();
    for (box& result : expected) {
      box around;
      float* background = backgrounds.data();
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column, ++level, ++background) {
          *background += float{background_gain} * (static_cast<float>(*level) - *background);
          if (std::abs(static_cast<float>(*level) - *background) > least_change)
            around = box_around_both{}(around, {row, column, row, column});
        }
      }
      result = around;
    }
  };
  const auto run = [&, subject = moving_part(rows, columns)] {
    subject.run(std::array{sluice::any_input(video)}, std::array{sluice::any_output(found)},
                {.device = sluice::device::cpu(), .threads = 1});
  };
  const auto [plain, ours] =
      bench.race(bench.rounds(5), in_cpu_time("the plain loop", plain_loop),
                 in_cpu_time("sluice, CPU device", run,
                             {[&] { found.clear(); }, [&] { require(found == expected, "a box is wrong"); }}));
  bench.compare("sluice / the plain loop", ours / plain, {at_most(1.5), at_most(1)});
}

}  // namespace

std::vector<bench_case> map_cases() {
  return {{"a user's map", needs::gpu, map_of_floats},
          {"a map of bytes", needs::gpu, map_of_bytes},
          {"greatest of the last 256", needs::gpu, window_of_floats},
          {"a running background and a box, 1080p, on one core", needs::nothing, video_on_one_core}};
}

}  // namespace bench
