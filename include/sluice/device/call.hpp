#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "sluice/kernels/chunk.hpp"
#include "sluice/support/threads.hpp"

struct CUstream_st;

namespace sluice {

/// The same type as `cudaStream_t`, without the CUDA headers.
using cuda_stream = CUstream_st*;

namespace detail {

/// What a launch needs to know of its GPU.
struct gpu_limits {
  unsigned multiprocessors = 0;
  unsigned shared_bytes = 0;  ///< The most that a block can ask for.
};

/// The arguments of one launch.
struct call {
  std::vector<void*> buffers;  ///< Operands, then outputs. A signal's history lies before its pointer.
  extent_ref in;
  extent_ref out;
  extent earliest;            ///< For a `fused_stage`: the items that the earliest of its stages reads.
  extent* records = nullptr;  ///< Where a stage of varying rate writes what it produced.
  void* state = nullptr;
  std::size_t state_bytes = 0;
  void* scratch = nullptr;
  std::size_t scratch_bytes = 0;
  void* resource = nullptr;
  cuda_stream stream = nullptr;
  gpu_limits gpu;
  end_flag flag;
  fault_flag fault;          ///< Set for a stage that declares `faults`.
  std::stop_token stop;      ///< Once it is requested nobody will see the results, so a CPU entry may give up.
  std::uint64_t origin = 0;  ///< The chunk's position in the pipeline's input, for errors.
  std::size_t lead_in = 0;   ///< So many of the first items of `in` belong to the range before, and may be inexact.
  unsigned phase = 0;
  bool last = false;          ///< No chunk follows in this range, so the stage gives up what it holds back.
  bool ends_stream = false;   ///< No range follows either.
  bool concludes = false;     ///< A summary that it gives is that of the whole stream, and no snapshot.
  bool spread = false;        ///< Other cores are idle, so a CPU entry should use them.
  bool checks_reads = false;  ///< The device is simulated, so a CPU entry should report reads that were not declared.
  std::shared_ptr<void> memory;  ///< While a copy of it lasts, sluice frees none of its own buffers among these.

  /// The absent stretches of its input, in order, that touch the chunk, its history or its look-ahead.
  std::span<const extent> gaps;
  std::span<const extent> output_gaps;
  /// For a stage that leaves absent items out: a byte in device memory for each item of `in`, which is 1 for those and
  /// else 0. Null if there are none.
  const std::uint8_t* absent = nullptr;
};

using entry = std::function<void(const call&)>;

}  // namespace detail
}  // namespace sluice
