#pragma once

#include <atomic>
#include <map>
#include <span>

#include "plan/plan.hpp"
#include "runtime/control/latency_histogram.hpp"
#include "runtime/exec/job.hpp"
#include "support/wait_policy.hpp"

namespace sluice::detail {

/// A lane's history and state on a device, with an event for each turn.
struct lane_memory {
  allocation bytes;
  std::vector<owned<event_id>> events;
};

/// What lanes have done, for a report.
struct lane_totals {
  static constexpr std::size_t most_gaps = 4096;

  std::uint64_t items = 0;
  std::uint64_t chunks = 0;
  std::uint64_t dropped = 0;
  std::vector<std::uint64_t> outputs;
  std::vector<extent> gaps;  ///< At least the latest `most_gaps`.
  latency_histogram latencies;
};

/// One stream of data: a run, a range or a producer. It numbers the jobs, knows the position and the gaps, orders the
/// jobs at the stages that remember, and keeps the totals.
class lane {
 public:
  /// `on_device` may be null if the plan has no turns.
  lane(const execution_plan& plan, lane_memory* on_device, std::shared_ptr<const parameter_values> parameters);

  // The sender's side. One thread at a time may call these.

  /// Starts the lane at `position`; what comes before `owned_from` only warms it up.
  void start_at(std::uint64_t position, std::uint64_t owned_from);
  /// Goes on after so many items of each output. `has_state` says that the lane's memory has been restored.
  void resume_at(std::uint64_t position, std::uint64_t gap, std::vector<std::uint64_t> outputs, bool has_state,
                 std::shared_ptr<const chunk_gaps> latest_gaps);
  /// The job for the next `count` items. The gap must have been claimed.
  [[nodiscard]] job peek(std::uint64_t count, ending ends, bool summarizes, double born);
  /// Moves past the job that `peek` gave.
  void take(const job& next) noexcept;
  job claim(std::uint64_t count, ending ends, bool summarizes, double born);

  /// Throws `usage_error` unless the lane can lose so many more items.
  void require_gap(std::uint64_t items) const;
  /// Says that the next items were skipped or dropped, so that no job brings them.
  void add_gap(std::uint64_t items);
  /// Moves past the gap, if there is one.
  zero_jobs claim_gap();
  [[nodiscard]] std::uint64_t gap() const noexcept { return gap_; }
  /// Says which items of each input only stand in for lost ones, among those that the next job brings.
  void add_losses(std::span<const stretches> of_inputs);
  /// Those of the job before the next. It may be null.
  [[nodiscard]] const chunk_gaps* latest_gaps() const noexcept { return latest_gaps_.get(); }

  void set_parameters(std::shared_ptr<const parameter_values> values) { parameters_ = std::move(values); }
  [[nodiscard]] const std::shared_ptr<const parameter_values>& parameters() const noexcept { return parameters_; }
  /// The pipeline's values when the stream began, before any change within it.
  void set_first_parameters(std::shared_ptr<const parameter_values> values) { first_parameters_ = std::move(values); }
  [[nodiscard]] const std::shared_ptr<const parameter_values>& first_parameters() const noexcept {
    return first_parameters_;
  }
  /// Of the next item, or of the gap if there is one.
  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }
  [[nodiscard]] std::uint64_t claimed_jobs() const noexcept { return sequence_; }
  /// Whether the lane's memory holds its state, which the first job sets up.
  [[nodiscard]] bool has_state() const noexcept { return sequence_ != 0 || restored_; }

  // The device's side. Any thread may call the rest.

  [[nodiscard]] lane_memory& memory() const noexcept { return *memory_; }
  /// This lane's copy of a serial host stage's function.
  [[nodiscard]] void* host_function(int vertex) const { return host_functions_.at(vertex).get(); }
  [[nodiscard]] bool is_turn_of(int turn, const job& work) const { return turns_[turn] == work.sequence; }
  void wait_for_turn(int turn, const job& work, const wait_policy& how);
  void pass_turn(int turn, const job& work);
  /// Whether the summaries before this job's have been fetched from the lane's memory.
  [[nodiscard]] bool is_summary_turn_of(const job& work) const { return fetched_summaries_ == work.earlier_summaries; }
  void pass_summary_turn() { ++fetched_summaries_; }

  // The receiver's side.

  /// Counts a job, or a whole message, that gave `items_of(output)` items of each output.
  template <class ItemsOf>
  void count(const job& done, const ItemsOf& items_of) {
    const std::uint64_t items = done.fills_gap ? 0 : done.end() - done.first_owned();
    const bool is_chunk = items != 0 || plan_.asked.front_end == front_end::serve;
    const std::optional latency = is_chunk && done.born != 0 ? std::optional(host_seconds() - done.born) : std::nullopt;
    const std::lock_guard lock(totals_mutex_);
    totals_.items += items;
    totals_.chunks += is_chunk ? 1 : 0;
    for (std::size_t output = 0; output < totals_.outputs.size(); ++output) totals_.outputs[output] += items_of(output);
    if (latency) totals_.latencies.add(*latency);
  }
  void add_totals_to(lane_totals& all) const;
  /// How many items each output has had since the stream's start, once all jobs have been counted.
  [[nodiscard]] std::vector<std::uint64_t> output_positions() const;
  /// The position up to which the results are complete.
  [[nodiscard]] std::uint64_t delivered() const noexcept { return delivered_.load(std::memory_order_relaxed); }
  void set_delivered(std::uint64_t position) noexcept { delivered_.store(position, std::memory_order_relaxed); }

 private:
  void count_gap(extent absent);

  const execution_plan& plan_;
  lane_memory* memory_;

  std::uint64_t sequence_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t owned_from_ = 0;
  std::uint64_t summaries_ = 0;
  std::uint64_t gap_ = 0;
  std::vector<stretches> losses_;  // For each input, from the next job's warm-up on. Empty until there are any.
  std::shared_ptr<const chunk_gaps> latest_gaps_;
  std::shared_ptr<const parameter_values> parameters_;
  std::shared_ptr<const parameter_values> first_parameters_;
  std::map<int, std::shared_ptr<void>> host_functions_;
  std::vector<std::uint64_t> resumed_outputs_;
  bool restored_ = false;

  std::vector<std::atomic<std::uint64_t>> turns_;
  gate turn_passed_;
  std::atomic<std::uint64_t> fetched_summaries_ = 0;

  std::atomic<std::uint64_t> delivered_ = 0;
  mutable brief_mutex totals_mutex_;
  lane_totals totals_;
};

}  // namespace sluice::detail
