// `numpy.matmul` of each item. Where the items share a matrix, a whole chunk is one product.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "linalg/blas.hpp"
#include "sluice/detail/cpu_loops.hpp"
#include "sluice/linalg/linalg.hpp"

namespace sluice::detail {
namespace {

/// The CPU takes up to so many multiplications at a time, for which OpenBLAS has kernels that copy neither side. Where
/// those are too few rows, it takes enough to pay for a copy of the right side.
constexpr std::size_t piece_products = 1'000'000;
constexpr std::size_t least_piece_rows = 512;
/// A table with fewer columns than this, and this many times as many rows, is read faster by its columns.
constexpr std::size_t narrow_columns = 16;
constexpr std::size_t narrow_ratio = 64;

/// A product for each index of an item's two first axes, and for each item. The fastest comes first.
struct repeated_product {
  matrix_product one;
  std::array<product_batch, 3> batches;
  std::size_t left_operand = 0;
  std::size_t right_operand = 1;

  /// Turns batches into rows where the right side stays the same, joins those that follow on, and puts the longest
  /// first.
  void simplify() {
    product_batch* before = nullptr;
    for (product_batch& each : batches) {
      if (each.count == 1) continue;
      const auto follows = [&](const product_batch& other) {
        return each.left_step == other.count * other.left_step && each.right_step == other.count * other.right_step &&
               each.out_step == other.count * other.out_step;
      };
      if (each.right_step == 0 && one.rows == 1) {
        one.left.row_step = each.left_step;
        one.out_row_step = each.out_step;
      }
      if (follows(rows())) {
        one.rows *= std::exchange(each.count, 1);
      } else if (before != nullptr && follows(*before)) {
        before->count *= std::exchange(each.count, 1);
      } else {
        before = &each;
      }
    }
    std::ranges::sort(batches, std::greater(), &product_batch::count);
  }

  [[nodiscard]] product_batch rows() const { return {one.rows, one.left.row_step, 0, one.out_row_step}; }

  /// `index` counts through the batches from `first` on.
  [[nodiscard]] matrix_product at(std::size_t index, std::size_t first) const {
    matrix_product found = one;
    for (const product_batch& each : std::span(batches).subspan(first)) {
      found.advance(each, index % each.count);
      index /= each.count;
    }
    return found;
  }

  [[nodiscard]] repeated_product for_call(const call& arguments, std::size_t items) const {
    repeated_product bound = *this;
    bound.one.left.values = operand_at<std::byte>(arguments, left_operand);
    bound.one.right.values = operand_at<std::byte>(arguments, right_operand);
    bound.one.out = static_cast<std::byte*>(arguments.buffers.back());
    bound.batches.back().count = items;
    bound.simplify();
    return bound;
  }
};

void product_on_cpu(const repeated_product& unbound, const call& arguments) {
  if (arguments.in.get().count == 0) return;
  const repeated_product all = unbound.for_call(arguments, arguments.in.get().count);
  const std::size_t row_products = all.one.columns * all.one.depth;
  const std::size_t small_rows = piece_products / row_products;
  const std::size_t pieces = small_rows >= least_piece_rows ? divide_up(all.one.rows, small_rows)
                                                            : std::max<std::size_t>(all.one.rows / least_piece_rows, 1);
  const std::size_t piece_rows = divide_up(all.one.rows, pieces);
  const std::size_t products = all.batches[0].count * all.batches[1].count * all.batches[2].count;
  spread_over(arguments, products * pieces, divide_up(piece_products, piece_rows * row_products),
              [&](std::size_t begin, std::size_t end) {
                for (std::size_t index = begin; index < end; ++index) {
                  const std::size_t first_row = index % pieces * all.one.rows / pieces;
                  matrix_product piece = all.at(index / pieces, 0);
                  piece.advance(all.rows(), first_row);
                  piece.rows = (index % pieces + 1) * all.one.rows / pieces - first_row;
                  multiply_on_cpu(piece);
                }
              });
}

std::size_t workspace_for(std::size_t items) {
  return items >= std::size_t{1} << 20U ? tall_workspace_bytes : cublas_workspace_bytes;
}

/// Only the GPU knows how many records there are, so all the room for them is multiplied.
void product_on_gpu(const repeated_product& unbound, const call& arguments) {
  if (arguments.in.known.count == 0) return;
  const repeated_product all = unbound.for_call(arguments, arguments.in.known.count);
  for (std::size_t index = 0; index < all.batches[1].count * all.batches[2].count; ++index) {
    multiply_on_gpu(arguments, all.at(index, 1), all.batches[0], workspace_for(arguments.in.known.count));
  }
}

/// Four dimensions. A vector is a row on the left, and a column on the right.
std::array<std::size_t, 4> as_matrices(const dims& sizes, bool is_right) {
  std::array<std::size_t, 4> all{1, 1, 1, 1};
  std::ranges::copy_backward(sizes, all.end() - (is_right && sizes.rank() == 1 ? 1 : 0));
  return all;
}

std::shared_ptr<const constant> transposed_table(const constant& table, const matrix_product& one) {
  auto turned = std::make_shared<constant>(table);
  turned->derived = true;
  const std::size_t bytes = size_of(one.type);
  for (std::size_t at = 0; at < one.depth * one.columns; ++at) {
    std::memcpy(&turned->bytes[(at % one.columns * one.depth + at / one.columns) * bytes], &table.bytes[at * bytes],
                bytes);
  }
  return turned;
}

}  // namespace

wire add_product(element_type type, const sized_operand& left, const sized_operand& right) {
  const auto refuse = [&](const char* why) {
    throw usage_error(
        fmt::format("{} cannot be multiplied by {}: {}", describe_operand(left), describe_operand(right), why));
  };
  const auto a = as_matrices(left.sizes, false);
  const auto b = as_matrices(right.sizes, true);
  if (left.sizes.rank() == 0 || right.sizes.rank() == 0) refuse("each side of a matrix product needs an axis; use *");
  if (a[3] != b[2]) refuse("the columns of the first must be as many as the rows of the second");

  repeated_product all{{type, a[2], b[3], a[3], {nullptr, a[3]}, {nullptr, b[3]}, nullptr, b[3]}};
  product_batch next{1, a[2] * a[3], b[2] * b[3], a[2] * b[3]};
  std::vector<std::size_t> sizes;
  for (const unsigned axis : {1U, 0U}) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) refuse("their other dimensions must agree or be 1");
    const std::size_t count = std::max(a[axis], b[axis]);
    all.batches[1 - axis] = {count, a[axis] == 1 ? 0 : next.left_step, b[axis] == 1 ? 0 : next.right_step,
                             next.out_step};
    next = {1, next.left_step * a[axis], next.right_step * b[axis], next.out_step * count};
    if (std::max(left.sizes.rank(), right.sizes.rank()) >= 4 - axis) sizes.insert(sizes.begin(), count);
  }
  all.batches.back() = {1, left.values.table ? 0 : next.left_step, right.values.table ? 0 : next.right_step,
                        next.out_step};
  if (left.sizes.rank() > 1) sizes.push_back(a[2]);
  if (right.sizes.rank() > 1) sizes.push_back(b[3]);

  port result{.value_bytes = size_of(type), .alignment = size_of(type), .type = type, .dims = dims(sizes)};
  // Channels that are mixed stay channels.
  const operand& read = left.values.table ? right.values : left.values;
  result.has_bins = sizes.size() != 1 || read.table || port_of(read.signal).has_bins;

  std::vector<operand> operands{left.values, right.values};
  if (matrix_product& one = all.one; left.values.table && one.columns == 1) {  // W @ x is x @ W.T.
    one = {type, 1, one.rows, one.depth, {nullptr, one.depth}, {nullptr, one.depth, true}, nullptr, one.rows};
    for (product_batch& each : all.batches) std::swap(each.left_step, each.right_step);
    std::swap(all.left_operand, all.right_operand);
  } else if (const auto& table = right.values.table; table && !table->changeable && b[0] * b[1] == 1 &&
                                                     one.columns < narrow_columns &&
                                                     one.depth >= narrow_ratio * one.columns) {
    operands.push_back({{}, transposed_table(*table, one)});
    all.right_operand = 2;
    one.right = {nullptr, one.depth, true};
  }

  stage product{.name = "matmul",
                .outputs = {result},
                .cpu = std::bind_front(product_on_cpu, all),
                .scratch_bytes = [](std::size_t items, bool on_gpu) { return on_gpu ? workspace_for(items) : 0; },
                .launches = {.capturable = true, .takes_records = true},
                .settings = digest().add(left.sizes).add(right.sizes)};
  use_cublas(product, std::bind_front(product_on_gpu, all));
  return connect(std::move(product), std::move(operands));
}

}  // namespace sluice::detail
