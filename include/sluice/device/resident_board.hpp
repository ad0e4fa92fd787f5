#pragma once

#include <cstddef>
#include <cstdint>

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// Twelve bytes of a message, with its ticket. An aligned word crosses the link whole, so a reader that finds the
/// ticket has the data too, and neither side needs a fence or a second trip for a flag.
struct alignas(16) marked_word {
  static constexpr std::uint32_t data_bytes = 12;

  std::uint32_t data[3];
  std::uint32_t ticket;
};

/// In device memory, shared by the blocks of a launch.
struct resident_control {
  std::uint64_t last_work_ns;
  std::uint32_t last_cell;
  std::uint32_t leaving;  ///< The launch that is ending.
};

/// All that a resident kernel needs to know. One block serves each cell, which is a message's place in pinned memory.
/// No cache line of a cell has two writers at a time.
struct resident_board {
  static constexpr unsigned most_operands = 12;
  static constexpr std::uint32_t alignment = 16;
  static constexpr std::uint32_t line_words = 8;
  /// A block may wait for as many words as its last request had, up to this. So a shorter request is padded.
  static constexpr std::uint32_t most_eager_words = 512;
  static constexpr std::uint64_t idle_ns = 1'000'000;
  static constexpr std::uint64_t lifetime_ns = 10'000'000;

  marked_word* cells = nullptr;
  resident_control* control = nullptr;
  std::uint32_t cell_count = 0;
  std::uint32_t request_room = 0;  ///< In words.
  std::uint32_t result_room = 0;
  std::uint32_t launch = 0;
  std::uint32_t result_item_bytes = 0;
  std::uint32_t operands = 0;
  std::uint32_t item_bytes[most_operands] = {};  ///< Zero for a table.
  void* tables[most_operands] = {};

  /// They come in fours, so that what follows is aligned once it is unpacked.
  SLUICE_FN static std::uint32_t words_for(std::uint32_t bytes) {
    return (bytes + 4 * marked_word::data_bytes - 1) / (4 * marked_word::data_bytes) * 4;
  }

  [[nodiscard]] SLUICE_FN std::size_t cell_words() const { return request_room + result_room + line_words; }
  /// The host's words: one with the position and the count of items, then the operands back to back.
  [[nodiscard]] SLUICE_FN marked_word* request(unsigned cell) const { return cells + cell * cell_words(); }
  /// The device's words. There is one even for no items.
  [[nodiscard]] SLUICE_FN marked_word* result(unsigned cell) const { return request(cell) + request_room; }
  [[nodiscard]] SLUICE_FN std::uint32_t result_words(std::uint32_t count) const {
    return count == 0 ? 1 : words_for(count * result_item_bytes);
  }
  /// The last launch that stopped watching the cell.
  [[nodiscard]] SLUICE_FN std::uint32_t& left(unsigned cell) const { return result(cell)[result_room].ticket; }

  /// Room for the operands and the result without their tickets.
  [[nodiscard]] SLUICE_FN std::size_t unpacked_bytes() const {
    return (request_room + result_room) * marked_word::data_bytes;
  }
  /// Fills in where each operand, and then the result, lies in that room. Returns the request's length in words.
  SLUICE_FN std::uint32_t locate(std::byte* unpacked, std::uint32_t count, void** buffers) const {
    std::uint32_t words = 0;
    for (std::uint32_t operand = 0; operand < operands; ++operand) {
      buffers[operand] = item_bytes[operand] == 0 ? tables[operand] : unpacked + words * marked_word::data_bytes;
      words += words_for(count * item_bytes[operand]);
    }
    buffers[operands] = unpacked + request_room * marked_word::data_bytes;
    return 1 + words;
  }
};

}  // namespace sluice::detail
