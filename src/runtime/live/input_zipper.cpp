#include "runtime/live/input_zipper.hpp"

#include <fmt/core.h>

namespace sluice::detail {

input_zipper::input_zipper(run_context& run, chunk_builder& builder, std::size_t most_bytes)
    : run_(run),
      builder_(builder),
      most_items_(std::max<std::size_t>(1, most_bytes / run.graph().input_item_bytes())),
      backlogs_(run.graph().inputs.size()) {}

std::size_t input_zipper::waiting_items(std::size_t input) const {
  return (backlogs_[input].bytes.size() - backlogs_[input].start) / run_.graph().input(input).item_bytes();
}

void input_zipper::add(std::size_t input, std::span<const std::byte> piece) {
  const std::size_t item_bytes = run_.graph().input(input).item_bytes();
  builder_.require_open();
  used_ = true;
  std::unique_lock lock(mutex_);
  while (!piece.empty()) {
    if (!drained_.wait(lock, run_.waits().stop, [&] { return waiting_items(input) < most_items_; })) throw stopped{};
    builder_.require_open();  // The run may have ended meanwhile.
    const auto taken = piece.first(std::min(piece.size(), (most_items_ - waiting_items(input)) * item_bytes));
    backlogs_[input].bytes.insert(backlogs_[input].bytes.end(), taken.begin(), taken.end());
    piece = piece.subspan(taken.size());
    try {
      pass_on_common_items();
    } catch (const usage_error&) {
      backlogs_[input].bytes.resize(backlogs_[input].bytes.size() - taken.size());
      throw;
    }
  }
}

void input_zipper::pass_on_common_items() {
  std::size_t common = waiting_items(0);
  for (std::size_t input = 1; input < backlogs_.size(); ++input) common = std::min(common, waiting_items(input));
  if (common == 0) return;
  std::vector<any_input> pieces;
  pieces.reserve(backlogs_.size());
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    const backlog& each = backlogs_[input];
    pieces.emplace_back(std::span(each.bytes).subspan(each.start, common * run_.graph().input(input).item_bytes()));
  }
  builder_.push(pieces, common);
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    backlog& each = backlogs_[input];
    each.start += pieces[input].bytes;
    if (2 * each.start < each.bytes.size()) continue;  // Moving the rest down is paid for by what has left.
    each.bytes.erase(each.bytes.begin(),
                     each.bytes.begin() + static_cast<std::ptrdiff_t>(std::exchange(each.start, 0)));
  }
  drained_.notify_all();
}

void input_zipper::require_level() {
  if (used_) while_level([] {});
}

void input_zipper::while_level(const std::function<void()>& step) {
  builder_.require_other_thread();
  const std::lock_guard lock(mutex_);
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    if (waiting_items(input) == 0) continue;
    throw usage_error(fmt::format("input '{}' is {} items ahead; push as many to the others first",
                                  run_.graph().input(input).name, waiting_items(input)));
  }
  step();
}

}  // namespace sluice::detail
