#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace sluice::plot::detail {

/// The least and the greatest of some finite values.
struct extent {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();

  [[nodiscard]] bool empty() const { return least > greatest; }
  void add(double value) { merge({value, value}); }
  void merge(const extent& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

/// Part `index` of `total` things cut into `parts`: never empty, and together they leave nothing out.
struct share {
  share(std::uint64_t index, std::uint64_t parts, std::uint64_t total)
      : first(index * total / parts), end(std::max((index + 1) * total / parts, first + 1)) {}

  std::uint64_t first, end;
};

/// Summaries of any number of steps in a fixed number of rows: when the rows run out, neighbours are merged.
/// A `Cell` starts empty and has `merge`.
template <class Cell>
class history {
 public:
  history(std::size_t max_rows, std::size_t cells_per_row)
      : max_rows_(max_rows + max_rows % 2), width_(cells_per_row), cells_(max_rows_ * width_) {}

  /// The row that the current step adds to.
  [[nodiscard]] std::span<Cell> current() { return std::span(cells_).subspan((steps_ >> doublings_) * width_, width_); }

  void finish_step() {
    if (++steps_ >> doublings_ < max_rows_) return;
    for (std::size_t row = 0; row < max_rows_; ++row) {
      for (std::size_t column = 0; column < width_; ++column) {
        const Cell moved = std::exchange(cells_[row * width_ + column], {});
        cells_[row / 2 * width_ + column].merge(moved);
      }
    }
    ++doublings_;
  }

  [[nodiscard]] std::uint64_t finished_steps() const { return steps_; }
  [[nodiscard]] std::span<const Cell> cells() const { return cells_; }

  /// One column's summary of `steps`. A row that straddles two shares counts in the later one.
  [[nodiscard]] Cell summary(share steps, std::size_t column) const {
    const std::size_t first = steps.first >> doublings_;
    const std::size_t end = steps.end >= steps_ ? ((steps.end - 1) >> doublings_) + 1 : steps.end >> doublings_;
    Cell result;
    for (std::size_t row = first; row < std::max(end, first + 1); ++row) result.merge(cells_[row * width_ + column]);
    return result;
  }

 private:
  std::size_t max_rows_;
  std::size_t width_;
  std::vector<Cell> cells_;
  std::uint64_t steps_ = 0;
  int doublings_ = 0;  // a row holds 2^doublings steps
};

}  // namespace sluice::plot::detail
