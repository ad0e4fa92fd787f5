#include <cstdio>
#include <sluice/sluice.hpp>
#include <vector>

int main() {
  // Say what is computed...
  const auto a = sluice::input<float>("A");
  const auto b = sluice::input<float>("B");
  const auto d = sluice::input<float>("D");
  const auto c = a + b;  // It fuses with the next line into one kernel.
  const sluice::pipeline chain{sluice::inputs(a, b, d), sluice::outputs(c + d)};

  // ...and sluice moves the data, in chunks that overlap on several streams.
  const std::size_t count = 10'000'000;
  const std::vector<float> ones(count, 1), twos(count, 2), fours(count, 4);
  std::vector<float> result;
  const sluice::report done = chain.run({ones, twos, fours}, {result});

  std::printf("%zu sums on %s\n", result.size(), done.device.c_str());
  return result == std::vector<float>(count, 7) ? 0 : 1;
}
