#pragma once

// The ready pipelines, for samples whose type is known only at run time. docs/pipelines.md defines their results.
//
// Each function takes its inputs' formats and returns a job without touching a device. Options that cannot work throw
// `usage_error`, which names the command line's flag; inputs that cannot work throw `error`.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sluice/flow/iir.hpp"
#include "sluice/io/stream_format.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::ready {

/// What a job's output holds.
enum class result_kind : std::uint8_t {
  samples,
  spectrum,   ///< `(bins[, channels])`: a summary.
  waterfall,  ///< `(rows, bins[, channels])`.
  stats,      ///< A `channel_stats` for each channel: a summary.
  pulses,     ///< A `pulse` for each run.
  hits,       ///< A `pixel_hit` for each.
};

/// Without any value to count, the four numbers are NaN.
struct channel_stats {
  std::uint64_t count;
  std::uint64_t nan_count;
  double min;
  double max;
  double mean;
  double variance;
};

/// In place of `channel_stats` where the job's output has the type `i64` or `u64`. The extremes have that type's bits.
struct integer_stats {
  std::uint64_t count;
  std::uint64_t nan_count;
  std::uint64_t min;
  std::uint64_t max;
  double mean;
  double variance;
};

struct pulse {
  std::uint64_t start;
  std::uint64_t length;
  double peak;

  bool operator==(const pulse&) const = default;
};

struct pixel_hit {
  std::uint64_t frame;
  std::uint32_t row;
  std::uint32_t column;
  float value;

  bool operator==(const pixel_hit&) const = default;
};

/// How a job cuts its input. The default uses every sample.
struct framing {
  std::size_t length = 0;  ///< Samples of each channel in a frame, or 0 for no frames.
  std::size_t hop = 0;
  std::size_t frames_per_row = 0;  ///< Or 0 for no rows.
};

struct job {
  /// It takes the bytes that each input's format describes, aligned for their type, and has one output. An item is one
  /// frame of the format, except that `chain` and `convert` take frames of over 65,536 samples one sample at a time,
  /// and that an item of `hits` is the last two axes.
  any_pipeline pipeline;
  /// Its shape is given where the input's is, and always for a spectrum or a waterfall, whose rate and centre are the
  /// input's. Where the results are records, as those of `stats` are, only `channels`, the rate and the centre count.
  io::stream_format output;
  result_kind kind = result_kind::samples;
  ready::framing framing;

  /// Says what an input of this many items leaves unused, one line each, or throws `error` if it is too short to
  /// give a result. Call it before the run if the length is known, and otherwise with the report's `items`.
  [[nodiscard]] std::vector<std::string> check_length(std::uint64_t input_items) const;
};

// With `fuse` off, every stage is a kernel of its own. It always is in the pipelines that lack the option.

struct chain_options {
  bool fuse = true;
};

struct fir_options {
  std::vector<std::complex<double>> taps;
  bool complex_taps = false;  ///< Whether their imaginary parts count, which makes the result complex.
  std::size_t decimate = 1;
};

struct iir_options {
  std::vector<biquad> sections;
  bool zero_phase = false;
};

enum class window_kind : std::uint8_t { hann, boxcar };

struct spectrum_options {
  std::size_t fft = 0;
  std::size_t overlap = 0;
  window_kind window = window_kind::hann;
  std::size_t average = 0;  ///< Frames in each row of a waterfall, or 0 for one spectrum of all.
  bool fuse = true;
  bool in_double = false;  ///< Computes and gives float64, whatever the input.
};

struct fm_options {
  double shift_hz = 0;
  double bandwidth_hz = 200e3;
  double deviation_hz = 75e3;
  double deemphasis_seconds = 75e-6;  ///< 0 for none.
  double audio_rate_hz = 48e3;
  bool discriminator = false;
  /// For floating-point input, adds a second output: for each channel, a `std::uint64_t` count of NaNs and infinities.
  bool count_not_finite = false;
};

struct pulses_options {
  double threshold = 0;
  bool fuse = true;
};

/// Each table is empty, or has a value for each pixel of a frame.
struct stats_options {
  /// Unless it is 0, a second input has a `bool` for each of an item's so many equal parts. Only those that are true
  /// count.
  std::size_t parts = 0;
  bool exact_integers = false;  ///< Gives `integer_stats` for `i64` and `u64` without parts, and rounds no value.
};

struct hits_options {
  double threshold = 0;
  std::vector<double> dark;
  std::vector<double> gain;
  std::vector<bool> mask;  ///< Set for the pixels to leave out.
  bool fuse = true;
};

job chain(const io::stream_format& a, const io::stream_format& b, const io::stream_format& d,
          const chain_options& options = {});
job convert(const io::stream_format& input);
job stats(const io::stream_format& input, const stats_options& options = {});
/// Throws `error` for a tap that is not finite in the result's precision.
job fir(const io::stream_format& input, const fir_options& options);
/// Throws `error` for sections that are not finite or not stable.
job iir(const io::stream_format& input, const iir_options& options);
/// Throws `error` for an input whose shape is shorter than a frame, and in a build without `sluice::fft`.
job spectrum(const io::stream_format& input, const spectrum_options& options);
job fm(const io::stream_format& input, const fm_options& options = {});
job pulses(const io::stream_format& input, const pulses_options& options);
job hits(const io::stream_format& format, const hits_options& options);

}  // namespace sluice::ready
