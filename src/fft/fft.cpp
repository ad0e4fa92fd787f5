#include "sluice/fft/fft.hpp"

#include <span>

#include "fft/transform.hpp"

namespace sluice::fft {
namespace {

using detail::kind;
using sluice::detail::wire;

template <class Real>
detail::device_code transform_on_cpu(const detail::transform& what, std::size_t rows_per_item) {
  const auto run = [=](const detail::call& arguments) {
    const auto* const input = static_cast<const std::byte*>(arguments.buffers[0]);
    const std::size_t values = what.output_bytes() / sizeof(Real);
    const std::size_t rows = arguments.in.known.count * rows_per_item;
    const Real scale = Real{1} / static_cast<Real>(what.length);
    for (std::size_t row = 0; row < rows && !arguments.stop.stop_requested(); ++row) {
      const std::span output(static_cast<Real*>(arguments.buffers[1]) + row * values, values);
      static_cast<detail::cpu_plan*>(arguments.resource)->run(input + row * what.input_bytes(), output.data());
      if (!what.is_inverse()) continue;
      for (Real& value : output) value *= scale;
    }
  };
  return {run, [what](std::size_t) { return plan_on_cpu(what); }};
}

template <class Out, class In>
wire add_typed_transform(kind which, const signal<In>& from, std::size_t length) {
  using real = sluice::detail::real_t<In>;
  const detail::transform what{which, length, sizeof(real)};
  const std::size_t channels = from.shape().channels;
  detail::stage made{.name = what.is_inverse() ? "inverse fft" : "fft"};
  const std::size_t values = what.output_bytes() / sizeof(Out);
  std::vector<std::size_t> sizes(from.dims().begin(), from.dims().end());
  if (!sizes.empty() && sizes.back() == from.shape().length) sizes.pop_back();  // Frames of 1 may have no axis.
  sizes.push_back(values);
  made.outputs = {values == from.shape().length ? sluice::detail::port_for<Out>(from.shape(), from.dims())
                                                : sluice::detail::port_with_dims<Out>(dims(sizes))};
  made.launches.capturable = true;
  detail::set_code(made, false, transform_on_cpu<real>(what, channels));
  detail::set_code(made, true, transform_on_gpu(what, channels));
  return with_block_transform(connect(std::move(made), {{wire_of(from)}}), what);
}

template <class Real>
wire add_in_precision(kind which, const wire& from, std::size_t length) {
  if (which == kind::forward_real) return add_typed_transform<complex<Real>>(which, signal<Real>(from), length);
  const signal<complex<Real>> bins(from);
  if (which != kind::inverse_real) return add_typed_transform<complex<Real>>(which, bins, length);
  if (length == 0) throw usage_error("an inverse fft needs a length of at least 1, not 0");
  if (bins.shape().length != length / 2 + 1) {
    throw usage_error("an inverse fft to " + std::to_string(length) + " real values takes " +
                      std::to_string(length / 2 + 1) + " bins, but '" + bins.name() + "' has " +
                      std::to_string(bins.shape().length));
  }
  return add_typed_transform<Real>(which, bins, length);
}

}  // namespace
}  // namespace sluice::fft

sluice::detail::wire sluice::detail::add_transform(transform_kind kind, const wire& from, std::size_t length) {
  const bool is_float = component_of(port_of(from).type) == element_type::f32;
  return (is_float ? fft::add_in_precision<float> : fft::add_in_precision<double>)(kind, from, length);
}
