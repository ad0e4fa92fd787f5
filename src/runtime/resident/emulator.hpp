#pragma once

#include "plan/graph.hpp"
#include "runtime/control/stop_state.hpp"
#include "runtime/resident/mailbox.hpp"

namespace sluice::detail {

/// Returns false if the cell has no new message.
inline bool answer_cell(const resident_board& board, const vertex& at, unsigned cell, std::byte* unpacked) {
  const std::uint32_t ticket = std::atomic_ref(board.result(cell)->ticket).load(std::memory_order_relaxed) + 1;
  request_head head{};
  if (!unpack({board.request(cell), 1}, ticket, reinterpret_cast<std::byte*>(&head))) return false;
  const extent items{std::uint64_t{head.position_high} << 32U | head.position_low, head.count};
  call arguments{.buffers = std::vector<void*>(board.operands + 1), .in = {items}, .out = {items}};
  const std::uint32_t words = board.locate(unpacked, head.count, arguments.buffers.data());
  if (!unpack({board.request(cell) + 1, words - 1}, ticket, unpacked)) return false;
  blaming([&] { return at.title(); }, items.position, [&] { at.what->cpu(arguments); });
  pack({static_cast<std::byte*>(arguments.buffers.back()), items.count * board.result_item_bytes},
       {board.result(cell), board.result_words(head.count)}, ticket);
  return true;
}

/// One launch of the resident kernel, on the calling thread and with the stage's CPU code, for the simulated device.
/// Throws `failure`.
inline void emulate_resident_kernel(const resident_board& board, const vertex& at) {
  const double start = host_seconds();
  std::vector<std::byte> unpacked(board.unpacked_bytes());
  double now = start;
  double last_work = start;
  while (now - last_work < resident_board::idle_ns * 1e-9 && now - start < resident_board::lifetime_ns * 1e-9) {
    for (unsigned cell = 0; cell < board.cell_count; ++cell) {
      if (answer_cell(board, at, cell, unpacked.data())) last_work = now;
    }
    std::this_thread::yield();
    now = host_seconds();
  }
  for (unsigned cell = 0; cell < board.cell_count; ++cell) {
    std::atomic_ref(board.left(cell)).store(board.launch, std::memory_order_release);
  }
}

}  // namespace sluice::detail
