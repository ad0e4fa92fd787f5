#pragma once

#include "sluice/flow/signal.hpp"

namespace sluice::detail {

/// A stored signal, a table or a parameter, with the dimensions in which a stage reads it.
struct sized_operand {
  operand values;
  dims sizes;
};

/// Its name and its dimensions, for an error.
std::string describe_operand(const sized_operand& given);

/// A table or a parameter gets `constant_sizes` if there are any. One that still has no dimensions is a vector.
template <stage_operand X>
sized_operand sized(const X& given, const dims& constant_sizes = {}) {
  const operand values = operand_for(given);
  if (!values.table) return {values, port_of(values.signal).dims};
  const std::size_t count = values.table->bytes.size() / sizeof(typename X::value_type);
  const dims& own = constant_sizes.rank() != 0 ? constant_sizes : values.table->dims;
  if (own.rank() == 0) return {values, {count}};
  check_table_size(count, own);
  return {values, own};
}

}  // namespace sluice::detail
