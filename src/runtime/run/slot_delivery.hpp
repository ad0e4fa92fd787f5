#pragma once

#include "runtime/run/range_merger.hpp"
#include "runtime/run/reorder_buffer.hpp"

namespace sluice::detail {

struct finished_job {
  std::uint64_t end = 0;
  slot* held = nullptr;  ///< Null if its results are written already.
};

/// The order of a lane whose jobs drivers finish. Whichever brings the next job delivers it.
class slot_delivery : public reorder_buffer<finished_job> {
 public:
  /// `hand_over` passes a slot's results on, has the slot counted, and releases it at once or later.
  slot_delivery(run_context& run, lane& of, std::function<void(slot&)> hand_over)
      : reorder_buffer(run, of), context_(run), hand_over_(std::move(hand_over)) {
    if (run.plan().merges_ranges()) merger_.emplace(run);
  }

  /// If its results are all in their places, the slot need not wait for those of earlier jobs.
  void deposit(slot& finished, bool is_written = false) {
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

  /// Only for a run over a range, or on several devices.
  [[nodiscard]] range_merger& merger() { return merger_.value(); }

 private:
  run_context& context_;
  std::function<void(slot&)> hand_over_;
  std::optional<range_merger> merger_;
};

}  // namespace sluice::detail
