#pragma once

// Samples cross the link as the bytes that were stored, and the library's decoder widens them on the device. So a
// pipeline is compiled once for each type that it computes in.

#include <cstddef>
#include <type_traits>

#include "sluice/detail/components.hpp"
#include "sluice/detail/decoding.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/io/stream_format.hpp"

namespace sluice::ready {

using bytes = signal<std::byte>;

/// How bytes stand for numbers.
struct encoding {
  io::sample_type type;
  io::scaling scaling;
};

inline encoding encoding_of(const io::stream_format& format) { return {format.type, format.scale()}; }

/// An input that takes any source of so many channels of this type's size.
inline bytes stored_input(io::sample_type type, std::size_t channels, std::string name = "IN") {
  port described = detail::port_for<std::byte>({channels * size_of(type)});
  described.name = std::move(name);
  described.alignment = size_of(type);
  return bytes(detail::make_input(std::move(described)));
}

/// The same bytes as channels of another type.
template <class To, class From>
signal<To> viewed_as(const signal<From>& values) {
  port seen = detail::port_for<To>({values.dims().count() * sizeof(From) / sizeof(To)});
  seen.name = values.name();
  return signal<To>({wire_of(values).from, wire_of(values).output, std::make_shared<const port>(std::move(seen))});
}

template <class Value>
inline constexpr io::sample_type type_of = detail::number_type_of<Value>();

template <class Value>
struct real_part {
  using type = Value;
};
template <class Real>
struct real_part<complex<Real>> {
  using type = Real;
};
template <class Value>
using real_of = typename real_part<Value>::type;

template <class Real>
SLUICE_FN double power_of(Real x) {
  return static_cast<double>(x) * x;
}
template <class Real>
SLUICE_FN double power_of(complex<Real> z) {
  return power_of(z.re) + power_of(z.im);
}

struct to_power {
  template <class Value>
  SLUICE_FN double operator()(Value x) const {
    return power_of(x);
  }
};

/// Whether signal pipelines compute in 64 bits.
inline bool is_double(io::sample_type type) { return io::component_of(type) == io::sample_type::f64; }

/// Calls `visit` with a zero of the type that samples are computed in.
template <class Visit>
auto with_value(io::sample_type type, bool as_complex, const Visit& visit) {
  if (as_complex) return is_double(type) ? visit(complex<double>{}) : visit(complex<float>{});
  return is_double(type) ? visit(double{}) : visit(float{});
}

/// The bytes of the same numbers in a type that they can be promoted to.
inline bytes widen(const bytes& stored, encoding from, io::sample_type to) {
  if (from.type == to) return stored;
  const port result = detail::typed_port("", to, detail::dims_of({stored.dims().count() / size_of(from.type)}));
  const detail::wire widened = detail::add_decoding(wire_of(stored), {from.type, to, from.scaling}, result);
  port seen = detail::port_for<std::byte>({result.item_bytes()});
  seen.name = detail::port_of(widened).name;
  return bytes({widened.from, 0, std::make_shared<const port>(std::move(seen))});
}

/// The same as values: float, double, or a `complex` of either.
template <class Value>
signal<Value> decode(const bytes& stored, encoding from) {
  return viewed_as<Value>(widen(stored, from, type_of<Value>));
}

/// The pipeline from an input to `compute(its samples)`, which are decoded unless they are `Value`s already.
template <class Value, class Compute>
any_pipeline on_samples(encoding from, std::size_t channels, const Compute& compute) {
  const bytes stored = stored_input(from.type, channels);
  return pipeline(inputs(stored), outputs(compute(decode<Value>(stored, from))));
}

/// Decodes integers of one size in a map. A signed one is read as unsigned with its top bit flipped, so that one kernel
/// serves both.
template <class Unsigned, class Value>
struct integer_decoder {
  struct pair {
    Unsigned re;
    Unsigned im;
  };
  using stored = std::conditional_t<std::is_floating_point_v<Value>, Unsigned, pair>;

  Unsigned flip;
  io::scaling scaling;

  integer_decoder(bool is_signed, io::scaling given)
      : flip(is_signed ? 1U << (8 * sizeof(Unsigned) - 1) : 0), scaling{given.zero + flip, given.full_scale} {}

  SLUICE_FN real_of<Value> operator()(Unsigned x) const {
    return detail::decoded<real_of<Value>>(static_cast<Unsigned>(x ^ flip), scaling);
  }
  SLUICE_FN Value operator()(pair z) const { return {(*this)(z.re), (*this)(z.im)}; }
};

/// The same as `on_samples`, but `compute` gets the integers of 8 and 16 bits that receivers give as an expression,
/// whose decoding fuses into its first stage. Each further type would cost as much to compile, and gain less.
template <class Value, class Compute>
any_pipeline on_fused_samples(encoding from, std::size_t channels, const Compute& compute) {
  const auto fused = [&]<class Unsigned>(const integer_decoder<Unsigned, Value>& decoder) -> any_pipeline {
    const bytes stored = stored_input(from.type, channels);
    const auto integers = viewed_as<typename integer_decoder<Unsigned, Value>::stored>(stored);
    return pipeline(inputs(stored), outputs(compute(map(decoder, integers))));
  };
  using enum sluice::element_type;
  const io::sample_type component = io::component_of(from.type);
  if (component == u8 || component == i8)
    return fused(integer_decoder<std::uint8_t, Value>(component == i8, from.scaling));
  if (component == u16 || component == i16)
    return fused(integer_decoder<std::uint16_t, Value>(component == i16, from.scaling));
  return on_samples<Value>(from, channels, compute);
}

}  // namespace sluice::ready
