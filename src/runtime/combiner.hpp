#pragma once

#include <span>
#include <vector>

#include "plan/graph.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::detail {

/// Joins what separate ranges of one input produced. Ranges must come in order, which also fixes the rounding.
class combiner {
 public:
  explicit combiner(const graph& source);

  /// Folds in a range's states, one for each merging stage.
  void merge(const std::vector<std::span<const std::byte>>& later);
  [[nodiscard]] const std::vector<std::vector<std::byte>>& states() const noexcept { return states_; }

  /// Numbers a range's records after those before. If records can straddle ranges, it joins them in `storage`, and
  /// holds the newest back until the next range or the `last`.
  any_chunk continue_records(std::size_t output, any_chunk records, bool last, std::vector<std::byte>& storage);

 private:
  const graph& source_;
  std::vector<const stage*> merging_;
  std::vector<std::vector<std::byte>> states_;
  std::vector<std::vector<std::byte>> held_back_;
  std::vector<std::uint64_t> records_so_far_;
};

}  // namespace sluice::detail
