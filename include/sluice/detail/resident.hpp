#pragma once

// The kernel of resident mode. Each block watches one cell of pinned memory.

#include "sluice/device/resident_board.hpp"
#include "sluice/flow/portable.hpp"
#include "sluice/plan/stage.hpp"

#ifdef __CUDACC__
namespace sluice::detail {
inline namespace SLUICE_COMPILER {

__device__ inline std::uint64_t gpu_nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// One atomic access, past the caches. GPUs before compute capability 7.0 have none, and sluice does not run on them.
__device__ inline marked_word load_word([[maybe_unused]] const marked_word* from) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
#if __CUDA_ARCH__ >= 700
  asm volatile("{.reg .b128 word; ld.relaxed.sys.global.b128 word, [%2]; mov.b128 {%0, %1}, word;}"
               : "=l"(low), "=l"(high)
               : "l"(from));
#endif
  const auto half = [](std::uint64_t pair, unsigned which) { return static_cast<std::uint32_t>(pair >> 32U * which); };
  return {{half(low, 0), half(low, 1), half(high, 0)}, half(high, 1)};
}

__device__ inline void store_word([[maybe_unused]] marked_word* to, [[maybe_unused]] const std::uint32_t* data,
                                  [[maybe_unused]] std::uint32_t ticket) {
#if __CUDA_ARCH__ >= 700
  asm volatile("{.reg .b128 word; mov.b128 word, {%1, %2}; st.relaxed.sys.global.b128 [%0], word;}"
               :
               : "l"(to), "l"(std::uint64_t{data[1]} << 32U | data[0]), "l"(std::uint64_t{ticket} << 32U | data[2]));
#endif
}

/// What the threads of a block share. Thread 0 writes it.
struct resident_desk {
  void* buffers[resident_board::most_operands + 1];
  std::uint32_t head[3];  ///< The position's halves, and the count.
  std::uint32_t request_words;
};

/// One thread's view of its block's cell. All threads of the block make the same calls.
class cell_watcher {
 public:
  __device__ cell_watcher(const resident_board& board, resident_desk& desk, std::uint32_t* unpacked)
      : board_(board),
        desk_(desk),
        unpacked_(unpacked),
        request_(board.request(blockIdx.x)),
        result_(board.result(blockIdx.x)),
        ticket_(load_word(result_).ticket + 1) {
    locate(0);
  }

  /// Unpacks the next message, or returns false when the launch ends. Each warp polls its own words at its own
  /// pace, since a barrier between polls would make every poll as slow as the block's slowest.
  __device__ bool receive() {
    constexpr unsigned polls_between_checks = 64;
    unsigned wanted = eager_ ? request_words_ : 1;
    for (unsigned next = threadIdx.x; !leaving_;) {
      // Every block must notice the launch's end at once, since the next launch starts only after the last has left.
      for (unsigned polls = 0; polls < polls_between_checks; ++polls) {
        const bool in_time = polls == 0 || gpu_nanoseconds() <= born_ + resident_board::lifetime_ns;
        if (__any_sync(~0U, next < wanted && in_time) == 0) break;
        next = fetch(next, wanted);
      }
      if (__syncthreads_and(next >= wanted) == 0) {
        // Once the head is there the rest is too, though a small block may need longer than a launch lasts to read it.
        leaving_ = __syncthreads_or(next == 0 && is_time_to_leave()) != 0;
        wanted = 1;
        continue;
      }
      if (desk_.head[2] != count_) locate(desk_.head[2]);
      if (request_words_ <= wanted) return true;
      wanted = request_words_;
    }
    return false;
  }

  [[nodiscard]] __device__ extent items() const {
    return {std::uint64_t{desk_.head[1]} << 32U | desk_.head[0], count_};
  }

  __device__ void answer() {
    const std::uint32_t* const from = unpacked_ + 3 * board_.request_room;
    for (unsigned at = threadIdx.x; at < result_words_; at += blockDim.x)
      store_word(result_ + at, from + 3 * at, ticket_);
    ++ticket_;
    // Polling a whole request, not just its head, saves a trip across the link. Only a lone producer can afford it.
    bool alone = false;
    bool leaves = false;
    if (threadIdx.x == 0) {
      alone = atomicExch(&board_.control->last_cell, blockIdx.x) == blockIdx.x;
      const std::uint64_t now = gpu_nanoseconds();
      board_.control->last_work_ns = now;
      leaves = now > born_ + resident_board::lifetime_ns && is_time_to_leave();
    }
    eager_ = __syncthreads_or(alone) != 0 && request_words_ <= resident_board::most_eager_words;
    leaving_ = __syncthreads_or(leaves) != 0;
  }

 private:
  __device__ void locate(std::uint32_t count) {
    if (threadIdx.x == 0) {
      desk_.request_words = board_.locate(reinterpret_cast<std::byte*>(unpacked_), count, desk_.buffers);
    }
    __syncthreads();
    count_ = count;
    request_words_ = desk_.request_words;
    result_words_ = board_.result_words(count);
  }

  /// All blocks leave together, when none has had work for a while or their lifetime ends.
  __device__ bool is_time_to_leave() {
    volatile resident_control& control = *board_.control;
    const std::uint64_t last_work = control.last_work_ns;
    const bool others_leave = control.leaving == board_.launch;
    const std::uint64_t now = gpu_nanoseconds();
    const bool leaves = others_leave || now > (last_work > born_ ? last_work : born_) + resident_board::idle_ns ||
                        now > born_ + resident_board::lifetime_ns;
    if (leaves) control.leaving = board_.launch;
    return leaves;
  }

  /// Reads a few of this thread's words at once, from `next` up to `end`. Returns the first that it does not have.
  __device__ unsigned fetch(unsigned next, unsigned end) {
    constexpr unsigned overlapped = 4;
    marked_word words[overlapped] = {};
#pragma unroll
    for (unsigned each = 0; each < overlapped; ++each) {
      const unsigned at = next + each * blockDim.x;
      if (at < end) words[each] = load_word(request_ + at);
    }
    bool arrived = true;
#pragma unroll
    for (const marked_word& word : words) {
      arrived = arrived && next < end && word.ticket == ticket_;
      if (!arrived) continue;
      std::uint32_t* const to = next == 0 ? desk_.head : unpacked_ + 3 * (next - 1);
      for (unsigned part = 0; part < 3; ++part) to[part] = word.data[part];
      next += blockDim.x;
    }
    return next;
  }

  const resident_board& board_;
  resident_desk& desk_;
  std::uint32_t* unpacked_;
  const marked_word* request_;
  marked_word* result_;
  std::uint32_t ticket_;
  std::uint64_t born_ = gpu_nanoseconds();
  std::uint32_t count_ = 0;  // Of the last message, like the next two.
  std::uint32_t request_words_ = 0;
  std::uint32_t result_words_ = 0;
  bool eager_ = false;
  bool leaving_ = false;
};

/// `serve(buffers, items)` runs on the whole block, on a copy of the message in shared memory.
template <class Serve>
__global__ void resident_kernel(const __grid_constant__ resident_board board, Serve serve) {
  extern __shared__ uint4 unpacked[];
  __shared__ resident_desk desk;
  cell_watcher cell(board, desk, reinterpret_cast<std::uint32_t*>(unpacked));
  while (cell.receive()) {
    serve(desk.buffers, cell.items());
    __syncthreads();
    cell.answer();
  }
  if (threadIdx.x == 0) *static_cast<volatile std::uint32_t*>(&board.left(blockIdx.x)) = board.launch;
}

/// Lets a kernel have all the shared memory that the GPU allows beside its own, and returns how many blocks then fit.
inline unsigned resident_blocks(const void* kernel, unsigned threads, std::size_t shared_bytes) {
  int gpu = 0;
  int most_bytes = 0;
  int multiprocessors = 0;
  int each = 0;
  cudaFuncAttributes own{};
  const bool known = cudaGetDevice(&gpu) == cudaSuccess && cudaFuncGetAttributes(&own, kernel) == cudaSuccess &&
                     cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu) == cudaSuccess &&
                     cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, gpu) == cudaSuccess &&
                     cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          most_bytes - static_cast<int>(own.sharedSizeBytes)) == cudaSuccess &&
                     cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, static_cast<int>(threads),
                                                                   shared_bytes) == cudaSuccess;
  if (!known) cudaGetLastError();
  return known ? static_cast<unsigned>(each * multiprocessors) : 0;
}

template <class Serve>
resident_code resident_launcher(Serve serve, unsigned threads) {
  const auto launch = [=](const resident_board& board, cuda_stream stream) {
    resident_kernel<<<board.cell_count, threads, board.unpacked_bytes(), stream>>>(board, serve);
  };
  return {launch, [threads](std::size_t shared_bytes) {
            return resident_blocks(reinterpret_cast<const void*>(resident_kernel<Serve>), threads, shared_bytes);
          }};
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
#endif
