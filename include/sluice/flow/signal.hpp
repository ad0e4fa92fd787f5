#pragma once

#include <cstring>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "sluice/detail/members.hpp"
#include "sluice/error.hpp"
#include "sluice/flow/complex.hpp"
#include "sluice/kernels/evaluator.hpp"
#include "sluice/plan/stage.hpp"

namespace sluice {

/// A stream of values in a pipeline's definition. It holds no data: it says how the data is computed.
/// Making one from an expression ends fusion there.
template <class T>
class signal {
 public:
  using value_type = T;

  explicit signal(detail::wire wire) : wire_(std::move(wire)) {}
  template <class Expression>
    requires requires { typename Expression::evaluator; }
  signal(const Expression& computed) : wire_(computed.lower()) {
    static_assert(std::is_same_v<typename Expression::value_type, T>,
                  "sluice: the expression's values are not of this signal's type; convert them with sluice::cast");
  }

  /// There is no move, so that no signal is ever empty.
  signal(const signal&) = default;
  signal& operator=(const signal&) = default;

  [[nodiscard]] const sluice::dims& dims() const { return detail::port_of(wire_).dims; }
  [[nodiscard]] sluice::shape shape() const { return detail::port_of(wire_).shape(); }
  [[nodiscard]] const std::string& name() const { return detail::port_of(wire_).name; }

 private:
  friend const detail::wire& wire_of(const signal& of) { return of.wire_; }

  detail::wire wire_;
};

namespace detail {

template <class T>
port port_with_dims(const dims& sizes, std::string name = {}) {
  static_assert(std::is_trivially_copyable_v<T>, "sluice: a signal's values must be trivially copyable");
  return {std::move(name),
          sizeof(T),
          alignof(T),
          yield::fixed,
          is_view<T> ? element_type::view : number_type_of<T>(),
          sizes};
}

/// Its values are channels and bins as in `form`.
template <class T>
port port_for(shape form, const dims& sizes) {
  port described = port_with_dims<T>(sizes);
  described.has_bins = form.length != 1;
  return described;
}

template <class T>
port port_for(shape form) {
  return port_for<T>(form, dims_of(form));
}

/// With zeros for their padding.
template <class T>
std::vector<std::byte> bytes_of(std::span<const T> values) {
  static_assert(std::is_trivially_copyable_v<T>, "sluice: tables, parameters and state must be trivially copyable");
  const auto* const first = reinterpret_cast<const std::byte*>(values.data());
  std::vector<std::byte> bytes(first, first + values.size_bytes());
  if constexpr (std::is_class_v<T> && std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t)) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) clear_padding(reinterpret_cast<T*>(&bytes[at]));
  }
  return bytes;
}

template <class T>
void add_table(digest& to, std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    alignas(T) object_bytes<T> value;
    std::memcpy(value.data(), &bytes[at], sizeof(T));
    add_members(to, *reinterpret_cast<const T*>(value.data()));
  }
}

template <class T>
constant constant_from(bool changeable, std::span<const T> values, const dims& sizes) {
  constant own{bytes_of(values), changeable, sizes};
  if constexpr (number_type_of<T>() == element_type::opaque) own.add_to = add_table<T>;
  return own;
}

/// Throws `usage_error` unless a table of these dimensions has this many values.
void check_table_size(std::size_t values, const dims& sizes);

/// Picks the constructor that shares another constant's values.
struct shared_values {
  explicit shared_values() = default;
};

/// Values that stages read beside their signals.
template <class T>
class constants {
 public:
  using value_type = device_t<T>;

  constants(shared_values, std::shared_ptr<const constant> values) : values_(std::move(values)) {}
  constants(const constants&) = default;
  constants& operator=(const constants&) = default;

  [[nodiscard]] std::size_t size() const noexcept { return values_->bytes.size() / sizeof(T); }

 protected:
  constants(bool changeable, std::span<const T> values, const dims& sizes = {})
      : values_(std::make_shared<constant>(constant_from(changeable, values, sizes))) {}

 private:
  friend const std::shared_ptr<const constant>& constant_of(const constants& of) { return of.values_; }

  std::shared_ptr<const constant> values_;
};

/// A signal, or an expression that can become one.
template <class X>
concept signal_like = std::is_convertible_v<X, signal<typename X::value_type>>;

template <class X>
using signal_for = signal<typename X::value_type>;

template <class X>
concept stage_operand = signal_like<X> || requires(const X& given) { constant_of(given); };

template <stage_operand X>
operand operand_for(const X& given) {
  if constexpr (signal_like<X>) {
    return {wire_of(signal_for<X>(given))};
  } else {
    return {{}, constant_of(given)};
  }
}

}  // namespace detail

/// A pipeline's input, with `channels` interleaved values an item.
template <class T>
signal<detail::device_t<T>> input(std::string name, std::size_t channels = 1) {
  using value = detail::device_t<T>;
  port described = detail::port_for<value>({channels});
  described.name = std::move(name);
  return signal<value>(detail::make_input(std::move(described)));
}

/// The same with items of these dimensions, such as images.
template <class T>
signal<detail::device_t<T>> input(std::string name, const dims& sizes) {
  using value = detail::device_t<T>;
  return signal<value>(detail::make_input(detail::port_with_dims<value>(sizes, std::move(name))));
}

/// An array that is copied now and uploaded once. A map gets it as a `device_span<const T>`.
template <class T, class Dimensions = void>
class table : public detail::constants<T> {
 public:
  using detail::constants<T>::constants;
  explicit table(std::span<const T> values) : detail::constants<T>(false, values) {}
};

/// A table with dimensions. A map gets its values, broadcast against the items of the other operands.
template <class T>
class table<T, dims> : public detail::constants<T> {
 public:
  using detail::constants<T>::constants;
  table(std::span<const T> values, const sluice::dims& sizes) : detail::constants<T>(false, values, sizes) {
    detail::check_table_size(values.size(), sizes);
  }

  [[nodiscard]] const sluice::dims& dims() const { return constant_of(*this)->dims; }
};

template <class T>
table(const std::vector<T>&) -> table<T>;
template <class Values>
table(const Values&, const dims&) -> table<typename Values::value_type, dims>;

/// A value that can be changed between runs, and during a live one, with nothing rebuilt.
template <class T>
class parameter : public detail::constants<T> {
 public:
  using setting = T;

  using detail::constants<T>::constants;
  explicit parameter(const T& value) : detail::constants<T>(true, {&value, 1}) {}
  static std::span<const std::byte> as_bytes(const T& value) { return std::as_bytes(std::span(&value, 1)); }
};

/// A table whose values, but not whose length, can be changed in the same way.
template <class T>
class parameter<T[]> : public detail::constants<T> {
 public:
  using setting = std::span<const T>;

  using detail::constants<T>::constants;
  explicit parameter(setting values) : detail::constants<T>(true, values) {}
  static std::span<const std::byte> as_bytes(setting values) { return std::as_bytes(values); }
};

}  // namespace sluice
