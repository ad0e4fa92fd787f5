#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sluice::plot::detail {

/// 0xRRGGBB.
using colour = std::uint32_t;

/// `from` at 0, `to` at 1.
colour blend(colour from, colour to, double fraction);

/// In pixels from the top left corner.
struct point {
  double x, y;
};

struct box {
  int left, top, width, height;

  [[nodiscard]] int right() const { return left + width; }
  [[nodiscard]] int bottom() const { return top + height; }
};

struct text_style {
  double size_pixels = 13;
  colour ink = 0x3D4450;
  bool bold = false;
  double anchor = 0;     ///< Which part of the text lies on its point: 0 the start, 0.5 the middle, 1 the end.
  bool upwards = false;  ///< Turned to read from the bottom up.
};

/// A white image to draw on. This is the only part that knows cairo.
class canvas {
 public:
  canvas(int width_pixels, int height_pixels);
  ~canvas();

  void fill(const box& area, colour ink, double opacity = 1);
  /// A single point is drawn as a dot.
  void line(std::span<const point> points, colour ink, double width_pixels, double opacity = 1);
  /// `pixels` are the area's rows, from the top.
  void image(const box& area, std::span<const colour> pixels);

  /// Draws any bytes as one line, cut to `room_pixels`, with the middle of its capitals at `at`. Returns its width.
  double text(point at, std::string_view bytes, const text_style& style, double room_pixels);
  [[nodiscard]] double text_width(std::string_view bytes, const text_style& style);

  [[nodiscard]] std::vector<std::byte> png() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace sluice::plot::detail
