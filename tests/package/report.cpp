// The script `check` builds this with pkg-config alone.
#include <cstdio>
#include <sluice/inspect/diagnosis.hpp>
#include <sluice/sluice.hpp>
#include <vector>

int main() {
  const auto x = sluice::input<float>("x");
  const sluice::pipeline doubler{sluice::inputs(x), sluice::outputs(x + x)};
  const std::vector<float> ones(1000, 1);
  std::vector<float> twos;
  std::puts(sluice::inspect::to_text(doubler.run({ones}, {twos})).c_str());
  return twos == std::vector<float>(1000, 2) ? 0 : 1;
}
