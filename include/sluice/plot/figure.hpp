#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sluice::plot {

/// A picture of a stream of any length, kept in memory that does not grow with it. One thread uses it at a time.
class figure {
 public:
  virtual ~figure() = default;

  /// Appends values, with the channels interleaved. A call may end anywhere, even inside a frame or a row.
  /// Values that are not finite are left out, and the picture says how many.
  virtual void add(std::span<const double> values) = 0;
  void add(std::span<const float> values);

  /// The bytes of a PNG file that shows everything added so far.
  [[nodiscard]] virtual std::vector<std::byte> png() const = 0;
};

/// Texts may hold any bytes: what is not printable UTF-8 is drawn as `\xNN`, and what is too long is cut.
struct options {
  std::string title;
  std::optional<double> rate_hz;  ///< Of the signal's frames. Without it, the axes count samples.
  std::size_t channels = 1;
  std::vector<std::string> channel_names;  ///< Channels beyond these are numbered, from 0.
  int width_pixels = 1200;                 ///< 480 to 8192, like the height.
  int height_pixels = 640;
};

/// Which frequencies a row of powers stands for.
struct frequency_bins {
  std::size_t fft_size = 0;
  /// True for a complex signal's `fft_size` bins, lowest frequency first; false for a real one's `fft_size / 2 + 1`.
  bool two_sided = false;
  double centre_hz = 0;  ///< Added to every frequency, if the rate is known.
};

// Each of these throws `usage_error` for options that cannot be drawn.

/// Decibels against frequency, for up to 8 channels. Takes rows of linear power, and shows their mean.
[[nodiscard]] std::unique_ptr<figure> spectrum(const frequency_bins& bins, const options& settings = {});

/// Decibels as colour over frequency and time, for up to 4 channels. Takes rows of linear power, each
/// `frames_per_row` signal frames after the last. A pixel shows the greatest power that falls on it.
[[nodiscard]] std::unique_ptr<figure> waterfall(const frequency_bins& bins, std::uint64_t frames_per_row,
                                                const options& settings = {});

/// The least and greatest sample against time, around a darker band of one standard deviation about the mean,
/// for up to 8 channels. A complex signal is two channels.
[[nodiscard]] std::unique_ptr<figure> waveform(const options& settings = {});

}  // namespace sluice::plot
