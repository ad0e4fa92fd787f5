#pragma once

// Filters of real values with real taps, for any instruction set. A vector's lanes lie across neighbouring outputs
// where those read neighbouring values, and otherwise along the taps of one output.

#include <algorithm>
#include <array>
#include <bit>

#include "filters/polyphase.hpp"
#include "filters/tuning.hpp"
#include "filters/vectors.hpp"

namespace sluice::detail {

/// Whether the lanes lie along the taps: the rate changes, and an item does not fill a vector.
inline bool uses_dot_products(const polyphase& filter, std::size_t lanes) {
  return (filter.period != 1 || filter.advance != 1) && filter.columns < lanes;
}

/// Some consecutive outputs of a chunk.
template <class Real>
struct filter_piece {
  polyphase filter;
  const Real* values;  ///< The chunk's first.
  std::uint64_t chunk_position;
  extent outputs;
  Real* out;
  const Real* taps;  ///< For dot products, as `lay_out_taps` left them.
  std::size_t tap_stride;
};

/// For dot products each phase's taps lie like its samples: oldest first, and once for each column. These loads end
/// where the taps do, so up to a vector is read before the first phase, and before the oldest sample too.
template <class Real>
std::size_t end_of_phase(const polyphase& filter, std::size_t phase) {
  const std::size_t phases = std::min(phase + 1, filter.taps);
  return widest_vector_bytes / sizeof(Real) + phases * filter.depth() * filter.columns;
}

template <class Real>
void lay_out_taps(const polyphase& filter, const Real* taps, std::size_t tap_stride, Real* to) {
  for (std::size_t tap = 0; tap < filter.taps; ++tap) {
    Real* const end = to + end_of_phase<Real>(filter, tap % filter.up) - tap / filter.up * filter.columns;
    std::fill(end - filter.columns, end, taps[tap * tap_stride]);
  }
}

template <class Vectors, class Real>
class cpu_filter_kernel {
 public:
  explicit cpu_filter_kernel(const filter_piece<Real>& piece) : piece_(piece), columns_(piece.filter.columns) {}

  void run() const {
    const polyphase& filter = piece_.filter;
    const std::size_t count = piece_.outputs.count;
    for (std::size_t first = 0; first < std::min(filter.period, count); ++first) {
      const auto [newest, phase] = filter.anchor_of(piece_.outputs.position + first, piece_.chunk_position);
      const series outputs{piece_.values + newest * static_cast<std::ptrdiff_t>(columns_),
                           piece_.out + first * columns_, divide_up(count - first, filter.period), phase,
                           filter.depth(phase)};
      if constexpr (lanes > 1) {
        if (columns_ < lanes) {
          uses_dot_products(filter, lanes) ? along_taps(outputs) : across_items(outputs);
          continue;
        }
      }
      across_columns(outputs);
    }
  }

 private:
  static constexpr std::size_t lanes = Vectors::bytes / sizeof(Real);
  static constexpr int sums = cpu_filter_tuning::sums;
  using vector = vector_of<Real, lanes>;

  /// The outputs of one phase.
  struct series {
    const Real* newest;  ///< Of the first.
    Real* out;
    std::size_t count;
    std::size_t phase;
    std::size_t depth;
  };

  /// Calls `body(first)` for blocks of `span` that cover [0, count). The last moves back to fit, and so computes some
  /// values again, to the same bits.
  template <class Body>
  static void cover(std::size_t count, std::size_t span, std::size_t step, const Body& body) {
    for (std::size_t at = 0;; at += step) {
      body(std::min(at, count - span));
      if (at + span >= count) return;
    }
  }

  /// The rate is kept, so a vector may hold several items.
  void across_items(const series& of) const {
    const std::size_t gap = lanes / columns_;
    const std::size_t step = gap * columns_;
    const std::size_t values = of.count * columns_;
    if (const std::size_t span = (sums - 1) * step + lanes; values >= span) {
      cover(values, span, sums * step, [&](std::size_t at) { sum_across<vector, sums>(of, at, gap, at, step); });
    } else if (values >= lanes) {
      cover(values, lanes, lanes, [&](std::size_t at) { sum_across<vector, 1>(of, at, gap, at, step); });
    } else {
      for (std::size_t at = 0; at < values; ++at) sum_across<Real, 1>(of, at, gap, at, step);
    }
  }

  void across_columns(const series& of) const {
    const std::size_t gap = piece_.filter.advance;
    const std::size_t out_step = piece_.filter.period * columns_;
    const auto in_blocks_of = [&]<int Sums>() {
      cover(of.count, Sums, Sums, [&](std::size_t row) {
        cover(columns_, lanes, lanes, [&](std::size_t column) {
          sum_across<vector, Sums>(of, row * gap * columns_ + column, gap, row * out_step + column, out_step);
        });
      });
    };
    of.count >= sums ? in_blocks_of.template operator()<sums>() : in_blocks_of.template operator()<1>();
  }

  /// `Sums` vectors of outputs whose samples lie `gap` items apart. Taps that far apart meet the same vectors of
  /// samples, so each load serves several of them.
  template <class Vector, int Sums>
  void sum_across(const series& of, std::size_t from, std::size_t gap, std::size_t to, std::size_t out_step) const {
    constexpr int at_once = cpu_filter_tuning::taps_at_once;
    const auto step = static_cast<std::ptrdiff_t>(gap * columns_);
    const auto tap = [&](std::size_t age) {
      return piece_.taps[(of.phase + age * piece_.filter.up) * piece_.tap_stride];
    };
    Vector totals[Sums] = {};
    Vector samples;
    std::size_t done = 0;
    for (; done + at_once * gap <= of.depth; done += at_once * gap) {
      for (std::size_t age = done; age < done + gap; ++age) {
        Real taps[at_once];
#pragma GCC unroll 16
        for (int each = 0; each < at_once; ++each) taps[each] = tap(age + each * gap);
        const Real* const first = of.newest + from - age * columns_;
#pragma GCC unroll 16
        for (int row = Sums - 1; row > -at_once; --row) {
          load_vector(samples, first + row * step);
#pragma GCC unroll 16
          for (int each = 0; each < at_once; ++each) {
            if (row + each >= 0 && row + each < Sums) Vectors::multiply_add(totals[row + each], samples, taps[each]);
          }
        }
      }
    }
    for (; done < of.depth; ++done) {
      const Real factor = tap(done);
#pragma GCC unroll 16
      for (int row = 0; row < Sums; ++row) {
        load_vector(samples, of.newest + from - done * columns_ + row * step);
        Vectors::multiply_add(totals[row], samples, factor);
      }
    }
#pragma GCC unroll 16
    for (int row = 0; row < Sums; ++row) {
      const Vector total = totals[row];
      std::memcpy(of.out + to + row * out_step, &total, sizeof total);
    }
  }

  void along_taps(const series& of) const {
    constexpr int together = cpu_filter_tuning::dot_products;
    const std::size_t step = lanes / columns_ * columns_;
    std::size_t row = 0;
    for (; row + together <= of.count; row += together) sum_along<together>(of, row, step);
    for (; row < of.count; ++row) sum_along<1>(of, row, step);
  }

  /// `Outputs` dot products, from the newest sample back. Only a vector's last `step` lanes, whole items, count.
  template <int Outputs>
  void sum_along(const series& of, std::size_t row, std::size_t step) const {
    const std::size_t in_step = piece_.filter.advance * columns_;
    const Real* const samples = of.newest + row * in_step + columns_ - lanes;
    const Real* const taps = piece_.taps + end_of_phase<Real>(piece_.filter, of.phase) - lanes;
    const std::size_t values = of.depth * columns_;
    vector even[Outputs] = {};
    vector odd[Outputs] = {};
    const auto add = [&](vector(&totals)[Outputs], std::size_t back, const auto& load) {
      vector factors;
      vector loaded;
      load(factors, taps - back);
#pragma GCC unroll 16
      for (int each = 0; each < Outputs; ++each) {
        load(loaded, samples + each * in_step - back);
        Vectors::multiply_add(totals[each], loaded, factors);
      }
    };
    const auto all = [](vector& to, const Real* from) { load_vector(to, from); };
    std::size_t done = 0;
    for (; done + 2 * step <= values; done += 2 * step) {
      add(even, done, all);
      add(odd, done + step, all);
    }
    if (done + step <= values) {
      add(even, done, all);
      done += step;
    }
    if (done < values) add(odd, done, [&](vector& to, const Real* from) { load_last(to, from, values - done); });
#pragma GCC unroll 16
    for (int each = 0; each < Outputs; ++each) {
      const vector total = even[each] + odd[each];
      store_columns<lanes>(total, step, of.out + (row + each) * piece_.filter.period * columns_);
    }
  }

  /// Loads the last `count` lanes, and clears the others whatever they held.
  static void load_last(vector& to, const Real* from, std::size_t count) {
    using word = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
    static constexpr auto masks = [] {
      std::array<word, 2 * lanes> made{};
      std::fill(made.begin() + lanes, made.end(), -1);
      return made;
    }();
    vector_of<word, lanes> bits;
    vector_of<word, lanes> mask;
    load_vector(bits, from);
    load_vector(mask, masks.data() + count);
    bits &= mask;
    load_vector(to, &bits);
  }

  /// Adds up the lanes of each column.
  template <std::size_t Lanes>
  void store_columns(const vector_of<Real, Lanes>& totals, std::size_t step, Real* to) const {
    if (Lanes == columns_) return void(std::memcpy(to, &totals, sizeof totals));
    if constexpr (Lanes > 1) {
      if (step == Lanes) {
        vector_of<Real, Lanes / 2> halves[2];
        load_vector(halves, &totals);
        halves[0] += halves[1];
        return store_columns<Lanes / 2>(halves[0], step / 2, to);
      }
    }
    if constexpr (Lanes == lanes) {
      Real parts[Lanes];
      load_vector(parts, &totals);
      for (std::size_t column = 0; column < columns_; ++column) {
        Real total = 0;
        for (std::size_t lane = Lanes - step + column; lane < Lanes; lane += columns_) total += parts[lane];
        to[column] = total;
      }
    }
  }

  const filter_piece<Real> piece_;
  const std::size_t columns_;
};

}  // namespace sluice::detail
