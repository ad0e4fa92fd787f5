#pragma once

#include <array>
#include <optional>

#include "plot/axis.hpp"
#include "plot/canvas.hpp"
#include "sluice/plot/figure.hpp"

namespace sluice::plot::detail {

/// One for each channel that can be shown.
inline constexpr std::array<colour, 8> channel_colours{0x1F6FC5, 0xE0701A, 0x1E9463, 0xC93B52,
                                                       0x7E57C2, 0x8A6240, 0x12A0B5, 0x646C78};

/// Dark blue at 0 through green to yellow at 1, growing steadily lighter. `fraction` is clamped.
colour heat_colour(double fraction);

/// Returns `settings`, or throws `usage_error`.
options validated(options settings);

/// From 0 to `frames`, in seconds if the rate is known.
axis time_axis(const options& settings, real frames);

struct chart_plan {
  axis x;
  axis y;
  std::size_t channels;   ///< How many are shown.
  bool overlaid = false;  ///< All in one panel, rather than one panel each.
  /// The meaning of `heat_colour`. With it, the panels are images, and `y` runs downwards.
  std::optional<axis> colours;
  bool empty = false;
  std::uint64_t not_finite = 0;
};

/// A picture with everything but the data: title, panels, grid, axes, legend, colour bar and notes.
class chart {
 public:
  chart(const options& settings, chart_plan plan);

  [[nodiscard]] canvas& surface() { return canvas_; }
  [[nodiscard]] box panel(std::size_t channel) const;

  /// Where a pair of values falls in a channel's panel. What is beyond the y axis stays on its edge.
  [[nodiscard]] point locate(std::size_t channel, real x, real y) const;

  /// Draws a channel's line through `points`, broken wherever `y` is NaN.
  void trace(std::size_t channel, std::span<const point> points);

  /// Draws what belongs above the data, and returns the PNG file.
  [[nodiscard]] std::vector<std::byte> finish();

 private:
  [[nodiscard]] std::size_t panels() const { return plan_.overlaid ? 1 : plan_.channels; }
  [[nodiscard]] std::string channel_name(std::size_t channel) const;
  [[nodiscard]] bool names_channels() const { return settings_.channels > 1 || !settings_.channel_names.empty(); }
  [[nodiscard]] int widest_label(const scale& marks);
  [[nodiscard]] scale fit_x_ticks();
  void draw_x_axis();
  void draw_y_axis(const scale& marks);
  void draw_legend();
  void draw_headings();
  void draw_colour_bar(const scale& marks);
  void draw_notes();
  void outline(const box& area);

  const options& settings_;
  chart_plan plan_;
  canvas canvas_;
  box area_{};  // around all the panels
};

}  // namespace sluice::plot::detail
