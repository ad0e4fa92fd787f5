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

/// `frames(decode<Value>(stored, from), taper, overlap)` in one pass, for the type that `with_value` picks.
template <class Value>
signal<Value> decode_frames(const bytes& stored, encoding from, const table<real_of<Value>>& taper,
                            std::size_t overlap);

/// `power_of` each sample, decoded in 64 bits, in one pass.
signal<double> decode_power(const bytes& stored, encoding from);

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

}  // namespace sluice::ready
