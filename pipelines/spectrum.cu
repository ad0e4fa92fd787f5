// Welch's mean power spectrum, of the whole input or of each row of a waterfall.
#include <cmath>
#include <numbers>

#include "parts/decode.hpp"
#include "parts/formats.hpp"
#include "ready.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/gather.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"

namespace sluice::ready {
namespace {

constexpr std::size_t longest_frame = std::size_t{1} << 26U;

/// The periodic window, divided by its sum so that a tone's bin holds the tone's power.
template <class Real>
table<Real> taper_for(const spectrum_options& options) {
  const auto length = static_cast<double>(options.fft);
  std::vector<Real> taper(options.fft);
  const double depth = options.window == window_kind::hann && options.fft > 1 ? 1 : 0;
  for (std::size_t at = 0; at < taper.size(); ++at) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(at) / length;
    taper[at] = static_cast<Real>((1 - depth * std::cos(angle)) / length);
  }
  return table<Real>(taper);
}

/// Puts the channels of each bin side by side. Negative frequencies come first, or for real samples are added to
/// their mirror images.
struct arrange {
  int channels;
  int bins;
  int real_length;  // Or 0 for complex samples.

  SLUICE_FN double operator()(const gather_index& at, const signal_view<double>& power) const {
    const int bin = at.column / channels;
    const int from = real_length != 0 ? bin : (bin + (bins + 1) / 2) % bins;
    return (bin != 0 && 2 * bin < real_length ? 2 : 1) * power(0, at.column % channels * bins + from);
  }
};

template <class Value>
any_pipeline welch(const io::stream_format& input, const spectrum_options& options) {
  using Real = real_of<Value>;
  const auto averaged = [&](const auto& powers) {
    return options.average == 0 ? reduce(powers, mean<double>{})
                                : reduce_every(powers, options.average, mean<double>{});
  };
  const bytes stored = stored_input(input.type, input.channels);
  const signal<double> means = with_samples<Value>(stored, encoding_of(input), options.fuse, [&](const auto& samples) {
    const auto tapered = frames(samples, taper_for<Real>(options), options.overlap);
    if (options.fuse) return averaged(map(to_power{}, fft::forward(tapered)));
    const signal<complex<Real>> bins = fft::forward(signal<Value>(tapered));
    return averaged(stage("power", map(to_power{}, bins)));
  });
  const arrange order{static_cast<int>(means.shape().channels), static_cast<int>(means.shape().length),
                      io::is_complex(input.type) ? 0 : static_cast<int>(options.fft)};
  return pipeline(inputs(stored),
                  outputs(gather<Real>({.name = "spectrum", .dims = {means.shape().width()}}, order, means)));
}

void check_options(const spectrum_options& options) {
  if (options.fft == 0 || options.fft > longest_frame) {
    throw usage_error("--fft is " + std::to_string(options.fft) + "; give 1 to " + std::to_string(longest_frame));
  }
  if (options.overlap >= options.fft) {
    throw usage_error("--overlap is " + std::to_string(options.overlap) + "; it must be less than --fft, which is " +
                      std::to_string(options.fft));
  }
}

}  // namespace

job spectrum(const io::stream_format& input, const spectrum_options& options) {
  check_options(options);
  // A long window takes seconds and gigabytes to prepare, so this comes first.
  const std::optional<std::uint64_t> length = length_of(input);
  if (length) require_one_frame(*length, options.fft);
  const bool two_sided = io::is_complex(input.type);
  const io::sample_type real = options.in_double || is_double(input.type) ? type_of<double> : type_of<float>;
  job made{with_value(real, two_sided, [&]<class Value>(Value) { return welch<Value>(input, options); }),
           {.type = real, .channels = input.channels, .rate_hz = input.rate_hz, .centre_hz = input.centre_hz},
           options.average == 0 ? result_kind::spectrum : result_kind::waterfall,
           {options.fft, options.fft - options.overlap, options.average}};
  const std::size_t bins = two_sided ? options.fft : options.fft / 2 + 1;
  std::vector<std::uint64_t>& shape = made.output.shape.emplace(shape_with_channels({bins}, input));
  if (made.kind == result_kind::waterfall) {
    shape.insert(shape.begin(), length ? made.pipeline.output_items(0, *length) : io::unknown_length);
    made.output.channels *= bins;
  }
  return made;
}

}  // namespace sluice::ready
