#include "runtime/aligner.hpp"

namespace sluice::detail {

aligner::aligner(const graph& source, std::size_t most_bytes, consumer pass_on)
    : source_(source), pass_on_(std::move(pass_on)), backlogs_(source.inputs.size()) {
  std::size_t item_bytes = 0;
  for (std::size_t input = 0; input < backlogs_.size(); ++input) item_bytes += source.input(input).item_bytes();
  most_items_ = std::max<std::size_t>(1, most_bytes / std::max<std::size_t>(item_bytes, 1));
}

std::size_t aligner::waiting_items(std::size_t input) const {
  return (backlogs_[input].bytes.size() - backlogs_[input].start) / source_.input(input).item_bytes();
}

void aligner::add(std::size_t input, std::span<const std::byte> piece, const patience& how) {
  const std::size_t item_bytes = source_.input(input).item_bytes();
  std::unique_lock lock(mutex_);
  while (!piece.empty()) {
    if (!drained_.wait(lock, how.stop, [&] { return waiting_items(input) < most_items_; })) throw halted{};
    const auto taken = piece.first(std::min(piece.size(), (most_items_ - waiting_items(input)) * item_bytes));
    backlogs_[input].bytes.insert(backlogs_[input].bytes.end(), taken.begin(), taken.end());
    piece = piece.subspan(taken.size());
    pass_on_common_items();
  }
}

void aligner::pass_on_common_items() {
  std::size_t common = waiting_items(0);
  for (std::size_t input = 1; input < backlogs_.size(); ++input) common = std::min(common, waiting_items(input));
  if (common == 0) return;
  std::vector<any_input> pieces;
  pieces.reserve(backlogs_.size());
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    const backlog& each = backlogs_[input];
    pieces.emplace_back(std::span(each.bytes).subspan(each.start, common * source_.input(input).item_bytes()));
  }
  pass_on_(pieces);
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    backlog& each = backlogs_[input];
    each.start += pieces[input].bytes;
    if (2 * each.start < each.bytes.size()) continue;  // Moving the rest down is paid for by what has left.
    each.bytes.erase(each.bytes.begin(),
                     each.bytes.begin() + static_cast<std::ptrdiff_t>(std::exchange(each.start, 0)));
  }
  drained_.notify_all();
}

void aligner::require_level() {
  const std::lock_guard lock(mutex_);
  for (std::size_t input = 0; input < backlogs_.size(); ++input) {
    if (waiting_items(input) == 0) continue;
    throw usage_error("input '" + source_.input(input).name + "' is " + std::to_string(waiting_items(input)) +
                      " items ahead; push as many to the others first");
  }
}

}  // namespace sluice::detail
