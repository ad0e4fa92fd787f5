#pragma once

// Maps that are known only at run time. The CPU interprets them a block of values at a time, and NVRTC compiles them
// into one kernel for a GPU.

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::binding {

/// Gives one real number for each value of the result.
struct instruction {
  std::string operation;  ///< `load`, `literal`, `position`, or the name of a loop.
  std::string type;       ///< That of a loop's arguments.
  std::size_t bytes = 0;  ///< Of the number that it gives.
  /// A loop's earlier instructions, the operand and the offset within its values for a load, or a literal's bits.
  std::vector<std::uint64_t> arguments;
};

/// Puts an instruction's number at an offset within each value of the result. Bytes that none sets are zero.
struct store {
  std::size_t instruction = 0;
  std::size_t offset = 0;
};

struct map_program {
  std::vector<detail::operand> operands;  ///< They are broadcast to the result, by their dimensions.
  std::vector<instruction> instructions;
  std::vector<store> stores;
  port result;
};

/// The same map as the source of a kernel `map(extent_ref, end_flag, operands..., result)`.
struct map_kernel {
  static constexpr unsigned block_threads = 256;

  std::string source;
  unsigned thread_values = 1;
};

detail::wire add_map(std::string name, std::string formula, const map_program& program, map_kernel kernel);

/// Gives a stage its set-up and its CUDA entry, in a build with CUDA.
void add_kernel(detail::stage& made, map_kernel kernel);

/// Machine code for a compute capability such as 90, or PTX for one that NVRTC does not know. It needs no GPU, and
/// keeps the result on the disk. Throws `error` with NVRTC's log.
std::vector<std::byte> compile_kernel(const std::string& source, int compute_capability);

}  // namespace sluice::binding
