#include "plot/canvas.hpp"

#include <fmt/core.h>

#include <cairo.h>

#include <cmath>
#include <cstring>
#include <new>
#include <numbers>
#include <string>

#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::plot::detail {
namespace {

constexpr std::size_t max_text_characters = 300;
constexpr double capital_height = 0.73;  // of the font's size

double component(colour ink, int shift_bits) { return (ink >> shift_bits) & 0xFF; }

void check(cairo_status_t status) {
  if (status != CAIRO_STATUS_SUCCESS)
    throw error(fmt::format("cannot draw the plot: {}", cairo_status_to_string(status)));
}

void set_ink(cairo_t* pen, colour ink, double opacity) {
  cairo_set_source_rgba(pen, component(ink, 16) / 255, component(ink, 8) / 255, component(ink, 0) / 255, opacity);
}

void set_font(cairo_t* pen, const text_style& style) {
  cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                         style.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(pen, style.size_pixels);
}

double advance(cairo_t* pen, const std::string& utf8) {
  cairo_text_extents_t extents{};
  cairo_text_extents(pen, utf8.c_str(), &extents);
  return extents.x_advance;
}

cairo_status_t append_bytes(void* file, const unsigned char* data, unsigned int size) noexcept {
  try {
    auto& bytes = *static_cast<std::vector<std::byte>*>(file);
    const auto more = std::as_bytes(std::span(data, size));
    bytes.insert(bytes.end(), more.begin(), more.end());
    return CAIRO_STATUS_SUCCESS;
  } catch (const std::bad_alloc&) {
    return CAIRO_STATUS_NO_MEMORY;
  }
}

}  // namespace

colour blend(colour from, colour to, double fraction) {
  colour result = 0;
  for (const int shift : {0, 8, 16}) {
    result |= std::lround(std::lerp(component(from, shift), component(to, shift), fraction)) << shift;
  }
  return result;
}

struct canvas::state {
  std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface;
  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> pen{cairo_create(surface.get()), &cairo_destroy};
};

canvas::canvas(int width_pixels, int height_pixels)
    : state_(new state{
          {cairo_image_surface_create(CAIRO_FORMAT_RGB24, width_pixels, height_pixels), &cairo_surface_destroy}}) {
  cairo_t* const pen = state_->pen.get();
  check(cairo_status(pen));
  cairo_set_line_cap(pen, CAIRO_LINE_CAP_ROUND);
  cairo_set_line_join(pen, CAIRO_LINE_JOIN_ROUND);
  cairo_font_options_t* const font = cairo_font_options_create();
  cairo_font_options_set_antialias(font, CAIRO_ANTIALIAS_GRAY);  // a file cannot know the order of a screen's colours
  cairo_set_font_options(pen, font);
  cairo_font_options_destroy(font);
  fill({0, 0, width_pixels, height_pixels}, 0xFFFFFF);
}

canvas::~canvas() = default;

void canvas::fill(const box& area, colour ink, double opacity) {
  cairo_t* const pen = state_->pen.get();
  set_ink(pen, ink, opacity);
  cairo_rectangle(pen, area.left, area.top, area.width, area.height);
  cairo_fill(pen);
}

void canvas::line(std::span<const point> points, colour ink, double width_pixels, double opacity) {
  if (points.empty()) return;
  cairo_t* const pen = state_->pen.get();
  set_ink(pen, ink, opacity);
  cairo_set_line_width(pen, points.size() == 1 ? 3 * width_pixels : width_pixels);
  cairo_move_to(pen, points.front().x, points.front().y);
  for (const point& next : points) cairo_line_to(pen, next.x, next.y);
  cairo_stroke(pen);
}

void canvas::image(const box& area, std::span<const colour> pixels) {
  cairo_surface_t* const surface = state_->surface.get();
  cairo_surface_flush(surface);
  const std::ptrdiff_t stride_bytes = cairo_image_surface_get_stride(surface);
  unsigned char* const corner =
      cairo_image_surface_get_data(surface) + area.top * stride_bytes + area.left * sizeof(colour);
  for (int y = 0; y < area.height; ++y) {
    std::memcpy(corner + y * stride_bytes, &pixels[y * area.width], area.width * sizeof(colour));
  }
  cairo_surface_mark_dirty(surface);
}

double canvas::text(point at, std::string_view bytes, const text_style& style, double room_pixels) {
  cairo_t* const pen = state_->pen.get();
  cairo_save(pen);
  set_font(pen, style);
  set_ink(pen, style.ink, 1);
  std::size_t characters = max_text_characters;
  std::string shown = printable(bytes, characters);
  while (characters > 0 && advance(pen, shown) > room_pixels) shown = printable(bytes, --characters);
  const double width = advance(pen, shown);

  cairo_translate(pen, std::round(at.x), std::round(at.y));
  if (style.upwards) cairo_rotate(pen, -std::numbers::pi / 2);
  cairo_move_to(pen, std::round(-style.anchor * width), std::round(style.size_pixels * capital_height / 2));
  cairo_show_text(pen, shown.c_str());
  cairo_new_path(pen);
  cairo_restore(pen);
  return width;
}

double canvas::text_width(std::string_view bytes, const text_style& style) {
  set_font(state_->pen.get(), style);
  return advance(state_->pen.get(), printable(bytes, max_text_characters));
}

std::vector<std::byte> canvas::png() const {
  check(cairo_status(state_->pen.get()));
  std::vector<std::byte> file;
  check(cairo_surface_write_to_png_stream(state_->surface.get(), append_bytes, &file));
  return file;
}

}  // namespace sluice::plot::detail
