#include "python/stages/reducers.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/reduce.hpp"

namespace sluice::binding {
namespace {

element_type type_of(const wire& values) { return detail::port_of(values).type; }

template <class Build>
wire with_any_reducer(const reducer_choice& choice, element_type type, const Build& build) {
  return type == element_type::f32 ? with_reducer<float>(choice, build) : with_wide_reducer(choice, type, build);
}

/// Calls `build(signal, reducer)`.
template <class Build>
wire reduction(const wire& values, const reducer_choice& choice, const Build& build) {
  const auto typed = [&](auto reducer, auto value) -> wire {
    return wire_of(build(signal<decltype(value)>(values), reducer));
  };
  if (choice.what != reducer_choice::kind::argmax) return with_any_reducer(choice, type_of(values), typed);
  if (type_of(values) == element_type::i64) return typed(argmax<std::int64_t>(), std::int64_t());
  return type_of(values) == element_type::f32 ? typed(argmax<float>(), float()) : typed(argmax<double>(), double());
}

}  // namespace

wire add_reduce(const wire& values, const reducer_choice& reducer) {
  return reduction(values, reducer, [](const auto& typed, auto chosen) { return reduce(typed, chosen); });
}

wire add_reduce_every(const wire& values, const reducer_choice& reducer, std::size_t size, leftover last) {
  return reduction(values, reducer,
                   [&](const auto& typed, auto chosen) { return reduce_every(typed, size, chosen, last); });
}

wire add_reduce_axis(const wire& values, const reducer_choice& reducer, int axis) {
  return reduction(values, reducer, [&](const auto& typed, auto chosen) { return reduce_axis(typed, axis, chosen); });
}

wire add_scan(const wire& values, const reducer_choice& reducer) {
  if (reducer.what == reducer_choice::kind::one_pole) {
    return wire_of(scan(signal<double>(values), one_pole<double>{reducer.gain, reducer.feedback}));
  }
  return with_any_reducer(reducer, type_of(values), [&](auto chosen, auto value) -> wire {
    return wire_of(scan(signal<decltype(value)>(values), chosen));
  });
}

wire add_histogram(const wire& values, std::size_t bins, double low, double high) {
  if (type_of(values) == element_type::f32) return wire_of(histogram(signal<float>(values), bins, low, high));
  return wire_of(histogram(signal<double>(values), bins, low, high));
}

}  // namespace sluice::binding
