#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "plan/graph.hpp"
#include "runtime/waiting.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::detail {

/// Lines up inputs that arrive separately. What an input has that the others lack waits here, up to a limit.
class aligner {
 public:
  using consumer = std::function<void(std::span<const any_input>)>;

  aligner(const graph& source, std::size_t most_bytes, consumer pass_on);

  /// Thread-safe. Waits while this input is too far ahead.
  void add(std::size_t input, std::span<const std::byte> piece, const patience& how);
  /// Throws `usage_error` if some input is ahead.
  void require_level();

 private:
  struct backlog {
    std::vector<std::byte> bytes;
    std::size_t start = 0;
  };

  [[nodiscard]] std::size_t waiting_items(std::size_t input) const;
  void pass_on_common_items();

  const graph& source_;
  std::size_t most_items_;
  consumer pass_on_;
  std::mutex mutex_;
  std::condition_variable_any drained_;
  std::vector<backlog> backlogs_;
};

}  // namespace sluice::detail
