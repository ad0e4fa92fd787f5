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
  return with_floats(frames, [](const auto& typed) -> wire { return wire_of(fft::forward(typed)); });
}

wire add_inverse_fft(const wire& bins, std::optional<std::size_t> real_length) {
  return with_floats(bins, [&]<class T>(const signal<T>& typed) -> wire {
    if constexpr (detail::is_complex<T>) {
      return real_length ? wire_of(fft::inverse_real(typed, *real_length)) : wire_of(fft::inverse(typed));
    } else {
      throw usage_error("an inverse transform takes complex values");
    }
  });
}

wire add_channelize(const wire& values, const constant_pointer& taps, std::size_t bins) {
  return with_floats(values, [&]<class T>(const signal<T>& typed) -> wire {
    return wire_of(fft::channelize(typed, table<detail::real_t<T>>(detail::shared_values(), taps), bins));
  });
}

}  // namespace sluice::binding
