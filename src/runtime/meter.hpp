#pragma once

#include <array>
#include <deque>
#include <mutex>

#include "runtime/busy_time.hpp"
#include "runtime/slot.hpp"

namespace sluice::detail {

/// The row that this thread's work has in a timeline: 0 for a caller's thread.
unsigned& thread_row() noexcept;

/// Counts durations in bounded memory, in buckets that are at most 9% wide.
class latency_histogram {
 public:
  void add(double seconds) noexcept;
  void add(const latency_histogram& other) noexcept;
  [[nodiscard]] latency summary() const noexcept;

 private:
  static constexpr int steps_per_octave = 12;
  static constexpr int octaves = 36;  // From 0.1 microseconds to two hours.
  static constexpr double shortest_seconds = 1e-7;

  std::array<std::uint64_t, std::size_t{steps_per_octave} * octaves> counts_{};
  std::uint64_t total_ = 0;
  double worst_ = 0;
};

/// Notes in a slot the time from its making to its end, for one of the host's parts.
class host_timer {
 public:
  host_timer(slot& in, part::kind what, std::uint64_t bytes)
      : slot_(in), what_(what), bytes_(bytes), start_(host_seconds()) {}
  host_timer(const host_timer&) = delete;
  host_timer& operator=(const host_timer&) = delete;
  ~host_timer();

  void set_bytes(std::uint64_t bytes) noexcept { bytes_ = bytes; }

 private:
  slot& slot_;
  part::kind what_;
  std::uint64_t bytes_;
  double start_;
};

/// Adds up a run's report. Thread-safe.
class meter {
 public:
  meter(const plan& running, report heading, observe level);

  void add(const slot& delivered);
  /// Counts a job whose results go straight to their arrays, and clears the slot's counts.
  void add_issued(slot& issued);
  void add_gap(extent lost);
  void add_spare_bytes(std::uint64_t bytes);
  /// Stops the clock.
  void close();
  [[nodiscard]] report read() const;

 private:
  void add(spent used, std::uint64_t chunk);

  const plan& plan_;
  bool traces_;
  double start_;
  std::vector<std::size_t> part_of_operation_;
  mutable std::mutex mutex_;  // Guards all below.
  report totals_;
  std::vector<busy_time> busy_;
  latency_histogram latencies_;
  std::deque<extent> gaps_;
  std::deque<interval> latest_;
};

}  // namespace sluice::detail
