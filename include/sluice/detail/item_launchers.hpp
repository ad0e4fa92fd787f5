#pragma once

// Launchers of the stages that pick, join, rank and filter the values of an item, and of the ranks along the stream.

#include "sluice/detail/launchers.hpp"
#include "sluice/detail/sized_operand.hpp"
#include "sluice/kernels/quantile_plan.hpp"
#include "sluice/kernels/stencil_plan.hpp"

namespace sluice::detail {

wire add_scan_axis(const stage_input& input, int axis, const reducer_code& code, const gpu_code& kernels);

// `type` gives the type of the values. Each throws `usage_error` for what does not fit.
wire add_take(const port& type, const sized_operand& from, element_type index_type, const sized_operand& indices,
              int axis);
/// With `stacks`, the axis is a new one.
wire add_concatenation(const port& type, std::vector<sized_operand> pieces, int axis, bool stacks);

/// The values are f32, f64 or i64, and the results have their type, or f64 for f32. Only an axis takes i64.
struct quantile_code {
  quantile_rule rule;
  element_type result;
  quantile_slots slots;  ///< Those of `kernels`.
  gpu_code kernels;
};

// Each throws `usage_error` for what does not fit.
wire add_quantile_axis(const stage_input& input, int axis, const quantile_code& code);
wire add_quantile_every(const stage_input& input, std::size_t size, leftover last, const quantile_code& code);
wire add_rolling_quantile(const stage_input& input, std::size_t size, bool centred, const quantile_code& code);

struct stencil_code {
  erased_object function;
  digest settings;
  port result;
  /// Computes a row of outputs, whose own values lie in a tile from `centre` on.
  void (*row)(const call& arguments, const void* function, const stencil_reach& reach, const void* centre, int count,
              void* out);
};

/// What the library's own stencils need besides.
struct stencil_extras {
  const char* name = "stencil";
  std::optional<dims> item;   ///< The stencil sees an item's values with these dimensions.
  std::uint64_t outside = 0;  ///< The bytes of the value that takes the place of zeros beyond the edges.
  /// Makes a table for the tiles of a device. The function then has a pointer to that before its own members.
  std::function<std::vector<std::byte>(const stencil_reach&)> table;
};

/// Throws `usage_error` if the stencil does not fit the item or a tile.
wire add_stencil(const stage_input& input, const dims& sizes, sluice::edge rule, const stencil_code& code,
                 const gpu_code& kernels, const stencil_extras& extras = {});

}  // namespace sluice::detail
