// The plan of mode `resident`: a cell of pinned memory for each message, and one block of a polling kernel for each.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "plan/passes.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t shared_memory_bytes = std::size_t{46} << 10U;  // A block holds a message and its result there.
constexpr std::size_t usual_message_bytes = std::size_t{16} << 10U;
constexpr unsigned usual_cells = 64;
constexpr unsigned most_cells = 128;

[[noreturn]] void refuse(const vertex& at, const std::string& why) {
  throw usage_error(fmt::format("{} does not fit resident mode: {}; use the default mode", at.title(), why));
}

const vertex& only_stage(const graph& source) {
  if (source.vertices.empty()) throw usage_error("resident mode needs a stage to run");
  for (const vertex& at : source.vertices) {
    if (at.what->reads != reading::each_value && at.what->reads != reading::whole_message) {
      refuse(at, "it is neither a map nor a per_message stage");
    }
  }
  const vertex& only = source.vertices.back();
  if (source.vertices.size() > 1 || source.outputs != only.outputs) {
    refuse(only, "the whole pipeline must fuse into one kernel with one output");
  }
  if (only.operands.size() > resident_board::most_operands) {
    refuse(only, fmt::format("it has more than {} operands", resident_board::most_operands));
  }
  for (const vertex::use& use : only.operands) {
    if (use.edge == none && source.constants[use.constant]->changeable) refuse(only, "it reads a parameter");
    if (use.edge != none && source.edges[use.edge].description.alignment > resident_board::alignment) {
      refuse(only, "it reads a type that is aligned to more than 16 bytes");
    }
  }
  return only;
}

std::uint32_t item_bytes_of(const graph& source, const vertex::use& use) {
  return use.edge == none ? 0 : source.edges[use.edge].description.item_bytes();
}

resident_board board_for(const graph& source, const vertex& only, std::uint32_t items) {
  const auto whole_lines = [](std::uint32_t words) { return words + -words % resident_board::line_words; };
  resident_board board;
  board.request_room = 1;
  for (const vertex::use& use : only.operands) {
    board.item_bytes[board.operands++] = item_bytes_of(source, use);
    board.request_room += resident_board::words_for(items * item_bytes_of(source, use));
  }
  board.request_room = whole_lines(board.request_room);
  board.result_item_bytes = source.output(0).item_bytes();
  board.result_room = whole_lines(board.result_words(items));
  return board;
}

/// All blocks must be on the GPU at once, or a cell would have none to poll it.
unsigned cells_that_fit(const vertex& only, const resident_board& board, const hardware& on) {
  if (!on.device.runs_cuda()) return most_cells;
  if (!only.what->resident.launch) refuse(only, "it has no resident kernel");
  return std::min(most_cells, only.what->resident.most_blocks(board.unpacked_bytes()));
}

}  // namespace

execution_plan plan_resident(const graph& source, const request& asked, const hardware& on) {
  const vertex& only = only_stage(source);
  std::size_t item_bytes = source.output(0).item_bytes();
  for (const vertex::use& use : only.operands) item_bytes += item_bytes_of(source, use);
  const std::size_t most_items = shared_memory_bytes / item_bytes;
  execution_plan plan{.source = &source, .asked = asked, .mode = mode::resident, .drivers = 0};
  plan.chunk = asked.chunk.value_or(std::max<std::size_t>(1, std::bit_floor(usual_message_bytes / item_bytes)));
  if (plan.chunk == 0 || plan.chunk > most_items) {
    throw usage_error(fmt::format("in resident mode, stage '{}' takes chunks of 1 to {} items, not {}", only.name,
                                  most_items, plan.chunk));
  }
  plan.slot_items = plan.chunk;
  plan.board = board_for(source, only, plan.chunk);
  const unsigned fitting = cells_that_fit(only, plan.board, on);
  if (fitting == 0) {
    refuse(only, fmt::format("a block of it cannot have {} more bytes of shared memory for a chunk of {} on {}",
                             plan.board.unpacked_bytes(), plan.chunk, on.device.name));
  }
  plan.slots = plan.board.cell_count = asked.slots.value_or(std::min(usual_cells, fitting));
  if (plan.slots == 0 || plan.slots > fitting) {
    throw usage_error(fmt::format("resident mode takes 1 to {} slots, not {}", fitting, plan.slots));
  }
  plan.slot_pinned_bytes = plan.board.cell_words() * sizeof(marked_word);
  plan.shared_bytes = sizeof(resident_control);
  for (const auto& table : source.constants) plan.shared_bytes += table->bytes.size();
  if (plan.pinned_bytes() > asked.pinned_budget) {
    throw usage_error(
        fmt::format("resident mode needs {} pinned bytes, but the schedule's memory is {}; use fewer slots",
                    plan.pinned_bytes(), asked.pinned_budget));
  }
  plan.reasons = {"mode resident: as asked"};
  return plan;
}

}  // namespace sluice::detail
