#pragma once

#include "runtime/pipeline/workspace.hpp"

namespace sluice::detail {

/// The workspaces that no run is using, the most recently used last. Its owner guards it. Freeing one may wait for a
/// device, so those that are dropped are handed back, to be freed outside the owner's lock.
class workspace_cache {
 public:
  using list = std::vector<std::unique_ptr<workspace>>;

  /// Takes out the one that was made for this request, if there is one.
  std::unique_ptr<workspace> take(const device_set& on, const request& asked);
  void keep(std::unique_ptr<workspace> used) { idle_.push_back(std::move(used)); }
  /// Drops the least recently used, until the rest leave room for a new one with this plan.
  list make_room(const execution_plan& coming, std::size_t free_device_bytes);
  list drop_all() { return std::exchange(idle_, {}); }

  /// The devices of an idle workspace, if it was made for these.
  [[nodiscard]] std::shared_ptr<const device_set> devices_for(const sluice::device& asked) const;
  /// What dropping them all would free on each of these devices.
  [[nodiscard]] std::size_t device_bytes(const device_set& on) const;

 private:
  list idle_;
};

}  // namespace sluice::detail
