#pragma once

#include <optional>
#include <thread>

#include "runtime/definition.hpp"
#include "runtime/engine.hpp"
#include "runtime/halt.hpp"

namespace sluice::detail {

/// One run's hold on a rig, from its start to its stop. It watches the schedule's timeout and stop token.
class tenancy {
 public:
  tenancy(std::shared_ptr<definition> of, const std::shared_ptr<const site>& where, const request& asked,
          const schedule& how, detail::halt& stopper);
  tenancy(const tenancy&) = delete;
  tenancy& operator=(const tenancy&) = delete;
  /// Waits for the threads and the device, and keeps the rig for the next run unless this one was halted.
  ~tenancy();

  [[nodiscard]] detail::rig& rig() const noexcept { return *rig_; }
  [[nodiscard]] const detail::plan& plan() const noexcept { return rig_->plan; }
  [[nodiscard]] definition& defined_by() const noexcept { return *definition_; }

  /// Runs `task` on `count` threads of the rig. What it throws halts the run.
  void start_crew(unsigned count, std::function<void()> task);
  /// Returns false if the run has timed out, after a moment for the threads that are not stuck to end.
  bool wait_for_crew();
  [[nodiscard]] bool timed_out() const noexcept { return timed_out_.stop_requested(); }

  /// The part of a report that does not change as the run goes on.
  [[nodiscard]] report heading() const;
  /// Adds what the rig knows now.
  void complete(report& so_far) const;
  /// What each slot is doing, a line each.
  [[nodiscard]] std::string status() const;

 private:
  void watch(const std::stop_token& dismissed, std::chrono::nanoseconds timeout);

  std::shared_ptr<definition> definition_;
  std::unique_ptr<detail::rig> rig_;
  detail::halt& halt_;
  std::stop_source timed_out_;
  std::jthread watchdog_;
};

/// Lets go of a run that timed out. A thread of its own takes the run down, if its stage ever ends.
void abandon(std::shared_ptr<void> run);

/// A run's halt, tied to the schedule's stop token, and the way that its threads wait.
struct run_control {
  explicit run_control(const schedule& how) : waits{halt.token(), how.spin}, on_stop(how.stop, canceller{&halt}) {}

  struct canceller {
    detail::halt* target;
    void operator()() const noexcept { target->cancel(); }
  };

  detail::halt halt;
  patience waits;
  std::stop_callback<canceller> on_stop;
};

}  // namespace sluice::detail
