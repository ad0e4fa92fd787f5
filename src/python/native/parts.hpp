#pragma once

// The parts of the module `sluice._native`, which _native.pyi describes.

#include "python/native/gil.hpp"

namespace sluice::binding {

void bind_cuda_libraries(nb::module_& module);
void bind_definitions(nb::module_& module);
void bind_recursive(nb::module_& module);
void bind_moving(nb::module_& module);
void bind_items(nb::module_& module);
void bind_ranks(nb::module_& module);
void bind_own_stages(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_files(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_runs(nb::module_& module);

}  // namespace sluice::binding
