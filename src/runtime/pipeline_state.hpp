#pragma once

#include <functional>
#include <mutex>

#include "runtime/workspace_cache.hpp"

namespace sluice::detail {

class run_context;

/// What the copies of a pipeline share: its graph, its parameters and its idle workspaces. Thread-safe.
class pipeline_state {
 public:
  explicit pipeline_state(detail::graph flattened);
  pipeline_state(const pipeline_state&) = delete;
  pipeline_state& operator=(const pipeline_state&) = delete;
  ~pipeline_state();

  [[nodiscard]] const detail::graph& graph() const noexcept { return graph_; }

  /// Opens the devices, or throws `usage_error` if the pipeline cannot run there.
  std::shared_ptr<const device_set> open_devices(const sluice::device& asked);
  [[nodiscard]] explanation explain(const device_set& on, const request& asked);
  std::unique_ptr<workspace> lease(const std::shared_ptr<const device_set>& on, const request& asked);
  /// Keeps a workspace whose run ended well.
  void give_back(std::unique_ptr<workspace> used);
  void release();

  void enrol(const run_context& started);
  void dismiss(const run_context& ended);
  [[nodiscard]] std::vector<report> reports();

  std::shared_ptr<const parameter_values> parameters();
  void set_parameter(const constant& which, std::span<const std::byte> value);
  /// A copy of `values` with one changed.
  [[nodiscard]] std::shared_ptr<const parameter_values> with_parameter(const parameter_values* values,
                                                                       const constant& which,
                                                                       std::span<const std::byte> value) const;

  /// Lets a test spoil each plan, to show that the simulated device notices.
  std::function<void(execution_plan&)> edit_plan;

 private:
  hardware measure(const device_set& on);
  [[nodiscard]] execution_plan plan_for(const device_set& on, const request& asked, const hardware& measured) const;
  void disown_after_fork();

  detail::graph graph_;
  std::mutex runs_mutex_;
  std::vector<const run_context*> runs_;
  std::mutex mutex_;  // Guards all below.
  unsigned forks_;
  std::shared_ptr<const device_set> latest_devices_;
  workspace_cache idle_;
  std::shared_ptr<const parameter_values> parameters_;
};

/// A request with the schedule's part filled in, and all data coming and going in order.
request request_for(front_end kind, const graph& source, const schedule& how);

}  // namespace sluice::detail
