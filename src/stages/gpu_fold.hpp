#pragma once

// Launches the kernels of a fold. A chunk that is cut into parts is folded twice: first its values, and then the totals
// of its parts.

#include "sluice/detail/row_links.hpp"
#include "sluice/kernels/fold_cut.hpp"

namespace sluice::detail {

/// What decides how a stage's chunks are cut, besides their size.
struct fold_family {
  unsigned kernels;                ///< A bit for each `fold_kernel` that it has.
  unsigned packed_columns = 1;     ///< That a thread of `reduce_packed` takes, or 1 if that kernel does not apply.
  bool has_absent_rows = false;    ///< Which only the kernels of threads and warps leave out.
  const row_link* rows = nullptr;  ///< If set, its kernels are `fold_rows_kernels`, for this chain.
  unsigned multiprocessors = block_fft_tuning::most_multiprocessors;

  /// Those of its kernels that a chunk of any size can need.
  [[nodiscard]] unsigned used_for(const fold_matrix& layout) const;
  [[nodiscard]] fold_launch cut(const fold_matrix& matrix) const;
  /// The most totals of parts that `cut` leads to, for this many rows or fewer and with any lead-in.
  [[nodiscard]] std::size_t most_stored_totals(fold_matrix matrix) const;
};

/// For one chunk. `totals` is scratch memory for `most_stored_totals`.
class gpu_fold {
 public:
  gpu_fold(const kernel_set& kernels, const fold_family& family, const fold_matrix& matrix, void* totals,
           const call& arguments);

  // The caller puts these together.
  kernel_parameter fold;
  kernel_parameter source;

  /// Whether the parts' totals go to scratch memory, for a second kernel to combine. If not, one kernel does all.
  [[nodiscard]] bool has_parts() const { return cut_.team == fold_team::block || cut_.parts > 1; }

  /// The first step of a reduction or a scan. It needs no state.
  void total_parts() const;
  /// The second step of a reduction, for these groups.
  void close(row_range groups) const;
  /// A scan's step 0, 1 or 2. Step 1 moves `state` on, or starts from the identity if there is none. It stores the
  /// results too, unless the chunk `has_parts`.
  void scan_step(unsigned step, void* state) const;

 private:
  [[nodiscard]] fold_launch cut_of_totals() const;
  [[nodiscard]] unsigned reducing_kernel() const;
  void launch(unsigned kernel, fold_launch how, void* totals) const;

  const kernel_set& kernels_;
  const call& arguments_;
  fold_family family_;
  fold_launch cut_;
  void* totals_;
};

}  // namespace sluice::detail
