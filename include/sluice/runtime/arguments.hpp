#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <type_traits>
#include <vector>

#include "sluice/device/memory.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice {
namespace detail {

template <class Array>
concept host_array = requires(Array& array) {
  requires std::is_pointer_v<decltype(std::data(array))>;
  std::size(array);
  std::begin(array);
};

/// Recognises Thrust's vectors on the device by their looks, which spares every user the header.
template <class Array>
concept device_vector = requires(Array& array) {
  requires std::is_pointer_v<decltype(array.data().get())>;
  array.size();
};

template <device_vector Array>
auto span_of(Array& array) {
  return device_span<std::remove_pointer_t<decltype(array.data().get())>>(array.data().get(), array.size());
}

template <class Array>
using element_of = std::remove_pointer_t<decltype(std::data(std::declval<Array&>()))>;

template <class T>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;

/// Text counts as plain bytes.
template <class T>
inline constexpr element_type array_type =
    std::is_same_v<std::remove_cv_t<T>, char> ? element_type::opaque : number_type_of<std::remove_cv_t<T>>();

/// An array, or else an endpoint.
template <class Byte, class Endpoint>
struct argument {
  Byte* data = nullptr;
  std::size_t bytes = 0;
  element_type type = element_type::opaque;  ///< Of an array's values.
  std::optional<device_kind> lies_on;        ///< Set for device memory.
  Endpoint* endpoint = nullptr;
  void* vector = nullptr;
  Byte* (*resize)(void* vector, std::size_t bytes) = nullptr;
  std::span<Byte> (*contents)(void* vector) = nullptr;  ///< The vector may have changed since `data` was taken.
};

}  // namespace detail

/// Borrows one input of a run: contiguous host memory, device memory or a source.
class any_input : public detail::argument<const std::byte, source> {
 public:
  any_input(source& from) { endpoint = &from; }
  template <detail::host_array Array>
  any_input(const Array& values)
      : argument{reinterpret_cast<const std::byte*>(std::data(values)),
                 std::size(values) * sizeof(detail::element_of<const Array>),
                 detail::array_type<detail::element_of<const Array>>} {}
  template <class T>
  any_input(device_span<T> values)
      : argument{reinterpret_cast<const std::byte*>(values.data()), values.size() * sizeof(T), detail::array_type<T>,
                 values.kind()} {}
  template <class T>
  any_input(const device_array<T>& values) : any_input(values.span()) {}
  template <detail::device_vector Array>
  any_input(const Array& values) : any_input(detail::span_of(values)) {}
};

/// Borrows one output of a run: contiguous host memory, device memory or a sink. A `std::vector` is resized to fit,
/// and a Thrust vector is not.
class any_output : public detail::argument<std::byte, sink> {
 public:
  any_output(sink& to) { endpoint = &to; }
  template <class Array>
    requires detail::host_array<std::remove_reference_t<Array>>
  any_output(Array&& values)
      : argument{reinterpret_cast<std::byte*>(std::data(values)), std::size(values) * sizeof(*std::data(values)),
                 detail::array_type<detail::element_of<std::remove_reference_t<Array>>>} {
    using container = std::remove_reference_t<Array>;
    if constexpr (detail::is_vector<container>) {
      vector = &values;
      resize = [](void* erased, std::size_t size_bytes) {
        auto& grown = *static_cast<container*>(erased);
        grown.resize((size_bytes + sizeof(*grown.data()) - 1) / sizeof(*grown.data()));
        return reinterpret_cast<std::byte*>(grown.data());
      };
      contents = [](void* erased) { return std::as_writable_bytes(std::span(*static_cast<container*>(erased))); };
    }
  }
  template <class T>
  any_output(device_span<T> values)
      : argument{reinterpret_cast<std::byte*>(values.data()), values.size() * sizeof(T), detail::array_type<T>,
                 values.kind()} {}
  template <class T>
  any_output(device_array<T>& values) : any_output(values.span()) {}
  template <detail::device_vector Array>
  any_output(Array& values) : any_output(detail::span_of(values)) {}
};

/// What one chunk gave for one output, without its type.
struct any_chunk {
  const std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Of its first item, in the output. A summary has the number of input items that it covers.
  std::uint64_t position = 0;
};

}  // namespace sluice
