// Keyed stages and runs.
#include <fmt/core.h>

#include "jit/kernels.hpp"
#include "jit/reducers.hpp"
#include "sluice/flow/runs.hpp"

namespace sluice::jit {

wire add_keyed(bool scans, const detail::key_request& asked, const wire& keys, const std::optional<wire>& times,
               const input& values, const reducer_choice& reducer) {
  using enum detail::keyed_result;
  const detail::keyed_result kind = scans ? running : times ? periods : asked.keys != 0 ? by_key : entries;
  const auto chosen = with_reducer<chosen_reducer, extras::none>(
      reducer, values.values.type, [&]<class Reducer, class T>(Reducer own, T) {
        using loops = detail::reducer_loops<Reducer, T>;
        auto* code = &loops::template for_keys<entries>;
        if (kind == running) code = &loops::template for_keys<running>;
        if (kind == periods) code = &loops::template for_keys<periods>;
        if (kind == by_key) code = &loops::template for_keys<by_key>;
        return chosen_reducer{code(own), spelled<Reducer>(), spelled<T>()};
      });
  return detail::add_keyed(
      kind, asked, keys, times ? &*times : nullptr, values, chosen.code,
      kernels_for("keys.cuh", values.evaluator("input", chosen.values),
                  fmt::format("fold_kernels<keyed_fold<keyed_result({}), {}>, sorted_source<input>>",
                              static_cast<int>(kind), chosen.type)));
}

wire add_runs(const input& values, element_type type, const reducer_choice& reducer) {
  const auto add = [&]<class Reducer, class T>(Reducer own, T) {
    using flagged_reducer = detail::of_flagged<Reducer, T>;
    return detail::add_runs(
        values, detail::runs_loops<detail::flagged<T>, detail::is_flagged, flagged_reducer>::code({}, {own}),
        kernels_for(
            "fold.cuh", values.evaluator("input", spelled<detail::flagged<T>>()),
            fmt::format("fold_kernels<runs_fold<is_flagged, {}>, chunk_source<input>>", spelled<flagged_reducer>())));
  };
  if (type == element_type::f64) return with_reducer_of<wire, extras::none, double>(reducer, add);
  if (type == element_type::u64) return with_reducer_of<wire, extras::none, std::uint64_t>(reducer, add);
  return with_reducer_of<wire, extras::none, std::int64_t>(reducer, add);
}

}  // namespace sluice::jit
