#include <doctest/doctest.h>

#include "link_order.hpp"
#include "runtime/definition.hpp"

TEST_CASE("the linker keeps the GPU's code where nvcc made it, and only there") {
  const auto has_gpu_code = [](const sum_pipeline& subject) {
    return static_cast<bool>(definition_of(subject)->graph().vertices.at(0).what->cuda);
  };
  CHECK(has_gpu_code(sum_from_nvcc()));
  CHECK_FALSE(has_gpu_code(make_sum()));
}
