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

/// The last job of a split run has merged totals but no input, so it takes the result to tell that there were no
/// values.
struct values_check {
  extent_ref items;
  const std::uint64_t* result;
  std::uint64_t of_nothing;
  detail::fault_flag fault;

  SLUICE_FN void operator()() const {
    const extent seen = items.get();
    if (seen.position + seen.count == 0 && *result == of_nothing) fault.raise(0);
  }
};

#ifdef __CUDACC__
__global__ void values_check_kernel(values_check check) { check(); }
#endif

wire needing_values(const wire& summary) {
  detail::stage made = *summary.from->what;
  std::uint64_t of_nothing = 0;
  std::memcpy(&of_nothing, made.state.data(), sizeof of_nothing);
  const auto followed_by = [&](detail::entry first, void (*run)(const values_check&, cuda_stream)) {
    return [first = std::move(first), run, of_nothing, last_phase = made.phases - 1](const detail::call& arguments) {
      first(arguments);
      if (!arguments.concludes || arguments.phase != last_phase || arguments.out.known.count == 0) return;
      run({arguments.in, static_cast<const std::uint64_t*>(arguments.buffers.back()), of_nothing, arguments.fault},
          arguments.stream);
    };
  };
  made.cpu = followed_by(made.cpu, [](const values_check& check, cuda_stream) { check(); });
#ifdef __CUDACC__
  made.cuda = followed_by(made.cuda, [](const values_check& check, cuda_stream stream) {
    values_check_kernel<<<1, 1, 0, stream>>>(check);
  });
#endif
  made.faults = {"the stream had no values, and integers have no minimum or maximum of nothing"};
  made.definition.clear();
  return detail::connect(std::move(made), summary.from->operands);
}

}  // namespace

wire add_reduce(const wire& values, const reducer_choice& reducer, bool needs_values) {
  const wire summary = reduction(values, reducer, [](const auto& typed, auto chosen) { return reduce(typed, chosen); });
  return needs_values ? needing_values(summary) : summary;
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

wire add_histogram(const wire& values, std::size_t bins, double low, double high, int digits) {
  const auto count = [&](const auto& typed) -> wire {
    return wire_of(detail::make_histogram(typed, bins, low, high, digits));
  };
  return type_of(values) == element_type::f32 ? count(signal<float>(values)) : count(signal<double>(values));
}

}  // namespace sluice::binding
