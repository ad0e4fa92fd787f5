#pragma once

// Samples cross the link as the bytes that were stored, and these stages widen them on the device. They pick their
// code by the sample type at run time, so a pipeline is compiled once for each type that it computes in.

#include <cstddef>
#include <type_traits>

#include "sluice/flow/pipeline.hpp"
#include "sluice/io/stream_format.hpp"

namespace sluice::ready {

using bytes = signal<std::byte>;

/// How bytes stand for numbers.
struct encoding {
  io::sample_type type;
  io::scaling scaling;
};

inline encoding encoding_of(const io::stream_format& format) {
  return {format.type, format.scaled ? io::scaling_of(format.type) : io::scaling{}};
}

inline bytes stored_input(const io::stream_format& format) { return input<std::byte>("IN", format.frame_bytes()); }

template <class Value>
inline constexpr io::sample_type type_of = io::sample_type::f32;
template <>
inline constexpr io::sample_type type_of<double> = io::sample_type::f64;
template <>
inline constexpr io::sample_type type_of<complex<float>> = io::sample_type::cf32;
template <>
inline constexpr io::sample_type type_of<complex<double>> = io::sample_type::cf64;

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

/// A stored component as a number of another type.
template <class To, class From>
SLUICE_FN To decoded(From x, io::scaling scaling) {
  if constexpr (std::is_integral_v<From> && std::is_floating_point_v<To>) {
    using exact = std::conditional_t<(sizeof(From) > 2), double, To>;
    return static_cast<To>(static_cast<exact>(x) - static_cast<exact>(scaling.zero)) /
           static_cast<To>(scaling.full_scale);
  } else if constexpr (std::is_class_v<From> || std::is_class_v<To>) {
    return static_cast<To>(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

/// Whether signal pipelines compute in 64 bits.
inline bool is_double(io::sample_type type) { return io::component_of(type) == io::sample_type::f64; }

/// Calls `visit` with a zero of the type that samples are computed in.
template <class Visit>
auto with_value(io::sample_type type, bool as_complex, const Visit& visit) {
  if (as_complex) return is_double(type) ? visit(complex<double>{}) : visit(complex<float>{});
  return is_double(type) ? visit(double{}) : visit(float{});
}

/// The bytes of the same numbers in a type that they can be promoted to.
bytes widen(const bytes& stored, encoding from, io::sample_type to);

/// The same as values: float, double, or a `complex` of either.
template <class Value>
signal<Value> decode(const bytes& stored, encoding from);

/// The pipeline from an input to `compute(its samples)`, which are decoded unless they are `Value`s already.
template <class Value, class Compute>
any_pipeline on_samples(encoding from, std::size_t channels, const Compute& compute) {
  if (from.type == type_of<Value>) {
    const signal<Value> samples = input<Value>("IN", channels);
    return pipeline(inputs(samples), outputs(compute(samples)));
  }
  const bytes stored = stored_input({from.type, channels});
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
    return decoded<real_of<Value>>(static_cast<Unsigned>(x ^ flip), scaling);
  }
  SLUICE_FN Value operator()(pair z) const { return {(*this)(z.re), (*this)(z.im)}; }
};

/// The same as `on_samples`, but `compute` gets the integers of 8 and 16 bits that receivers give as an expression,
/// whose decoding fuses into its first stage. Each further type would cost as much to compile, and gain less.
template <class Value, class Compute>
any_pipeline on_fused_samples(encoding from, std::size_t channels, const Compute& compute) {
  const auto fused = [&]<class Unsigned>(const integer_decoder<Unsigned, Value>& decoder) -> any_pipeline {
    const auto stored = input<typename integer_decoder<Unsigned, Value>::stored>("IN", channels);
    return pipeline(inputs(stored), outputs(compute(map(decoder, stored))));
  };
  using enum io::sample_type;
  const io::sample_type component = io::component_of(from.type);
  if (component == u8 || component == i8)
    return fused(integer_decoder<std::uint8_t, Value>(component == i8, from.scaling));
  if (component == u16 || component == i16)
    return fused(integer_decoder<std::uint16_t, Value>(component == i16, from.scaling));
  return on_samples<Value>(from, channels, compute);
}

}  // namespace sluice::ready
