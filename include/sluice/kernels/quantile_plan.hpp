#pragma once

// Which values each output of a quantile stage is taken from, and how it follows from their ranks.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/divider.hpp"
#include "sluice/kernels/ranks.hpp"

namespace sluice::detail {

/// NumPy's methods. `median` is `linear` with the rounding of a mean.
enum class quantile_method : std::uint8_t { linear, median, lower, higher, nearest, midpoint };

/// A rank, and how far it is from there to the next.
struct quantile_place {
  unsigned rank = 0;
  double fraction = 0;
};

struct quantile_rule {
  double q = 0.5;
  quantile_method method = quantile_method::linear;
  bool spreads_nan = false;  ///< One NaN makes the result NaN. Otherwise they are passed over.

  /// Whether `count` numbers among `size` values give a number.
  [[nodiscard]] SLUICE_FN bool gives_number(unsigned count, unsigned size) const {
    return spreads_nan ? count == size : count != 0;
  }

  [[nodiscard]] SLUICE_FN quantile_place place_among(unsigned count) const {
    const double place = rounded_product(static_cast<double>(count - 1), q);
    const auto rank = static_cast<unsigned>(place);
    const double fraction = place - rank;
    if (fraction == 0 || method == quantile_method::lower) return {rank};
    if (method == quantile_method::higher) return {rank + 1};
    if (method == quantile_method::nearest)
      return {fraction == 0.5 ? rank + rank % 2 : fraction < 0.5 ? rank : rank + 1};
    return {rank, method == quantile_method::midpoint ? 0.5 : fraction};
  }

  /// It rounds as NumPy does, but neither overflows nor makes a NaN of one infinity.
  template <class Out, class T>
  [[nodiscard]] SLUICE_FN Out result(const ranked_keys<rank_key<T>>& keys, double fraction) const {
    const auto lower = static_cast<Out>(value_of_key<T>(keys.lower));
    if constexpr (std::is_integral_v<Out>) {
      return lower;
    } else {
      if (fraction == 0 || keys.lower == keys.upper) return lower;
      const auto upper = static_cast<Out>(value_of_key<T>(keys.upper));
      const auto done = static_cast<Out>(fraction);
      const auto left = static_cast<Out>(1 - fraction);
      const Out rise = upper - lower;
      if (method == quantile_method::median || rise * 0 != 0) {
        return rounded_product(lower, left) + rounded_product(upper, done);
      }
      return fraction < 0.5 ? lower + rounded_product(rise, done) : upper - rounded_product(rise, left);
    }
  }
};

/// The highest key that stands for a number.
template <class T>
inline constexpr rank_key<T> last_number_key = last_key<rank_key<T>> - (std::is_integral_v<T> ? 0 : 1);

/// A chunk's values as rows. Each row of outputs takes its values from `size` of them, column by column.
struct quantile_plan {
  quantile_rule rule;
  std::uint32_t size = 1;
  quantile_place among_all;  ///< Its place if all of those are numbers.
  std::uint32_t hop = 1;     ///< The rows from one window to the next.
  divider64 columns;
  std::uint32_t outputs_per_item = 1;
  extent_ref output_items;
  std::int64_t first_row = 0;  ///< Of the first window. Rows before the chunk's own are negative.

  // Only floating-point values can be left out, since they then count as NaNs.
  std::int64_t begin_row = 0;                                       ///< The stream has none before it,
  std::int64_t end_row = std::numeric_limits<std::int64_t>::max();  ///< and none from this one on.
  bool pads = false;                                                ///< Those after its end are zeros.
  const std::uint8_t* absent = nullptr;  ///< If any row is: a byte for each from `begin_row`.

  [[nodiscard]] SLUICE_FN quantile_place place_among(unsigned count) const {
    return count == size ? among_all : rule.place_among(count);
  }
  [[nodiscard]] SLUICE_FN std::uint64_t outputs() const { return output_items.get().count * outputs_per_item; }
  [[nodiscard]] SLUICE_FN std::int64_t first_row_of(std::uint64_t output) const {
    return first_row + static_cast<std::int64_t>(columns.quotient(output) * hop);
  }
};

/// The kernels of `quantile_kernels`, by the threads that share one output.
enum class quantile_team : std::uint8_t { thread, warp, block, sliding_block };

/// The most keys that a thread keeps in its registers, when it works alone and when it works in a warp.
struct quantile_slots {
  unsigned alone;
  unsigned in_warp;
};

inline constexpr unsigned quantile_threads = 256;
inline constexpr unsigned most_quantile_threads = 1024;

}  // namespace sluice::detail
