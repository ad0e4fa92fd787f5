#include "sluice/plot/figure.hpp"

#include <algorithm>
#include <array>

namespace sluice::plot {

void figure::add(std::span<const float> values) {
  std::array<double, 1024> widened;
  while (!values.empty()) {
    const std::size_t count = std::min(values.size(), widened.size());
    std::copy_n(values.begin(), count, widened.begin());
    add(std::span<const double>(widened).first(count));
    values = values.subspan(count);
  }
}

}  // namespace sluice::plot
