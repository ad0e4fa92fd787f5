#include "stages/gpu_fold.hpp"

#include <algorithm>
#include <bit>

namespace sluice::detail {
namespace {

namespace tuned = gpu_fold_tuning;

std::size_t group_length(const fold_matrix& matrix) { return std::min(matrix.group_rows, matrix.most_rows()); }
std::size_t most_groups(const fold_matrix& matrix) {
  return std::max<std::size_t>(matrix.groups(matrix.most_rows()), 1);
}

bool takes_blocks(const fold_family& family, std::size_t columns, std::size_t length) {
  return (family.kernels & 1U << reduce_rows) == 0 || (columns < tuned::wide_columns && length >= tuned::block_rows);
}

bool takes_packs(const fold_family& family, std::size_t columns, std::size_t length) {
  return family.packed_columns > 1 && columns >= tuned::packed_columns && columns % family.packed_columns == 0 &&
         length >= tuned::packed_rows;
}

std::size_t packed_blocks(std::size_t columns, unsigned per_thread) {
  return divide_up(columns, std::size_t{per_thread} * warp_threads);
}

unsigned lanes_for(std::size_t rows) { return rows >= tuned::warp_rows ? warp_threads : 1; }

std::size_t thread_parts(const fold_matrix& matrix) {
  return std::min(group_length(matrix) / tuned::least_thread_rows, tuned::most_thread_parts);
}

/// The rows of the transform that make one of the matrix. A reduction over the bins has less than one.
std::size_t rows_across(const fold_matrix& matrix, const row_link& rows) {
  return divide_up(matrix.columns, rows.row_values);
}

std::size_t resident_teams(const fold_family& family) {
  const transform_block block{family.rows->points};
  return std::size_t{std::min(family.multiprocessors, block_fft_tuning::most_multiprocessors)} *
         block.per_multiprocessor() * block.teams();
}

}  // namespace

unsigned fold_family::used_for(const fold_matrix& layout) const {
  if (rows != nullptr) return 1U << rows->kernel() | (layout.ends_open ? 1U << reduce_totals : 0);
  unsigned unused = 0;
  if (!takes_blocks(*this, layout.columns, layout.group_rows)) unused |= 1U << reduce_tiles | 1U << scan_tiles;
  if (!takes_packs(*this, layout.columns, layout.group_rows)) unused |= 1U << reduce_packed;
  return kernels & ~unused;
}

fold_launch fold_family::cut(const fold_matrix& matrix) const {
  const std::size_t length = group_length(matrix);
  const std::size_t series = most_groups(matrix) * matrix.columns;
  const auto in_parts = [&](fold_team team, std::size_t possible, std::size_t wanted, unsigned lanes = 1) {
    return fold_launch{matrix, team, std::max<std::size_t>(std::min(possible, wanted), 1), lanes};
  };
  const bool scans = (kernels & (1U << scan_tiles | 1U << scan_rows)) != 0;
  if (rows != nullptr) {
    return in_parts(fold_team::transform, matrix.ends_open ? length / block_fft_tuning::least_part_rows : 1,
                    resident_teams(*this) / (most_groups(matrix) * rows_across(matrix, *rows)));
  }
  if (takes_blocks(*this, matrix.columns, length)) {
    return in_parts(has_absent_rows ? fold_team::lanes : fold_team::block,
                    divide_up(length, scans ? tuned::scan_part_rows : tuned::reduce_part_rows),
                    divide_up(tuned::enough_blocks, series), warp_threads);
  }
  if (!has_absent_rows && takes_packs(*this, matrix.columns, length)) {
    return in_parts(fold_team::packed, length / (2 * tuned::packed_rows),
                    tuned::enough_blocks / (most_groups(matrix) * packed_blocks(matrix.columns, packed_columns)));
  }
  if (matrix.columns >= tuned::sector_columns) {
    return in_parts(fold_team::lanes, thread_parts(matrix), tuned::enough_threads / series);
  }
  if (scans || matrix.columns != 1) return {.matrix = matrix, .lanes = lanes_for(length)};
  const std::size_t lanes = std::clamp<std::size_t>(length / tuned::least_lane_rows, 1, warp_threads);
  return {.matrix = matrix, .lanes = static_cast<unsigned>(std::bit_floor(lanes))};
}

// Packed blocks have no more parts than threads would.
std::size_t fold_family::most_stored_totals(fold_matrix matrix) const {
  static_assert(tuned::enough_blocks * warp_threads * 8 <= tuned::enough_threads);
  if (matrix.ends_open && matrix.group_rows != fold_matrix::endless) matrix.lead_in = matrix.group_rows - 1;
  const std::size_t series = most_groups(matrix) * matrix.columns;
  if (rows != nullptr) {
    const std::size_t parts = matrix.ends_open ? group_length(matrix) / block_fft_tuning::least_part_rows : 1;
    return parts <= 1 ? 0 : std::min(series * parts, resident_teams(*this) * rows->row_values);
  }
  const bool by_threads = matrix.columns >= tuned::sector_columns && thread_parts(matrix) > 1 &&
                          2 * matrix.columns <= tuned::enough_threads;
  return std::max(takes_blocks(*this, matrix.columns, group_length(matrix)) ? series + tuned::enough_blocks : 0,
                  by_threads ? std::min(tuned::enough_threads, series * thread_parts(matrix)) : 0);
}

gpu_fold::gpu_fold(const kernel_set& kernels, const fold_family& family, const fold_matrix& matrix, void* totals,
                   const call& arguments)
    : kernels_(kernels), arguments_(arguments), family_(family), cut_(family.cut(matrix)), totals_(totals) {}

void gpu_fold::total_parts() const {
  if (has_parts()) launch(reducing_kernel(), cut_, totals_);
}

void gpu_fold::close(row_range groups) const {
  if (groups.begin == groups.end) return;
  fold_launch how = has_parts() ? cut_of_totals() : cut_;
  how.groups = groups;
  launch(has_parts() ? unsigned{reduce_totals} : reducing_kernel(), how, nullptr);
}

void gpu_fold::scan_step(unsigned step, void* state) const {
  if (step == 0) return total_parts();
  if (step == 1) {
    fold_launch how = has_parts() ? cut_of_totals() : cut_;
    how.carries = true;
    launch(has_parts() ? scan_totals : scan_rows, how, state);
  } else if (has_parts()) {
    launch(cut_.team == fold_team::block ? scan_tiles : scan_rows, cut_, totals_);
  }
}

/// The stored totals as a matrix of their own, with a row for each part.
fold_launch gpu_fold::cut_of_totals() const {
  const fold_matrix& matrix = cut_.matrix;
  fold_matrix totals{{{0, matrix.groups(matrix.most_rows())}}, matrix.columns, cut_.parts, cut_.parts, 0, false};
  if (!matrix.ends_open) {
    totals.items = matrix.items;
    totals.rows_per_item = matrix.rows_per_item / matrix.group_rows * cut_.parts;
  }
  return {.matrix = totals, .lanes = lanes_for(cut_.parts), .totals_of_parts = totals_};
}

unsigned gpu_fold::reducing_kernel() const {
  if (cut_.team == fold_team::transform) return family_.rows->kernel();
  return cut_.team == fold_team::block ? reduce_tiles : cut_.team == fold_team::packed ? reduce_packed : reduce_rows;
}

void gpu_fold::launch(unsigned kernel, fold_launch how, void* totals) const {
  how.totals = totals;
  const std::size_t rows = std::min(most_groups(how.matrix), how.groups.end - how.groups.begin) * how.parts;
  if (how.team == fold_team::transform) {
    const transform_block block{family_.rows->points};
    const unsigned blocks = block.blocks_for(rows * rows_across(how.matrix, *family_.rows), family_.multiprocessors);
    return kernels_.launch(arguments_, kernel, {blocks, block.threads(), block.shared_bytes()},
                           {fold.data(), &how, source.data()});
  }
  const std::size_t across =
      how.team == fold_team::packed ? packed_blocks(how.matrix.columns, family_.packed_columns) : how.matrix.columns;
  const unsigned per_block = how.team == fold_team::lanes ? tuned::threads / how.lanes : 1;
  kernels_.launch(arguments_, kernel, {blocks_for(rows * across, per_block), tuned::threads},
                  {fold.data(), &how, source.data()});
}

}  // namespace sluice::detail
