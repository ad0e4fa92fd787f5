#pragma once

// The types of a pipeline's inputs and outputs, and the typed forms of what passes through them.

#include <array>
#include <tuple>

#include "sluice/flow/signal.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace sluice {

template <class... T>
struct in {};

template <class... T>
struct out {};

/// What one chunk gave for one output. It borrows the values, channels interleaved.
template <class T>
struct chunk : std::span<const T> {
  explicit chunk(const any_chunk& untyped)
      : std::span<const T>(reinterpret_cast<const T*>(untyped.data), untyped.bytes / sizeof(T)),
        position(untyped.position) {}

  /// Of its first item, in the output. A summary has the number of input items that it covers.
  std::uint64_t position;
};

/// The same for results that stay in device memory.
template <class T>
struct device_chunk : device_span<const T> {
  device_chunk(const any_chunk& untyped, device_kind kind)
      : device_span<const T>(reinterpret_cast<const T*>(untyped.data), untyped.bytes / sizeof(T), kind),
        position(untyped.position) {}

  std::uint64_t position;
};

namespace detail {

template <class Given>
struct given_element {
  using type = element_of<Given>;
};
template <device_vector Given>
struct given_element<Given> {
  using type = typename Given::value_type;
};
template <class T>
struct given_element<device_chunk<T>> {
  using type = T;
};
template <class T>
struct given_element<device_span<T>> {
  using type = T;
};
template <class T>
struct given_element<device_array<T>> {
  using type = T;
};

template <class T, class Endpoint, class Given>
constexpr bool carries() {
  if constexpr (std::is_base_of_v<Endpoint, std::remove_cvref_t<Given>>) {
    return true;
  } else {
    return std::is_same_v<device_t<typename given_element<std::remove_cvref_t<Given>>::type>, device_t<T>>;
  }
}

/// An input or output of a run whose values are of type T.
template <class T, class Untyped, class Endpoint>
struct typed_argument : Untyped {
  template <class Given>
    requires(!std::is_base_of_v<Untyped, std::remove_cvref_t<Given>> && std::is_constructible_v<Untyped, Given>)
  typed_argument(Given&& given) : Untyped(std::forward<Given>(given)) {
    static_assert(carries<T, Endpoint, Given>(),
                  "sluice: this array's values are not of the type that the pipeline has here");
  }
};

template <class T>
using input_of = typed_argument<T, any_input, source>;

/// One argument for each port, written in braces.
template <class Untyped, class Endpoint, class... T>
struct argument_list {
  argument_list(typed_argument<T, Untyped, Endpoint>... each) : all{static_cast<const Untyped&>(each)...} {}

  std::array<Untyped, sizeof...(T)> all;
};

template <class... T>
using input_list = argument_list<any_input, source, T...>;
template <class... T>
using output_list = argument_list<any_output, sink, T...>;

/// A chunk for one output, and a tuple of them for several.
template <class... Out>
using results_t = std::conditional_t<sizeof...(Out) == 1, std::tuple_element_t<0, std::tuple<chunk<Out>...>>,
                                     std::tuple<chunk<Out>...>>;

/// Calls `function` with a `Chunk` for each output.
template <template <class> class Chunk, class... Out, class F, class... More>
decltype(auto) call_with_chunks(F& function, std::span<const any_chunk> results, More... more) {
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> decltype(auto) {
    return function(Chunk<Out>(results[Index], more...)...);
  }(std::index_sequence_for<Out...>());
}

template <class... Out, class F>
result_callback typed_callback(F function) {
  static_assert(std::is_invocable_v<F&, chunk<Out>...>,
                "sluice: the callback takes one sluice::chunk<T> for each output");
  return [function = std::move(function)](std::span<const any_chunk> results) mutable {
    call_with_chunks<chunk, Out...>(function, results);
  };
}

/// Signals, for a pipeline's constructor.
template <class Side, class... T>
struct wiring {
  std::vector<wire> wires;
};

}  // namespace detail

template <class... T>
detail::wiring<in<>, T...> inputs(const signal<T>&... signals) {
  return {{wire_of(signals)...}};
}

template <detail::signal_like... X>
detail::wiring<out<>, typename X::value_type...> outputs(const X&... signals) {
  return {{wire_of(detail::signal_for<X>(signals))...}};
}

}  // namespace sluice
