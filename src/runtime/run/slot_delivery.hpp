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
  slot_delivery(run_context& run, lane& of, std::function<void(slot&)> hand_over);

  /// If its results are all in their places, the slot need not wait for those of earlier jobs.
  void deposit(slot& finished, bool is_written = false);
  /// Only for a run over a range, or on several devices.
  [[nodiscard]] range_merger& merger() { return merger_.value(); }

 private:
  run_context& context_;
  std::function<void(slot&)> hand_over_;
  std::optional<range_merger> merger_;
};

}  // namespace sluice::detail
