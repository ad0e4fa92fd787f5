#pragma once

// Launches the kernels of a fold. A chunk that is cut into parts is folded twice by the same kernels: first its values,
// and then the totals of its parts.

#include "sluice/detail/fold_kernels.cuh"

namespace sluice::detail {
inline namespace SLUICE_COMPILER {

/// A chunk's values, as a Source.
template <class Evaluator>
struct chunk_source {
  reader<Evaluator> from;
  std::uint32_t columns;

  SLUICE_FN auto fetch(std::size_t row, std::size_t column, std::uint32_t further_rows) const {
    return fetch_one(from, row * columns + column, further_rows * columns);
  }
  template <class Fetched>
  __device__ typename Evaluator::value_type element(const Fetched& fetched) const {
    return value_of_one(from, fetched);
  }
};

/// The totals of parts, as a Source.
template <class Value>
struct stored_totals {
  const Value* totals;
  std::size_t columns;

  __device__ Value fetch(std::size_t row, std::size_t column, std::uint32_t further_rows) const {
    return totals[(row + further_rows) * columns + column];
  }
  __device__ Value element(const Value& fetched) const { return fetched; }
};

/// The Fold over those totals. As a scan, it replaces each total by that of all the parts before it.
template <class Fold>
struct totals_fold {
  using value = typename Fold::value;

  Fold fold;
  value* totals;
  std::size_t columns;

  __device__ value identity() const { return fold.identity(); }
  __device__ value combine(const value& earlier, const value& later) const { return fold.combine(earlier, later); }
  __device__ value add(const value& total, const value& part, std::size_t) const { return fold.combine(total, part); }
  __device__ void close(std::size_t group, std::size_t column, const value& total) const {
    fold.close(group, column, total);
  }
  __device__ void carry(std::size_t column, const value& before, const value& after) const {
    fold.carry(column, before, after);
  }
  __device__ void store(std::size_t row, std::size_t column, const value& before, const value&) const {
    totals[row * columns + column] = before;
  }
};

/// Launches a fold's kernels for one chunk. `totals` is scratch memory for `fold_cut::most_stored_totals` values.
/// With `OneColumn`, only the kernels for blocks are compiled, and it has `enough_blocks` values.
template <class Fold, class Source, bool OneColumn = false>
class gpu_fold {
 public:
  using value = typename Fold::value;

  gpu_fold(const Fold& fold, const Source& source, const fold_matrix& matrix, void* totals, cuda_stream stream)
      : fold_(fold),
        source_(source),
        cut_((OneColumn ? fold_cut::for_blocks : fold_cut::choose)(matrix, fold_sizes<Fold, Source>::tile_rows)),
        totals_(static_cast<value*>(totals)),
        stream_(stream) {}

  [[nodiscard]] bool has_parts() const { return cut_.stores_totals(); }

  /// The first step of a reduction or a scan. It needs no state.
  void total_parts() const {
    if (cut_.team == fold_team::block) {
      reduce_tiles_kernel<<<blocks(cut_), fold_threads, 0, stream_>>>(fold_, source_, cut_, totals_);
    } else if constexpr (!OneColumn) {
      if (cut_.stores_totals()) reduce_rows(fold_, source_, cut_, totals_, all_groups);
    }
  }

  /// The second step of a reduction, for these groups.
  void close(row_range groups) const {
    if (groups.begin == groups.end) return;
    if (!cut_.stores_totals()) return reduce_rows(fold_, source_, cut_, nullptr, groups);
    reduce_rows(of_totals(), totals(), cut_.of_totals(), nullptr, groups);
  }

  /// A scan's step 0, 1 or 2. Step 1 moves `state` on, or starts from the identity if there is none. It stores
  /// the results too, unless the chunk `has_parts`.
  void scan_step(unsigned step, value* state) const {
    if (step == 0) {
      total_parts();
    } else if (step == 1 && cut_.stores_totals()) {
      scan_rows(of_totals(), totals(), cut_.of_totals(), state, true);
    } else if (cut_.team == fold_team::block) {
      scan_tiles_kernel<<<blocks(cut_), fold_threads, 0, stream_>>>(fold_, source_, cut_, totals_);
    } else if constexpr (!OneColumn) {
      if (step == 1 || cut_.stores_totals()) scan_rows(fold_, source_, cut_, step == 1 ? state : totals_, step == 1);
    }
  }

 private:
  static unsigned blocks(const fold_cut& cut, std::size_t cells) {
    const bool threads = cut.team == fold_team::thread;
    return blocks_for(cells, threads ? fold_threads : cut.team == fold_team::warp ? fold_threads / warp_threads : 1);
  }
  static unsigned blocks(const fold_cut& cut) { return blocks(cut, cut.most_cells()); }

  [[nodiscard]] totals_fold<Fold> of_totals() const { return {fold_, totals_, cut_.matrix.columns}; }
  [[nodiscard]] stored_totals<value> totals() const { return {totals_, cut_.matrix.columns}; }

  template <class AnyFold, class AnySource>
  void reduce_rows(const AnyFold& fold, const AnySource& source, const fold_cut& cut, value* to,
                   row_range groups) const {
    const std::size_t cells =
        std::min(cut.matrix.groups(cut.matrix.most_rows()), groups.end - groups.begin) * cut.parts * cut.matrix.columns;
    reduce_rows_kernel<<<blocks(cut, cells), fold_threads, 0, stream_>>>(fold, source, cut, to, groups);
  }

  template <class AnyFold, class AnySource>
  void scan_rows(const AnyFold& fold, const AnySource& source, const fold_cut& cut, value* seeds, bool carries) const {
    scan_rows_kernel<<<blocks(cut), fold_threads, 0, stream_>>>(fold, source, cut, seeds, carries);
  }

  Fold fold_;
  Source source_;
  fold_cut cut_;
  value* totals_;
  cuda_stream stream_;
};

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
