#pragma once

#include <span>
#include <vector>

#include "runtime/run/run_context.hpp"

namespace sluice::detail {

/// Joins what separate ranges of one input produced. Ranges must come in order, which also fixes the rounding.
class range_merger {
 public:
  explicit range_merger(run_context& run);

  /// Takes in the next job, and changes its results into those of the whole input.
  void add(slot& finished);

  /// Folds in a range's states, one for each merging stage.
  void merge(const std::vector<std::vector<std::byte>>& later, std::uint64_t position);
  [[nodiscard]] const std::vector<std::vector<std::byte>>& states() const noexcept { return states_; }
  /// Numbers a range's records after those before. If records can straddle ranges, it joins them, and holds the newest
  /// back until the next range or the `last`. They then lie in `storage`.
  any_chunk continue_records(std::size_t output, any_chunk records, bool last, std::vector<std::byte>& storage);

 private:
  void check_what_is_forgotten(slot& finished) const;
  void summarize(slot& idle);

  run_context& run_;
  std::vector<const carried_value*> merging_;
  std::vector<std::vector<std::byte>> states_;
  std::vector<std::vector<std::byte>> held_back_;
  std::vector<std::uint64_t> records_so_far_;
};

}  // namespace sluice::detail
