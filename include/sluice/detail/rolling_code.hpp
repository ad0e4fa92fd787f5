#pragma once

// A moving reduction's loops for the CPU. They read stored values, so they are compiled once for each reducer.

#include "sluice/detail/launchers.hpp"
#include "sluice/flow/signal.hpp"
#include "sluice/kernels/rolling.hpp"

// GCC's attempt to vectorise the loops of a cell fails, and leaves branches in place of its minima and maxima.
#if __has_cpp_attribute(gnu::optimize)
#define SLUICE_DETAIL_SCALAR_LOOPS [[gnu::optimize("no-tree-loop-vectorize")]]
#else
#define SLUICE_DETAIL_SCALAR_LOOPS
#endif

namespace sluice::detail {

/// Some of the work of one of the kernels.
struct rolling_task {
  static constexpr int short_values = 8;  ///< What counts as one cell of `short_windows`.

  rolling_kernel kernel;
  rolling_pass pass;
  chunk_form chunk;
  const void* values;
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct rolling_code {
  erased_object reducer;
  digest settings;
  port result;
  std::size_t total_bytes;
  void (*run)(const void* reducer, const rolling_task& task);
};

wire add_rolling(const stage_input& input, reach window, const rolling_code& code, const gpu_code& kernels);

template <class Reducer, class T>
struct rolling_loops {
  /// Calls `use(cells, cell)` for each cell of the task. It has copies that no store can change.
  template <class Value, class Own, class Use>
  [[gnu::flatten]] SLUICE_DETAIL_SCALAR_LOOPS static void for_cells(const Own reducer, const rolling_task& task,
                                                                    const Use& use) {
    const rolling_pass pass = task.pass;
    const reader<plain_leaf<Value>> from{task.chunk, {{static_cast<const Value*>(task.values)}}};
    const rolling_cells cells(pass, reducer, from);
    for (std::size_t cell = task.begin, end = task.end; cell < end; ++cell) use(cells, cell);
  }

  static void run(const void* given, const rolling_task& task) {
    using total = accumulator_t<Reducer>;
    const Reducer& reducer = *static_cast<const Reducer*>(given);
    const auto fold_short = [](const auto& cells, std::size_t cell) {
      cells.template fold_short<rolling_task::short_values, 1>(cell * rolling_task::short_values);
    };
    const auto store_total = [](const auto& cells, std::size_t cell) { cells.store_total(cell); };
    const auto store_windows = [](const auto& cells, std::size_t cell) { cells.store_windows(cell); };
    switch (task.kernel) {
      case short_windows: return for_cells<T>(reducer, task, fold_short);
      case segment_totals: return for_cells<T>(reducer, task, store_total);
      case segment_windows: return for_cells<T>(reducer, task, store_windows);
      case upper_totals: return for_cells<total>(of_totals<Reducer>{reducer}, task, store_total);
      case upper_windows: return for_cells<total>(of_totals<Reducer>{reducer}, task, store_windows);
    }
  }

  static rolling_code code(const Reducer& reducer) {
    static_assert(std::is_trivially_copyable_v<accumulator_t<Reducer>>,
                  "sluice: a reducer's accumulator must be trivially copyable");
    return {erased_object::of(reducer), digest_of(reducer), port_with_dims<result_t<Reducer>>({}),
            sizeof(accumulator_t<Reducer>), run};
  }
};

}  // namespace sluice::detail
