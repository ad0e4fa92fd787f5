#include "python/stages/reducers.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/runs.hpp"

namespace sluice::binding {

template <class T>
struct flagged {
  T value;
  std::uint8_t passes;
};

struct is_flagged {
  template <class T>
  SLUICE_FN bool operator()(const flagged<T>& each) const {
    return each.passes != 0;
  }
};

template <class Reducer, class T>
struct of_flagged : Reducer {
  SLUICE_FN auto lift(const flagged<T>& each) const { return Reducer::lift(each.value); }
};

}  // namespace sluice::binding

template <class Reducer, class T>
inline constexpr bool sluice::detail::finishes_itself<sluice::binding::of_flagged<Reducer, T>> =
    finishes_itself<Reducer>;

namespace sluice::binding {

wire add_reduce_by_key(const key_choice& which, const wire& values, const reducer_choice& reducer) {
  const signal<std::uint64_t> keys(which.keys);
  return with_wide_reducer(reducer, detail::port_of(values).type, [&](auto chosen, auto value) -> wire {
    const signal<decltype(value)> typed(values);
    if (which.times) {
      const keys_per_period periods{
          which.dense, which.capacity, {signal<std::int64_t>(*which.times), which.period, which.unsigned_times}};
      return wire_of(reduce_by_key(keys, typed, chosen, periods));
    }
    if (which.dense != 0) return wire_of(reduce_by_key(keys, typed, chosen, dense_keys{which.dense}));
    return wire_of(reduce_by_key(keys, typed, chosen, sparse_keys{which.capacity}));
  });
}

wire add_scan_by_key(const key_choice& which, const wire& values, const reducer_choice& reducer) {
  const signal<std::uint64_t> keys(which.keys);
  return with_wide_reducer(reducer, detail::port_of(values).type, [&](auto chosen, auto value) -> wire {
    const signal<decltype(value)> typed(values);
    if (which.dense != 0) return wire_of(scan_by_key(keys, typed, chosen, dense_keys{which.dense}));
    return wire_of(scan_by_key(keys, typed, chosen, sparse_keys{which.capacity}));
  });
}

wire add_runs(const wire& flagged_values, element_type type, const reducer_choice& reducer) {
  return with_wide_reducer(reducer, type, [&](auto chosen, auto value) -> wire {
    using T = decltype(value);
    return wire_of(runs(signal<flagged<T>>(flagged_values), is_flagged(), of_flagged<decltype(chosen), T>{chosen}));
  });
}

}  // namespace sluice::binding
