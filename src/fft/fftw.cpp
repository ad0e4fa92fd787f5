// Every row goes through one plan, which is chosen without timing anything. So its bits depend neither on where it
// lies in a chunk nor on the process that computes it.
#include <fftw3.h>

#include <cstring>
#include <mutex>
#include <new>
#include <string>

#include "fft/transform.hpp"
#include "sluice/error.hpp"
#include "support/fork_guard.hpp"

namespace sluice::fft::detail {
namespace {

/// FFTW keeps its planner in globals; only executing a plan is thread-safe.
constinit std::mutex planner_mutex;

struct single_precision {
  using real = float;
  using complex = fftwf_complex;
  using handle = fftwf_plan;
  static constexpr auto plan_complex = fftwf_plan_dft_1d;
  static constexpr auto plan_from_real = fftwf_plan_dft_r2c_1d;
  static constexpr auto plan_to_real = fftwf_plan_dft_c2r_1d;
  static constexpr auto execute_complex = fftwf_execute_dft;
  static constexpr auto execute_from_real = fftwf_execute_dft_r2c;
  static constexpr auto execute_to_real = fftwf_execute_dft_c2r;
  static constexpr auto alignment_of = fftwf_alignment_of;
  static constexpr auto destroy = fftwf_destroy_plan;
};

struct double_precision {
  using real = double;
  using complex = fftw_complex;
  using handle = fftw_plan;
  static constexpr auto plan_complex = fftw_plan_dft_1d;
  static constexpr auto plan_from_real = fftw_plan_dft_r2c_1d;
  static constexpr auto plan_to_real = fftw_plan_dft_c2r_1d;
  static constexpr auto execute_complex = fftw_execute_dft;
  static constexpr auto execute_from_real = fftw_execute_dft_r2c;
  static constexpr auto execute_to_real = fftw_execute_dft_c2r;
  static constexpr auto alignment_of = fftw_alignment_of;
  static constexpr auto destroy = fftw_destroy_plan;
};

constexpr std::align_val_t simd_alignment{64};

struct free_row {
  void operator()(std::byte* row) const { ::operator delete(row, simd_alignment); }
};

using aligned_row = std::unique_ptr<std::byte, free_row>;

aligned_row new_row(std::size_t bytes) {
  return aligned_row(static_cast<std::byte*>(::operator new(bytes, simd_alignment)));
}

template <class Library>
class fftw_row_plan final : public cpu_plan {
 public:
  explicit fftw_row_plan(const transform& what)
      : what_(what), input_(new_row(what.input_bytes())), output_(new_row(what.output_bytes())), handle_(make()) {
    if (handle_ == nullptr) throw error("FFTW cannot plan a transform of length " + std::to_string(what.length));
  }

  ~fftw_row_plan() override {
    const std::lock_guard lock(held_during_fork<planner_mutex>());
    Library::destroy(handle_);
  }

  /// A row that is not aligned as the plan's were, or that FFTW would overwrite, goes through those.
  void run(const void* input_row, void* output_row) override {
    auto* const input = static_cast<std::byte*>(const_cast<void*>(input_row));
    auto* const output = static_cast<std::byte*>(output_row);
    std::byte* const from = suits_simd(input) && what_.kind != kind::inverse_real ? input : input_.get();
    std::byte* const to = suits_simd(output) ? output : output_.get();
    if (from != input) std::memcpy(from, input, what_.input_bytes());
    execute(from, to);
    if (to != output) std::memcpy(output, to, what_.output_bytes());
  }

 private:
  using real = typename Library::real;

  static real* reals(std::byte* row) { return reinterpret_cast<real*>(row); }
  static auto* pairs(std::byte* row) { return reinterpret_cast<typename Library::complex*>(row); }
  static bool suits_simd(std::byte* row) { return Library::alignment_of(reals(row)) == 0; }

  typename Library::handle make() const {
    const auto length = static_cast<int>(what_.length);
    std::byte* const from = input_.get();
    std::byte* const to = output_.get();
    const std::lock_guard lock(held_during_fork<planner_mutex>());
    switch (what_.kind) {
      case kind::forward_real: return Library::plan_from_real(length, reals(from), pairs(to), FFTW_ESTIMATE);
      case kind::inverse_real: return Library::plan_to_real(length, pairs(from), reals(to), FFTW_ESTIMATE);
      default:
        return Library::plan_complex(length, pairs(from), pairs(to), what_.is_inverse() ? FFTW_BACKWARD : FFTW_FORWARD,
                                     FFTW_ESTIMATE);
    }
  }

  void execute(std::byte* from, std::byte* to) const {
    switch (what_.kind) {
      case kind::forward_real: return Library::execute_from_real(handle_, reals(from), pairs(to));
      case kind::inverse_real: return Library::execute_to_real(handle_, pairs(from), reals(to));
      default: return Library::execute_complex(handle_, pairs(from), pairs(to));
    }
  }

  transform what_;
  aligned_row input_;
  aligned_row output_;
  typename Library::handle handle_;
};

}  // namespace

const std::size_t cpu_products_per_point = 300;

std::shared_ptr<cpu_plan> plan_on_cpu(const transform& what) {
  if (what.real_bytes == sizeof(float)) return std::make_shared<fftw_row_plan<single_precision>>(what);
  return std::make_shared<fftw_row_plan<double_precision>>(what);
}

}  // namespace sluice::fft::detail
