#pragma once

#include "sluice/flow/custom.hpp"
#include "sluice/flow/live.hpp"
#include "sluice/flow/service.hpp"

namespace sluice {

template <class Inputs, class Outputs>
class pipeline;

/// A definition, checked and ready to run. Any compiler can use one that nvcc made. See `any_pipeline` for the
/// rules on copies, threads and errors.
template <class... In, class... Out>
class pipeline<in<In...>, out<Out...>> : public any_pipeline {
 public:
  using input_list = detail::input_list<In...>;
  using output_list = detail::output_list<Out...>;

  template <class... GivenIn, class... GivenOut>
  pipeline(const detail::wiring<in<>, GivenIn...>& from, const detail::wiring<out<>, GivenOut...>& to)
      : any_pipeline(from.wires, to.wires) {
    static_assert(std::is_same_v<in<GivenIn...>, in<detail::device_t<In>...>>,
                  "sluice: the inputs are not of the types in the pipeline's in<...>");
    static_assert(std::is_same_v<out<GivenOut...>, out<detail::device_t<Out>...>>,
                  "sluice: the outputs are not of the types in the pipeline's out<...>");
  }

  report run(const input_list& from, const output_list& to, const schedule& how = {}) const {
    return any_pipeline::run(from.all, to.all, how);
  }

  void enqueue(cuda_stream stream, const input_list& from, const output_list& to, const schedule& how = {}) const {
    any_pipeline::enqueue(stream, from.all, to.all, how);
  }

  [[nodiscard]] explanation explain(const input_list& from, const output_list& to, const schedule& how = {}) const {
    return any_pipeline::explain(from.all, to.all, how);
  }

  /// Starts a run whose results go to `on_result`, a `chunk` for each output, in order and one call at a time.
  /// The chunks last for that call. It is not called when all of them would be empty. It must be copyable.
  template <class F>
    requires(!std::is_same_v<F, schedule>)
  [[nodiscard]] live<in<In...>, out<Out...>> start(F on_result, const schedule& how = {}) const {
    return live<in<In...>, out<Out...>>(any_pipeline::start(detail::typed_callback<Out...>(std::move(on_result)), how));
  }

  /// Starts a run whose results are pulled with `next`.
  [[nodiscard]] live<in<In...>, out<Out...>> start(const schedule& how = {}) const {
    return live<in<In...>, out<Out...>>(any_pipeline::start(how));
  }

  /// Starts a run whose results stay in device memory. `on_result` gets a `device_chunk` for each output, which is
  /// complete by then, and stays valid for all the work that is in `stream` when the callback returns.
  template <class F>
  [[nodiscard]] live<in<In...>, out<Out...>> start_on_device(cuda_stream stream, F on_result,
                                                             const schedule& how = {}) const {
    static_assert(std::is_invocable_v<F&, device_chunk<Out>...>,
                  "sluice: the callback takes one sluice::device_chunk<T> for each output");
    const auto kind = std::make_shared<device_kind>();
    const auto typed = [kind, function = std::move(on_result)](std::span<const any_chunk> results) mutable {
      detail::call_with_chunks<device_chunk, Out...>(function, results, *kind);
    };
    any_live started = any_pipeline::start_on_device(stream, typed, how);
    *kind = started.kind();
    return live<in<In...>, out<Out...>>(std::move(started));
  }

  /// Starts answering messages. The schedule's `chunk` is the longest message that goes in one piece.
  [[nodiscard]] service<in<In...>, out<Out...>> serve(const schedule& how = {}) const {
    return service<in<In...>, out<Out...>>(any_pipeline::serve(how));
  }

  /// Changes a parameter for the runs that start later, of this pipeline and its copies.
  template <class T>
  void set(const parameter<T>& which, const typename parameter<T>::setting& value) const {
    any_pipeline::set(which, value);
  }

  /// Uses this pipeline as a stage of another, with state of its own. Returns a signal, or a tuple of them.
  auto operator()(const signal<detail::device_t<In>>&... from) const {
    return detail::signals_from<detail::device_t<Out>...>(
        detail::instantiate(*definition_of(*this), {wire_of(from)...}), std::index_sequence_for<Out...>());
  }
};

template <class... In, class... Out>
pipeline(detail::wiring<in<>, In...>, detail::wiring<out<>, Out...>) -> pipeline<in<In...>, out<Out...>>;

/// Applies `body`, a pipeline or a function of a signal, `rounds` times, each to the result of the one before.
template <class Body, detail::signal_like X>
detail::signal_for<X> repeat(std::size_t rounds, const Body& body, const X& first) {
  detail::signal_for<X> value = first;
  for (std::size_t round = 0; round < rounds; ++round) value = body(value);
  return value;
}

}  // namespace sluice
