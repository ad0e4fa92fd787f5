// Keyed stages and runs.
#include <fmt/core.h>

#include "jit/kernels.hpp"
#include "jit/reducers.hpp"
#include "sluice/flow/runs.hpp"

namespace sluice::jit {
namespace {

detail::gpu_code key_kernels_for(detail::keyed_result kind, const std::string& reducer, const input& values,
                                 const std::string& value_type) {
  return kernels_for("keys.cuh", values.evaluator("input", value_type),
                     fmt::format("key_kernels<keyed_result({}), {}, input>", static_cast<int>(kind), reducer));
}

}  // namespace

wire add_keyed(bool scans, const detail::key_request& asked, const wire& keys, const std::optional<wire>& times,
               const input& values, const reducer_choice& reducer) {
  using enum detail::keyed_result;
  const detail::keyed_result kind = scans ? running : times || asked.keys == 0 ? records : by_key;
  return with_reducer<wire, extras::none>(reducer, values.values.type, [&]<class Reducer, class T>(Reducer own, T) {
    return detail::add_keyed(kind, asked, keys, times ? &*times : nullptr, values,
                             scans ? detail::code_for_keys<true, T>(own) : detail::code_for_keys<false, T>(own),
                             key_kernels_for(kind, spelled<Reducer>(), values, spelled<T>()));
  });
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
