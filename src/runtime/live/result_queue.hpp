#pragma once

#include <condition_variable>
#include <deque>

#include "runtime/run/run_context.hpp"

namespace sluice::detail {

/// The results of a live run that wait to be pulled. Thread-safe.
class result_queue {
 public:
  explicit result_queue(run_context& run) : run_(run) {}

  /// Keeps the slot until its results have been pulled, one for each output at a time. Those in the spare slot are
  /// copied, so that a gap, a snapshot or the end never waits for a reader. Throws `stopped`.
  void add(slot& delivered, std::span<const any_chunk> results);
  /// Says that no more will come.
  void end();
  /// Frees the results that it gave before. Empty at the end, and also if nothing is ready and `wait` is false.
  std::span<const any_chunk> next(bool wait);
  /// Whether it has ended and nothing is left to pull.
  [[nodiscard]] bool is_drained();
  /// Frees the results that it gave last.
  void release_pulled();

 private:
  struct entry {
    slot* in = nullptr;
    std::vector<any_chunk> results;
    std::vector<std::vector<std::byte>> storage;
    std::size_t pulled = 0;

    [[nodiscard]] bool has_more() const { return pulled < results.size(); }
  };

  void release_locked();

  run_context& run_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<entry> waiting_;
  entry pulled_;
  bool ended_ = false;
};

}  // namespace sluice::detail
