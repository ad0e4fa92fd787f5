#pragma once

// Gives a pipeline to Python, from a nanobind module that links `sluice::python`.

#include <nanobind/nanobind.h>

#include "sluice/runtime/any_pipeline.hpp"
#include "sluice/version.hpp"

#ifdef SLUICE_PYTHON_CUDA
#include <cuda_runtime_api.h>
#endif

namespace sluice::python {
namespace detail {

/// The package reads it only if it has this module's version.
struct exported {
  static constexpr const char* capsule_name = "sluice.pipeline";

  const any_pipeline& pipeline;
  const char* (*take_launch_error)();
};

}  // namespace detail

/// Makes `definition` the module's attribute `name`, a `sluice.Pipeline`.
inline void bind(const nanobind::module_& module, const char* name, const any_pipeline& definition) {
  const auto take_launch_error = []() -> const char* {
#ifdef SLUICE_PYTHON_CUDA
    if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) return cudaGetErrorString(status);
#endif
    return nullptr;
  };
  const detail::exported lent{definition, take_launch_error};
  const nanobind::object adopt = nanobind::module_::import_("sluice._pipeline").attr("adopt");
  module.attr(name) =
      adopt(nanobind::capsule(&lent, detail::exported::capsule_name), version(), module.attr("__name__"), name);
}

}  // namespace sluice::python
