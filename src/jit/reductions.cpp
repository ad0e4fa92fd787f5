#include <fmt/core.h>

#include "jit/kernels.hpp"
#include "jit/reducers.hpp"
#include "jit/rows.hpp"
#include "jit/scan_axis.hpp"
#include "sluice/flow/scan_axis.hpp"
#include "stages/counts.hpp"

namespace sluice::jit {
namespace {

detail::gpu_code fold_kernels(const input& values, const char* fold, const chosen_reducer& reducer) {
  return kernels_for("fold.cuh", values.evaluator("input", reducer.values),
                     fmt::format("fold_kernels<{}<{}>, chunk_source<input>>", fold, reducer.type));
}

detail::row_kernels kernels_of_rows(const input& values, const chosen_reducer& reducer, bool over_bins) {
  return fold_rows(values, reducer.values, reducer.type, reducer.code.identity.size(), over_bins);
}

chosen_reducer for_reduction(const input& values, const reducer_choice& choice) {
  return with_reducer<chosen_reducer, extras::indices>(
      choice, values.values.type, []<class Reducer, class T>(Reducer reducer, T) {
        return chosen_reducer{detail::reducer_loops<Reducer, T>::for_reduction(reducer), spelled<Reducer>(),
                              spelled<T>()};
      });
}

chosen_reducer for_scan(const input& values, const reducer_choice& reducer) {
  return with_reducer<chosen_reducer, extras::one_pole>(
      reducer, values.values.type, []<class Reducer, class T>(Reducer own, T) {
        return chosen_reducer{detail::reducer_loops<Reducer, T>::for_scan(own), spelled<Reducer>(), spelled<T>()};
      });
}

wire needing_values(const wire& summary, values_check check) {
  detail::stage checked = *summary.from->what;
  const std::size_t word = detail::divide_up(checked.state.size(), sizeof(std::uint64_t));
  if (check == values_check::by_state) {
    checked.state.resize((word + 1) * sizeof(std::uint64_t));
    auto& merge = std::get<detail::splits::by_merging>(checked.split).merge;
    merge = [totals = merge, word](void* earlier, const void* later) {
      totals(earlier, later);
      static_cast<std::uint64_t*>(earlier)[word] |= static_cast<const std::uint64_t*>(later)[word];
    };
  }
  for (const bool on_gpu : {false, true}) {
    detail::entry& entry = on_gpu ? checked.cuda : checked.cpu;
    if (!entry) continue;
    entry = [reduce = entry, phase = checked.state_phase, check, word, on_gpu](const detail::call& arguments) {
      reduce(arguments);
      if (arguments.phase != phase) return;
      detail::require_items(
          arguments, check == values_check::by_state ? static_cast<std::uint64_t*>(arguments.state) + word : nullptr,
          on_gpu);
    };
  }
  checked.faults = {"the stream had no values, and integers have no minimum, maximum, first or last of nothing"};
  return {std::make_shared<detail::node>(std::make_shared<detail::stage>(std::move(checked)), summary.from->operands)};
}

}  // namespace

wire add_reduce(const input& values, const reducer_choice& reducer, values_check check) {
  const chosen_reducer chosen = for_reduction(values, reducer);
  const wire summary =
      detail::add_reduce(values, chosen.code, fold_kernels(values, "group_fold", chosen),
                         check == values_check::none ? kernels_of_rows(values, chosen, false) : detail::row_kernels{});
  return check == values_check::none ? summary : needing_values(summary, check);
}

wire add_reduce_every(const input& values, const reducer_choice& reducer, std::size_t size, leftover last) {
  const chosen_reducer chosen = for_reduction(values, reducer);
  return detail::add_reduce_every(values, size, last, chosen.code, fold_kernels(values, "group_fold", chosen),
                                  kernels_of_rows(values, chosen, false));
}

wire add_reduce_axis(const input& values, const reducer_choice& reducer, int axis) {
  const chosen_reducer chosen = for_reduction(values, reducer);
  return detail::add_reduce_axis(values, axis, chosen.code, fold_kernels(values, "group_fold", chosen),
                                 kernels_of_rows(values, chosen, true));
}

wire add_scan(const input& values, const reducer_choice& reducer) {
  const chosen_reducer chosen = for_scan(values, reducer);
  return detail::add_scan(values, "scan", chosen.code, fold_kernels(values, "scan_fold", chosen));
}

wire add_scan_axis(const input& values, const reducer_choice& reducer, int axis) {
  const chosen_reducer chosen = for_scan(values, reducer);
  return detail::add_scan_axis(values, axis, chosen.code, fold_kernels(values, "scan_fold", chosen));
}

}  // namespace sluice::jit
