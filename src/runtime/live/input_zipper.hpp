#pragma once

#include "runtime/live/chunk_builder.hpp"

namespace sluice::detail {

/// Lines up inputs that arrive separately. What an input has that the others lack waits here, up to a limit.
/// Thread-safe.
class input_zipper {
 public:
  input_zipper(run_context& run, chunk_builder& builder, std::size_t most_bytes);

  /// Waits while this input is too far ahead. What it refuses, it has not kept.
  void add(std::size_t input, std::span<const std::byte> piece);
  /// Throws `usage_error` if some input is ahead.
  void require_level();
  /// The same, and then calls `step`, during which no piece is added.
  void while_level(const std::function<void()>& step);

 private:
  struct backlog {
    std::vector<std::byte> bytes;
    std::size_t start = 0;
  };

  [[nodiscard]] std::size_t waiting_items(std::size_t input) const;
  void pass_on_common_items();

  run_context& run_;
  chunk_builder& builder_;
  std::size_t most_items_;
  std::atomic<bool> used_ = false;
  std::mutex mutex_;
  std::condition_variable_any drained_;
  std::vector<backlog> backlogs_;
};

}  // namespace sluice::detail
