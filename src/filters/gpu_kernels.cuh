#pragma once

// Two kernels for FIR filters. Both sum an output in an order that depends on the filter alone.

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "filters/polyphase.hpp"
#include "filters/tuning.hpp"
#include "sluice/flow/fir.hpp"

namespace sluice::detail {

template <class T, class Tap>
struct filter_arrays {
  const T* values;
  const Tap* taps;
  filtered_t<T, Tap>* out;
  extent_ref inputs;
  extent_ref outputs;
  end_flag flag;
};

template <class Real>
__device__ void multiply_add(Real& sum, Real value, Real tap) {
  sum = fma(value, tap, sum);
}
template <class Real>
__device__ void multiply_add(complex<Real>& sum, Real value, complex<Real> tap) {
  multiply_add(sum.re, value, tap.re);
  multiply_add(sum.im, value, tap.im);
}
template <class Real>
__device__ void multiply_add(complex<Real>& sum, complex<Real> value, complex<Real> tap) {
  multiply_add(sum, value.re, tap);
  multiply_add(sum, value.im, complex<Real>(-tap.im, tap.re));
}

// The tiled kernel.
//
// A block computes outputs of one phase. Think of the input as rows of `advance` items, one row for each output. A
// lane is one value of every row: one column of one branch. Down a lane the filter is a plain convolution with every
// `advance`th tap, so a thread keeps `Rows` sums and a sliding window of samples in registers. The branches' sums are
// added at the end.

/// How a block's threads divide a tile: `cells` times `branches` times `columns`, the last varying fastest.
struct tiling {
  unsigned cells;  ///< Down each lane. A multiple of a cell's rows.
  unsigned branches;
  unsigned columns;
  unsigned steps;  ///< The most cells of taps, for each branch, in one pass through shared memory.
  unsigned column_groups;
  unsigned phases;

  [[nodiscard]] SLUICE_FN unsigned lanes() const { return branches * columns; }
};

template <class T, unsigned Rows>
struct alignas(16) window_of {
  T at[Rows];
};

/// Consecutive rows of one lane. Its size is an odd multiple of 16 bytes, so the threads' loads meet no bank conflict.
template <class T, unsigned Rows>
struct cell {
  window_of<T, Rows> rows;
  std::byte padding[16];
};

template <class T, class Tap>
class tile {
 public:
  using sum = filtered_t<T, Tap>;
  static constexpr unsigned rows = gpu_filter_tuning::sum_bytes / sizeof(sum);

  static std::size_t shared_bytes(const tiling& form) {
    return std::max((form.cells + form.steps) * form.lanes() * sizeof(cell<T, rows>) +
                        form.steps * form.branches * sizeof(cell<Tap, rows>),
                    form.cells * form.lanes() * sizeof(cell<sum, rows>));
  }

  __device__ tile(const polyphase& filter, const tiling& form, const filter_arrays<T, Tap>& arrays, void* shared)
      : filter_(filter),
        form_(form),
        arrays_(arrays),
        samples_(static_cast<cell<T, rows>*>(shared)),
        taps_(reinterpret_cast<cell<Tap, rows>*>(samples_ + (form.cells + form.steps) * form.lanes())),
        cell_(threadIdx.x / form.lanes()),
        lane_(threadIdx.x % form.lanes()),
        branch_(lane_ / form.columns),
        column_(std::size_t{blockIdx.x % form.column_groups} * form.columns + lane_ % form.columns) {
    const unsigned index = blockIdx.x / form.column_groups;
    first_output_ = std::size_t{index / form.phases} * form.cells * rows * filter.period + index % form.phases;
  }

  __device__ void run() {
    const extent outputs = arrays_.outputs.get();
    if (first_output_ >= outputs.count) return;
    const auto [newest, phase] = filter_.anchor_of(outputs.position + first_output_, arrays_.inputs.get().position);
    const auto depth = static_cast<unsigned>(filter_.depth(phase));
    const auto advance = static_cast<unsigned>(filter_.advance);
    const unsigned branches = min(depth, advance);
    for (unsigned first_branch = 0; first_branch < branches; first_branch += form_.branches) {
      const unsigned branch = first_branch + branch_;
      const unsigned longest = divide_up(depth - first_branch, advance);
      const unsigned own = branch < branches && column_ < filter_.columns ? divide_up(depth - branch, advance) : 0;
      for (unsigned done = 0; done < longest; done += form_.steps * rows) {
        const unsigned steps = min(form_.steps, divide_up(longest - done, rows));
        const std::int64_t age = branch + std::int64_t{done} * advance;
        const unsigned taps = min(max(own, done) - done, steps * rows);
        if (taps != 0) fetch_samples(newest - age - std::int64_t{steps * rows} * advance, steps);
        if (branch < branches) fetch_taps(age, phase, depth, steps);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        accumulate(steps, taps);
        __syncthreads();
      }
    }
    store(outputs.count);
  }

 private:
  /// Rows outside the chunk and its history are left as they are: only outputs that are not stored would use them.
  __device__ void fetch_samples(std::int64_t first_item, unsigned steps) {
    const std::uint64_t history = filter_.depth() - 1;
    const std::uint64_t readable = history + arrays_.inputs.get().count;
    std::uint64_t item = first_item + history + cell_ * filter_.advance;
    const T* from = arrays_.values + (item - history) * filter_.columns + column_;
    T* to = &samples_[cell_ / rows * form_.lanes() + lane_].rows.at[cell_ % rows];
    const std::size_t item_step = form_.cells * filter_.advance;
    const unsigned to_step = form_.cells / rows * form_.lanes() * (sizeof(cell<T, rows>) / sizeof(T));
#pragma unroll 4
    for (unsigned row = cell_; row < (form_.cells + steps) * rows; row += form_.cells) {
      if (item < readable) __pipeline_memcpy_async(to, from, sizeof(T));
      item += item_step;
      from += item_step * filter_.columns;
      to += to_step;
    }
  }

  __device__ void fetch_taps(std::size_t first_age, std::size_t phase, unsigned depth, unsigned steps) {
    for (unsigned row = cell_ * form_.columns + lane_ % form_.columns; row < steps * rows;
         row += form_.cells * form_.columns) {
      const std::size_t age = first_age + row * filter_.advance;
      if (age >= depth) return;
      __pipeline_memcpy_async(&taps_[row / rows * form_.branches + branch_].rows.at[row % rows],
                              arrays_.taps + phase + age * filter_.up, sizeof(Tap));
    }
  }

  __device__ void accumulate(unsigned steps, unsigned taps) {
    const cell<T, rows>* samples = samples_ + threadIdx.x + steps * form_.lanes();
    const cell<Tap, rows>* factors = taps_ + branch_;
    window_of<T, rows> newer = samples->rows;
    const auto step = [&](unsigned count) {
      samples -= form_.lanes();
      const window_of<T, rows> older = samples->rows;
      const window_of<Tap, rows> weights = factors->rows;
      factors += form_.branches;
#pragma unroll
      for (unsigned tap = 0; tap < rows; ++tap) {
        if (tap == count) break;
#pragma unroll
        for (unsigned row = 0; row < rows; ++row) {
          multiply_add(sums_.at[row], row >= tap ? newer.at[row - tap] : older.at[rows + row - tap], weights.at[tap]);
        }
      }
      newer = older;
    };
#pragma unroll 2
    for (unsigned whole = taps / rows; whole != 0; --whole) step(rows);
    if (taps % rows != 0) step(taps % rows);
  }

  /// Goes through shared memory to add the branches, and so that neighbouring threads write neighbouring values.
  __device__ void store(std::size_t output_count) {
    auto* const partial = reinterpret_cast<cell<sum, rows>*>(samples_);
    partial[threadIdx.x].rows = sums_;
    __syncthreads();
    if (column_ >= filter_.columns) return;
    for (unsigned row = threadIdx.x / form_.columns; row < form_.cells * rows; row += form_.cells * form_.branches) {
      const std::size_t output = first_output_ + row * filter_.period;
      if (output >= output_count) return;
      const cell<sum, rows>* const first = partial + row / rows * form_.lanes() + lane_ % form_.columns;
      sum total = first->rows.at[row % rows];
#pragma unroll 1
      for (unsigned branch = 1; branch < form_.branches; ++branch) {
        total = total + first[branch * form_.columns].rows.at[row % rows];
      }
      arrays_.out[output * filter_.columns + column_] = total;
    }
  }

  const polyphase& filter_;
  const tiling& form_;
  const filter_arrays<T, Tap>& arrays_;
  cell<T, rows>* samples_;
  cell<Tap, rows>* taps_;
  unsigned cell_;
  unsigned lane_;
  unsigned branch_;
  std::size_t column_;
  std::size_t first_output_ = 0;
  window_of<sum, rows> sums_{};
};

template <class T, class Tap>
__global__ void __launch_bounds__(gpu_filter_tuning::threads, gpu_filter_tuning::resident_tiles)
    tiled_filter_kernel(polyphase filter, tiling form, filter_arrays<T, Tap> arrays) {
  extern __shared__ uint4 tile_memory[];
  tile<T, Tap>(filter, form, arrays, tile_memory).run();
  raise_flag(arrays.flag);
}

template <class T, class Tap>
void launch_tiled(const polyphase& filter, const filter_arrays<T, Tap>& arrays, cuda_stream stream) {
  namespace tuning = gpu_filter_tuning;
  constexpr std::size_t rows = tile<T, Tap>::rows;
  static_assert(tuning::threads >= tuning::lanes * rows);
  const auto even_share = [](std::size_t count, std::size_t most) { return divide_up(count, divide_up(count, most)); };
  const std::size_t outputs = arrays.outputs.known.count;
  tiling form{};
  form.columns = even_share(filter.columns, tuning::lanes);
  form.branches = even_share(std::min(filter.depth(), filter.advance), tuning::lanes / form.columns);
  form.cells = tuning::threads / form.lanes() / rows * rows;
  form.steps = even_share(divide_up(filter.depth(), filter.advance * rows), tuning::halo_cells / form.lanes());
  form.column_groups = divide_up<std::size_t>(filter.columns, form.columns);
  form.phases = std::min(filter.period, outputs);
  const std::size_t blocks = divide_up(outputs, form.cells * rows * filter.period) * form.phases * form.column_groups;
  tiled_filter_kernel<<<blocks, form.cells * form.lanes(), tile<T, Tap>::shared_bytes(form), stream>>>(filter, form,
                                                                                                       arrays);
}

// The strided kernel, for resampling by a ratio such as 160 / 147, where outputs of one phase share few samples.
//
// Neighbouring threads compute neighbouring values, so they read neighbouring samples, which L1 holds. Each thread has
// several outputs of one phase, `stride` apart, and loads each tap once for all of them.

template <class T, class Tap>
__device__ void sum_strided(const polyphase& filter, const filter_arrays<T, Tap>& arrays, std::size_t periods) {
  constexpr unsigned sums = gpu_filter_tuning::strided_sums;
  const extent outputs = arrays.outputs.get();
  const std::size_t stride = periods * filter.period;
  const std::size_t thread = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t row = thread / filter.columns;
  const std::size_t column = thread % filter.columns;
  const std::size_t first = row / stride * stride * sums + row % stride;
  if (first >= outputs.count) return;

  const auto [newest, phase] = filter.anchor_of(outputs.position + first, arrays.inputs.get().position);
  const T* samples[sums];
#pragma unroll
  for (unsigned each = 0; each < sums; ++each) {
    const std::size_t later = first + each * stride < outputs.count ? each * periods * filter.advance : 0;
    samples[each] = arrays.values + (newest + later) * filter.columns + column;
  }
  filtered_t<T, Tap> totals[sums] = {};
#pragma unroll 2
  for (std::size_t tap = phase; tap < filter.taps; tap += filter.up) {
    const Tap factor = arrays.taps[tap];
#pragma unroll
    for (unsigned each = 0; each < sums; ++each) {
      multiply_add(totals[each], *samples[each], factor);
      samples[each] -= filter.columns;
    }
  }
#pragma unroll
  for (unsigned each = 0; each < sums; ++each) {
    const std::size_t output = first + each * stride;
    if (output < outputs.count) arrays.out[output * filter.columns + column] = totals[each];
  }
}

template <class T, class Tap>
__global__ void __launch_bounds__(gpu_filter_tuning::threads)
    strided_filter_kernel(polyphase filter, filter_arrays<T, Tap> arrays, std::size_t periods) {
  sum_strided(filter, arrays, periods);
  raise_flag(arrays.flag);
}

template <class T, class Tap>
void launch_strided(const polyphase& filter, const filter_arrays<T, Tap>& arrays, cuda_stream stream) {
  namespace tuning = gpu_filter_tuning;
  const std::size_t outputs = arrays.outputs.known.count;
  const std::size_t periods = divide_up<std::size_t>(tuning::threads, filter.period * filter.columns);
  const std::size_t stride = periods * filter.period;
  const std::size_t rows = std::min(outputs, divide_up(outputs, stride * tuning::strided_sums) * stride);
  const auto blocks = divide_up<std::size_t>(rows * filter.columns, tuning::threads);
  strided_filter_kernel<<<blocks, tuning::threads, 0, stream>>>(filter, arrays, periods);
}

}  // namespace sluice::detail
