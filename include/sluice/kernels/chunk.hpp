#pragma once

// What a kernel knows of its chunk, and how it answers the host.

#include "sluice/kernels/portable.hpp"

namespace sluice {

/// A stretch of a signal: the 64-bit position of its first item, and its number of items.
struct extent {
  std::uint64_t position = 0;
  std::uint64_t count = 0;

  [[nodiscard]] SLUICE_FN constexpr std::uint64_t end() const { return position + count; }
};

/// An extent for a kernel to read. It stays true when a graph is replayed and when only the device knows the count.
struct extent_ref {
  extent known;                  ///< What the host knows. The count is an upper bound if `live` is set.
  const extent* live = nullptr;  ///< In device memory.

  [[nodiscard]] SLUICE_FN extent get() const { return live != nullptr ? *live : known; }
};

/// `out` items for every `in`. Output j comes with input `j * in / out + lead`, rounded down.
struct rate {
  std::uint32_t out = 1;
  std::uint64_t in = 1;
  std::uint64_t lead = 0;

  /// How many outputs the first `inputs` items give.
  [[nodiscard]] std::uint64_t count(std::uint64_t inputs) const noexcept;
  /// The newest input of output j.
  [[nodiscard]] SLUICE_FN std::uint64_t newest_input(std::uint64_t j) const {
    return (out == 1 ? j * in : j / out * in + j % out * in / out) + lead;
  }
  bool operator==(const rate&) const = default;
};

namespace detail {

inline constexpr unsigned most_axes = 4;  ///< Of an item.

/// Lets a job's last kernel tell the host itself that the job has ended, which is sooner than its stream could.
struct end_flag {
  std::uint32_t* word = nullptr;    ///< In pinned memory. Null if the kernel need not tell.
  std::uint32_t* blocks = nullptr;  ///< In device memory: how many blocks have ended. It is left at zero.
  std::uint32_t ticket = 0;
};

/// Lets a stage fail the run from any thread, on any device, without trapping. The stage then goes on, and must stay
/// within its buffers. The run fails at the earliest position that was raised, with the stage's reason for that code.
struct fault_flag {
  static constexpr unsigned code_bits = 4;

  unsigned long long* earliest = nullptr;  ///< In device memory: the complement of the position and the code.
  std::uint32_t* raised = nullptr;         ///< In pinned memory.

  SLUICE_FN void raise(std::uint64_t position, unsigned code = 0) const {
    const unsigned long long word = ~(position << code_bits | code);
#ifdef __CUDA_ARCH__
    if (atomicMax(earliest, word) < word) *static_cast<volatile std::uint32_t*>(raised) = 1;
#else
    for (auto seen = __atomic_load_n(earliest, __ATOMIC_RELAXED); seen < word;) {
      if (__atomic_compare_exchange_n(earliest, &seen, word, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
    }
    __atomic_store_n(raised, 1, __ATOMIC_RELAXED);
#endif
  }
};

#ifdef __CUDACC__
/// All threads of a grid call it last.
__device__ inline void raise_flag(const end_flag& flag) {
  if (flag.word == nullptr) return;
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (const unsigned others = gridDim.x * gridDim.y - 1; others != 0) {
    __threadfence_system();
    if (atomicInc(flag.blocks, others) != others) return;
  }
  __threadfence_system();
  *static_cast<volatile std::uint32_t*>(flag.word) = flag.ticket;
}
#endif

}  // namespace detail
}  // namespace sluice
