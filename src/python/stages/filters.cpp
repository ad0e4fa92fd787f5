#include "jit/rows.hpp"
#include "python/stages/stages.hpp"
#include "sluice/fft/fft.hpp"

namespace sluice::binding {
namespace {

template <class Build>
wire with_floats(const wire& values, const Build& build) {
  switch (detail::port_of(values).type) {
    case element_type::f32: return build(signal<float>(values));
    case element_type::f64: return build(signal<double>(values));
    case element_type::cf32: return build(signal<complex<float>>(values));
    case element_type::cf64: return build(signal<complex<double>>(values));
    default: throw usage_error("filters and transforms take floating-point values");
  }
}

wire add_linked_transform(detail::transform_kind kind, const wire& from, std::optional<std::size_t> real_length = {}) {
  const std::size_t length = real_length.value_or(detail::port_of(from).shape().length);
  return with_floats(
      from, [&](const auto&) { return jit::link_transform(detail::add_transform(kind, from, length), kind, length); });
}

}  // namespace

wire add_fir(const std::string& name, const wire& values, const constant_pointer& taps, bool complex_taps,
             std::size_t up, std::size_t down) {
  return with_floats(values, [&]<class T>(const signal<T>& typed) {
    const auto define = [&]<class Tap>(Tap) {
      return detail::define_filter(name.c_str(), typed, table<Tap>(detail::shared_values(), taps), up, down);
    };
    using real = detail::real_t<T>;
    const detail::filter_definition filter = complex_taps ? define(complex<real>()) : define(real());
    return name == "convolve" ? detail::add_convolution(filter) : detail::add_filter(filter);
  });
}

wire add_fft(const wire& frames) {
  using enum detail::transform_kind;
  return add_linked_transform(is_complex(detail::port_of(frames).type) ? forward_complex : forward_real, frames);
}

wire add_inverse_fft(const wire& bins, std::optional<std::size_t> real_length) {
  using enum detail::transform_kind;
  if (!is_complex(detail::port_of(bins).type)) throw usage_error("an inverse transform takes complex values");
  return add_linked_transform(real_length ? inverse_real : inverse_complex, bins, real_length);
}

wire add_channelize(const wire& values, const constant_pointer& taps, std::size_t bins) {
  return add_fft(with_floats(values, [&]<class T>(const signal<T>& typed) {
    const table<detail::real_t<T>> weights(detail::shared_values(), taps);
    const wire bank = wire_of(detail::add_filter_bank(typed, weights, bins));
    return weights.size() % bins == 0 ? jit::link_frames(bank, jit::input(values), weights.size() / bins) : bank;
  }));
}

}  // namespace sluice::binding
