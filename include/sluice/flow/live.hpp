#pragma once

#include "sluice/flow/ports.hpp"

namespace sluice {

template <class Inputs, class Outputs>
class live;

/// A run over input that arrives with time. Any thread may call it; the run's own callback may call only `cancel`,
/// `report` and `status`. After a failure or `cancel`, calls throw the `run_error` or `cancelled`, and waiting ones
/// wake to do so. Destroying a run that has not finished cancels it. It may outlive its pipeline.
template <class... In, class... Out>
class live<in<In...>, out<Out...>> {
 public:
  using results = detail::results_t<Out...>;

  explicit live(any_live handle) : handle_(std::move(handle)) {}

  /// Copies equally long pieces of all the inputs. Returns how many items it took: all, unless the policy drops.
  std::size_t push(detail::input_of<In>... pieces) { return handle_.push(untyped(pieces...)); }

  /// The same for pieces in device memory, which are read in `stream`'s order: after the work that is in it now, and
  /// before what is queued later. It does not wait for that work.
  std::size_t push(cuda_stream stream, detail::input_of<In>... pieces) {
    return handle_.push(stream, untyped(pieces...));
  }

  /// The same for pieces in pinned memory, which the device reads where they lie. They must stay as they are until
  /// `on_free` is called. That happens once, on any thread, also if this throws; after a stop, when the run is
  /// destroyed. It must not throw, or call this run.
  std::size_t push_pinned(detail::input_of<In>... pieces, std::function<void()> on_free) {
    return handle_.push_pinned(untyped(pieces...), std::move(on_free));
  }

  /// Copies a piece of one input. It waits while that input is ahead of the others by more than its share of the
  /// schedule's `memory`.
  template <std::size_t Input>
  void push_to(detail::input_of<std::tuple_element_t<Input, std::tuple<In...>>> piece) {
    handle_.push_to(Input, piece);
  }

  /// Lends a tuple of spans, one for each input, to fill in place until `commit`. They are empty, and need no
  /// `commit`, if the policy is to drop and the ring is full. Until then no other input is taken, from any thread.
  std::tuple<std::span<In>...> acquire() {
    std::array<std::span<std::byte>, sizeof...(In)> room;
    handle_.acquire(room);
    return std::apply([](auto... each) { return std::tuple(typed<In>(each)...); }, room);
  }
  /// Takes the first `items` of what `acquire` lent.
  void commit(std::size_t items) { handle_.commit(items); }

  /// Says that input was lost. Later positions stay true, and stages that remember see zeros.
  void skip(std::uint64_t items) { handle_.skip(items); }
  /// Sends what has been pushed now, without waiting for `max_delay` or for its results.
  void flush() { handle_.flush(); }
  /// The same, and each summary has an item for all the input so far.
  void snapshot() { handle_.snapshot(); }

  /// Waits until all that was pushed has been delivered, and returns the bytes from which a run goes on from here.
  [[nodiscard]] std::vector<std::byte> checkpoint() { return handle_.checkpoint(); }
  /// Takes a checkpoint and ends the run. Unlike `finish`, it delivers nothing that the resumed run will.
  [[nodiscard]] std::vector<std::byte> suspend() { return handle_.suspend(); }

  /// Changes a parameter for this run alone. Returns the position of the first input item that gets the new value.
  template <class T>
  std::uint64_t set(const parameter<T>& which, const typename parameter<T>::setting& value) {
    return handle_.set(which, value);
  }

  /// For a run without a callback: waits for the next results, or returns nothing once the run has finished.
  /// They last until the next call, from any thread. A thread that both pushes and pulls must pull before the ring is
  /// full.
  std::optional<results> next() { return typed(handle_.next()); }
  /// The same, but returns nothing if no results are ready.
  std::optional<results> try_next() { return typed(handle_.try_next()); }

  /// Whether `finish` or `suspend` has ended the run and no results are left to pull.
  [[nodiscard]] bool finished() const { return handle_.finished(); }

  /// Ends the input, and waits until every result has gone to the callback or is ready for `next`.
  sluice::report finish() { return handle_.finish(); }
  /// Stops the run and returns at once. A callback that is running is the last.
  void cancel() noexcept { handle_.cancel(); }

  [[nodiscard]] sluice::report report() const { return handle_.report(); }
  /// What each slot is doing, a line each, for people to read.
  [[nodiscard]] std::string status() const { return handle_.status(); }

 private:
  static std::array<any_input, sizeof...(In)> untyped(const detail::input_of<In>&... pieces) {
    return {static_cast<const any_input&>(pieces)...};
  }

  template <class T>
  static std::span<T> typed(std::span<std::byte> room) {
    return {reinterpret_cast<T*>(room.data()), room.size() / sizeof(T)};
  }

  static std::optional<results> typed(std::span<const any_chunk> erased) {
    if (erased.empty()) return std::nullopt;
    const auto together = [](chunk<Out>... each) { return results{each...}; };
    return detail::call_with_chunks<chunk, Out...>(together, erased);
  }

  any_live handle_;
};

}  // namespace sluice
