#pragma once

// The two libraries, for matrices in C order. Steps count values.

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

struct matrix_operand {
  const std::byte* values;
  std::size_t row_step;
  bool is_transposed = false;  ///< `row_step` then lies between its columns.
};

/// So many products, whose matrices lie these steps apart.
struct product_batch {
  std::size_t count = 1;
  std::size_t left_step = 0;
  std::size_t right_step = 0;
  std::size_t out_step = 0;
};

/// `out = left @ right`, where `depth` is the length of each sum.
struct matrix_product {
  element_type type;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
  matrix_operand left;
  matrix_operand right;
  std::byte* out;
  std::size_t out_row_step;

  /// Goes on to that one of a batch.
  void advance(const product_batch& batch, std::size_t index) {
    left.values += index * batch.left_step * size_of(type);
    right.values += index * batch.right_step * size_of(type);
    out += index * batch.out_step * size_of(type);
  }
};

// These two work on the calling thread alone, and any number of threads may call them. Sizes are below 2^31.

/// Only `right` may be transposed.
void multiply_on_cpu(const matrix_product& what);
/// Adds the products of each pair of columns to the upper triangle of `totals`.
void add_column_products(const double* values, std::size_t rows, std::size_t columns, double* totals);

/// A stage that calls cuBLAS leaves it so much at the start of its scratch memory.
inline constexpr std::size_t cublas_workspace_bytes = std::size_t{4} << 20U;
/// With millions of rows it needs this much, or takes a kernel that is half as fast.
inline constexpr std::size_t tall_workspace_bytes = std::size_t{32} << 20U;

/// Gives a stage that entry for a GPU, and the `setup` that `multiply_on_gpu` needs. Without CUDA it does nothing.
void use_cublas(stage& calling, const entry& on_gpu);
void multiply_on_gpu(const call& arguments, const matrix_product& what, const product_batch& batch = {},
                     std::size_t workspace_bytes = cublas_workspace_bytes);

}  // namespace sluice::detail
