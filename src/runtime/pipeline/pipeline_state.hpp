#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "plan/definition.hpp"
#include "runtime/pipeline/ends.hpp"
#include "runtime/pipeline/workspace_cache.hpp"
#include "sluice/runtime/checkpoint.hpp"

namespace sluice::detail {

/// What the copies of a pipeline share: its graph, its parameters and its idle workspaces. Thread-safe.
class pipeline_state {
 public:
  /// With `defined`, it is that pipeline between conversions, and shares its parameters and its list of runs.
  explicit pipeline_state(detail::graph flattened, pipeline_state* defined = nullptr);
  ~pipeline_state();

  [[nodiscard]] const detail::graph& graph() const noexcept { return graph_; }

  /// The pipeline as it was defined, without conversions.
  [[nodiscard]] pipeline_state& defined() const noexcept { return defined_; }
  [[nodiscard]] const definition_digests& digests();
  [[nodiscard]] std::uint64_t fingerprint();
  void replace_fingerprint(std::uint64_t value);
  /// The pipeline that runs between these arguments. Throws `usage_error` if they do not fit.
  static std::shared_ptr<pipeline_state> between(const std::shared_ptr<pipeline_state>& defined,
                                                 std::span<const any_input> inputs,
                                                 std::span<const any_output> outputs);

  /// Opens the devices, or throws `usage_error` if the pipeline cannot run there.
  std::shared_ptr<const device_set> open_devices(const sluice::device& asked);
  [[nodiscard]] explanation explain(const device_set& on, const request& asked);
  std::unique_ptr<workspace> lease(const std::shared_ptr<const device_set>& on, const request& asked);
  /// Keeps a workspace whose run ended well.
  void give_back(std::unique_ptr<workspace> used);
  void release();

  using run_list = std::list<std::function<report()>>;
  /// Lists a run among the `reports` until it is dismissed.
  run_list::iterator enrol(std::function<report()> read_report);
  void dismiss(run_list::iterator ended);
  [[nodiscard]] std::vector<report> reports();

  std::shared_ptr<const parameter_values> parameters();
  void set_parameter(const constant& which, std::span<const std::byte> value);
  /// Whether the parameter of this number was given a value by `set_parameter`.
  [[nodiscard]] bool was_set(std::size_t parameter);
  /// A copy of `values` with one changed.
  [[nodiscard]] std::shared_ptr<const parameter_values> with_parameter(const parameter_values* values,
                                                                       const constant& which,
                                                                       std::span<const std::byte> value) const;

  std::atomic<detail::lowering> lowering = lowering::fused;  ///< For its checkpoints.

  /// Lets a test spoil each plan, to show that the simulated device notices.
  std::function<void(execution_plan&)> edit_plan;

 private:
  hardware measure(const device_set& on);
  [[nodiscard]] execution_plan plan_for(const device_set& on, const request& asked, const hardware& measured) const;
  void disown_after_fork();
  [[nodiscard]] std::size_t number_of(const constant& parameter) const;

  detail::graph graph_;
  pipeline_state& defined_;
  std::once_flag digests_made_;
  std::optional<definition_digests> digests_;
  std::mutex runs_mutex_;
  run_list runs_;
  std::mutex mutex_;  // Guards all below.
  unsigned forks_;
  std::shared_ptr<const device_set> latest_devices_;
  workspace_cache idle_;
  std::shared_ptr<const parameter_values> parameters_;
  std::vector<bool> was_set_;
  std::optional<std::uint64_t> fingerprint_;
  std::list<std::pair<std::vector<conversion_of_end>, std::unique_ptr<pipeline_state>>> converting_;
};

/// A request with the schedule's part filled in, and all data coming and going in order.
request request_for(front_end kind, const graph& source, const schedule& how);

}  // namespace sluice::detail
