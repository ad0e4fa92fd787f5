#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "sluice/detail/fold_cut.hpp"
#include "sluice/flow/expression.hpp"

#ifdef __CUDACC__
#include "sluice/detail/warp.cuh"
#endif

namespace sluice {
namespace detail {

/// Finds a value's counter. The counters of each channel lie together.
class binning {
 public:
  /// The edges are rounded to floating-point numbers of so many `digits`, if those can tell the bins apart. Throws
  /// `usage_error` for bins or a range that cannot work.
  binning(const shape& form, std::size_t bins, double low, double high, int digits);

  [[nodiscard]] SLUICE_FN std::uint32_t counters() const { return counters_; }
  [[nodiscard]] SLUICE_FN bool has_channels() const { return counters_ != static_cast<std::uint32_t>(bins_); }
  [[nodiscard]] SLUICE_FN std::uint32_t first_counter(std::size_t index) const {
    return length_.quotient(width_.remainder(index)) * bins_;
  }

  /// Negative for none. Edges are as NumPy's `linspace` rounds them. On the CPU it has no branches, so loops over it
  /// vectorise.
  [[nodiscard]] SLUICE_FN std::int32_t bin_of(double given) const {
    const double above_low = given > first_edge_ ? given : first_edge_;
    const double value = above_low < last_edge_ ? above_low : last_edge_;
    const double place = (value - low_) * scale_;
    const std::int32_t guess = least_of(static_cast<std::int32_t>(place), bins_ - 1);
    const double number = guess;
#ifdef __CUDA_ARCH__
    if (fabs(place - number - 0.5) < clear_of_edges_) return guess;
#endif
    const double down = value < rounded(rounded_product(number, step_) + low_) ? 1 : 0;
    const double up = value >= rounded(rounded_product(number + 1, step_) + low_) ? 1 : 0;
    const double outside = value == given ? 0 : -0x1p30;
    return least_of(static_cast<std::int32_t>(number + up - down + outside), bins_ - 1);
  }

 private:
  /// To the nearest number of fewer digits, and to an even one on a tie, by Veltkamp's splitting.
  [[nodiscard]] SLUICE_FN double rounded(double edge) const {
    const double shifted = rounded_product(edge, splitter_);
    return shifted - (shifted - edge);
  }

  double splitter_ = 1;        // Otherwise 1 more than 2 to the power of the digits that go.
  double clear_of_edges_ = 0;  // So far from a bin's middle, in bins, no rounding can matter.
  double low_;
  double first_edge_;
  double last_edge_;
  double step_;
  double scale_;
  std::int32_t bins_;
  std::uint32_t counters_;
  divider64 width_;
  divider32 length_;
};

/// A histogram's stage without its code.
stage histogram_stage(const binning& bins, const shape& form);

/// The CPU's entry for a chunk of `values`, of which `read(first, count, to)` gives some at a time.
void histogram_on_cpu(const binning& bins, std::size_t values, const call& arguments,
                      const std::function<void(std::size_t, std::size_t, double*)>& read);

inline namespace SLUICE_COMPILER {
#ifdef __CUDACC__

/// Adds to the state. Each block counts in shared memory first, if it was given any.
template <class Evaluator>
__global__ void __launch_bounds__(gpu_fold_tuning::histogram_threads)
    histogram_kernel(const __grid_constant__ reader<Evaluator> from, const binning bins, unsigned shared_counters,
                     unsigned long long* counters) {
  using fetched = decltype(fetch_one(from, 0));
  constexpr unsigned threads = gpu_fold_tuning::histogram_threads;
  constexpr unsigned batch = values_in<fetched, 64, gpu_fold_tuning::histogram_batch>;
  extern __shared__ unsigned own_counters[];
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) own_counters[each] = 0;
  __syncthreads();
  const std::size_t size = from.size();
  for (std::size_t first = blockIdx.x * threads * batch + threadIdx.x; first < size;
       first += gridDim.x * threads * batch) {
    uninitialized<fetched> loaded[batch];
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) loaded[k] = fetch_one(from, least_of(first + k * threads, size - 1));
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) {
      const std::size_t index = first + k * threads;
      const std::int32_t bin = bins.bin_of(static_cast<double>(value_of_one(from, loaded[k].value)));
      if (bin < 0 || index >= size) continue;
      const std::uint32_t counter = (bins.has_channels() ? bins.first_counter(index) : 0) + bin;
      if (shared_counters != 0) {
        atomicAdd(own_counters + counter, 1U);
      } else {
        atomicAdd(counters + counter, 1ULL);
      }
    }
  }
  __syncthreads();
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) {
    if (own_counters[each] != 0) atomicAdd(counters + each, static_cast<unsigned long long>(own_counters[each]));
  }
}

template <class Evaluator>
void histogram_on_gpu(const reader<Evaluator>& from, const binning& bins, const call& arguments) {
  using namespace gpu_fold_tuning;
  const unsigned shared = bins.counters() <= most_shared_counters ? bins.counters() : 0;
  const std::size_t per_block =
      std::max<std::size_t>(histogram_threads * histogram_batch, shared * values_per_shared_counter);
  const unsigned blocks =
      std::min<unsigned>(blocks_for(arguments.in.known.count * from.width(), per_block), most_histogram_blocks);
  histogram_kernel<<<blocks, histogram_threads, shared * sizeof(unsigned), arguments.stream>>>(
      from, bins, shared, static_cast<unsigned long long*>(arguments.state));
  if (arguments.out.known.count == 0) return;
  // The check after each launch reports a failure.
  (void)cudaMemcpyAsync(arguments.buffers.back(), arguments.state, arguments.state_bytes, cudaMemcpyDefault,
                        arguments.stream);
}

#endif

template <class X>
signal<std::uint64_t> make_histogram(const X& values, std::size_t bins, double low, double high, int digits) {
  using T = typename X::value_type;
  constexpr bool fits = requires(const T& value) { static_cast<double>(value); };
  static_assert(fits, "sluice: a histogram counts real numbers; map these values to one first");
  const auto input = fuse_input(values);
  const binning edges(input.shape, bins, low, high, digits);
  stage made = histogram_stage(edges, input.shape);
  made.settings = digest_of(low, high);
  std::vector<operand> operands;
  if constexpr (fits) {
    const auto bind = input.add_to(made, operands);
    made.cpu = [=](const call& arguments) {
      const auto from = bind(arguments);
      histogram_on_cpu(edges, from.size(), arguments, [&](std::size_t first, std::size_t count, double* to) {
        from.for_each(first, count, [to](std::size_t at, const T& value) { to[at] = static_cast<double>(value); });
      });
    };
#ifdef __CUDACC__
    made.cuda = [=](const call& arguments) {
      if (arguments.phase == 1) histogram_on_gpu(bind(arguments), edges, arguments);
    };
#endif
  }
  return signal<std::uint64_t>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A summary of how many values fall in each of `bins` equal bins from `low` to `high`, for each channel in turn.
/// As in NumPy, the last bin includes `high`, other values and NaNs are not counted, and floats have floats as edges.
template <detail::signal_like X>
signal<std::uint64_t> histogram(const X& values, std::size_t bins, double low, double high) {
  return detail::make_histogram(values, bins, low, high,
                                std::is_same_v<typename X::value_type, float> ? FLT_MANT_DIG : DBL_MANT_DIG);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
