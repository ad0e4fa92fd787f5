// C = A + B on one stream and D = 2 * C on another. The plan derives the event between them.
#include <cstdio>
#include <numeric>
#include <vector>

#include "example.hpp"
#include "sluice/sluice.hpp"

void run_example(const sluice::device& device) {
  const auto a = sluice::input<int>("A");
  const auto b = sluice::input<int>("B");
  const auto c = sluice::stage("C", a + b, {.stream = 0});
  const auto d = sluice::stage("D", 2 * c, {.stream = 1});
  const sluice::pipeline two_streams{sluice::inputs(a, b), sluice::outputs(d)};

  std::vector<int> rising(1'000'000);
  std::iota(rising.begin(), rising.end(), 0);
  const std::vector<int> sevens(rising.size(), 7);
  std::vector<int> result(rising.size());
  const sluice::schedule how{.device = device, .chunk = sluice::whole, .mode = sluice::mode::streams};
  std::fputs(two_streams.explain({rising, sevens}, {result}, how).text.c_str(), stdout);
  two_streams.run({rising, sevens}, {result}, how);

  for (const int index : rising) expect(result[index] == 2 * (index + 7), "D is 2 * (A + B)");
}
