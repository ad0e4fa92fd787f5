#pragma once

#include "sluice/flow/ports.hpp"

namespace sluice {

template <class Inputs, class Outputs>
class producer;

/// One sender of messages, with its own positions, state and order. One thread at a time may use it.
/// Inputs are copied before a call returns. Outputs are host arrays that are long enough, or vectors, which are
/// resized. Destroying a producer waits for its messages and callbacks.
template <class... In, class... Out>
class producer<in<In...>, out<Out...>> {
 public:
  explicit producer(any_producer handle) : handle_(std::move(handle)) {}

  /// Sends a message, and waits for its results.
  receipt call(const detail::input_list<In...>& inputs, const detail::output_list<Out...>& outputs) {
    return handle_.call(inputs.all, outputs.all);
  }

  /// Sends a message. Its outputs must last as long as the future.
  [[nodiscard]] future submit(const detail::input_list<In...>& inputs, const detail::output_list<Out...>& outputs) {
    return handle_.submit(inputs.all, outputs.all);
  }

  /// The same two for a message with arrays in device memory, which are read and written in `stream`'s order.
  receipt call(cuda_stream stream, const detail::input_list<In...>& inputs,
               const detail::output_list<Out...>& outputs) {
    return handle_.call(stream, inputs.all, outputs.all);
  }
  [[nodiscard]] future submit(cuda_stream stream, const detail::input_list<In...>& inputs,
                              const detail::output_list<Out...>& outputs) {
    return handle_.submit(stream, inputs.all, outputs.all);
  }

  /// Sends a message, whose results go to `on_result` on a thread of this producer's own, in order. What that
  /// throws comes out of this producer's next call, and harms no other. Returns false if the message was dropped.
  template <class F>
    requires std::is_invocable_v<F&, chunk<Out>...>
  bool submit(const detail::input_list<In...>& inputs, F on_result) {
    return handle_.submit(inputs.all, detail::typed_callback<Out...>(std::move(on_result)));
  }

  /// Waits for all that this producer has sent, and for its callbacks.
  void wait() { handle_.wait(); }
  /// The same, and returns the bytes from which `connect` goes on from here.
  [[nodiscard]] std::vector<std::byte> checkpoint() { return handle_.checkpoint(); }
  /// Ends this producer's input, and gets its summaries and the records that were held back.
  receipt finish(const detail::output_list<Out...>& outputs) { return handle_.finish(outputs.all); }

 private:
  any_producer handle_;
};

/// A pipeline that answers messages from any number of producers. A lone message leaves at once, and those that
/// queue meanwhile leave together if every stage is a map. Thread-safe. It ends with its last copy and producer.
template <class Inputs, class Outputs>
class service {
 public:
  explicit service(const any_service& handle) : handle_(handle) {}

  [[nodiscard]] producer<Inputs, Outputs> connect() const { return producer<Inputs, Outputs>(handle_.connect()); }
  /// A producer that goes on from a checkpoint.
  [[nodiscard]] producer<Inputs, Outputs> connect(std::span<const std::byte> checkpoint) const {
    return producer<Inputs, Outputs>(handle_.connect(checkpoint));
  }
  /// Wakes every producer with `cancelled`. No callback starts afterwards.
  void cancel() const noexcept { handle_.cancel(); }
  [[nodiscard]] sluice::report report() const { return handle_.report(); }

 private:
  any_service handle_;
};

}  // namespace sluice
