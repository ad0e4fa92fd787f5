#include "plot/chart.hpp"
#include "plot/frequency.hpp"
#include "plot/summary.hpp"

namespace sluice::plot {
namespace detail {
namespace {

struct mean_power {
  double value = 0;
  std::uint64_t count = 0;

  void add(double power) { value += (std::fmax(power, 0) - value) / static_cast<double>(++count); }
};

class spectrum_figure final : public figure {
 public:
  spectrum_figure(const frequency_bins& bins, const options& settings)
      : bins_(bins),
        settings_(validated(settings)),
        shown_(std::min(settings.channels, channel_colours.size())),
        cursor_{bin_count(bins, settings), settings.channels},
        powers_(cursor_.bins * shown_) {}

  void add(std::span<const double> values) override {
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++not_finite_;
      } else if (cursor_.channel < shown_) {
        powers_[cursor_.channel * cursor_.bins + cursor_.bin].add(value);
      }
      cursor_.advance();
    }
  }

  [[nodiscard]] std::vector<std::byte> png() const override {
    extent levels;
    bool empty = true;
    for (const auto& [value, count] : powers_) {
      if (value > 0) levels.add(decibels(value));
      if (count > 0) empty = false;
    }
    const double floor = std::max(levels.least, levels.greatest - max_range_decibels);
    chart picture(settings_, {.x = frequency_axis(bins_, settings_, 0),
                              .y = levels.empty() ? axis{"Power", unit::decibels, -max_range_decibels, 0}
                                                  : axis_around("Power", unit::decibels, floor, levels.greatest),
                              .channels = shown_,
                              .overlaid = true,
                              .empty = empty,
                              .not_finite = not_finite_});
    for (std::size_t channel = 0; channel < shown_; ++channel) picture.trace(channel, curve(picture, channel));
    return picture.finish();
  }

 private:
  /// Bins that share a pixel column are drawn as their least and greatest, so no peak is lost.
  [[nodiscard]] std::vector<point> curve(const chart& picture, std::size_t channel) const {
    const std::size_t columns = std::min<std::size_t>(cursor_.bins, picture.panel(channel).width);
    std::vector<point> points;
    for (std::size_t column = 0; column < columns; ++column) {
      const share part(column, columns, cursor_.bins);
      extent powers;
      for (std::size_t bin = part.first; bin < part.end; ++bin) {
        if (const mean_power& mean = powers_[channel * cursor_.bins + bin]; mean.count > 0) powers.add(mean.value);
      }
      const real frequency = bin_frequency(bins_, settings_, (part.first + part.end - 1) / 2.0L);
      points.push_back(picture.locate(channel, frequency, powers.empty() ? NAN : decibels(powers.least)));
      if (powers.greatest > powers.least)
        points.push_back(picture.locate(channel, frequency, decibels(powers.greatest)));
    }
    return points;
  }

  frequency_bins bins_;
  options settings_;
  std::size_t shown_;
  row_cursor cursor_;
  std::vector<mean_power> powers_;  // (channels, bins)
  std::uint64_t not_finite_ = 0;
};

}  // namespace
}  // namespace detail

std::unique_ptr<figure> spectrum(const frequency_bins& bins, const options& settings) {
  return std::make_unique<detail::spectrum_figure>(bins, settings);
}

}  // namespace sluice::plot
