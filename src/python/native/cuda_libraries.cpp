// Has Python find CUDA's libraries, and says what a run on a GPU would lack.
#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/parts.hpp"
#include "sluice/device/device.hpp"
#include "support/cuda_libraries.hpp"

namespace sluice::binding {
namespace {

std::uint64_t finder_callback = 0;

[[maybe_unused]] void load_through_python(const char* name, const std::string& file) {
  call_back(finder_callback, [&] { return nb::make_tuple(name, file); });
}

std::vector<std::string> missing_for_gpus() {
  const gpu_list found = list_gpus();
  std::vector<std::string> problems{found.problem};
  for (const gpu_info& each : found.gpus) {
    if (!each.problem.empty()) problems.push_back(fmt::format("cuda:{}: {}", each.index, each.problem));
  }
#if SLUICE_HAS_CUDA
  using enum detail::cuda_library;
  for (const auto library : {nvrtc, cufft, cublas}) problems.push_back(detail::load_cuda_library(library));
#endif
  std::erase(problems, "");
  return problems;
}

}  // namespace

void bind_cuda_libraries(nb::module_& module) {
  module.def("set_cuda_library_finder", [](std::uint64_t callback) {
    finder_callback = callback;
#if SLUICE_HAS_CUDA
    detail::set_cuda_library_finder({load_through_python, "pip install 'sluice-cuda[cuda]' brings it"});
#endif
  });
  module.def("missing_for_gpus", missing_for_gpus, nb::call_guard<gil_released>());
}

}  // namespace sluice::binding
