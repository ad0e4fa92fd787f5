#include "codecs/calibration.hpp"

#include <algorithm>

#include "sluice/detail/components.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/error.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice::stores::detail {
namespace {

using sluice::detail::with_component;

/// A calibration in the type of its results, which holds every stored value that it compares.
template <class To>
struct calibrator {
  explicit calibrator(const calibration& how)
      : factor(static_cast<To>(how.factor)),
        offset(static_cast<To>(how.offset)),
        least(static_cast<To>(how.least)),
        most(static_cast<To>(how.most)) {
    std::ranges::transform(how.missing, missing, [](double each) { return static_cast<To>(each); });
  }

  template <class From>
  SLUICE_FN To operator()(From stored) const {
    const To x = sluice::detail::decoded<To>(stored, {});
    int marks = int{x < least} | int{x > most};
    SLUICE_UNROLL_BY(8)
    for (const To each : missing) marks |= int{x == each};
    return sluice::detail::rounded_product(marks != 0 ? no_value : x, factor) + offset;
  }

  To factor;
  To offset;
  To least;
  To most;
  To missing[calibration::most_missing]{};
  To no_value = std::numeric_limits<To>::quiet_NaN();
};

/// Stores the bytes of a value that lie within the job.
template <class To>
SLUICE_FN void store_bytes(const calibration_job& job, std::size_t index, To value) {
  std::byte bytes[sizeof value];
  std::memcpy(bytes, &value, sizeof value);
  for (std::size_t byte = 0; byte < sizeof value; ++byte) {
    const std::size_t at = index * sizeof value + byte - job.skip;
    if (at < job.bytes) job.to[at] = bytes[byte];
  }
}

template <class From, class To>
void calibrate_values(const From* __restrict stored, std::size_t count, const calibrator<To>& value_of,
                      std::byte* __restrict to) {
  sluice::detail::vectorised([=] {
    for (std::size_t index = 0; index < count; ++index) {
      const To value = value_of(stored[index]);
      std::memcpy(to + index * sizeof value, &value, sizeof value);
    }
  });
}

template <class To>
void calibrate_to(const calibration_job& job) {
  const calibrator<To> value_of(job.how);
  with_component(job.how.from, [&]<class From>(std::type_identity<From>) {
    const auto* const stored = reinterpret_cast<const From*>(job.stored);
    const std::size_t first = job.skip != 0 ? 1 : 0;
    const std::size_t end = (job.skip + job.bytes) / sizeof(To);
    if (first != 0) store_bytes(job, 0, value_of(stored[0]));
    if (first < end) calibrate_values(stored + first, end - first, value_of, job.to + first * sizeof(To) - job.skip);
    if (end * sizeof(To) < job.skip + job.bytes) store_bytes(job, end, value_of(stored[end]));
  });
}

#ifdef __CUDACC__
constexpr unsigned calibration_threads = 256;
constexpr unsigned values_per_thread = 4;

template <class To>
struct calibrate_block {
  const calibration_job& job;
  const calibrator<To>& value_of;
  std::size_t count;
  bool is_aligned;

  template <class From>
  __device__ void operator()(std::type_identity<From>) const {
    const std::size_t first = std::size_t{blockIdx.x} * calibration_threads * values_per_thread + threadIdx.x;
    From stored[values_per_thread]{};
    for (unsigned each = 0; each < values_per_thread; ++each) {
      const std::size_t index = first + each * calibration_threads;
      if (index < count) stored[each] = reinterpret_cast<const From*>(job.stored)[index];
    }
    for (unsigned each = 0; each < values_per_thread; ++each) {
      const std::size_t index = first + each * calibration_threads;
      if (index >= count) return;
      const To value = value_of(stored[each]);
      if (is_aligned) {
        reinterpret_cast<To*>(job.to)[index] = value;
      } else {
        store_bytes(job, index, value);
      }
    }
  }
};

template <class To>
__global__ void __launch_bounds__(calibration_threads)
    calibrate_kernel(const __grid_constant__ calibration_job job, const __grid_constant__ calibrator<To> value_of,
                     std::size_t count) {
  const bool is_aligned = (reinterpret_cast<std::uintptr_t>(job.to) | job.skip | job.bytes) % sizeof(To) == 0;
  with_component(job.how.from, calibrate_block<To>{job, value_of, count, is_aligned});
}

template <class To>
void launch_calibration(const calibration_job& job, cuda_stream stream) {
  const std::size_t count = (job.skip + job.bytes - 1) / sizeof(To) + 1;
  const auto blocks = static_cast<unsigned>((count - 1) / (calibration_threads * values_per_thread) + 1);
  calibrate_kernel<<<blocks, calibration_threads, 0, stream>>>(job, calibrator<To>(job.how), count);
}
#endif

}  // namespace

void calibrate_on_cpu(const calibration_job& job) {
  if (job.bytes == 0) return;
  job.how.to == element_type::f32 ? calibrate_to<float>(job) : calibrate_to<double>(job);
}

#ifdef __CUDACC__
void calibrate_on_gpu(const calibration_job& job, cuda_stream stream) {
  if (job.bytes == 0) return;
  job.how.to == element_type::f32 ? launch_calibration<float>(job, stream) : launch_calibration<double>(job, stream);
}
#else
void calibrate_on_gpu(const calibration_job&, cuda_stream) { throw error("sluice was built without CUDA"); }
#endif

}  // namespace sluice::stores::detail
