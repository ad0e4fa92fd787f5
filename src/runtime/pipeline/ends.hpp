#pragma once

// Compares what a run's sources and sinks say of themselves with the pipeline's inputs and outputs.

#include "plan/graph.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::detail {

/// An input or an output whose source or sink holds another type.
struct conversion_of_end {
  bool is_output = false;
  std::size_t index = 0;
  element_type stored = element_type::opaque;
  scaling scale;

  bool operator==(const conversion_of_end&) const = default;
};

/// Throws `usage_error` for a type, a shape or a rate that does not fit, and for a file that would be written over.
std::vector<conversion_of_end> check_ends(const graph& source, std::span<const any_input> inputs,
                                          std::span<const any_output> outputs);

/// The same pipeline between stages that convert.
graph with_conversions(const graph& source, const std::vector<conversion_of_end>& conversions);

}  // namespace sluice::detail
