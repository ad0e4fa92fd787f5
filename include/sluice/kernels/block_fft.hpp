#pragma once

// The sizes of the transform that stays inside one kernel. Those that were chosen for speed are from an H100.

#include "sluice/kernels/complex.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

enum class transform_kind : std::uint8_t { forward_real, forward_complex, inverse_complex, inverse_real };

/// How a team holds a row of a transform of N complex points: those, 2N real values, or the N + 1 bins of those.
enum class row_layout : std::uint8_t { none, complex, real, half_spectrum };

SLUICE_FN constexpr row_layout layout_before(transform_kind kind) {
  if (kind == transform_kind::forward_real) return row_layout::real;
  return kind == transform_kind::inverse_real ? row_layout::half_spectrum : row_layout::complex;
}
SLUICE_FN constexpr row_layout layout_after(transform_kind kind) {
  if (kind == transform_kind::forward_real) return row_layout::half_spectrum;
  return kind == transform_kind::inverse_real ? row_layout::real : row_layout::complex;
}
SLUICE_FN constexpr unsigned values_in_row(row_layout layout, unsigned points) {
  return layout == row_layout::real ? 2 * points : points + (layout == row_layout::half_spectrum ? 1 : 0);
}

namespace block_fft_tuning {

inline constexpr unsigned thread_points = 16;
inline constexpr unsigned least_points = 32;
inline constexpr unsigned most_points = 16384;
/// Of a multiprocessor, which leaves each 128 registers. Only the longest transform needs more threads.
inline constexpr unsigned resident_threads = 512;
inline constexpr unsigned least_block_threads = 256;
/// Blocks for each that is resident, where they need not all end together.
inline constexpr unsigned waves = 4;
/// A team that folds rows stores its totals, which costs as much as this many rows.
inline constexpr std::size_t least_part_rows = 4;
/// Scratch memory holds the totals of so many multiprocessors at most.
inline constexpr unsigned most_multiprocessors = 160;
/// Larger totals would not stay in registers.
inline constexpr std::size_t most_total_bytes = 32;

}  // namespace block_fft_tuning

/// A block whose teams each transform a row of so many complex points.
struct transform_block {
  unsigned points;

  [[nodiscard]] SLUICE_FN constexpr unsigned team_threads() const { return points / block_fft_tuning::thread_points; }
  [[nodiscard]] SLUICE_FN constexpr unsigned threads() const {
    return team_threads() < block_fft_tuning::least_block_threads ? block_fft_tuning::least_block_threads
                                                                  : team_threads();
  }
  [[nodiscard]] SLUICE_FN constexpr unsigned teams() const { return threads() / team_threads(); }
  /// In each of the two tables that come first in its shared memory.
  [[nodiscard]] SLUICE_FN constexpr unsigned root_pairs() const { return team_threads() + team_threads() / 8; }
  /// A gap after every 16 points avoids bank conflicts.
  [[nodiscard]] SLUICE_FN constexpr unsigned room_points() const { return points + points / 16; }
  [[nodiscard]] SLUICE_FN constexpr std::size_t shared_bytes() const {
    return (4 * root_pairs() + teams() * room_points()) * sizeof(complex<float>);
  }

  [[nodiscard]] SLUICE_FN constexpr bool is_longest() const { return threads() > block_fft_tuning::resident_threads; }
  [[nodiscard]] SLUICE_FN constexpr unsigned per_multiprocessor() const {
    return is_longest() ? 1 : block_fft_tuning::resident_threads / threads();
  }
  /// For rows that are independent.
  [[nodiscard]] unsigned blocks_for(std::size_t rows, unsigned multiprocessors) const {
    const std::size_t most = std::size_t{multiprocessors} * per_multiprocessor() * block_fft_tuning::waves;
    return static_cast<unsigned>(rows == 0 ? 1 : least_of(divide_up(rows, teams()), most));
  }
};

/// A kernel's `Points` for any length but the longest, which it is then given at run time.
inline constexpr unsigned any_points = 0;

template <unsigned Points>
inline constexpr transform_block largest_block{
    Points != any_points ? Points : block_fft_tuning::resident_threads * block_fft_tuning::thread_points};

}  // namespace sluice::detail
