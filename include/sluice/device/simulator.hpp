#pragma once

#include <cstddef>
#include <cstdint>

#include "sluice/device/device.hpp"

namespace sluice {

struct simulation {
  std::uint64_t seed = 1;  ///< Decides the order in which ready work runs.
  int copy_engines = 2;    ///< 1 or 2. Each takes its copies strictly in the order they were queued.
  double link_bytes_per_second = 50e9;
  double kernel_bytes_per_second = 1e12;
  bool paced = false;          ///< Work takes as long in real time as on the virtual clock.
  bool kernels_queue = false;  ///< Each kernel fills the device, so those of other streams wait for it.
  double issue_seconds = 0;    ///< For how long each launch holds up the host, in real time.
};

/// A GPU's rules without a GPU: separate poisoned memory, asynchronous streams, events and graphs, around the
/// stages' CPU code. Two accesses that nothing orders fail the run with an error that starts its reason "hazard".
/// Copies share one simulated device. Every function is thread-safe.
class simulator {
 public:
  explicit simulator(const simulation& setup = {});

  /// There is no move, so that no simulator is ever empty.
  simulator(const simulator&) = default;
  simulator& operator=(const simulator&) = default;

  operator device() const { return device_; }

  /// When the last queued work ends on the virtual clock.
  [[nodiscard]] double virtual_seconds() const;
  /// Bytes copied between host and device memory so far.
  [[nodiscard]] std::uint64_t uploaded_bytes() const;
  [[nodiscard]] std::uint64_t downloaded_bytes() const;
  /// Memory that is allocated now.
  [[nodiscard]] std::size_t pinned_bytes() const;
  [[nodiscard]] std::size_t device_bytes() const;
  /// Allocations, streams, events and graphs that exist now.
  [[nodiscard]] std::size_t resources() const;
  /// Allocations, kernel launches and graph replays so far. Kernels within a replay do not count as launches.
  [[nodiscard]] std::uint64_t allocations() const;
  [[nodiscard]] std::uint64_t launches() const;
  [[nodiscard]] std::uint64_t replays() const;
  /// Device calls so far that could have failed.
  [[nodiscard]] std::uint64_t calls() const;
  /// Makes one call fail: the one for which `calls()` was `number` beforehand.
  void fail_call(std::uint64_t number);

 private:
  device device_;
};

}  // namespace sluice
