#include "plot/chart.hpp"
#include "plot/frequency.hpp"
#include "plot/summary.hpp"
#include "sluice/error.hpp"

namespace sluice::plot {
namespace detail {
namespace {

constexpr std::size_t max_channels = 4;
constexpr colour no_data_colour = 0xD5D8DD;

struct peak_power {
  double value = -1;

  [[nodiscard]] bool empty() const { return value < 0; }
  void merge(peak_power other) { value = std::max(value, other.value); }
};

/// Colours run up to the peak from just under the noise, so that a few deep nulls do not wash out the picture.
axis colour_axis(std::span<const peak_power> cells) {
  std::vector<double> powers;
  for (const peak_power& cell : cells) {
    if (cell.value > 0) powers.push_back(cell.value);
  }
  if (powers.empty()) return {"Power", unit::decibels, -max_range_decibels, 0};
  const double top = decibels(std::ranges::max(powers));
  const auto second_percentile = powers.begin() + std::ssize(powers) / 50;
  std::ranges::nth_element(powers, second_percentile);
  return {"Power", unit::decibels, std::clamp(decibels(*second_percentile), top - max_range_decibels, top - 10), top};
}

class waterfall_figure final : public figure {
 public:
  waterfall_figure(const frequency_bins& bins, std::uint64_t frames_per_row, const options& settings)
      : bins_(bins),
        frames_per_row_(frames_per_row),
        settings_(validated(settings)),
        shown_(std::min(settings.channels, max_channels)),
        cursor_{bin_count(bins, settings), settings.channels},
        columns_(std::min<std::size_t>(cursor_.bins, settings.width_pixels)),
        rows_(2 * settings.height_pixels / shown_, shown_ * columns_) {
    if (frames_per_row == 0) throw usage_error("a waterfall's rows must be at least one frame apart");
  }

  void add(std::span<const double> values) override {
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++not_finite_;
      } else if (cursor_.channel < shown_) {
        const std::size_t column = cursor_.bin * columns_ / cursor_.bins;
        rows_.current()[cursor_.channel * columns_ + column].merge({std::max(value, 0.0)});
      }
      if (cursor_.advance()) rows_.finish_step();
    }
  }

  [[nodiscard]] std::vector<std::byte> png() const override {
    const std::uint64_t rows = rows_.finished_steps() + (cursor_.inside_row() ? 1 : 0);
    const axis colours = colour_axis(rows_.cells());
    const bool empty = std::ranges::all_of(rows_.cells(), &peak_power::empty);
    chart picture(settings_, {.x = frequency_axis(bins_, settings_, 0.5),
                              .y = time_axis(settings_, static_cast<real>(rows) * frames_per_row_),
                              .channels = shown_,
                              .colours = colours,
                              .empty = empty,
                              .not_finite = not_finite_});
    for (std::size_t channel = 0; channel < shown_ && !empty; ++channel) {
      const box area = picture.panel(channel);
      std::vector<colour> pixels;
      for (int y = 0; y < area.height; ++y) {
        for (int x = 0; x < area.width; ++x) {
          const peak_power peak = peak_within(channel, share(y, area.height, rows), share(x, area.width, columns_));
          pixels.push_back(peak.empty() ? no_data_colour : heat_colour(colours.fraction(decibels(peak.value))));
        }
      }
      picture.surface().image(area, pixels);
    }
    return picture.finish();
  }

 private:
  [[nodiscard]] peak_power peak_within(std::size_t channel, share rows, share columns) const {
    peak_power peak;
    for (std::size_t column = columns.first; column < columns.end; ++column) {
      peak.merge(rows_.summary(rows, channel * columns_ + column));
    }
    return peak;
  }

  frequency_bins bins_;
  std::uint64_t frames_per_row_;
  options settings_;
  std::size_t shown_;
  row_cursor cursor_;
  std::size_t columns_;
  history<peak_power> rows_;  // each (channels, columns)
  std::uint64_t not_finite_ = 0;
};

}  // namespace
}  // namespace detail

std::unique_ptr<figure> waterfall(const frequency_bins& bins, std::uint64_t frames_per_row, const options& settings) {
  return std::make_unique<detail::waterfall_figure>(bins, frames_per_row, settings);
}

}  // namespace sluice::plot
