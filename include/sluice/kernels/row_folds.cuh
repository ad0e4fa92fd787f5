#pragma once

// Reductions of a chain's rows, which so never reach memory. They take a `group_fold`, and keep the order of the
// values.

#include "sluice/kernels/fold.cuh"
#include "sluice/kernels/rows.cuh"

namespace sluice::detail {

template <class Reducer>
inline constexpr bool is_mean = false;
template <class T, class Result>
inline constexpr bool is_mean<mean<T, Result>> = true;

/// Along the stream. A team takes one row of each item of a part, and its threads keep their bins' totals.
template <class Reducer, class Rows, unsigned Points>
SLUICE_DETAIL_TRANSFORM_KERNEL(Points)
fold_rows_kernel(const __grid_constant__ group_fold<Reducer> fold, const __grid_constant__ fold_launch launch,
                 const __grid_constant__ row_source<Rows> source) {
  using share = row_share<accumulator_t<Reducer>, Rows::layout>;
  const transform_team<Points> team(source.points);
  const std::size_t items = launch.matrix.rows();
  const unsigned length = values_in_row(Rows::layout, team.points());
  const auto across = static_cast<unsigned>(launch.matrix.columns / length);
  const std::size_t groups = least_of(launch.groups.end, launch.matrix.groups(items)) - launch.groups.begin;
  team.for_own_rows(groups * launch.parts * across, [&](team_row cell) {
    const std::size_t part = launch.groups.begin * launch.parts + cell.index / across;
    const std::size_t group = part / launch.parts;
    const std::size_t channel = cell.index % across;
    const row_range own = launch.matrix.group(group, items).share(part % launch.parts, launch.parts);
    share totals;
#pragma unroll
    for (unsigned each = 0; each < share::count; ++each) totals[each] = fold.identity();
    std::size_t row = own.begin * across + channel;
#pragma unroll 1
    for (auto left = static_cast<unsigned>(own.end - own.begin); left != 0; --left, row += across) {
      if (fold.given.absent != nullptr && fold.given.absent[own.end - left] != 0) {
#pragma unroll
        for (unsigned each = 0; each < share::count; ++each) totals[each] = with_absent(fold.reducer, totals[each], 1);
        continue;
      }
      auto values = compute_row<Rows::layout, true>(source.rows, team, {row, left > 1 ? across : 0});
#pragma unroll
      for (unsigned each = 0; each < share::count; ++each) {
        if (share::has(team, each)) totals[each] = fold.add(totals[each], values[each], 0);
      }
    }
#pragma unroll
    for (unsigned each = 0; each < share::count; ++each) {
      if constexpr (is_mean<Reducer>) totals[each].count = totals[0].count;  // So the others take no registers.
      const std::size_t column = channel * length + share::place(team, each);
      if (share::has(team, each))
        end_cell(fold, launch, part * launch.matrix.columns + column, group, column, totals[each]);
    }
  });
}

/// Over each row. Each thread folds 16 neighbouring points, and then the team joins its totals eight at a time.
template <class Reducer, class Rows, unsigned Points, bool Cropped>
SLUICE_DETAIL_TRANSFORM_KERNEL(Points)
fold_bins_kernel(const __grid_constant__ group_fold<Reducer> fold, const __grid_constant__ fold_launch launch,
                 const __grid_constant__ row_source<Rows> source) {
  using value = accumulator_t<Reducer>;
  const transform_team<Points> team(source.points);
  team.for_own_rows(launch.matrix.groups(launch.matrix.rows()), [&](team_row row) {
    auto values = [&] {
      if constexpr (Cropped) {
        return map_row<Rows::layout, true>(source.rows, team, row, source.crop.count, source.crop);
      } else {
        return compute_row<Rows::layout, true>(source.rows, team, row);
      }
    }();
    const auto is_kept = [&](unsigned place) { return !Cropped || source.crop.has(place); };
    using share = decltype(values);
    using T = typename share::value_type;
    constexpr unsigned own = share::count / 16 * 16;
    T* const room = static_cast<T*>(team.room());
    const auto room_for = [](unsigned place) { return place + place / own; };
    team.wait();
#pragma unroll
    for (unsigned each = 0; each < own; ++each) {
      if (is_kept(share::place(team, each))) room[room_for(share::place(team, each))] = values[each];
    }
    team.wait();
    value total = fold.identity();
#pragma unroll
    for (unsigned each = 0; each < own; ++each) {
      if (is_kept(team.thread() * own + each)) total = fold.add(total, room[room_for(team.thread() * own) + each], 0);
    }
    auto* const totals = static_cast<value*>(team.room());
    for (unsigned left = team.threads(); left > 1; left = (left + 7) / 8) {
      team.wait();
      if (team.thread() < left) totals[team.thread()] = total;
      team.wait();
      const unsigned first = 8 * team.thread();
      if (first < left) total = totals[first];
      for (unsigned each = first + 1; each < least_of(first + 8, left); ++each)
        total = fold.combine(total, totals[each]);
    }
    if (team.thread() != 0) return;
    if constexpr (own != share::count) {
      if (is_kept(team.points())) total = fold.add(total, values[own], 0);
    }
    fold.close(row.index, 0, total);
  });
}

template <class Reducer, class Rows, fold_direction Direction, unsigned Points = any_points>
struct fold_rows_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    if constexpr (Which == reduce_totals) {
      return &reduce_totals_kernel<group_fold<Reducer>>;
    } else if constexpr (Direction != fold_direction::along_stream) {
      constexpr bool is_cropped = Direction == fold_direction::over_cropped_bins;
      return &fold_bins_kernel<Reducer, Rows, points_of_kernel<Which, Points>, is_cropped>;
    } else {
      return &fold_rows_kernel<Reducer, Rows, points_of_kernel<Which, Points>>;
    }
  }
};

}  // namespace sluice::detail
