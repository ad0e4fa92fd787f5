#pragma once

// The kernel of resident mode. Each block watches one cell of pinned memory.

#include "sluice/device/resident_board.hpp"
#include "sluice/flow/portable.hpp"

#ifdef __CUDACC__
namespace sluice::detail {
inline namespace SLUICE_COMPILER {

__device__ inline std::uint64_t gpu_nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// One atomic access, past the caches.
__device__ inline marked_word load_word(const marked_word* from) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  asm volatile("{.reg .b128 word; ld.relaxed.sys.global.b128 word, [%2]; mov.b128 {%0, %1}, word;}"
               : "=l"(low), "=l"(high)
               : "l"(from));
  const auto half = [](std::uint64_t pair, unsigned which) { return static_cast<std::uint32_t>(pair >> 32U * which); };
  return {{half(low, 0), half(low, 1), half(high, 0)}, half(high, 1)};
}

__device__ inline void store_word(marked_word* to, const std::uint32_t* data, std::uint32_t ticket) {
  asm volatile("{.reg .b128 word; mov.b128 word, {%1, %2}; st.relaxed.sys.global.b128 [%0], word;}"
               :
               : "l"(to), "l"(std::uint64_t{data[1]} << 32U | data[0]), "l"(std::uint64_t{ticket} << 32U | data[2]));
}

/// What the threads of a block share. Thread 0 writes it.
struct resident_desk {
  void* buffers[resident_board::most_operands + 1];
  std::uint32_t head[3];  ///< The position's halves, and the count.
  std::uint32_t located_count;
  std::uint32_t request_words;
  bool has_head;
  bool leaving;
};

/// One thread's view of its block's cell. All threads of the block make the same calls.
class cell_watcher {
 public:
  __device__ cell_watcher(const resident_board& board, resident_desk& desk, std::uint32_t* unpacked)
      : board_(board), desk_(desk), unpacked_(unpacked), ticket_(load_word(board.result(blockIdx.x)).ticket + 1) {
    if (threadIdx.x == 0) {
      locate(0);
      desk_.leaving = false;
    }
    __syncthreads();
  }

  /// Unpacks the next message, or returns false when the launch ends.
  __device__ bool receive() {
    unsigned wanted = eager_polls_ != 0 ? desk_.request_words : 1;
    bool leaving = desk_.leaving;
    __syncthreads();
    for (unsigned next = threadIdx.x, polls = 1; !leaving; ++polls) {
      next = fetch(next, wanted);
      if (threadIdx.x == 0) {
        desk_.has_head = next != 0;
        if (next != 0 && desk_.head[2] != desk_.located_count) locate(desk_.head[2]);
        if (next == 0 && polls % 32 == 0) consider_leaving();
      }
      __syncthreads();
      const bool has_head = desk_.has_head;
      leaving = desk_.leaving;
      wanted = has_head || polls < eager_polls_ ? desk_.request_words : 1;
      if (__syncthreads_and(has_head && next >= wanted) != 0) return true;
    }
    return false;
  }

  __device__ void answer(std::uint32_t count) {
    const std::uint32_t* const from = unpacked_ + 3 * board_.request_room;
    for (unsigned at = threadIdx.x; at < board_.result_words(count); at += blockDim.x) {
      store_word(board_.result(blockIdx.x) + at, from + 3 * at, ticket_);
    }
    ++ticket_;
    // Polling a whole request, not just its head, saves a trip across the link. Only a lone producer can afford it.
    bool alone = false;
    if (threadIdx.x == 0) {
      const std::uint32_t last_cell = atomicExch(&board_.control->last_cell, blockIdx.x);
      const std::uint64_t now = gpu_nanoseconds();
      board_.control->last_work_ns = now;
      if (now > born_ + resident_board::lifetime_ns) consider_leaving();
      alone = last_cell == blockIdx.x;
    }
    eager_polls_ = __syncthreads_or(alone) != 0 && desk_.request_words <= most_eager_words ? most_eager_polls : 0;
  }

 private:
  static constexpr unsigned most_eager_words = 512;
  static constexpr unsigned most_eager_polls = 100;

  __device__ void locate(std::uint32_t count) {
    desk_.located_count = count;
    desk_.request_words = board_.locate(reinterpret_cast<std::byte*>(unpacked_), count, desk_.buffers);
  }

  /// All blocks leave together, when none has had work for a while or their lifetime ends.
  __device__ void consider_leaving() {
    volatile resident_control& control = *board_.control;
    const std::uint64_t last_work = control.last_work_ns;
    const bool others_leave = control.leaving == board_.launch;
    const std::uint64_t now = gpu_nanoseconds();
    desk_.leaving = others_leave || now > (last_work > born_ ? last_work : born_) + resident_board::idle_ns ||
                    now > born_ + resident_board::lifetime_ns;
    if (desk_.leaving) control.leaving = board_.launch;
  }

  /// Reads this thread's words from `next` up to `end`. Returns the first that has not arrived.
  __device__ unsigned fetch(unsigned next, unsigned end) {
    constexpr unsigned overlapped = 4;
    while (next < end) {
      marked_word words[overlapped] = {};
#pragma unroll
      for (unsigned each = 0; each < overlapped; ++each) {
        const unsigned at = next + each * blockDim.x;
        if (at < end) words[each] = load_word(board_.request(blockIdx.x) + at);
      }
#pragma unroll
      for (unsigned each = 0; each < overlapped; ++each, next += blockDim.x) {
        if (next >= end || words[each].ticket != ticket_) return next;
        std::uint32_t* const to = next == 0 ? desk_.head : unpacked_ + 3 * (next - 1);
        for (unsigned part = 0; part < 3; ++part) to[part] = words[each].data[part];
      }
    }
    return next;
  }

  const resident_board& board_;
  resident_desk& desk_;
  std::uint32_t* unpacked_;
  std::uint32_t ticket_;
  std::uint64_t born_ = gpu_nanoseconds();
  unsigned eager_polls_ = 0;
};

/// `serve(buffers, items)` runs on the whole block, on a copy of the message in shared memory.
template <class Serve>
__global__ void resident_kernel(const __grid_constant__ resident_board board, Serve serve) {
  extern __shared__ uint4 unpacked[];
  __shared__ resident_desk desk;
  cell_watcher cell(board, desk, reinterpret_cast<std::uint32_t*>(unpacked));
  while (cell.receive()) {
    const std::uint32_t count = desk.head[2];
    serve(desk.buffers, extent{std::uint64_t{desk.head[1]} << 32U | desk.head[0], count});
    __syncthreads();
    cell.answer(count);
  }
  if (threadIdx.x == 0) *static_cast<volatile std::uint32_t*>(&board.left(blockIdx.x)) = board.launch;
}

template <class Serve>
auto resident_launcher(Serve serve, unsigned threads) {
  return [=](const resident_board& board, cuda_stream stream) {
    resident_kernel<<<board.cell_count, threads, board.unpacked_bytes(), stream>>>(board, serve);
  };
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
#endif
