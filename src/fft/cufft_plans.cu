#include "fft/cufft_plans.hpp"

#include <algorithm>
#include <string>

#include "sluice/error.hpp"
#include "support/cuda_libraries.hpp"

#define SLUICE_CUFFT(function) SLUICE_CUDA_FUNCTION(cufft, cufft##function)

namespace sluice::fft::detail {
namespace {

void check(cufftResult status, const char* doing) {
  if (status == CUFFT_SUCCESS) return;
  throw error(std::string("cuFFT cannot ") + doing + ": " +
              (status == CUFFT_ALLOC_FAILED ? "it is out of device memory; give a smaller chunk or fewer slots"
                                            : "status " + std::to_string(status)));
}

cufftType type_of(const transform& what) {
  const bool single = what.real_bytes == sizeof(float);
  switch (what.kind) {
    case kind::forward_real: return single ? CUFFT_R2C : CUFFT_D2Z;
    case kind::inverse_real: return single ? CUFFT_C2R : CUFFT_Z2D;
    default: return single ? CUFFT_C2C : CUFFT_Z2Z;
  }
}

/// Returns the size of the work area, from a function that makes a plan or from one that only asks.
std::size_t call_planner(decltype(cufftMakePlanMany64)* function, cufftHandle handle, const transform& what,
                         std::size_t rows) {
  auto length = static_cast<long long>(what.length);
  std::size_t work_bytes = 0;
  check(SLUICE_CUFFT(SetAutoAllocation)(handle, 0), "leave the work area to sluice");
  check(function(handle, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type_of(what), static_cast<long long>(rows),
                 &work_bytes),
        "plan the transform");
  return work_bytes;
}

template <class In, class Out, class... More>
cufftResult call_executor(cufftResult (*function)(cufftHandle, In*, Out*, More...), cufftHandle handle,
                          const void* from, void* to, More... more) {
  return function(handle, static_cast<In*>(const_cast<void*>(from)), static_cast<Out*>(to), more...);
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) throw error(std::string("CUDA cannot ") + doing + ": " + cudaGetErrorString(status));
}

std::string load_cufft() { return load_cuda_library(sluice::detail::cuda_library::cufft); }

cufft_plans::plan::plan(std::size_t row_count) : rows(row_count) { check(SLUICE_CUFFT(Create)(&handle), "start"); }

cufft_plans::plan::~plan() { SLUICE_CUFFT(Destroy)(handle); }

cufft_plans::cufft_plans(const transform& what, std::size_t most_rows, std::size_t work_bytes) : what_(what) {
  // Full chunks differ by a frame unless frames divide them. A shorter one takes at most five batches.
  for (std::size_t rows = most_rows;; rows = rows == most_rows ? rows - 1 : (rows + 3) / 4) {
    const plan& made = plans_.emplace_back(rows);
    if (call_planner(SLUICE_CUFFT(MakePlanMany64), made.handle, what, rows) > work_bytes) {
      if (rows == most_rows || rows == 1) throw error("cuFFT needs a larger work area than it announced");
      plans_.pop_back();
    }
    if (rows == 1) return;
  }
}

std::size_t cufft_plans::padded_rows(std::size_t rows) const {
  return std::find_if(plans_.rbegin(), plans_.rend(), [&](const plan& each) { return each.rows >= rows; })->rows;
}

void cufft_plans::for_each_batch(std::size_t rows, const std::function<void(std::size_t, std::size_t)>& body) const {
  for (std::size_t left = rows; left != 0;) {
    const auto within = std::ranges::find_if(plans_, [&](const plan& each) { return each.rows <= left; });
    if (within->rows < left && within != plans_.begin() && within[-1].rows <= rows) {
      return body(rows - within[-1].rows, within[-1].rows);
    }
    body(rows - left, within->rows);
    left -= within->rows;
  }
}

void cufft_plans::execute(std::size_t rows, const void* from, void* to, void* work_area, cuda_stream stream) {
  const cufftHandle handle = std::ranges::find(plans_, rows, &plan::rows)->handle;
  const int direction = what_.is_inverse() ? CUFFT_INVERSE : CUFFT_FORWARD;
  const auto queue = [&] {
    switch (type_of(what_)) {
      case CUFFT_R2C: return call_executor(SLUICE_CUFFT(ExecR2C), handle, from, to);
      case CUFFT_D2Z: return call_executor(SLUICE_CUFFT(ExecD2Z), handle, from, to);
      case CUFFT_C2R: return call_executor(SLUICE_CUFFT(ExecC2R), handle, from, to);
      case CUFFT_Z2D: return call_executor(SLUICE_CUFFT(ExecZ2D), handle, from, to);
      case CUFFT_C2C: return call_executor(SLUICE_CUFFT(ExecC2C), handle, from, to, direction);
      default: return call_executor(SLUICE_CUFFT(ExecZ2Z), handle, from, to, direction);
    }
  };
  const std::lock_guard lock(mutex_);
  check(SLUICE_CUFFT(SetStream)(handle, stream), "take the chunk's stream");
  check(SLUICE_CUFFT(SetWorkArea)(handle, work_area), "take the chunk's work area");
  check(queue(), "run the transform");
}

cufft_planner::answer& cufft_planner::ask(std::size_t most_rows) {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "name the current GPU");
  const std::pair key(gpu, most_rows);
  if (!answers_.contains(key)) {
    const auto bytes_for = [&](std::size_t rows) {
      return call_planner(SLUICE_CUFFT(GetSizeMany64), cufft_plans::plan(rows).handle, what_, rows);
    };
    // Never none, so that cuFFT is not handed a null work area.
    answers_[key] = {aligned_bytes(std::max({bytes_for(most_rows), bytes_for(1), std::size_t{1}}))};
  }
  return answers_[key];
}

std::size_t cufft_planner::work_bytes(std::size_t most_rows) {
  const std::lock_guard lock(mutex_);
  return ask(most_rows).work_bytes;
}

std::shared_ptr<cufft_plans> cufft_planner::plans(std::size_t most_rows) {
  const std::lock_guard lock(mutex_);
  answer& known = ask(most_rows);
  std::shared_ptr<cufft_plans> shared = known.plans.lock();
  if (!shared) known.plans = shared = std::make_shared<cufft_plans>(what_, most_rows, known.work_bytes);
  return shared;
}

}  // namespace sluice::fft::detail
