#include "flow/record_count.hpp"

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

  SLUICE_FN void operator()() const {
    if (records->count > room) {
      fault.raise(input.get().position);
      records->count = 0;
    }
    records->position = *so_far;
    *so_far += records->count;
  }
};

#ifdef __CUDACC__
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

void clear_record_count(const call& arguments, bool on_gpu) { take(clear{arguments.records}, arguments, on_gpu); }

void settle_record_count(const call& arguments, bool on_gpu) {
  auto* const so_far = static_cast<std::uint64_t*>(arguments.state) + arguments.state_bytes / sizeof(std::uint64_t) - 1;
  take(settle{arguments.records, so_far, arguments.out.known.count, arguments.in, arguments.fault}, arguments, on_gpu);
}

}  // namespace sluice::detail
