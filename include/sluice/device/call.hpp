#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "sluice/support/threads.hpp"

/// Marks a function or lambda that runs on both the CPU and the GPU.
#ifdef __CUDACC__
#define SLUICE_FN __host__ __device__
#else
#define SLUICE_FN
#endif

struct CUstream_st;

namespace sluice {

/// The same type as `cudaStream_t`, without the CUDA headers.
using cuda_stream = CUstream_st*;

/// A stretch of a signal: the 64-bit position of its first item, and its number of items.
struct extent {
  std::uint64_t position = 0;
  std::uint64_t count = 0;
};

/// An extent for a kernel to read. It stays true when a graph is replayed and when only the device knows the count.
struct extent_ref {
  extent known;                  ///< What the host knows. The count is an upper bound if `live` is set.
  const extent* live = nullptr;  ///< In device memory.

  [[nodiscard]] SLUICE_FN extent get() const { return live != nullptr ? *live : known; }
};

namespace detail {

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

/// The arguments of one launch.
struct call {
  std::vector<void*> buffers;  ///< Operands, then outputs. A signal's history lies before its pointer.
  extent_ref in;
  extent_ref out;
  extent* records = nullptr;  ///< Where a stage of varying rate writes what it produced.
  void* state = nullptr;
  std::size_t state_bytes = 0;
  void* scratch = nullptr;
  std::size_t scratch_bytes = 0;
  void* resource = nullptr;
  cuda_stream stream = nullptr;
  end_flag flag;
  fault_flag fault;          ///< Set for a stage that declares `faults`.
  std::stop_token stop;      ///< Once it is requested nobody will see the results, so a CPU entry may give up.
  std::uint64_t origin = 0;  ///< The chunk's position in the pipeline's input, for errors.
  unsigned phase = 0;
  bool last = false;          ///< No chunk follows in this range, so the stage gives up what it holds back.
  bool ends_stream = false;   ///< No range follows either.
  bool concludes = false;     ///< A summary that it gives is that of the whole stream, and no snapshot.
  bool spread = false;        ///< Other cores are idle, so a CPU entry should use them.
  bool checks_reads = false;  ///< The device is simulated, so a CPU entry should report reads that were not declared.
  std::shared_ptr<void> memory;  ///< While a copy of it lasts, sluice frees none of its own buffers among these.
};

using entry = std::function<void(const call&)>;

}  // namespace detail
}  // namespace sluice
