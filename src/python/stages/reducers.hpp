#pragma once

// From a reducer's name and a type to the reducer itself.

#include <algorithm>
#include <array>

#include "python/stages/stages.hpp"
#include "sluice/flow/runs.hpp"

namespace sluice::binding {

/// As `np.fmax` reduces: NaNs are passed over, and the maximum of nothing else is NaN.
template <class T>
struct maximum_or_nan {
  SLUICE_FN T identity() const { return nothing; }
  SLUICE_FN T lift(T value) const { return value; }
  SLUICE_FN T combine(T earlier, T later) const {
    const T known = earlier == earlier ? earlier : later;  // NOLINT(misc-redundant-expression)
    return later > known ? later : known;
  }
  SLUICE_FN T finish(T most) const { return most; }

  [[nodiscard]] T lift_all(std::span<const T> values) const {
    constexpr std::size_t lanes = 128 / sizeof(T);
    const maximum<T> plain;
    std::array<T, lanes> greatest;
    greatest.fill(plain.identity());
    std::size_t done = 0;
    for (; done + lanes <= values.size(); done += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane)
        greatest[lane] = plain.combine(greatest[lane], values[done + lane]);
    }
    T most = plain.identity();
    for (const T each : greatest) most = plain.combine(most, each);
    for (const T each : values.subspan(done)) most = plain.combine(most, each);
    if (most != 0 && most != plain.identity()) return most;
    const auto first = std::ranges::find(values, most);  // Which zero it is, or whether there were only NaNs.
    return first != values.end() ? *first : nothing;
  }

  static constexpr T nothing = std::numeric_limits<T>::quiet_NaN();
};

}  // namespace sluice::binding

template <class T>
inline constexpr bool sluice::detail::finishes_itself<sluice::binding::maximum_or_nan<T>> = true;

namespace sluice::binding {

/// Calls `build(reducer, T())` for a sum, a mean or a maximum. Each gives a T.
template <class T, class Build>
wire with_reducer(const reducer_choice& choice, const Build& build) {
  using enum reducer_choice::kind;
  if (choice.what == sum) return build(sluice::sum<T, T>(), T());
  if constexpr (std::is_floating_point_v<T>) {
    if (choice.what == maximum) return build(maximum_or_nan<T>(), T());
    if (choice.what == mean) return build(sluice::mean<T, T>(), T());
  } else {
    if (choice.what == maximum) return build(sluice::maximum<T>(), T());
  }
  throw usage_error("this stage does not take that reducer");
}

/// The same for f64 or i64.
template <class Build>
wire with_wide_reducer(const reducer_choice& choice, element_type type, const Build& build) {
  if (type == element_type::f64) return with_reducer<double>(choice, build);
  if (type == element_type::i64) return with_reducer<std::int64_t>(choice, build);
  throw usage_error("this stage does not take values of " + std::string(to_string(type)));
}

}  // namespace sluice::binding
