#include "plot/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sluice/error.hpp"

namespace sluice::plot::detail {
namespace {

// Lengths are in pixels.
constexpr int margin = 20;
constexpr int line_height = 26;
constexpr int tick_length = 5;
constexpr int label_gap = tick_length + 4;
constexpr int bar_gap = 22;
constexpr int bar_width = 16;

constexpr colour frame_colour = 0x9AA1AC;
constexpr colour grid_colour = 0xE8EAEE;
constexpr text_style label_style;
constexpr text_style note_style{.size_pixels = 12, .ink = 0x7A828E};
constexpr text_style title_style{.size_pixels = 18, .ink = 0x1B2028, .bold = true};
constexpr text_style x_caption_style{.size_pixels = 14, .anchor = 0.5};
constexpr text_style y_caption_style{.size_pixels = 14, .anchor = 0.5, .upwards = true};

point at(int x, int y) { return {static_cast<double>(x), static_cast<double>(y)}; }

int pixel_at(double fraction, int start, int length) {
  return start + static_cast<int>(std::lround(fraction * (length - 1)));
}

/// Short panels get closer ticks, so that each has at least two.
scale vertical_ticks(const axis& along, int height) {
  scale marks = round_ticks(along, std::max(height / 44.0, 2.5));
  return marks.ticks.size() >= 2 ? marks : round_ticks(along, 5);
}

}  // namespace

colour heat_colour(double fraction) {
  constexpr std::array<colour, 7> stops{0x0D0B2E, 0x35307A, 0x2F6390, 0x21918C, 0x4DBE6C, 0xB4DD36, 0xFFF6A0};
  const double position = std::clamp(fraction, 0.0, 1.0) * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  return blend(stops[below], stops[below + 1], position - below);
}

options validated(options settings) {
  for (const int side : {settings.width_pixels, settings.height_pixels}) {
    if (side < 480 || side > 8192) throw usage_error(fmt::format("a plot's side is 480 to 8192 pixels, not {}", side));
  }
  if (settings.channels == 0) throw usage_error("a plot needs at least one channel");
  if (settings.rate_hz && !(std::isfinite(*settings.rate_hz) && *settings.rate_hz > 0)) {
    throw usage_error(fmt::format("a plot's rate must be positive and finite, not {:f}", *settings.rate_hz));
  }
  return settings;
}

axis time_axis(const options& settings, real frames) {
  frames = std::max(frames, 1.0L);
  if (!settings.rate_hz) return {"Sample", unit::samples, 0, frames};
  return {"Time", unit::seconds, 0, frames / *settings.rate_hz};
}

chart::chart(const options& settings, chart_plan plan)
    : settings_(settings), plan_(std::move(plan)), canvas_(settings.width_pixels, settings.height_pixels) {
  const bool has_notes = plan_.not_finite > 0 || plan_.channels < settings_.channels;
  area_.top = margin + (settings_.title.empty() ? 0 : line_height + 6) + (names_channels() ? line_height : 0);
  area_.height = settings_.height_pixels - area_.top - (has_notes ? 3 : 2) * line_height - margin / 2;

  const scale y_marks = vertical_ticks(plan_.y, panel(0).height);
  const scale bar_marks = plan_.colours ? vertical_ticks(*plan_.colours, area_.height) : scale{};
  const int bar_room = bar_gap + bar_width + label_gap + widest_label(bar_marks) + line_height;
  area_.left = margin + line_height + std::min(widest_label(y_marks), settings_.width_pixels / 3) + label_gap;
  area_.width = settings_.width_pixels - area_.left - margin - (plan_.colours ? bar_room : margin);

  canvas_.text(at(area_.left, margin + 8), settings_.title, title_style, settings_.width_pixels - area_.left - margin);
  draw_x_axis();
  draw_y_axis(y_marks);
  if (names_channels()) plan_.colours ? draw_headings() : draw_legend();
  if (plan_.colours) draw_colour_bar(bar_marks);
  draw_notes();
}

box chart::panel(std::size_t channel) const {
  const int count = static_cast<int>(panels());
  const int panel_gap = plan_.colours ? line_height + 4 : 14;  // the former holds a heading
  const int pitch = (area_.height + panel_gap) / count;
  const int panels_below = plan_.overlaid ? 0 : count - 1 - static_cast<int>(channel);
  const int height = pitch - panel_gap;
  return {area_.left, area_.bottom() - panels_below * pitch - height, area_.width, height};
}

point chart::locate(std::size_t channel, real x, real y) const {
  const box area = panel(channel);
  return {area.left + 0.5 + plan_.x.fraction(x) * (area.width - 1),
          area.bottom() - 0.5 - std::clamp(plan_.y.fraction(y), 0.0, 1.0) * (area.height - 1)};
}

void chart::trace(std::size_t channel, std::span<const point> points) {
  const double opacity = plan_.overlaid && plan_.channels > 1 ? 0.8 : 1;
  while (!points.empty()) {
    const std::size_t run = std::ranges::find_if(points, [](point p) { return std::isnan(p.y); }) - points.begin();
    canvas_.line(points.first(run), channel_colours[channel], 1.4, opacity);
    points = points.subspan(std::min(run + 1, points.size()));
  }
}

std::vector<std::byte> chart::finish() {
  for (std::size_t index = 0; index < panels(); ++index) {
    const box area = panel(index);
    outline(area);
    if (plan_.empty) {
      canvas_.text(at(area.left + area.width / 2, area.top + area.height / 2), "No data", x_caption_style, area.width);
    }
  }
  return canvas_.png();
}

std::string chart::channel_name(std::size_t channel) const {
  const auto& names = settings_.channel_names;
  return channel < names.size() ? names[channel] : fmt::format("Channel {}", channel);
}

int chart::widest_label(const scale& marks) {
  double widest = 0;
  for (const tick& mark : marks.ticks) widest = std::max(widest, canvas_.text_width(mark.label, label_style));
  return static_cast<int>(std::ceil(widest));
}

scale chart::fit_x_ticks() {
  const int label_width = widest_label(round_ticks(plan_.x, area_.width / 70.0));
  return round_ticks(plan_.x, area_.width / std::max(70.0, label_width + 30.0));
}

void chart::draw_x_axis() {
  const scale marks = fit_x_ticks();
  for (const auto& [fraction, label] : marks.ticks) {
    const int x = pixel_at(fraction, area_.left, area_.width);
    for (std::size_t index = 0; index < panels(); ++index) {
      const box area = panel(index);
      canvas_.fill({x, area.top, 1, area.height}, grid_colour);
      canvas_.fill({x, area.bottom(), 1, tick_length}, frame_colour);
    }
    const double half_width = canvas_.text_width(label, label_style) / 2;
    const double middle = std::min<double>(x, settings_.width_pixels - half_width - 2);
    canvas_.text({middle, area_.bottom() + label_gap + 7.0}, label, {.anchor = 0.5}, area_.width);
  }
  canvas_.text(at(area_.left + area_.width / 2, area_.bottom() + line_height + 15), marks.caption, x_caption_style,
               area_.width);
}

void chart::draw_y_axis(const scale& marks) {
  for (std::size_t index = 0; index < panels(); ++index) {
    const box area = panel(index);
    for (const auto& [fraction, label] : marks.ticks) {
      const int y = pixel_at(plan_.colours ? fraction : 1 - fraction, area.top, area.height);
      canvas_.fill({area.left, y, area.width, 1}, grid_colour);
      canvas_.fill({area.left - tick_length, y, tick_length, 1}, frame_colour);
      canvas_.text(at(area.left - label_gap, y), label, {.anchor = 1}, area.left);
    }
  }
  canvas_.text(at(margin + 6, area_.top + area_.height / 2), marks.caption, y_caption_style, area_.height);
}

void chart::draw_legend() {
  const int y = area_.top - line_height / 2 - 2;
  const int share = area_.width / static_cast<int>(plan_.channels);
  int x = area_.left;
  for (std::size_t channel = 0; channel < plan_.channels; ++channel) {
    canvas_.fill({x, y - 1, 14, 3}, channel_colours[channel]);
    x += 34 + static_cast<int>(canvas_.text(at(x + 20, y), channel_name(channel), label_style, share - 34));
  }
}

void chart::draw_headings() {
  for (std::size_t channel = 0; channel < plan_.channels; ++channel) {
    canvas_.text(at(area_.left, panel(channel).top - 11), channel_name(channel), label_style, area_.width);
  }
}

void chart::draw_colour_bar(const scale& marks) {
  const box bar{area_.right() + bar_gap, panel(0).top, bar_width, area_.bottom() - panel(0).top};
  for (int y = 0; y < bar.height; ++y) {
    canvas_.fill({bar.left, bar.top + y, bar.width, 1}, heat_colour(1 - y / (bar.height - 1.0)));
  }
  outline(bar);
  for (const auto& [fraction, label] : marks.ticks) {
    const int y = pixel_at(1 - fraction, bar.top, bar.height);
    canvas_.fill({bar.right(), y, tick_length, 1}, frame_colour);
    canvas_.text(at(bar.right() + label_gap, y), label, label_style, area_.width);
  }
  canvas_.text(at(settings_.width_pixels - margin - 6, bar.top + bar.height / 2), marks.caption, y_caption_style,
               bar.height);
}

void chart::draw_notes() {
  std::string notes;
  if (plan_.channels < settings_.channels) {
    notes = fmt::format("The first {} of {} channels. ", plan_.channels, settings_.channels);
  }
  if (plan_.not_finite > 0) notes += fmt::format("Values left out as NaN or infinite: {}.", plan_.not_finite);
  canvas_.text(at(area_.left, settings_.height_pixels - margin), notes, note_style,
               settings_.width_pixels - area_.left);
}

void chart::outline(const box& area) {
  for (const int y : {area.top - 1, area.bottom()}) canvas_.fill({area.left - 1, y, area.width + 2, 1}, frame_colour);
  for (const int x : {area.left - 1, area.right()}) canvas_.fill({x, area.top, 1, area.height}, frame_colour);
}

}  // namespace sluice::plot::detail
