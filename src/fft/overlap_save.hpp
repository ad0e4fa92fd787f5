#pragma once

// Overlap-save, as both devices do it.
//
// The stream is cut into blocks at fixed positions, so a block holds the same samples wherever the chunks end. One
// channel of a block is a row of complex points. Where data and taps are real, a row holds two consecutive stretches,
// as its real and its imaginary parts.
//
// A row is transformed, multiplied by the taps' spectrum, conjugated and transformed forward again. That gives the
// conjugate of the inverse, from one plan.
//
// A sample that is not finite, or so large that a transform might overflow, would spoil its whole row. Such outliers go
// in as zeros, and their products with the taps are then added to the outputs that they reach.

#include "fft/device_code.hpp"
#include "sluice/flow/fir.hpp"

namespace sluice::fft::detail {

using sluice::detail::filter_definition;
using sluice::detail::filtered_t;
using sluice::detail::is_complex;
using sluice::detail::real_t;

/// The stage's first operands. The taps' spectra follow, one for each length of block.
enum operand_index : std::uint8_t { samples_operand, taps_operand };

struct block_layout {
  std::size_t points;
  std::size_t taps;
  std::size_t stretches;  ///< In a row: 1 or 2.
  std::size_t columns;
  std::size_t decimation;
  std::size_t spectrum_operand;
  bool has_edge = false;  ///< What lies before the stream is not zeros.

  /// The new items of a stretch. The `taps - 1` points before them repeat the stretch before.
  [[nodiscard]] SLUICE_FN std::size_t hop() const { return points - (taps - 1); }
  [[nodiscard]] SLUICE_FN std::size_t block_items() const { return stretches * hop(); }
  /// The block that has this output.
  [[nodiscard]] std::uint64_t block_of(std::uint64_t output) const { return output * decimation / block_items(); }
  /// The position of a block's first point, which for block 0 is before the stream's start.
  [[nodiscard]] SLUICE_FN std::int64_t first_point(std::uint64_t block) const {
    return static_cast<std::int64_t>(block * block_items() - (taps - 1));
  }

  /// Those of a chunk's outputs whose newest item is among `count` from `position`.
  [[nodiscard]] SLUICE_FN extent outputs_in(std::uint64_t position, std::size_t count, extent chunk) const {
    const auto first_from = [&](std::uint64_t item) {
      const std::uint64_t output = decimation == 1 ? item : (item + decimation - 1) / decimation;
      const std::uint64_t end = chunk.end();
      return output < chunk.position ? chunk.position : output < end ? output : end;
    };
    return {first_from(position), first_from(position + count) - first_from(position)};
  }
};

SLUICE_FN inline bool is_outlier(float value) { return !(__builtin_fabsf(value) <= 0x1p64F); }
SLUICE_FN inline bool is_outlier(double value) { return !(__builtin_fabs(value) <= 0x1p512); }
template <class Real>
SLUICE_FN bool is_outlier(complex<Real> value) {
  return static_cast<int>(is_outlier(value.re)) | static_cast<int>(is_outlier(value.im));
}

/// Whether it is NaN in every part, so that adding to it changes nothing.
template <class T>
SLUICE_FN bool is_all_nan(T value) {
  if constexpr (is_complex<T>) {
    return is_all_nan(value.re) && is_all_nan(value.im);
  } else {
    return value != value;  // NOLINT(misc-redundant-expression)
  }
}

/// An output, from its point of a row that has been transformed twice.
template <class Out>
SLUICE_FN Out output_from(complex<real_t<Out>> point, std::size_t stretch) {
  if constexpr (is_complex<Out>) {
    return conj(point);
  } else {
    return stretch == 0 ? point.re : -point.im;
  }
}

#ifdef __CUDACC__
/// Adds the products of the outliers among the samples from `first` to `end` to the output at `point` of a stretch.
template <class T, class Tap, class Out>
__device__ __noinline__ Out with_outliers(Out total, const T* samples, std::size_t columns, const Tap* taps,
                                          std::size_t first, std::size_t end, std::size_t point) {
  for (std::size_t at = first; at < end && !is_all_nan(total); ++at) {
    const T sample = samples[at * columns];
    if (is_outlier(sample)) total = total + sample * taps[point - at];
  }
  return total;
}
#endif

/// Returns `Code<T, Tap>(layout).code()` for the filter's types.
template <template <class, class> class Code>
device_code code_for(const filter_definition& filter, const block_layout& layout) {
  const auto in_precision = [&](auto zero) {
    using real = decltype(zero);
    using pair = complex<real>;
    if (filter.complex_values) {
      return filter.complex_taps ? Code<pair, pair>(layout).code() : Code<pair, real>(layout).code();
    }
    return filter.complex_taps ? Code<real, pair>(layout).code() : Code<real, real>(layout).code();
  };
  return filter.real_bytes == sizeof(float) ? in_precision(0.0F) : in_precision(0.0);
}

device_code overlap_save_on_cpu(const filter_definition& filter, const block_layout& layout);
device_code overlap_save_on_gpu(const filter_definition& filter, const block_layout& layout);
/// In one kernel, for floats. Its blocks start with the chunk, so it needs no look-ahead.
device_code block_convolution_on_gpu(const filter_definition& filter, const block_layout& layout);

}  // namespace sluice::fft::detail
