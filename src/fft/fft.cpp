#include "sluice/fft/fft.hpp"

#include "fft/plan.hpp"
#include "sluice/flow/custom.hpp"

namespace sluice::fft {
namespace {

using detail::kind;

template <class Out, class In>
signal<Out> add_transform(kind which, const signal<In>& from, std::size_t length) {
  const detail::transform what{which, length, sizeof(sluice::detail::real_t<In>)};
  const std::size_t channels = from.shape().channels;
  stage_options declared{.name = what.is_inverse() ? "inverse fft" : "fft",
                         .shape = shape{channels, what.output_bytes() / sizeof(Out)},
                         .capturable = true,
                         .padded = true};
  declared.setup = [=](std::size_t frames, bool on_gpu) {
    return on_gpu ? plan_on_gpu(what, frames * channels) : plan_on_cpu(what);
  };
  if (which == kind::inverse_real) {
    declared.scratch_bytes = [=](std::size_t frames) { return frames * channels * what.input_bytes(); };
  }
  const auto run = [channels](const context& chunk, auto input, auto output) {
    chunk.resource<detail::plan>().run({reinterpret_cast<const std::byte*>(input.data()),
                                        reinterpret_cast<std::byte*>(output.data()), chunk.input.known.count * channels,
                                        static_cast<std::byte*>(chunk.scratch), chunk.stream});
  };
  return custom<Out>(declared, run, from);
}

template <class Real>
signal<Real> add_inverse_real(const signal<complex<Real>>& bins, std::size_t length) {
  if (length == 0) throw usage_error("an inverse fft needs a length of at least 1, not 0");
  if (bins.shape().length != length / 2 + 1) {
    throw usage_error("an inverse fft to " + std::to_string(length) + " real values takes " +
                      std::to_string(length / 2 + 1) + " bins, but '" + bins.name() + "' has " +
                      std::to_string(bins.shape().length));
  }
  return add_transform<Real>(kind::inverse_real, bins, length);
}

}  // namespace

signal<complex<float>> forward(const signal<float>& frames) {
  return add_transform<complex<float>>(kind::forward_real, frames, frames.shape().length);
}

signal<complex<double>> forward(const signal<double>& frames) {
  return add_transform<complex<double>>(kind::forward_real, frames, frames.shape().length);
}

signal<complex<float>> forward(const signal<complex<float>>& frames) {
  return add_transform<complex<float>>(kind::forward_complex, frames, frames.shape().length);
}

signal<complex<double>> forward(const signal<complex<double>>& frames) {
  return add_transform<complex<double>>(kind::forward_complex, frames, frames.shape().length);
}

signal<complex<float>> inverse(const signal<complex<float>>& bins) {
  return add_transform<complex<float>>(kind::inverse_complex, bins, bins.shape().length);
}

signal<complex<double>> inverse(const signal<complex<double>>& bins) {
  return add_transform<complex<double>>(kind::inverse_complex, bins, bins.shape().length);
}

signal<float> inverse_real(const signal<complex<float>>& bins, std::size_t length) {
  return add_inverse_real(bins, length);
}

signal<double> inverse_real(const signal<complex<double>>& bins, std::size_t length) {
  return add_inverse_real(bins, length);
}

}  // namespace sluice::fft
