#pragma once

#include "sluice/detail/launchers.hpp"

namespace sluice::detail {

/// Folds the rows of a chunk on the CPU. It takes a strip of neighbouring columns at a time, whose totals and values
/// stay in L1 while the rows go by, and spreads the strips over the cores if the call allows. It leaves absent
/// rows out.
class cpu_fold {
 public:
  cpu_fold(const reducer_code& code, const bound_input& from, std::size_t columns, const call& arguments);

  /// Folds the rows [begin, end) onto a total for each column.
  void fold(std::size_t begin, std::size_t end, void* totals) const;
  /// Stores the results of groups of `rows` each, of which the first starts at row `begin`. A group that is
  /// all absent gets none.
  void reduce_groups(std::size_t begin, std::size_t groups, std::size_t rows, void* out) const;
  /// Stores the running results of the first `rows`, and moves the totals on.
  void scan(std::size_t rows, void* totals, void* out) const;

  // Each of these takes a value for each column.
  void clear(void* totals) const;
  void combine(const void* earlier, const void* later, void* to) const;
  void finish(const void* totals, void* out) const;
  [[nodiscard]] std::size_t totals_bytes() const { return columns_ * code_.identity.size(); }

 private:
  class strip;

  void reduce_whole_groups(std::size_t begin, std::size_t groups, std::size_t rows, void* out) const;
  void add_absent(std::size_t rows, void* totals) const;
  template <class Work>
  void for_strips(const Work& work) const;

  const reducer_code& code_;
  const void* reducer_;
  const bound_input& from_;
  std::size_t columns_;
  const call& arguments_;
};

/// Writes `count` totals of no values.
void fill_with_identity(const reducer_code& code, std::size_t count, void* totals);

}  // namespace sluice::detail
