#include <cmath>

#include "plot/chart.hpp"
#include "plot/summary.hpp"

namespace sluice::plot {
namespace detail {
namespace {

/// Rows of the history for each pixel of width. With several, all columns stand for nearly equal times.
constexpr std::size_t oversampling = 8;

/// Sums are of differences from `origin`, the first sample, so that a large offset does not swamp the spread.
struct envelope {
  extent range;
  double count = 0;
  double origin = 0;
  double sum = 0;
  double sum_of_squares = 0;

  void add(double value) {
    if (count == 0) origin = value;
    range.add(value);
    count += 1;
    sum += value - origin;
    sum_of_squares += (value - origin) * (value - origin);
  }

  void merge(const envelope& other) {
    if (other.count == 0) return;
    if (count == 0) origin = other.origin;
    const double shift = other.origin - origin;
    range.merge(other.range);
    count += other.count;
    sum += other.sum + other.count * shift;
    sum_of_squares += other.sum_of_squares + shift * (2 * other.sum + other.count * shift);
  }

  /// One standard deviation about the mean, within the range; all of the range if the sums have overflowed.
  [[nodiscard]] extent core() const {
    if (!std::isfinite(sum_of_squares)) return range;
    const double offset = sum / count;
    const double deviation = std::sqrt(std::max(sum_of_squares / count - offset * offset, 0.0));
    return {std::max(origin + offset - deviation, range.least), std::min(origin + offset + deviation, range.greatest)};
  }
};

class waveform_figure final : public figure {
 public:
  explicit waveform_figure(const options& settings)
      : settings_(validated(settings)),
        shown_(std::min(settings.channels, channel_colours.size())),
        frames_(oversampling * settings.width_pixels, shown_) {}

  void add(std::span<const double> values) override {
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++not_finite_;
      } else if (channel_ < shown_) {
        frames_.current()[channel_].add(value);
      }
      if (++channel_ == settings_.channels) {
        channel_ = 0;
        frames_.finish_step();
      }
    }
  }

  [[nodiscard]] std::vector<std::byte> png() const override {
    const std::uint64_t frames = frames_.finished_steps() + (channel_ > 0 ? 1 : 0);
    extent values;
    for (const envelope& cell : frames_.cells()) values.merge(cell.range);
    chart picture(settings_, {.x = time_axis(settings_, frames),
                              .y = axis_around("Amplitude", unit::none, values.least, values.greatest),
                              .channels = shown_,
                              .empty = values.empty(),
                              .not_finite = not_finite_});
    for (std::size_t channel = 0; channel < shown_; ++channel) {
      if (frames < oversampling / 2 * picture.panel(channel).width) {
        draw_samples(picture, channel, frames);
      } else {
        draw_envelope(picture, channel, frames);
      }
    }
    return picture.finish();
  }

 private:
  /// For a signal so short that each row of the history is still one frame.
  void draw_samples(chart& picture, std::size_t channel, std::uint64_t frames) const {
    std::vector<point> points;
    for (std::uint64_t frame = 0; frame < frames; ++frame) {
      const envelope& cell = frames_.cells()[frame * shown_ + channel];
      const real time = static_cast<real>(frame) / settings_.rate_hz.value_or(1);
      points.push_back(picture.locate(channel, time, cell.count > 0 ? cell.origin : NAN));
    }
    picture.trace(channel, points);
  }

  void draw_envelope(chart& picture, std::size_t channel, std::uint64_t frames) const {
    const box area = picture.panel(channel);
    const colour dark = channel_colours[channel];
    const auto bar = [&](int x, const extent& values, colour ink) {
      const int top = static_cast<int>(picture.locate(channel, 0, values.greatest).y);
      const int bottom = static_cast<int>(picture.locate(channel, 0, values.least).y);
      picture.surface().fill({area.left + x, top, 1, bottom - top + 1}, ink);
    };
    extent previous;
    for (int x = 0; x < area.width; ++x) {
      const envelope column = frames_.summary(share(x, area.width, frames), channel);
      if (column.count > 0) {
        // Reaching to the previous column keeps a step between the two from looking like a break.
        extent joined = column.range;
        if (!previous.empty()) joined.merge({previous.greatest, previous.least});
        bar(x, joined, blend(dark, 0xFFFFFF, 0.5));
        bar(x, column.core(), dark);
      }
      previous = column.range;
    }
  }

  options settings_;
  std::size_t shown_;
  history<envelope> frames_;
  std::size_t channel_ = 0;
  std::uint64_t not_finite_ = 0;
};

}  // namespace
}  // namespace detail

std::unique_ptr<figure> waveform(const options& settings) {
  return std::make_unique<detail::waveform_figure>(settings);
}

}  // namespace sluice::plot
