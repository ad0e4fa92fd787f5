#include <doctest/doctest.h>

#include "link_order.hpp"

TEST_CASE("the linker keeps the GPU's code where nvcc made it, and only there") {
  const auto check = [](const std::vector<sluice::any_signal>& stages, bool from_nvcc) {
    for (const sluice::any_signal& each : stages) {
      INFO(each.port().name);
      CHECK(static_cast<bool>(wire_of(each).from->what->cuda) == from_nvcc);
    }
  };
  check(stages_from_nvcc(), true);
  check(make_stages(), false);
}
