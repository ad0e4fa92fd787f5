#pragma once

#include <string>
#include <vector>

namespace sluice::plot::detail {

/// Wide enough that the difference of any two doubles is finite.
using real = long double;

enum class unit { none, samples, decibels, hertz, cycles_per_sample, seconds };

/// A quantity from `low` to `high`, which are finite and differ.
struct axis {
  std::string name;
  detail::unit unit = unit::none;
  real low = 0;
  real high = 1;

  /// 0 at `low`, 1 at `high`.
  [[nodiscard]] double fraction(real value) const { return static_cast<double>((value - low) / (high - low)); }
};

/// An axis with a margin around `least` and `greatest`, which may be equal. If `least > greatest` there is no data.
axis axis_around(std::string name, unit measure, real least, real greatest);

struct tick {
  double fraction;
  std::string label;
};

struct scale {
  std::string caption;  ///< The name, with the unit that the labels are in.
  std::vector<tick> ticks;
};

/// Marks multiples of 1, 2 or 5 times a power of ten, at least `1 / max_intervals` of the axis apart.
scale round_ticks(const axis& along, double max_intervals);

}  // namespace sluice::plot::detail
