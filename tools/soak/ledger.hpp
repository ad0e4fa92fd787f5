#pragma once

// What the loads tell the supervisor. Everything here is thread-safe.

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "options.hpp"
#include "trend.hpp"

namespace soak {

double now_seconds();

struct failure {
  std::string kind;  ///< `wrong result`, `error`, `growth`, `decay` or `stall`.
  std::string message;
  std::optional<std::uint64_t> episode;
};

class ledger {
 public:
  std::atomic<std::uint64_t> chain_bytes = 0;  ///< Of inputs and results.
  std::atomic<std::uint64_t> checked_elements = 0;
  std::atomic<std::uint64_t> episodes = 0;
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<std::uint64_t> runs_cut_short = 0;
  std::atomic<std::uint64_t> restarts = 0;   ///< From checkpoints.
  std::atomic<std::uint64_t> summaries = 0;  ///< Of snapshots and of whole runs.
  std::atomic<std::uint64_t> probes = 0;
  std::atomic<std::uint64_t> gaps = 0;
  std::atomic<std::uint64_t> datagrams = 0;  ///< That came through, and were checked.
  std::stop_source stop;                     ///< Asks the loads to end.

  /// Keeps the first failure, and stops the soak.
  void fail(failure what);
  [[nodiscard]] std::optional<failure> first_failure() const;

  /// Notes a measurement for the present round.
  void note(const speeds& seen);
  /// The best of each since the last call.
  speeds end_round();

 private:
  mutable std::mutex mutex_;
  std::optional<failure> first_;
  speeds best_;
};

/// Where one load's thread shows that it is alive, and what it is doing.
class post {
 public:
  /// While it lasts, `post::status` includes what `describe` returns.
  class detail {
   public:
    detail(post& at, std::function<std::string()> describe);
    detail(const detail&) = delete;
    detail& operator=(const detail&) = delete;
    ~detail();

   private:
    post& at_;
  };

  std::atomic<std::uint64_t> beats = 0;
  std::atomic<bool> resting = false;  ///< It waits for the supervisor, or has ended.

  void begin(std::string activity, std::optional<std::uint64_t> episode = {});
  /// A failure of the present activity.
  [[nodiscard]] failure blame(const std::string& kind, const std::string& message) const;
  [[nodiscard]] std::string status() const;

 private:
  mutable std::mutex mutex_;
  std::string activity_;
  std::optional<std::uint64_t> episode_;
  std::function<std::string()> describe_;
};

class wrong_result : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Does to results what a planted fault would, and returns those that are left.
template <class T>
std::span<T> sabotage(fault plant, std::span<T> values) {
  if (values.size() < 2) return values;
  const auto middle = values.begin() + values.size() / 2;
  if (plant == fault::corrupt) *middle += 1;
  if (plant == fault::reorder) std::iter_swap(middle - 1, middle);
  if (plant == fault::drop) return {values.begin(), std::shift_left(middle, values.end(), 1)};
  return values;
}

}  // namespace soak
