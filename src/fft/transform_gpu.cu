// NumPy's transforms from cuFFT's.
#include <algorithm>

#include "fft/cufft_plans.hpp"
#include "fft/tuning.hpp"
#include "sluice/kernels/complex.hpp"

namespace sluice::fft::detail {
namespace {

constexpr unsigned block_threads = 256;

template <class Out, class Value>
__global__ void fill_kernel(Out* out, std::size_t count, Value value) {
  if (const std::size_t at = std::size_t{blockIdx.x} * block_threads + threadIdx.x; at < count) out[at] = value(at);
}

/// `out[at] = value(at)`.
template <class Out, class Value>
void fill(Out* out, std::size_t count, const Value& value, cuda_stream stream) {
  const auto blocks = static_cast<unsigned>((count + block_threads - 1) / block_threads);
  fill_kernel<<<blocks, block_threads, 0, stream>>>(out, count, value);
}

template <class Real>
struct scaled {
  const Real* from;
  std::size_t stride;
  Real factor;

  __device__ Real operator()(std::size_t at) const { return from[at * stride] * factor; }
};

/// The first `bins` of rows of `length`.
template <class Real>
struct first_bins {
  const complex<Real>* from;
  std::size_t length;
  std::size_t bins;

  __device__ complex<Real> operator()(std::size_t at) const { return from[at / bins * length + at % bins]; }
};

/// The first `width` bins of real rows of `length`, from their half spectra. It drops the imaginary parts that a real
/// signal cannot have: NumPy ignores those, but cuFFT leaves its result undefined.
template <class Real>
struct hermitian {
  const complex<Real>* from;
  std::size_t length;
  std::size_t width;

  __device__ complex<Real> operator()(std::size_t at) const {
    const complex<Real>* const row = from + at / width * (length / 2 + 1);
    const std::size_t bin = at % width;
    if (bin == 0 || 2 * bin == length) return row[bin].re;
    return 2 * bin < length ? row[bin] : conj(row[length - bin]);
  }
};

template <class Real>
class gpu_transform {
 public:
  gpu_transform(const transform& what, std::size_t rows_per_item)
      : what_(what), rows_per_item_(rows_per_item), planner_(std::make_shared<cufft_planner>(planned())) {}

  [[nodiscard]] device_code code() const {
    return {
        *this, [*this](std::size_t items) { return planner_->plans(most_rows(items)); },
        [*this](std::size_t items) { return staging_bytes(most_rows(items)) + planner_->work_bytes(most_rows(items)); },
        load_cufft};
  }

  void operator()(const call& arguments) const {
    auto& plans = *static_cast<cufft_plans*>(arguments.resource);
    auto* const scratch = static_cast<std::byte*>(arguments.scratch);
    plans.for_each_batch(arguments.in.known.count * rows_per_item_, [&](std::size_t first, std::size_t rows) {
      const batch work{plans,
                       rows,
                       static_cast<const std::byte*>(arguments.buffers[0]) + first * what_.input_bytes(),
                       static_cast<std::byte*>(arguments.buffers[1]) + first * what_.output_bytes(),
                       reinterpret_cast<pair*>(scratch),
                       scratch + staging_bytes(plans.most_rows()),
                       arguments.stream};
      switch (what_.kind) {
        case kind::forward_real: return forward_real(work);
        case kind::inverse_real: return inverse_real(work);
        default: return complex_rows(work);
      }
    });
  }

 private:
  using pair = complex<Real>;

  struct batch {
    cufft_plans& plans;
    std::size_t rows;
    const void* input;
    void* output;
    pair* staging;
    void* work_area;
    cuda_stream stream;

    void execute(const void* from, void* to) const { plans.execute(rows, from, to, work_area, stream); }
  };

  /// cuFFT transforms two real rows of odd length as one complex row, so that a NaN or a loud value in one spoils the
  /// other. Each is given a complex row of its own instead.
  [[nodiscard]] bool widens() const { return what_.is_real() && what_.length % 2 == 1; }

  [[nodiscard]] transform planned() const {
    if (!widens()) return what_;
    return {what_.is_inverse() ? kind::inverse_complex : kind::forward_complex, what_.length, sizeof(Real)};
  }

  [[nodiscard]] std::size_t most_rows(std::size_t items) const {
    return std::max<std::size_t>(1, std::min(items * rows_per_item_, transform_batch_bytes / what_.input_bytes()));
  }

  [[nodiscard]] std::size_t staging_bytes(std::size_t rows) const {
    if (widens()) return aligned_bytes(rows * what_.length * sizeof(pair));
    if (what_.kind == kind::forward_real) return aligned_bytes(rows * what_.input_bytes());
    return what_.is_real() ? aligned_bytes(rows * (what_.input_bytes() + what_.output_bytes())) : 0;
  }

  [[nodiscard]] Real inverse_scale() const { return Real{1} / static_cast<Real>(what_.length); }

  void complex_rows(const batch& work) const {
    work.execute(work.input, work.output);
    if (!what_.is_inverse()) return;
    auto* const parts = static_cast<Real*>(work.output);
    fill(parts, 2 * work.rows * what_.length, scaled<Real>{parts, 1, inverse_scale()}, work.stream);
  }

  void forward_real(const batch& work) const {
    const scaled<Real> samples{static_cast<const Real*>(work.input), 1, 1};
    const std::size_t count = work.rows * what_.length;
    if (widens()) {
      fill(work.staging, count, samples, work.stream);
      work.execute(work.staging, work.staging);
      fill(static_cast<pair*>(work.output), work.rows * what_.bins(),
           first_bins<Real>{work.staging, what_.length, what_.bins()}, work.stream);
    } else if (reinterpret_cast<std::uintptr_t>(work.input) % sizeof(pair) != 0) {  // cuFFT reads them in pairs.
      fill(reinterpret_cast<Real*>(work.staging), count, samples, work.stream);
      work.execute(work.staging, work.output);
    } else {
      work.execute(work.input, work.output);
    }
  }

  void inverse_real(const batch& work) const {
    const std::size_t width = widens() ? what_.length : what_.bins();
    fill(work.staging, work.rows * width, hermitian<Real>{static_cast<const pair*>(work.input), what_.length, width},
         work.stream);
    auto* const samples = reinterpret_cast<Real*>(widens() ? work.staging : work.staging + work.rows * width);
    work.execute(work.staging, samples);
    fill(static_cast<Real*>(work.output), work.rows * what_.length,
         scaled<Real>{samples, widens() ? 2U : 1U, inverse_scale()}, work.stream);
  }

  transform what_;
  std::size_t rows_per_item_;
  std::shared_ptr<cufft_planner> planner_;
};

}  // namespace

device_code transform_on_gpu(const transform& what, std::size_t rows) {
  return what.real_bytes == sizeof(float) ? gpu_transform<float>(what, rows).code()
                                          : gpu_transform<double>(what, rows).code();
}

}  // namespace sluice::fft::detail
