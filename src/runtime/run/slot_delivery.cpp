#include "runtime/run/slot_delivery.hpp"

namespace sluice::detail {

slot_delivery::slot_delivery(run_context& run, lane& of, std::function<void(slot&)> hand_over)
    : reorder_buffer(run, of), context_(run), hand_over_(std::move(hand_over)) {
  if (run.plan().merges_ranges()) merger_.emplace(run);
}

void slot_delivery::deposit(slot& finished, bool is_written) {
  constexpr unsigned most_rounds_ahead = 4;
  const std::uint64_t sequence = finished.work.sequence;
  finished_job added{finished.work.end(), &finished};
  finished.status.finish();
  if (is_written && !merger_ && !finished.results.fault &&
      sequence - delivered_jobs() < most_rounds_ahead * context_.plan().slots) {
    context_.count(finished);
    context_.slots().release(*std::exchange(added.held, nullptr));
  }
  add(sequence, added);
  deliver([this](const finished_job& next) {
    if (next.held == nullptr) return true;
    if (next.held->results.fault) throw failure(*next.held->results.fault);
    next.held->status.start_delivering();
    if (merger_) merger_->add(*next.held);
    hand_over_(*next.held);
    return true;
  });
}

}  // namespace sluice::detail
