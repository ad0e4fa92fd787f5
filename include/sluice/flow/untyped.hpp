#pragma once

// Definitions whose types are known only at run time, as in a binding to another language. Any compiler may use them.

#include "sluice/flow/stage_options.hpp"

namespace sluice {
namespace detail {

/// Throws `usage_error` unless `given` has the type of `wanted`.
void require_type(const port& given, const port& wanted);

}  // namespace detail

/// A signal of any type.
class any_signal {
 public:
  template <detail::signal_like X>
  any_signal(const X& typed) : wire_(wire_of(detail::signal_for<X>(typed))) {}
  explicit any_signal(detail::wire wire) : wire_(std::move(wire)) {}

  /// There is no move, so that no signal is ever empty.
  any_signal(const any_signal&) = default;
  any_signal& operator=(const any_signal&) = default;

  /// Its `yield` is settled only in a pipeline.
  [[nodiscard]] const sluice::port& port() const { return detail::port_of(wire_); }

  /// Throws `usage_error` if its values are of another type. Of a struct only the size and the alignment are checked.
  template <class T>
  [[nodiscard]] signal<detail::device_t<T>> as() const {
    detail::require_type(port(), detail::port_for<detail::device_t<T>>({}));
    return signal<detail::device_t<T>>(wire_);
  }

 private:
  friend const detail::wire& wire_of(const any_signal& of) { return of.wire_; }

  detail::wire wire_;
};

/// A pipeline's input. `type` must be neither `opaque` nor `view`.
any_signal input(std::string name, element_type type, const dims& sizes = {});

/// A table or a parameter of any type.
class any_constant {
 public:
  /// Each copies `bytes`, and throws `usage_error` unless they are the values of those dimensions.
  static any_constant table(element_type type, std::span<const std::byte> bytes, const dims& sizes);
  static any_constant parameter(element_type type, std::span<const std::byte> bytes, const dims& sizes = {});

  any_constant(const any_constant&) = default;
  any_constant& operator=(const any_constant&) = default;

  [[nodiscard]] const sluice::port& port() const { return port_; }

  /// The same constant as a `table<T>`, `table<T, dims>`, `parameter<T>` or `parameter<T[]>`.
  /// Throws `usage_error` if it is of another kind or type.
  template <class Typed>
  [[nodiscard]] Typed as() const {
    using T = typename Typed::value_type;
    detail::require_type(port_, detail::port_for<T>({}));
    constexpr bool changes = requires { typename Typed::setting; };
    constexpr bool has_dims = requires(const Typed& typed) { typed.dims(); };
    require_kind(changes, changes && !std::is_constructible_v<Typed, std::span<const T>>);
    return Typed(detail::shared_values(), has_dims ? with_dims() : values_);
  }

 private:
  any_constant(element_type type, std::span<const std::byte> bytes, const dims& sizes, bool changeable);
  void require_kind(bool changeable, bool one_value) const;
  [[nodiscard]] std::shared_ptr<const detail::constant> with_dims() const;

  friend const std::shared_ptr<const detail::constant>& constant_of(const any_constant& of) { return of.values_; }

  sluice::port port_;
  std::shared_ptr<const detail::constant> values_;
};

/// One operand or output of an untyped stage, for one call. It covers what a typed stage's span would.
struct any_view {
  std::byte* data;  ///< Only an output's may be written.
  std::size_t bytes;
  const sluice::port* port;
  bool on_gpu;  ///< Whether `data` is memory that only CUDA may touch, on the context's stream.
};

using any_operand = std::variant<any_signal, any_constant>;

/// The untyped `custom`. On every device, `function` gets a view of each operand and then of each output.
std::vector<any_signal> custom(const stage_options& declared, const std::vector<element_type>& outputs,
                               std::function<void(const context&, std::span<const any_view>)> function,
                               const std::vector<any_operand>& operands);

}  // namespace sluice
