#pragma once

#include <cstddef>
#include <cstdint>

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// The head of a cell: one message's place in pinned memory. Each word has one writer, because read-modify-write
/// is not atomic across PCIe. The payload follows, and the result follows that.
struct resident_cell {
  alignas(128) std::uint64_t bell;  ///< Host: a new ticket in the high half, and the count of items in the low.
  alignas(128) std::uint32_t done;  ///< Device: the last ticket that was served.
  std::uint32_t left;               ///< Device: the last launch that stopped watching this cell.
};

/// In device memory, shared by the blocks of a launch.
struct resident_control {
  std::uint64_t last_work_ns;
  std::uint32_t leaving;  ///< The launch that is ending.
};

/// All that a resident kernel needs to know. One block serves each cell.
struct resident_board {
  static constexpr unsigned most_operands = 12;
  static constexpr std::uint32_t word_bytes = 16;
  static constexpr std::uint64_t idle_ns = 1'000'000;
  static constexpr std::uint64_t lifetime_ns = 10'000'000;

  std::byte* cells = nullptr;
  resident_control* control = nullptr;
  std::uint32_t cell_count = 0;
  std::uint32_t cell_bytes = 0;
  std::uint32_t payload_room = 0;  ///< The result starts this far after the payload.
  std::uint32_t result_room = 0;
  std::uint32_t launch = 0;
  std::uint32_t result_item_bytes = 0;
  std::uint32_t operands = 0;
  std::uint32_t item_bytes[most_operands] = {};  ///< Zero for a table.
  void* tables[most_operands] = {};

  SLUICE_FN static std::uint32_t padded(std::uint32_t bytes) {
    return (bytes + word_bytes - 1) / word_bytes * word_bytes;
  }

  [[nodiscard]] SLUICE_FN resident_cell* cell(unsigned index) const {
    return reinterpret_cast<resident_cell*>(cells + std::size_t{index} * cell_bytes);
  }
  [[nodiscard]] SLUICE_FN std::byte* payload(unsigned index) const {
    return reinterpret_cast<std::byte*>(cell(index) + 1);
  }

  /// A payload is one word with the position, then the operands back to back, so that one read fetches it all.
  /// Fills in where each operand, and then the result, lies if the payload is at `base`; returns the payload's size.
  SLUICE_FN std::uint32_t locate(std::byte* base, std::uint32_t count, void** buffers) const {
    std::uint32_t end = word_bytes;
    for (std::uint32_t operand = 0; operand < operands; ++operand) {
      buffers[operand] = item_bytes[operand] == 0 ? tables[operand] : base + end;
      end += padded(count * item_bytes[operand]);
    }
    buffers[operands] = base + payload_room;
    return end;
  }
};

}  // namespace sluice::detail
