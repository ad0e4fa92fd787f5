// Upload 1024 floats, times 2, plus 100, download, then a host stage. The graph is built once, with a pipeline inside
// another, and replayed with new inputs and a new parameter.
#include <cstdio>
#include <numeric>
#include <vector>

#include "example.hpp"
#include "sluice/sluice.hpp"

void run_example(const sluice::device& device) {
  const sluice::parameter<float> offset(100);
  const auto value = sluice::input<float>("value");
  const sluice::pipeline scale_and_shift{
      sluice::inputs(value), sluice::outputs(sluice::stage("plus", sluice::stage("times 2", value * 2) + offset))};

  const auto running_total = [](std::uint64_t, std::span<const float> from, std::span<float> to) {
    std::partial_sum(from.begin(), from.end(), to.begin());
  };
  const auto x = sluice::input<float>("X");
  const auto totals = sluice::on_host<float>("running total", sluice::order::serial, running_total, scale_and_shift(x));
  const sluice::pipeline replayed{sluice::inputs(x), sluice::outputs(totals)};

  const sluice::schedule how{.device = device, .chunk = sluice::whole, .mode = sluice::mode::graph};
  std::vector<float> values(1024), result;
  sluice::report done;
  const auto replay = [&](int times, float added) {
    for (int first = 0; first < times; ++first) {
      std::iota(values.begin(), values.end(), static_cast<float>(first));
      done = replayed.run({values}, {result}, how);
      float total = 0;
      for (std::size_t index = 0; index < values.size(); ++index) {
        total += values[index] * 2 + added;
        expect(result[index] == total, "each total is right");
      }
    }
  };
  replay(900, 100);
  replayed.set(offset, -3);
  replay(100, -3);
  std::printf("1000 replays on %s, the last in %.0f us\n", done.device.c_str(), done.seconds * 1e6);
}
