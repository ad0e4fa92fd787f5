// A mono FM receiver: tune, filter, demodulate, de-emphasise, resample.
#include <cmath>

#include "parts/decode.hpp"
#include "parts/fm_design.hpp"
#include "parts/formats.hpp"
#include "parts/oscillator.hpp"
#include "sluice/flow/fir.hpp"
#include "sluice/flow/reduce.hpp"

namespace sluice::ready {
namespace {

/// The angle from one sample to the next, or 0 if either is zero. Products of floats are exact in double, so both
/// devices agree on the sign of a half turn.
struct discriminator {
  bool mutes_nan;  // The de-emphasis would never forget one.

  template <class Real>
  SLUICE_FN Real operator()(recent<complex<Real>> y) const {
    const complex<double> turn = complex<double>(y[1]) * conj(complex<double>(y[0]));
    const Real angle = turn == complex<double>{} ? 0 : static_cast<Real>(std::atan2(turn.im, turn.re));
    return mutes_nan && std::isnan(angle) ? 0 : angle;
  }
};

struct not_finite_count : sum<std::uint64_t> {
  template <class Real>
  SLUICE_FN total lift(complex<Real> z) const {
    return std::isfinite(z.re) && std::isfinite(z.im) ? 0 : 1;
  }
};

template <class Real>
table<Real> taps_as(const std::vector<double>& taps) {
  return table<Real>(std::vector<Real>(taps.begin(), taps.end()));
}

template <class Real, class Samples>
signal<Real> receive(const Samples& x, const fm_design& design, bool stop_at_angles) {
  signal<complex<Real>> y = design.phase_step != 0 ? stage("tune", map(oscillator{design.phase_step}, x, at::position))
                                                   : signal<complex<Real>>(x);
  if (!stop_at_angles) y = sluice::fir(y, taps_as<Real>(design.channel_taps), design.decimation);
  signal<Real> angles = window(2, discriminator{!stop_at_angles}, y);
  if (stop_at_angles) return angles;
  if (design.feedback != 0) angles = scan(angles, one_pole<Real>{1 - design.feedback, design.feedback}, "de-emphasis");
  return resample(angles, taps_as<Real>(design.audio_taps), design.up, design.down);
}

template <class Real>
job receiver_job(const io::stream_format& input, const fm_options& options) {
  const fm_design design = design_fm(input.rate_hz, options);
  const bytes stored = stored_input(input.type, input.channels);
  const auto receiver_of = [&](const auto& y) -> any_pipeline {
    const signal<Real> audio = receive<Real>(y, design, options.discriminator);
    if (!options.count_not_finite || !io::is_floating(input.type)) return pipeline(inputs(stored), outputs(audio));
    return pipeline(inputs(stored), outputs(audio, reduce(signal<complex<Real>>(y), not_finite_count{})));
  };
  const any_pipeline receiver = with_samples<complex<Real>>(stored, encoding_of(input), true, receiver_of);
  io::stream_format output =
      resampled(input, receiver, type_of<Real>, options.discriminator ? input.rate_hz : options.audio_rate_hz);
  output.normalized = !options.discriminator;
  return {receiver, output};
}

}  // namespace

job fm(const io::stream_format& input, const fm_options& options) {
  return is_double(input.type) ? receiver_job<double>(input, options) : receiver_job<float>(input, options);
}

}  // namespace sluice::ready
