#pragma once

#include <deque>
#include <functional>

#include "witness.hpp"

namespace soak {

/// What the ways to feed a leg share: its schedule, and the ending that is planned for it.
class leg_run {
 public:
  leg_run(const trial& whole, const leg& own, const recipe& its_recipe, const subject& its_subject, post& its_post);
  leg_run(const leg_run&) = delete;
  leg_run& operator=(const leg_run&) = delete;

  [[nodiscard]] bool is_last() const { return &part == &plan.legs.back(); }
  /// Whether the trial's ending, if it is this one, is due at `position`.
  [[nodiscard]] bool ends_by(trial::ending end, std::size_t position) const {
    return is_last() && plan.end == end && position >= plan.cut_at;
  }
  /// The schedule, which resumes from the witness's checkpoint if there is one.
  [[nodiscard]] sluice::schedule resuming(const witness& by) const;
  /// Returns how many input items must have their results, however the run ended. `body` returns whether it ended the
  /// stream.
  std::size_t attempt(const std::function<bool()>& body);

  const trial& plan;
  const leg& part;
  const recipe& chosen;
  const subject& built;
  post& at;
  sluice::schedule how;
  std::stop_source stop;
  std::atomic<bool> cut_short = false;

 private:
  void on_progress(std::uint64_t items);

  std::atomic<std::uint64_t> progress_ = 0;
};

// Each leaves a checkpoint with its witnesses, unless the leg is the last.
void run_batch(leg_run& run, witness& by);
void run_live(leg_run& run, witness& by);
void run_messages(leg_run& run, std::deque<witness>& witnesses);

}  // namespace soak
