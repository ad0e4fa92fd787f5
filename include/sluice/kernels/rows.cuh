#pragma once

// Computes a chain of rows.hpp, and stores its rows.

#include "sluice/kernels/block_fft.cuh"
#include "sluice/kernels/rows.hpp"

namespace sluice::detail {

/// A thread's share of a row. Only a team's first thread has the last bin of a half spectrum.
template <class T, row_layout Layout>
struct row_share {
  using value_type = T;
  static constexpr unsigned count = values_in_row(Layout, block_fft_tuning::thread_points);
  static constexpr unsigned neighbours = Layout == row_layout::real ? 2 : 1;  ///< Its values come in runs of so many.

  uninitialized<T> held[count];

  __device__ T& operator[](unsigned each) { return held[each].value; }
  template <class Team>
  __device__ static bool has(const Team& team, unsigned each) {
    return Layout != row_layout::half_spectrum || each + 1 != count || team.thread() == 0;
  }
  /// Within the row. It is a place there for any thread.
  template <class Team>
  __device__ static unsigned place(const Team& team, unsigned each) {
    if (Layout == row_layout::real) return 2 * (team.thread() + each / 2 * team.threads()) + each % 2;
    return each == block_fft_tuning::thread_points ? team.points() : team.thread() + each * team.threads();
  }
};

/// In place of a `row_crop`.
struct whole_row {
  static constexpr unsigned first = 0;

  __device__ static constexpr bool has(unsigned) { return true; }
};

template <unsigned Together, class T>
__device__ const T* aligned_for(const T* values) {
  return static_cast<const T*>(__builtin_assume_aligned(values, Together * alignof(T)));
}

/// Values of an evaluator that lie evenly along a row or along the stream, so that each leaf is located only once.
template <class Leaf>
struct line {
  static constexpr bool is_loaded =
      (Leaf::facts.varies_by_item || Leaf::facts.varies_by_column) && requires { typename Leaf::stored_type; };

  std::ptrdiff_t first;
  int step;

  __device__ line([[maybe_unused]] const Leaf& leaf, [[maybe_unused]] const chunk_form& chunk, std::ptrdiff_t start,
                  bool along_stream)
      : first(start), step(along_stream ? static_cast<int>(chunk.width.divisor()) : 1) {
    if constexpr (is_loaded && requires { leaf.layout; }) {
      if (Leaf::facts.varies_by_item && leaf.layout.is_plain) return;
      first = leaf.layout.run_at(locate(chunk.width, start)).first;
      step = static_cast<int>(along_stream ? leaf.layout.item_step : leaf.layout.steps[0]);
    }
  }

  /// Whether its values are neighbours in memory, and aligned for loads of so many.
  template <unsigned Together>
  __device__ bool is_dense([[maybe_unused]] const Leaf& leaf) const {
    if constexpr (is_loaded) {
      const auto address = reinterpret_cast<std::size_t>(leaf.data + first);
      return step == 1 && (Together == 1 || address % (Together * alignof(typename Leaf::stored_type)) == 0);
    }
    return true;
  }

  /// The leaves that are linked to `Rows` take `given`. If it is known to be dense, `Together` says for what loads.
  template <class Rows, unsigned Together = 0, class Given>
  __device__ typename Leaf::template fetched<1> fetch(const Leaf& leaf, [[maybe_unused]] const chunk_form& chunk,
                                                      [[maybe_unused]] int at,
                                                      [[maybe_unused]] const Given& given) const {
    if constexpr (requires { requires std::is_same_v<typename Leaf::rows, Rows>; }) {
      typename Leaf::template fetched<1> taken;
      static_assert(sizeof(taken[0]) == sizeof(given));
      memcpy(static_cast<void*>(taken.values), static_cast<const void*>(&given), sizeof(given));
      return taken;
    } else if constexpr (is_loaded) {
      typename Leaf::template fetched<1> loaded;
      if constexpr (Together == 0) {
        loaded[0] = (leaf.data + first)[std::ptrdiff_t{at} * step];
      } else {
        loaded[0] = aligned_for<Together>(leaf.data + first)[at];
      }
      return loaded;
    } else {
      return leaf.template fetch<1>(chunk, first + std::ptrdiff_t{at} * step);
    }
  }

  /// So many values of a dense line, from `at` on. Beyond its row, only a signal that is not broadcast goes on evenly.
  template <class Team>
  __device__ void prefetch([[maybe_unused]] const Leaf& leaf, [[maybe_unused]] const Team& team,
                           [[maybe_unused]] std::ptrdiff_t at, [[maybe_unused]] unsigned count) const {
    if constexpr (is_loaded && Leaf::facts.varies_by_item) {
      if constexpr (requires { leaf.layout; }) {
        if (!leaf.layout.is_plain) return;
      }
      team.prefetch(leaf.data + first + at, count);
    }
  }

  template <class Rows>
  __device__ static bool takes([[maybe_unused]] const Leaf& leaf) {
    if constexpr (requires { requires std::is_same_v<typename Leaf::rows, Rows>; }) return leaf.data == nullptr;
    return false;
  }
};

template <class F, std::size_t... Index, class... Children>
struct line<applied<F, std::index_sequence<Index...>, Children...>> {
  using tree = applied<F, std::index_sequence<Index...>, Children...>;

  members<std::index_sequence<Index...>, line<Children>...> lines;

  __device__ line([[maybe_unused]] const tree& of, [[maybe_unused]] const chunk_form& chunk,
                  [[maybe_unused]] std::ptrdiff_t start, [[maybe_unused]] bool along_stream)
      : lines{{line<Children>(nth<Index>(of.children), chunk, start, along_stream)}...} {}

  template <unsigned Together>
  __device__ bool is_dense([[maybe_unused]] const tree& of) const {
    return (nth<Index>(lines).template is_dense<Together>(nth<Index>(of.children)) && ...);
  }

  template <class Rows, unsigned Together = 0, class Given>
  __device__ typename tree::template fetched<1> fetch([[maybe_unused]] const tree& of,
                                                      [[maybe_unused]] const chunk_form& chunk, [[maybe_unused]] int at,
                                                      [[maybe_unused]] const Given& given) const {
    return {{nth<Index>(lines).template fetch<Rows, Together>(nth<Index>(of.children), chunk, at, given)}...};
  }

  template <class Team>
  __device__ void prefetch([[maybe_unused]] const tree& of, [[maybe_unused]] const Team& team,
                           [[maybe_unused]] std::ptrdiff_t at, [[maybe_unused]] unsigned count) const {
    (nth<Index>(lines).prefetch(nth<Index>(of.children), team, at, count), ...);
  }

  /// Whether the kernel is to compute `Rows` for it.
  template <class Rows>
  __device__ static bool takes([[maybe_unused]] const tree& of) {
    return (line<Children>::template takes<Rows>(nth<Index>(of.children)) || ...);
  }
};

/// A row from memory. A thread has as many of its loads in flight as its registers allow. Unless `to_next` is 0, the
/// team will next read the row that lies so many values further on.
template <row_layout Layout, class Evaluator, class Team>
__device__ __forceinline__ auto read_row(const reader<Evaluator>& from, const Team& team, std::ptrdiff_t first,
                                         std::ptrdiff_t to_next, bool along_stream) {
  using fetched = typename reader<Evaluator>::fetched_one;
  using share = row_share<typename Evaluator::value_type, Layout>;
  constexpr unsigned batch = share::count * sizeof(fetched) <= 160 ? share::count : sizeof(fetched) <= 16 ? 8 : 2;
  const line<Evaluator> values(from.tree, from.chunk, first, along_stream);
  const bool is_dense = values.template is_dense<share::neighbours>(from.tree);
  share row;
#pragma unroll
  for (unsigned done = 0; done < share::count; done += batch) {
    uninitialized<fetched> loaded[batch];
    const auto load = [&]<unsigned Together>() {
#pragma unroll
      for (unsigned each = 0; each < least_of(batch, share::count - done); ++each) {
        const unsigned place = share::place(team, done + each);
        loaded[each] = values.template fetch<void, Together>(from.tree, from.chunk, place, nothing{});
      }
    };
    is_dense ? load.template operator()<share::neighbours>() : load.template operator()<0>();
    if (done == 0 && is_dense && to_next != 0)
      values.prefetch(from.tree, team, to_next, values_in_row(Layout, team.points()));
#pragma unroll
    for (unsigned each = 0; each < least_of(batch, share::count - done); ++each) {
      row[done + each] = from.value_of(loaded[each].value);
    }
  }
  return row;
}

__device__ inline float weighted(float value, float weight, float sum) { return fmaf(value, weight, sum); }
__device__ inline point weighted(point value, float weight, point sum) {
  return {fmaf(value.re, weight, sum.re), fmaf(value.im, weight, sum.im)};
}

// `compute_row` for each kind of link. With `Joined`, the kernel is known to compute the transform before the link.

template <row_layout Layout, bool Joined, class Evaluator, class Team>
__device__ __forceinline__ auto compute_row(const framed_rows<Evaluator>& link, const Team& team, team_row row) {
  using T = typename Evaluator::value_type;
  using share = row_share<T, Layout>;
  const divider64& channels = link.from.chunk.width;
  const bool is_single = channels.divisor() == 1;
  std::ptrdiff_t first =
      link.frames.first + (is_single ? row.index * link.frames.step
                                     : channels.quotient(row.index) * link.frames.step + channels.remainder(row.index));
  const std::ptrdiff_t to_next = is_single ? row.to_next * link.frames.step : 0;
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, point>) {
    if (const float* weights = link.frames.weights) {
      const unsigned length = values_in_row(Layout, team.points());
      share sums;
#pragma unroll
      for (unsigned each = 0; each < share::count; ++each) sums[each] = T{};
#pragma unroll 1
      for (unsigned piece = 0; piece < link.frames.pieces; ++piece) {
        // Earlier rows read all of the next one's pieces but the last.
        share values = read_row<Layout>(link.from, team, first, piece + 1 == link.frames.pieces ? to_next : 0, true);
#pragma unroll
        for (unsigned each = 0; each < share::count; ++each) {
          sums[each] =
              weighted(values[each], aligned_for<share::neighbours>(weights)[share::place(team, each)], sums[each]);
        }
        first += std::ptrdiff_t{length} * channels.divisor();
        weights += length;
      }
      return sums;
    }
  }
  return read_row<Layout>(link.from, team, first, to_next, true);
}

/// An expression of the link before it, at the places that `crop` has. Its rows have `length` values.
template <row_layout Layout, bool Joined, class Earlier, class Evaluator, class Team, class Crop>
__device__ __forceinline__ auto map_row(const mapped_rows<Earlier, Evaluator>& link, const Team& team, team_row row,
                                        unsigned length, Crop crop) {
  using share = row_share<typename Evaluator::value_type, Layout>;
  const reader<Evaluator>& from = link.from;
  auto given = compute_row<Layout, Joined>(link.earlier, team, row);
  const line<Evaluator> values(from.tree, from.chunk, static_cast<std::ptrdiff_t>(row.index * length), false);
  share results;
#pragma unroll
  for (unsigned each = 0; each < share::count; ++each) {
    const unsigned place = share::place(team, each);
    if (!share::has(team, each) || !crop.has(place)) continue;
    results[each] =
        from.value_of(values.template fetch<Earlier>(from.tree, from.chunk, place - crop.first, given[each]));
  }
  return results;
}

template <row_layout Layout, bool Joined, class Earlier, class Evaluator, class Team>
__device__ __forceinline__ auto compute_row(const mapped_rows<Earlier, Evaluator>& link, const Team& team,
                                            team_row row) {
  const unsigned length = values_in_row(Layout, team.points());
  if constexpr (!std::is_same_v<Earlier, no_rows> &&
                (Earlier::layout == Layout || Earlier::layout == row_layout::none)) {
    if (Joined || line<Evaluator>::template takes<Earlier>(link.from.tree)) {
      return map_row<Layout, Joined>(link, team, row, length, whole_row{});
    }
  }
  return read_row<Layout>(link.from, team, static_cast<std::ptrdiff_t>(row.index * length),
                          std::ptrdiff_t{row.to_next} * length, false);
}

template <row_layout Layout, bool Joined, class Earlier, transform_kind Kind, class Team>
__device__ __forceinline__ auto compute_row(const transformed_rows<Earlier, Kind>& link, const Team& team,
                                            team_row row) {
  using enum transform_kind;
  constexpr bool is_inverse = Kind == inverse_complex || Kind == inverse_real;
  auto given = compute_row<layout_before(Kind), false>(link.from, team, row);
  point points[16];
#pragma unroll
  for (unsigned each = 0; each < 16; ++each) {
    if constexpr (Kind == forward_real) {
      points[each] = {given[2 * each], given[2 * each + 1]};
    } else {
      points[each] = given[each];
    }
  }
  if constexpr (Kind == inverse_real) {  // NumPy ignores the imaginary parts that a real row cannot have.
    if (team.thread() == 0) points[0].im = 0;
    team.template unpair<true>(points, given[16].re);
  }
#pragma unroll
  for (point& each : points) each = is_inverse ? swapped(each) : each;
  team.transform(points);

  row_share<row_number<Layout>, Layout> results;
  if constexpr (Kind == forward_real) {
    results[16] = points[0].re - points[0].im;
    team.template unpair<false>(points, points[0]);
  }
  const float scale = Team::reciprocal(is_inverse ? values_in_row(Layout, team.points()) : 2);
#pragma unroll
  for (unsigned each = 0; each < 16; ++each) {
    if constexpr (Kind == inverse_real) {
      results[2 * each] = points[each].im * scale;
      results[2 * each + 1] = points[each].re * scale;
    } else {
      results[each] =
          Kind == forward_complex ? points[each] : (is_inverse ? swapped(points[each]) : points[each]) * scale;
    }
  }
  return results;
}

template <class Rows, unsigned Points>
SLUICE_DETAIL_TRANSFORM_KERNEL(Points)
store_rows_kernel(const __grid_constant__ row_source<Rows> source, std::size_t rows, void* out) {
  const transform_team<Points> team(source.points);
  team.for_own_rows(rows, [&](team_row row) {
    auto values = compute_row<Rows::layout, true>(source.rows, team, row);
    using share = decltype(values);
    using T = typename share::value_type;
    T* const to = static_cast<T*>(out) + row.index * values_in_row(Rows::layout, team.points());
#pragma unroll
    for (unsigned first = 0; first < share::count; first += share::neighbours) {
      pack<T, share::neighbours> stored;
#pragma unroll
      for (unsigned each = 0; each < share::neighbours; ++each) stored[each] = values[first + each];
      if (share::has(team, first)) stored.store(to + share::place(team, first));
    }
  });
}

template <unsigned Which, unsigned Points>
inline constexpr unsigned points_of_kernel = Which == longest_rows ? block_fft_tuning::most_points : Points;

template <class Rows, unsigned Points = any_points>
struct store_rows_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    return &store_rows_kernel<Rows, points_of_kernel<Which, Points>>;
  }
};

}  // namespace sluice::detail
