#pragma once

#include "runtime/control/watchdog.hpp"
#include "runtime/exec/lane.hpp"
#include "runtime/pipeline/pipeline_state.hpp"
#include "runtime/run/run_stats.hpp"

namespace sluice::detail {

/// What `run`, `start` and `serve` all stand on, from a run's start to its end: a workspace, the stop state, the
/// watchdog and the counters. Thread-safe.
class run_context {
 public:
  run_context(std::shared_ptr<pipeline_state> of, const std::shared_ptr<const device_set>& devices,
              const request& asked, const schedule& how);
  /// Keeps the workspace for the next run, unless this one was stopped.
  ~run_context();

  [[nodiscard]] stop_state& stop() noexcept { return stop_; }
  [[nodiscard]] const wait_policy& waits() const noexcept { return stop_.waits(); }
  [[nodiscard]] pipeline_state& pipeline() const noexcept { return *pipeline_; }
  [[nodiscard]] const detail::graph& graph() const noexcept { return pipeline_->graph(); }
  [[nodiscard]] const execution_plan& plan() const noexcept { return workspace_->plan; }
  [[nodiscard]] const device_set& devices() const noexcept { return *workspace_->devices; }
  [[nodiscard]] slot_pool& slots() const noexcept { return *workspace_->slots; }
  [[nodiscard]] executor& first_executor() const noexcept { return *workspace_->executors.front(); }

  /// Starts the watchdog, if the schedule has a timeout. Without a probe it looks at the slots.
  void watch(watchdog::probe oldest_busy = {});
  /// Runs `task` on `count` of the workspace's threads, with a number from 1 up. What it throws stops the run.
  void start_workers(unsigned count, std::function<void(unsigned)> task);
  /// Waits until no thread of the workspace works for this run. Returns false if the run has timed out, after a moment
  /// for the threads that are not stuck.
  bool wait_for_workers();
  /// Takes down the run that this belongs to, by `destroy`. If that might not return, a thread of its own does it.
  void take_down(const std::function<void()>& destroy) noexcept;

  /// Whether this process is a child that was forked after the run had begun.
  [[nodiscard]] bool is_inherited() const { return forks_ != forks_so_far(); }
  void require_own_process() const;

  /// Runs one of the user's calls, and turns a stop into the exception that explains it.
  template <class Body>
  auto for_user(const lane& on, Body body) {
    require_own_process();
    try {
      return body();
    } catch (failure& what) {
      stop_.fail(std::move(what));
    } catch (const stopped&) {  // NOLINT(bugprone-empty-catch): the stop state knows why.
    }
    stop_.raise(on.delivered());
  }

  /// It counts in the report, and lasts until it is removed or the run ends.
  lane& add_lane(lane_memory* on_device);
  /// After a stop a driver may still be in one of its jobs, so it then stays.
  void remove_lane(const lane& gone);
  /// Counts a delivered job of a lane that has whole chunks for its results.
  void count(slot& delivered);
  /// Says that a lane's results are complete up to a position.
  void advance(lane& on, std::uint64_t position);
  /// Says that a lane's stream has ended, so that the report can tell what was left over.
  void note_end(const lane& ended);
  /// A notice about the data or the results.
  void add_warning(const std::string& text);
  [[nodiscard]] run_stats& stats() noexcept { return stats_; }
  /// Stops the report's clock.
  void close();

  [[nodiscard]] report read_report() const;
  /// What each slot is doing, a line each.
  [[nodiscard]] std::string status() const;

 private:
  [[nodiscard]] std::optional<busy_job> oldest_busy_slot() const;
  [[nodiscard]] bool timed_out() const noexcept { return watchdog_ && watchdog_->timed_out().stop_requested(); }
  bool wait_for_device();

  stop_state stop_;
  std::shared_ptr<pipeline_state> pipeline_;
  std::unique_ptr<workspace> workspace_;
  run_stats stats_;
  std::chrono::nanoseconds timeout_;
  std::function<void(std::uint64_t)> progress_;
  unsigned forks_ = forks_so_far();
  double start_ = host_seconds();

  std::mutex progress_mutex_;
  std::optional<std::uint64_t> progress_items_;

  mutable std::mutex mutex_;  // Guards the next four.
  std::list<lane> lanes_;
  lane_totals departed_;
  std::vector<std::string> warnings_;
  double seconds_ = 0;

  std::optional<detail::watchdog> watchdog_;
  pipeline_state::run_list::iterator listed_;  // Last, since other threads may read the report from then on.
};

/// Makes a run, which has a `context()` and a `close()` that lets its threads end. Dropping the last reference takes
/// it down in that order.
template <class Run, class... Arguments>
std::shared_ptr<Run> make_run(Arguments&&... arguments) {
  return {new Run(std::forward<Arguments>(arguments)...), [](Run* ended) {
            if (ended->context().is_inherited()) return;  // Its locks and threads are the parent's.
            ended->close();
            ended->context().take_down([ended] { delete ended; });
          }};
}

}  // namespace sluice::detail
