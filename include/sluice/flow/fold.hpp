#pragma once

// Reductions and scans of a chunk's columns, as stages. Phase 0 totals the chunk on its own, and phase 1, which alone
// waits for the chunk before, adds those totals to the state. A scan then stores its results in phase 2.
//
// A chunk with few rows for its width skips phase 0, and is folded straight into the state in phase 1. That needs no
// scratch memory, and so many columns keep a GPU busy anyway.

#include "sluice/detail/fold_cpu.hpp"
#include "sluice/flow/expression.hpp"

#ifdef __CUDACC__
#include "sluice/detail/fold_gpu.cuh"
#endif

namespace sluice::detail {

/// What the Folds over a reducer share.
template <class Reducer>
struct reducer_fold {
  using value = accumulator_t<Reducer>;

  Reducer reducer;

  SLUICE_FN value identity() const { return reducer.identity(); }
  SLUICE_FN value combine(const value& earlier, const value& later) const { return reducer.combine(earlier, later); }
  template <class T>
  SLUICE_FN value add(const value& total, const T& element, std::size_t) const {
    return folded(reducer, total, element);
  }
};

/// Gives each group's result. With state, the first group continues it, and the last one, which is open, replaces it.
template <class Reducer>
struct group_fold : reducer_fold<Reducer> {
  using value = accumulator_t<Reducer>;

  value padding;  ///< Follows the open group in its result.
  bool pads;
  value* state;
  result_t<Reducer>* out;
  std::size_t columns;
  std::size_t results;  ///< The groups that give one.
  std::size_t open_group;

  SLUICE_FN void close(std::size_t group, std::size_t column, value total) const {
    if (group == 0 && state != nullptr) total = this->combine(state[column], total);
    if (group == open_group) {
      state[column] = total;
      if (pads) total = this->combine(total, padding);
    }
    if (group < results) out[group * columns + column] = this->reducer.finish(total);
  }
};

template <class Reducer>
struct scan_fold : reducer_fold<Reducer> {
  using value = accumulator_t<Reducer>;
  using result = result_t<Reducer>;

  result* out;
  std::size_t columns;

  SLUICE_FN void carry(std::size_t, const value&, const value&) const {}
  SLUICE_FN result finish(const value& total) const { return this->reducer.finish(total); }
  SLUICE_FN void put(std::size_t row, std::size_t column, const result& finished) const {
    out[row * columns + column] = finished;
  }
};

/// The total of `count` zeros, by doubling.
template <class T, class Reducer>
accumulator_t<Reducer> total_of_zeros(const Reducer& reducer, std::size_t count) {
  accumulator_t<Reducer> total = reducer.identity();
  for (accumulator_t<Reducer> power = folded(reducer, total, zero_value<T>()); count != 0; count /= 2) {
    if (count % 2 != 0) total = reducer.combine(total, power);
    if (count > 1) power = reducer.combine(power, power);
  }
  return total;
}

inline bool folds_into_state(const fold_matrix& matrix) {
  return matrix.most_rows() < cpu_fold_tuning::least_rows_for_scratch;
}

/// The scratch memory of a fold whose CPU entry keeps `cpu_rows` rows of totals.
inline auto fold_scratch_bytes(fold_matrix matrix, std::size_t total_bytes, std::size_t cpu_rows) {
  return [=](std::size_t items, bool on_gpu) {
    fold_matrix largest = matrix;
    largest.items = {{0, items}};
    if (on_gpu) return fold_cut::most_stored_totals(largest) * total_bytes;
    return folds_into_state(largest) ? 0 : cpu_rows * matrix.columns * total_bytes;
  };
}

/// The total of a whole chunk: onto the state if it is folded straight into that, and else in scratch memory.
template <class Reducer, class Evaluator>
void total_on_cpu(const Reducer& reducer, const reader<Evaluator>& from, const fold_matrix& matrix,
                  const call& arguments) {
  const bool direct = folds_into_state(matrix);
  auto* const totals = static_cast<accumulator_t<Reducer>*>(direct ? arguments.state : arguments.scratch);
  if (!direct) std::fill_n(totals, matrix.columns, reducer.identity());
  for_strips<Reducer>(from, arguments, matrix.columns,
                      [&](auto& values, std::size_t strip) { fold_strip(reducer, values, matrix, strip, totals); });
}

template <class Reducer, class Evaluator>
void reduce_stream_on_cpu(const group_fold<Reducer>& fold, const reader<Evaluator>& from, const fold_matrix& matrix,
                          const call& arguments) {
  const bool direct = folds_into_state(matrix);
  if (arguments.phase == (direct ? 1 : 0)) total_on_cpu(fold.reducer, from, matrix, arguments);
  if (arguments.phase == 0) return;
  const auto* const own = static_cast<const accumulator_t<Reducer>*>(arguments.scratch);
  for (std::size_t column = 0; !direct && column < matrix.columns; ++column) {
    fold.state[column] = fold.combine(fold.state[column], own[column]);
  }
  for (std::size_t column = 0; fold.results != 0 && column < matrix.columns; ++column) {
    fold.out[column] = fold.reducer.finish(fold.state[column]);
  }
}

/// The totals of the first and the open group wait in scratch memory for the state.
template <class Reducer, class Evaluator>
void reduce_groups_on_cpu(const group_fold<Reducer>& fold, const reader<Evaluator>& from, const fold_matrix& matrix,
                          const call& arguments) {
  auto* const edges = static_cast<accumulator_t<Reducer>*>(arguments.scratch);
  const bool defers = matrix.ends_open && !folds_into_state(matrix);
  const std::size_t columns = matrix.columns;
  if (arguments.phase == (matrix.ends_open && !defers ? 1 : 0)) {
    const auto close = [=](std::size_t group, std::size_t column, const accumulator_t<Reducer>& total) {
      if (defers && (group == 0 || group == fold.open_group)) {
        edges[(group == 0 ? 0 : columns) + column] = total;
      } else {
        fold.close(group, column, total);
      }
    };
    for_strips<Reducer>(from, arguments, columns, [&](auto& values, std::size_t strip) {
      reduce_strip(fold.reducer, values, matrix, strip, close);
    });
  } else if (defers && !arguments.stop.stop_requested()) {
    for (std::size_t column = 0; column < columns; ++column) {
      fold.close(0, column, edges[column]);
      if (fold.open_group != 0) fold.close(fold.open_group, column, edges[columns + column]);
    }
  }
}

template <class Reducer, class Evaluator>
void scan_on_cpu(const scan_fold<Reducer>& fold, const reader<Evaluator>& from, const fold_matrix& matrix,
                 const call& arguments) {
  using total = accumulator_t<Reducer>;
  auto* const own = static_cast<total*>(arguments.scratch);
  auto* const state = static_cast<total*>(arguments.state);
  const bool direct = folds_into_state(matrix);
  if (arguments.phase == (direct ? 1 : 2)) {
    for_strips<Reducer>(from, arguments, matrix.columns, [&](auto& values, std::size_t strip) {
      scan_strip(fold.reducer, values, matrix, strip, direct ? state : own, fold.out);
    });
  } else if (!direct && arguments.phase == 0) {
    total_on_cpu(fold.reducer, from, matrix, arguments);
  } else if (!direct) {
    for (std::size_t column = 0; column < matrix.columns; ++column) {
      own[column] = std::exchange(state[column], fold.combine(state[column], own[column]));
    }
  }
}

inline fold_matrix matrix_for(fold_matrix matrix, const call& arguments) {
  matrix.items = arguments.in;
  if (matrix.ends_open && matrix.group_rows != fold_matrix::endless) {
    matrix.lead_in = arguments.in.known.position % matrix.group_rows;
  }
  return matrix;
}

inline namespace SLUICE_COMPILER {

/// Completes a stage that reduces the groups of `layout`, or with `Whole` the one group that is the stream. It has
/// state if the last group is open.
template <bool Whole = false, class Evaluator, class Reducer>
signal<result_t<Reducer>> connect_reduction(stage made, const fused_input<Evaluator>& input, const Reducer& reducer,
                                            const fold_matrix& layout) {
  using total = accumulator_t<Reducer>;
  made.settings.add(digest_of(reducer));
  if (layout.ends_open) {
    made.phases = 2;
    made.state_phase = 1;
    made.state = state_of(layout.columns, reducer.identity());
  }
  const std::size_t edges = !layout.ends_open ? 0 : Whole ? 1 : 2;
  made.scratch_bytes = fold_scratch_bytes(layout, sizeof(total), edges);
  const auto fold_for = [reducer, pads = made.leftover == leftover::pad](const fold_matrix& matrix,
                                                                         const call& arguments) {
    const std::size_t rows = matrix.lead_in + matrix.most_rows();
    const bool padded = pads && arguments.ends_stream;
    return group_fold<Reducer>{
        {reducer},
        padded ? total_of_zeros<typename Evaluator::value_type>(reducer, matrix.group_rows - rows % matrix.group_rows)
               : reducer.identity(),
        padded,
        static_cast<total*>(arguments.state),
        static_cast<result_t<Reducer>*>(arguments.buffers.back()),
        matrix.columns,
        matrix.ends_open ? arguments.out.known.count : fold_matrix::endless,
        matrix.ends_open ? rows / matrix.group_rows : fold_matrix::endless};
  };
  std::vector<operand> operands;
  const auto bind = input.add_to(made, operands);
  made.cpu = [=](const call& arguments) {
    const fold_matrix matrix = matrix_for(layout, arguments);
    if constexpr (Whole) {
      reduce_stream_on_cpu(fold_for(matrix, arguments), bind(arguments), matrix, arguments);
    } else {
      reduce_groups_on_cpu(fold_for(matrix, arguments), bind(arguments), matrix, arguments);
    }
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    const fold_matrix matrix = matrix_for(layout, arguments);
    const group_fold<Reducer> fold = fold_for(matrix, arguments);
    const gpu_fold kernels(fold, chunk_source<Evaluator>{bind(arguments), static_cast<std::uint32_t>(matrix.columns)},
                           matrix, arguments.scratch, arguments.stream);
    if (arguments.phase == 0) kernels.total_parts();
    if (matrix.ends_open && arguments.phase == 0) return;
    // The first group reads the state, so the open one writes it in a later launch.
    kernels.close({0, fold.open_group});
    if (matrix.ends_open) kernels.close({fold.open_group, fold.open_group + 1});
  };
#endif
  return signal<result_t<Reducer>>(connect(std::move(made), std::move(operands)));
}

template <class Evaluator, class Reducer>
signal<result_t<Reducer>> connect_scan(stage made, const fused_input<Evaluator>& input, const Reducer& reducer) {
  using total = accumulator_t<Reducer>;
  const fold_matrix layout{.columns = input.shape.width()};
  made.settings = digest_of(reducer);
  made.phases = 3;
  made.state_phase = 1;
  made.state = state_of(layout.columns, reducer.identity());
  made.scratch_bytes = fold_scratch_bytes(layout, sizeof(total), 1);
  const auto fold_for = [reducer, columns = layout.columns](const call& arguments) {
    return scan_fold<Reducer>{{reducer}, static_cast<result_t<Reducer>*>(arguments.buffers.back()), columns};
  };
  std::vector<operand> operands;
  const auto bind = input.add_to(made, operands);
  made.cpu = [=](const call& arguments) {
    scan_on_cpu(fold_for(arguments), bind(arguments), matrix_for(layout, arguments), arguments);
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    const gpu_fold kernels(fold_for(arguments),
                           chunk_source<Evaluator>{bind(arguments), static_cast<std::uint32_t>(layout.columns)},
                           matrix_for(layout, arguments), arguments.scratch, arguments.stream);
    kernels.scan_step(arguments.phase, static_cast<total*>(arguments.state));
  };
#endif
  return signal<result_t<Reducer>>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
