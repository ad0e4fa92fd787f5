#pragma once

#include <algorithm>
#include <cmath>

#include "sluice/flow/generate.hpp"

namespace sluice {
namespace detail {

/// Phase 0 counts a chunk into scratch space; phase 1 adds that to the lane's counts.
template <class T>
struct histogram_job {
  const T* in;
  extent_ref input;
  shape form;
  std::size_t bins;
  double low;
  double high;

  [[nodiscard]] SLUICE_FN std::size_t cells() const { return form.channels * bins; }

  /// The counter of a value, or `cells()` for none. Edges are as NumPy's `linspace` rounds them.
  [[nodiscard]] SLUICE_FN std::size_t cell_of(std::size_t index) const {
    const auto value = static_cast<double>(in[index]);
    if (!(value >= low && value <= high)) return cells();
    const double step = (high - low) / static_cast<double>(bins);
    const auto edge = [&](std::size_t number) { return rounded_product(static_cast<double>(number), step) + low; };
    auto bin = static_cast<std::size_t>((value - low) * (static_cast<double>(bins) / (high - low)));
    if (bin >= bins) bin = bins - 1;
    if (value < edge(bin)) {
      --bin;
    } else if (bin + 1 < bins && value >= edge(bin + 1)) {
      ++bin;
    }
    return form.channels == 1 ? bin : index / form.length % form.channels * bins + bin;
  }
};

struct add_counts {
  const std::uint64_t* chunk;
  std::uint64_t* lane;
  std::uint64_t* summary;  ///< Null unless this chunk gives one.

  explicit add_counts(const call& arguments)
      : chunk(static_cast<const std::uint64_t*>(arguments.scratch)),
        lane(static_cast<std::uint64_t*>(arguments.state)),
        summary(arguments.out.known.count != 0 ? static_cast<std::uint64_t*>(arguments.buffers.back()) : nullptr) {}

  SLUICE_FN void operator()(std::size_t cell) const {
    lane[cell] += chunk[cell];
    if (summary != nullptr) summary[cell] = lane[cell];
  }
};

inline namespace SLUICE_COMPILER {
#ifdef __CUDACC__
inline constexpr std::size_t most_shared_counters = 8192;

/// Each block counts in shared memory first, if the counters fit.
template <class T>
__global__ void __launch_bounds__(block_threads) histogram_kernel(histogram_job<T> job, unsigned long long* counts) {
  extern __shared__ unsigned own_counts[];
  const std::size_t cells = job.cells();
  const std::size_t shared_cells = cells <= most_shared_counters ? cells : 0;
  for (std::size_t cell = threadIdx.x; cell < shared_cells; cell += block_threads) own_counts[cell] = 0;
  __syncthreads();
  const std::size_t values = job.input.get().count * job.form.width();
  for (std::size_t at = blockIdx.x * block_threads + threadIdx.x; at < values; at += gridDim.x * block_threads) {
    const std::size_t cell = job.cell_of(at);
    if (cell < shared_cells) {
      atomicAdd(own_counts + cell, 1U);
    } else if (cell < cells) {
      atomicAdd(counts + cell, 1ULL);
    }
  }
  __syncthreads();
  for (std::size_t cell = threadIdx.x; cell < shared_cells; cell += block_threads) {
    if (own_counts[cell] != 0) atomicAdd(counts + cell, static_cast<unsigned long long>(own_counts[cell]));
  }
}

template <class Add>
__global__ void add_counts_kernel(Add add, std::size_t cells) {
  for (std::size_t cell = blockIdx.x * block_threads + threadIdx.x; cell < cells; cell += gridDim.x * block_threads)
    add(cell);
}
#endif
}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A summary of how many values fall in each of `bins` equal bins from `low` to `high`, for each channel in turn.
/// As in NumPy, the last bin includes `high`, and other values and NaNs are not counted.
template <detail::signal_like X>
signal<std::uint64_t> histogram(const X& values, std::size_t bins, double low, double high) {
  using T = typename X::value_type;
  if (bins == 0 || bins > std::size_t{1} << 26U || !(low < high) || !std::isfinite(high - low) ||
      !std::isfinite(static_cast<double>(bins) / (high - low))) {
    throw usage_error("a histogram needs 1 to 2^26 bins over a finite range that is not empty, not " +
                      std::to_string(bins) + " from " + std::to_string(low) + " to " + std::to_string(high));
  }
  const signal<T>& x = values;
  const std::size_t cells = x.shape().channels * bins;
  const auto bind = [=, form = x.shape()](const detail::call& arguments) {
    return detail::histogram_job<T>{detail::operand_at<T>(arguments, 0), arguments.in, form, bins, low, high};
  };
  detail::stage made{.name = "histogram",
                     .outputs = {detail::port_for<std::uint64_t>({x.shape().channels, bins})},
                     .yield = yield::summary,
                     .phases = 2,
                     .state_phase = 1,
                     .state = std::vector<std::byte>(cells * sizeof(std::uint64_t)),
                     .launches = {.takes_records = true}};
  made.scratch_bytes = [cells](std::size_t, bool) { return cells * sizeof(std::uint64_t); };
  made.split = detail::splits::by_merging{[cells](void* earlier, const void* later) {
    for (std::size_t cell = 0; cell < cells; ++cell) {
      static_cast<std::uint64_t*>(earlier)[cell] += static_cast<const std::uint64_t*>(later)[cell];
    }
  }};
  made.cpu = [=](const detail::call& arguments) {
    if (arguments.phase == 1) {
      const detail::add_counts add(arguments);
      for (std::size_t cell = 0; cell < cells; ++cell) add(cell);
      return;
    }
    const auto job = bind(arguments);
    auto* const counts = static_cast<std::uint64_t*>(arguments.scratch);
    std::fill_n(counts, cells, 0);
    for (std::size_t at = 0, end = job.input.get().count * job.form.width(); at < end; ++at) {
      if (const std::size_t cell = job.cell_of(at); cell < cells) ++counts[cell];
    }
  };
#ifdef __CUDACC__
  made.cuda = [=](const detail::call& arguments) {
    using namespace detail;
    if (arguments.phase == 1) {
      add_counts_kernel<<<blocks_for(cells, block_threads), block_threads, 0, arguments.stream>>>(add_counts(arguments),
                                                                                                  cells);
      return;
    }
    const auto job = bind(arguments);
    const std::size_t shared_bytes = cells <= most_shared_counters ? cells * sizeof(unsigned) : 0;
    if (cudaMemsetAsync(arguments.scratch, 0, arguments.scratch_bytes, arguments.stream) != cudaSuccess)
      return;  // The launch check reports it.
    histogram_kernel<<<blocks_for(job.input.known.count * job.form.width(), 64 * block_threads), block_threads,
                       shared_bytes, arguments.stream>>>(job, static_cast<unsigned long long*>(arguments.scratch));
  };
#endif
  return detail::attach<std::uint64_t>(std::move(made), x);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
