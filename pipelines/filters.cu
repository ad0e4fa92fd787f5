// scipy.signal.lfilter(taps, 1, x, axis=0)[::M], and sosfilt or sosfiltfilt.
#include <cfloat>
#include <cmath>

#include "parts/decode.hpp"
#include "parts/formats.hpp"
#include "ready.hpp"
#include "sluice/flow/fir.hpp"
#ifdef SLUICE_HAS_FFT
#include "sluice/fft/fft.hpp"
#endif

namespace sluice::ready {
namespace {

template <class Tap>
table<Tap> taps_as(const fir_options& options) {
  std::vector<Tap> taps;
  taps.reserve(options.taps.size());
  for (const std::complex<double> tap : options.taps) {
    if constexpr (std::is_floating_point_v<Tap>) {
      taps.push_back(static_cast<Tap>(tap.real()));
    } else {
      taps.push_back(Tap(complex<double>(tap.real(), tap.imag())));
    }
  }
  return table<Tap>(taps);
}

template <class Tap, class Value>
signal<Value> filtered(const signal<Value>& x, [[maybe_unused]] const io::stream_format& input,
                       const fir_options& options) {
#ifdef SLUICE_HAS_FFT
  // Overlap-save waits for up to 20 samples for each tap. That must not hold up a slow live input.
  const double wait_samples = 20 * static_cast<double>(options.taps.size());
  const double wait_seconds = std::chrono::duration<double>(schedule{}.max_delay).count();
  if (length_of(input) || wait_samples <= wait_seconds * input.rate_hz.value_or(0)) {
    return fft::convolve(x, taps_as<Tap>(options), options.decimate);
  }
#endif
  return sluice::fir(x, taps_as<Tap>(options), options.decimate);
}

template <class Value>
job filter_job(const io::stream_format& input, std::size_t decimation,
               const std::function<signal<Value>(const signal<Value>&)>& apply) {
  const any_pipeline filter = on_samples<Value>(encoding_of(input), input.channels, false, apply);
  io::stream_format output = resampled(input, filter, type_of<Value>, input.rate_hz);
  if (output.rate_hz) *output.rate_hz /= static_cast<double>(decimation);
  output.centre_hz = input.centre_hz;
  return {filter, output};
}

void check_taps(const io::stream_format& input, const fir_options& options) {
  if (options.taps.empty()) throw error("--taps holds no numbers; a filter needs at least one tap");
  const double largest = is_double(input.type) ? DBL_MAX : FLT_MAX;
  for (std::size_t index = 0; index < options.taps.size(); ++index) {
    for (const double part : {options.taps[index].real(), options.complex_taps ? options.taps[index].imag() : 0}) {
      if (std::abs(part) <= largest) continue;
      throw error("tap " + std::to_string(index + 1) + " of " + std::to_string(options.taps.size()) + " is " +
                  (std::isnan(part) ? "empty or not a number" : "too large") + ", which would spoil every result");
    }
  }
}

}  // namespace

job fir(const io::stream_format& input, const fir_options& options) {
  check_taps(input, options);
  if (options.decimate == 0) throw usage_error("--decimate is 0; give 1 to keep every sample, or more");
  return with_value(input.type, io::is_complex(input.type) || options.complex_taps, [&]<class Value>(Value) {
    return filter_job<Value>(input, options.decimate, [&](const signal<Value>& x) {
      return options.complex_taps ? filtered<Value>(x, input, options) : filtered<real_of<Value>>(x, input, options);
    });
  });
}

job iir(const io::stream_format& input, const iir_options& options) {
  try {
    return with_value(input.type, io::is_complex(input.type), [&]<class Value>(Value) {
      return filter_job<Value>(input, 1, [&](const signal<Value>& x) {
        return options.zero_phase ? zero_phase_iir(x, options.sections) : sluice::iir(x, options.sections);
      });
    });
  } catch (const usage_error& refusal) {  // The sections come from a file, and not from a flag.
    throw error(refusal.what());
  }
}

}  // namespace sluice::ready
