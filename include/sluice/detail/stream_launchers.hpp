#pragma once

// Launchers of the stages that move, mark and cut items along the stream.

#include "sluice/detail/launchers.hpp"

namespace sluice::detail {

wire add_present(const stage_input& input);
/// `pattern` holds one value, or all those of an item.
wire add_fill(const wire& values, const std::shared_ptr<const constant>& pattern);

wire add_shift(const wire& values, std::int64_t items);

/// Adds `count` values to as many totals.
using add_values = void (*)(void* totals, const void* values, std::size_t count);

/// Frames of one channel become single values. Those of several become frames that do not overlap, for `add_unframe`.
wire add_overlap_add(const stage_input& input, std::size_t overlap, add_values add, const gpu_code& kernels);

struct snippet_options {
  std::size_t before;
  std::size_t after;
  std::size_t spacing;
};

/// Throws `usage_error` unless they have the same dimensions.
void require_same_dims(const char* stage_name, const stage_input& values, const stage_input& where);
wire add_hold_off(const wire& where, std::uint64_t items);
wire add_snippets(const stage_input& where, const wire& values, const port& record, snippet_options options,
                  const gpu_code& kernels);

}  // namespace sluice::detail
