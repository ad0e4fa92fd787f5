#pragma once

// Samples cross the link as the bytes that were stored, and are decoded by the first stage that reads them.

#include <cstddef>
#include <type_traits>

#include "sluice/detail/decoding_leaf.hpp"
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
using real_of = detail::real_t<Value>;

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

/// The samples as an expression in a type that they can be promoted to. Each is a channel, unless there is a `frame`.
template <class Value>
auto decode(const bytes& stored, encoding from, io::sample_type to = type_of<Value>, const dims& frame = {}) {
  const shape channels{stored.dims().count() / size_of(from.type)};
  return detail::decoded_values<Value>(wire_of(stored), {from.type, to, from.scaling},
                                       frame.rank() != 0 ? frame : detail::dims_of(channels));
}

/// Calls `compute` with the samples as `Value`s: a signal if they are those already or must not fuse, and otherwise an
/// expression.
template <class Value, class Compute>
auto with_samples(const bytes& stored, encoding from, bool fuse, const Compute& compute, const dims& frame = {}) {
  const auto decoded = decode<Value>(stored, from, type_of<Value>, frame);
  if (from.type == type_of<Value>) return compute(signal<Value>(decoded.operands.front().signal));
  return fuse ? compute(decoded) : compute(stage("widen " + stored.name(), decoded));
}

/// The pipeline from an input to `compute(its samples)`.
template <class Value, class Compute>
any_pipeline on_samples(encoding from, std::size_t channels, bool fuse, const Compute& compute) {
  const bytes stored = stored_input(from.type, channels);
  return pipeline(inputs(stored), outputs(with_samples<Value>(stored, from, fuse, compute)));
}

}  // namespace sluice::ready
