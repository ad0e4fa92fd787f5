#include "stages/counts.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/searches.hpp"
#include "sluice/kernels/warp.cuh"
#endif

namespace sluice::detail {
namespace {

struct clear {
  extent* records;

  SLUICE_FN void operator()() const { *records = {}; }
};

struct settle {
  extent* records;
  std::uint64_t* so_far;
  std::uint64_t room;
  extent_ref input;
  fault_flag fault;
  unsigned code = 0;

  SLUICE_FN void operator()() const {
    if (records->count > room) {
      fault.raise(input.get().position, code);
      records->count = 0;
    }
    records->position = *so_far;
    *so_far += records->count;
  }
};

struct check_items {
  extent_ref items;
  std::uint64_t* seen;
  bool concludes;
  fault_flag fault;

  SLUICE_FN void operator()() const {
    const bool has_items = items.get().end() != 0;
    if (seen != nullptr && has_items) *seen = 1;
    if (concludes && !has_items && (seen == nullptr || *seen == 0)) fault.raise(0);
  }
};

#ifdef __CUDACC__
constexpr unsigned place_threads = warp_threads * warp_threads;

__global__ void __launch_bounds__(place_threads)
    place_kernel(std::uint64_t* counts, unsigned warps, const settle step) {
  constexpr unsigned per_thread = gpu_fold_tuning::most_search_warps / place_threads;
  __shared__ std::uint64_t of_warps[warp_threads];
  const unsigned first = threadIdx.x * per_thread;
  std::uint64_t own[per_thread];
  std::uint64_t of_thread = 0;
  for (unsigned k = 0; k < per_thread; ++k) of_thread += own[k] = first + k < warps ? counts[first + k] : 0;
  const std::uint64_t so_far = total_up_to_lane(addition(), of_thread);
  if (own_lane() == warp_threads - 1) of_warps[own_warp()] = so_far;
  __syncthreads();
  const std::uint64_t up_to_warp = total_up_to_lane(addition(), of_warps[own_lane()]);
  const std::uint64_t total = from_lane(up_to_warp, warp_threads - 1);
  std::uint64_t place = from_lane(up_to_warp, own_warp()) - of_warps[own_warp()] + so_far - of_thread;
  for (unsigned k = 0; k < per_thread; ++k) {
    if (first + k < warps) counts[first + k] = total > step.room ? 0 : place;
    place += own[k];
  }
  if (threadIdx.x != 0) return;
  step.records->count = total;
  step();
  counts[warps] = step.records->count;
}

template <class Step>
__global__ void one_thread_kernel(Step step) {
  step();
}
#endif

template <class Step>
void take(const Step& step, [[maybe_unused]] const call& arguments, bool on_gpu) {
  if (!on_gpu) return step();
#ifdef __CUDACC__
  one_thread_kernel<<<1, 1, 0, arguments.stream>>>(step);
#endif
}

}  // namespace

void count_records(const call& arguments) {
  auto& so_far = *static_cast<std::uint64_t*>(arguments.state);
  *arguments.records = {so_far, *static_cast<const std::uint64_t*>(arguments.scratch)};
  so_far += arguments.records->count;
}

void place_records([[maybe_unused]] const call& arguments, [[maybe_unused]] std::uint64_t* counts,
                   [[maybe_unused]] unsigned warps) {
#ifdef __CUDACC__
  place_kernel<<<1, place_threads, 0, arguments.stream>>>(
      counts, warps,
      {arguments.records, static_cast<std::uint64_t*>(arguments.state), arguments.out.known.count, arguments.in,
       arguments.fault, too_many_for_a_chunk});
#endif
}

void require_items(const call& arguments, std::uint64_t* seen, bool on_gpu) {
  const bool concludes = arguments.concludes && arguments.out.known.count != 0;
  const extent own = arguments.in.known;
  const bool are_all_absent =
      !arguments.gaps.empty() && arguments.gaps[0].position == 0 && arguments.gaps[0].count >= own.end();
  if (concludes || seen != nullptr)
    take(check_items{are_all_absent ? extent_ref{} : arguments.in, seen, concludes, arguments.fault}, arguments,
         on_gpu);
}

void clear_record_count(const call& arguments, bool on_gpu) { take(clear{arguments.records}, arguments, on_gpu); }

void settle_record_count(const call& arguments, bool on_gpu) {
  auto* const so_far = static_cast<std::uint64_t*>(arguments.state) + arguments.state_bytes / sizeof(std::uint64_t) - 1;
  take(settle{arguments.records, so_far, arguments.out.known.count, arguments.in, arguments.fault}, arguments, on_gpu);
}

}  // namespace sluice::detail
