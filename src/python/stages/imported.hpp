#pragma once

#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::binding {

/// The outputs of another module's pipeline for these inputs. That module has a CUDA runtime of its own, in which its
/// failed launches leave their errors, so each stage asks `take_launch_error` for them. That gives null for none.
std::vector<detail::wire> instantiate_imported(const any_pipeline& imported, const std::vector<detail::wire>& inputs,
                                               const char* (*take_launch_error)());

}  // namespace sluice::binding
