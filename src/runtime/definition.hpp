#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>

#include "runtime/crew.hpp"
#include "runtime/slot.hpp"

namespace sluice::detail {

/// The devices that a schedule's `device` came to.
struct site {
  sluice::device asked;
  std::vector<std::shared_ptr<backend>> backends;
  std::string name;
  std::string notice;  ///< Why the CPU was taken, if it was not asked for.
  unsigned cores = 1;

  [[nodiscard]] device_kind kind() const { return backends.front()->about().kind; }
};

/// A plan with all that it needs to run. One run uses it at a time, and the next one can use it again.
struct rig {
  rig();
  ~rig();

  std::shared_ptr<const site> where;
  detail::plan plan;
  std::vector<std::unique_ptr<engine>> engines;
  detail::crew crew;
};

/// What the copies of a pipeline share. Thread-safe.
class definition {
 public:
  explicit definition(detail::graph flattened);
  definition(const definition&) = delete;
  definition& operator=(const definition&) = delete;
  ~definition();

  [[nodiscard]] const detail::graph& graph() const noexcept { return graph_; }

  /// Opens the devices, or throws `usage_error` if the pipeline cannot run there.
  std::shared_ptr<const site> site_for(const sluice::device& asked);
  [[nodiscard]] detail::plan plan_for(const site& where, const request& asked) const;
  std::unique_ptr<rig> lease(const std::shared_ptr<const site>& where, const request& asked);
  /// Keeps a rig whose run ended well.
  void give_back(std::unique_ptr<rig> used);
  void release();

  std::shared_ptr<const parameter_values> parameters();
  void set_parameter(const constant& which, std::span<const std::byte> value);
  /// A copy of `values` with one changed.
  [[nodiscard]] std::shared_ptr<const parameter_values> with_parameter(const parameter_values& values,
                                                                       const constant& which,
                                                                       std::span<const std::byte> value) const;

  /// Lets a test spoil each plan, to show that the simulated device notices.
  std::function<void(detail::plan&)> edit_plan;

 private:
  [[nodiscard]] site open_site(const sluice::device& asked) const;
  void disown_after_fork();

  detail::graph graph_;
  std::mutex mutex_;  // Guards all below.
  pid_t process_;
  std::shared_ptr<const site> site_;
  std::vector<std::unique_ptr<rig>> idle_;
  std::shared_ptr<const parameter_values> parameters_;
};

/// A request with the schedule's part filled in, and all data passing through the slots.
request request_for(usage kind, const graph& source, const schedule& how);

}  // namespace sluice::detail
