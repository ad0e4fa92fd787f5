#pragma once

#include "plan/plan.hpp"

namespace sluice::detail {

/// The devices that a schedule's `device` came to.
struct device_set {
  /// Opens them, or throws `usage_error` if the pipeline cannot run there.
  device_set(const graph& source, const sluice::device& wanted);

  [[nodiscard]] backend& first() const { return *members.front().backend; }
  [[nodiscard]] const capabilities& about() const { return first().about(); }
  /// Asks the devices how much memory they have free.
  [[nodiscard]] hardware measure() const;

  sluice::device asked;
  std::vector<open_device> members;
  std::string name;
  std::string notice;  ///< Why the CPU was taken, if it was not asked for.
  unsigned cores = usable_cores();
};

}  // namespace sluice::detail
