#pragma once

// One pass of a recursive filter over a chunk, in parallel along time as well as across columns.
//
// The rows are cut into segments, and a thread is one column of one segment. Each thread first filters the end of its
// segment from rest, as far back as the filter remembers. The state that this leaves is the segment's share in the next
// one's first state. The filter is linear, so that state is the sum of the earlier shares, each multiplied by a power
// of the matrix that advances the state by one row. Each thread then filters its whole segment from its true state.

#include <bit>
#include <cmath>

#include "filters/devices.hpp"
#include "sluice/flow/iir.hpp"

namespace sluice::detail {

/// One step in transposed direct form II, as SciPy takes it. `a0` is 1.
template <class Real>
SLUICE_FN void advance_section(const biquad& section, Real& value, Real& first, Real& second) {
  const Real in = value;
  value = section.b0 * in + first;
  first = (section.b1 * in + second) - section.a1 * value;
  second = section.b2 * in - section.a2 * value;
}

/// Shares are kept as `first` and `second + first * shear`. In that basis a section's matrix is a scaled rotation,
/// whose powers lose no digits however close its poles lie to each other.
SLUICE_FN inline double shear_of(const biquad& section) { return -section.a1 / 2; }

/// One thread's state: two numbers for each section.
struct thread_state {
  double* numbers;
  std::size_t step;

  SLUICE_FN double& operator[](unsigned index) const { return numbers[index * step]; }
};

struct recursion {
  static constexpr int tile_rows = 32;
  static constexpr unsigned radix_bits = 3;  ///< One round adds up 8 shares, each of which may be such a sum.

  const void* in;
  void* out;                     ///< Where the first row after the skipped ones goes.
  bool has_doubles;              ///< Or else floats.
  std::ptrdiff_t direction = 1;  ///< -1 runs through both arrays from their last value.
  std::int64_t rows;
  std::int64_t skipped_rows;  ///< These only warm the filter up.
  std::size_t columns;
  std::int64_t settling_rows;  ///< Older rows have no effect.

  unsigned section_count;
  const biquad* sections;
  const double* powers;  ///< The matrix to the power of 1, 2, 4 and so on, each by rows.
  const double* steady;  ///< The state under a constant 1. If it is set, the pass starts as if row 0 had always been.
  double* carried;       ///< The first state of each column. Unless the pass starts steady, it then gets the last.

  unsigned segment_bits;  ///< A segment has 2 to this power of rows.
  std::size_t segments;
  unsigned stride_bits;  ///< In `shares`, so many rows have been added up.
  double* shares;        ///< For each thread: what the segments before it give to its first state.
  double* summed_shares;
  double* states;     ///< For each thread.
  unsigned* spoiled;  ///< For each column: the first segment that left its state not finite.

  [[nodiscard]] SLUICE_FN unsigned order() const { return 2 * section_count; }
  [[nodiscard]] SLUICE_FN std::size_t threads() const { return segments * columns; }
  [[nodiscard]] SLUICE_FN std::int64_t segment_rows() const { return std::int64_t{1} << segment_bits; }
  [[nodiscard]] SLUICE_FN std::int64_t first_row(std::size_t segment) const {
    return static_cast<std::int64_t>(segment << segment_bits);
  }
  [[nodiscard]] SLUICE_FN thread_state state_in(double* all, std::size_t thread) const {
    return {all + thread, threads()};
  }
  [[nodiscard]] SLUICE_FN thread_state carried_state(std::size_t column) const { return {carried + column, columns}; }

  /// The row of each segment at which a run starts, and the row of the pass at which all end.
  [[nodiscard]] SLUICE_FN std::int64_t first_offset(bool finds_shares) const {
    return finds_shares && settling_rows < segment_rows() ? (segment_rows() - settling_rows) / tile_rows * tile_rows
                                                          : 0;
  }
  [[nodiscard]] SLUICE_FN std::int64_t end_row(bool finds_shares) const {
    return finds_shares ? first_row(segments - 1) : rows;
  }

  /// Whether the threads have more shares to add up than one round takes.
  [[nodiscard]] bool needs_round() const {
    const std::int64_t covered = std::int64_t{1} << (stride_bits + radix_bits);
    return covered < settling_rows && covered < rows;
  }
  void end_round() {
    std::swap(shares, summed_shares);
    stride_bits += radix_bits;
  }

  /// Adds up one round's shares, by Horner's rule.
  SLUICE_FN void add_shares(std::size_t thread, thread_state sum) const {
    const unsigned segments_bits = stride_bits - segment_bits;
    const auto remembered = static_cast<std::size_t>((settling_rows - 1) >> stride_bits);
    const std::size_t earliest =
        least_of(least_of(thread / columns >> segments_bits, remembered), std::size_t{(1U << radix_bits) - 1});
    const double* const matrix = powers + std::size_t{stride_bits} * order() * order();
    for (std::size_t back = earliest + 1; back-- != 0;) {
      const std::size_t from = thread - (back * columns << segments_bits);
      const thread_state share = from < columns ? carried_state(from) : state_in(shares, from);
      // A section depends on those before it alone, so going backwards works in place.
      for (unsigned row = order(); row != 0;) {
        row -= 2;
        double first = share[row];
        double second = share[row + 1] + (from < columns ? shear_of(sections[row / 2]) * first : 0);
        for (unsigned column = 0; back != earliest && column < row + 2; ++column) {
          first += matrix[row * order() + column] * sum[column];
          second += matrix[(row + 1) * order() + column] * sum[column];
        }
        sum[row] = first;
        sum[row + 1] = second;
      }
    }
  }

  template <class T>
  SLUICE_FN void begin(bool finds_shares, std::size_t thread, thread_state state) const {
    if (!finds_shares) {
      if (thread >= columns) {
        add_shares(thread, state);
        return shear(state, -1);
      }
      return copy(carried_state(thread), state);
    }
    for (unsigned index = 0; index < order(); ++index) state[index] = 0;
    if (thread >= columns) return;
    spoiled[thread] = ~0U;
    if (steady == nullptr) return;
    const double level = static_cast<const T*>(in)[direction * static_cast<std::ptrdiff_t>(thread)];
    for (unsigned index = 0; index < order(); ++index) carried_state(thread)[index] = steady[index] * level;
  }

  SLUICE_FN void end(bool finds_shares, std::size_t thread, thread_state state) const {
    const bool is_last = thread + columns >= threads();
    if (finds_shares) {
      shear(state, 1);
      if (!is_last) copy(state, state_in(shares, thread + columns));
      return;
    }
    if (steady != nullptr) return;
    if (is_last) copy(state, state_in(states, thread));
    if (std::isfinite(state[order() - 2] + state[order() - 1])) return;
    const auto segment = static_cast<unsigned>(thread / columns);
#ifdef __CUDA_ARCH__
    atomicMin(spoiled + thread % columns, segment);
#else
    spoiled[thread % columns] = least_of(spoiled[thread % columns], segment);
#endif
  }

  /// Carries the last state on. A filter never forgets a NaN, so the segments that did not see it get it here.
  template <class T>
  SLUICE_FN void conclude(std::size_t thread) const {
    const std::size_t column = thread % columns;
    const std::size_t segment = thread / columns;
    const bool follows_nan = spoiled[column] < segment;
    for (unsigned index = 0; segment + 1 == segments && index < order(); ++index) {
      carried_state(column)[index] = follows_nan ? NAN : state_in(states, thread)[index];
    }
    if (!follows_nan) return;
    for (std::int64_t row = first_row(segment); row < least_of(rows, first_row(segment + 1)); ++row) {
      static_cast<T*>(out)[static_cast<std::size_t>(row) * columns + column] = NAN;
    }
  }

  SLUICE_FN void copy(thread_state from, thread_state to) const {
    for (unsigned index = 0; index < order(); ++index) to[index] = from[index];
  }

 private:
  SLUICE_FN void shear(thread_state state, double sign) const {
    for (unsigned row = 0; row < order(); row += 2) state[row + 1] += sign * shear_of(sections[row / 2]) * state[row];
  }
};

/// The two steps of a pass. Only the second reads a state that is carried from chunk to chunk.
struct recursion_code {
  void (*find_shares)(const recursion&, const call&) = nullptr;
  void (*filter)(recursion, const call&) = nullptr;
};

/// How many threads the CPU takes side by side, in its vectors.
inline constexpr std::size_t cpu_recursion_threads = 32;

recursion_code cpu_recursion();
/// Empty in a build without CUDA.
recursion_code gpu_recursion();

}  // namespace sluice::detail
