#include <cblas.h>

#include <mutex>

#include "linalg/blas.hpp"
#include "sluice/kernels/complex.hpp"

// Not every compiler has OpenMP's header.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

namespace sluice::detail {
namespace {

/// Keeps OpenBLAS on the calling thread, and leaves its other users as they are. Its build without threads has no locks
/// round its buffers, and gives wrong results to two callers at once, so they take turns there.
class blas_turn {
 public:
  blas_turn() {
    static std::mutex one_at_a_time;
    if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL) turn_ = std::unique_lock(one_at_a_time);
    omp_set_num_threads(1);
  }
  blas_turn(const blas_turn&) = delete;
  blas_turn& operator=(const blas_turn&) = delete;
  ~blas_turn() { omp_set_num_threads(threads_); }

 private:
  int threads_ = omp_get_max_threads();
  std::unique_lock<std::mutex> turn_;
};

blasint blas_size(std::size_t size) { return static_cast<blasint>(size); }

/// CBLAS takes a real factor by value, and a complex one by its address.
template <class T, class Factor, class Gemm, class Gemv>
void multiply_with(const matrix_product& what, Factor one, Factor zero, Gemm* gemm, Gemv* gemv) {
  const auto* const left = reinterpret_cast<const T*>(what.left.values);
  const auto* const right = reinterpret_cast<const T*>(what.right.values);
  auto* const out = reinterpret_cast<T*>(what.out);
  const blasint rows = blas_size(what.rows);
  const blasint columns = blas_size(what.columns);
  const blasint depth = blas_size(what.depth);
  const blasint left_step = blas_size(what.left.row_step);
  const blasint right_step = blas_size(what.right.row_step);
  const blasint out_step = blas_size(what.out_row_step);
  const bool transposed = what.right.is_transposed;
  // `gemm` first copies both sides, which costs more than a product with a vector, or with a few long ones.
  const bool are_long_vectors = transposed && rows <= 8 && columns < 16 && depth >= 4096;
  if (columns == 1) {
    gemv(CblasRowMajor, CblasNoTrans, rows, depth, one, left, left_step, right, transposed ? 1 : right_step, zero, out,
         out_step);
  } else if (rows == 1 || are_long_vectors) {
    for (std::size_t row = 0; row < what.rows; ++row) {
      gemv(CblasRowMajor, transposed ? CblasNoTrans : CblasTrans, transposed ? columns : depth,
           transposed ? depth : columns, one, right, right_step, left + row * what.left.row_step, 1, zero,
           out + row * what.out_row_step, 1);
    }
  } else {
    gemm(CblasRowMajor, CblasNoTrans, transposed ? CblasTrans : CblasNoTrans, rows, columns, depth, one, left,
         left_step, right, right_step, zero, out, out_step);
  }
}

template <class Real, class Gemm, class Gemv>
void multiply_complex(const matrix_product& what, Gemm* gemm, Gemv* gemv) {
  const complex<Real> one = 1;
  const complex<Real> zero = 0;
  multiply_with<complex<Real>>(what, &one, &zero, gemm, gemv);
}

}  // namespace

void multiply_on_cpu(const matrix_product& what) {
  const blas_turn turn;
  switch (what.type) {
    case element_type::f32: return multiply_with<float>(what, 1.0F, 0.0F, cblas_sgemm, cblas_sgemv);
    case element_type::f64: return multiply_with<double>(what, 1.0, 0.0, cblas_dgemm, cblas_dgemv);
    case element_type::cf32: return multiply_complex<float>(what, cblas_cgemm, cblas_cgemv);
    default: return multiply_complex<double>(what, cblas_zgemm, cblas_zgemv);
  }
}

void add_column_products(const double* values, std::size_t rows, std::size_t columns, double* totals) {
  const blas_turn turn;
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, blas_size(columns), blas_size(rows), 1, values, blas_size(columns),
              1, totals, blas_size(columns));
}

}  // namespace sluice::detail
