#pragma once

// What a covariance keeps of its items. A complex value counts as two real columns.
//
// Each chunk subtracts its first item from the others, so an offset is gone before any product is taken. Chunks are
// then merged by the formula of Chan, Golub and LeVeque.

#include <limits>

#include "linalg/blas.hpp"

namespace sluice::detail {

struct covariance_form {
  std::size_t columns;
  bool has_floats;  ///< And else doubles.
  bool is_complex;

  [[nodiscard]] SLUICE_FN std::size_t variables() const { return is_complex ? columns / 2 : columns; }
};

struct column_mean {
  double count;
  double origin;  ///< One of its values.
  double mean;    ///< Of the values less `origin`.

  /// How far the mean of `later` lies above this one.
  [[nodiscard]] SLUICE_FN double distance(const column_mean& later) const {
    return (later.origin - origin) + (later.mean - mean);
  }
};

/// In memory, the columns' means and then a square matrix, of which the upper triangle is used. It has the sums of the
/// products of two columns, less their means in a state, and less their origins in a chunk.
struct moments {
  column_mean* means;
  double* products;
  std::size_t columns;

  moments(void* memory, std::size_t its_columns)
      : means(static_cast<column_mean*>(memory)),
        products(reinterpret_cast<double*>(means + its_columns)),
        columns(its_columns) {}

  static std::size_t bytes(std::size_t columns) { return columns * (sizeof(column_mean) + columns * sizeof(double)); }

  /// All the products are merged before any of the means.
  SLUICE_FN void merge_product(const moments& later, bool is_chunk, std::size_t row, std::size_t column) const {
    const double before = means[row].count;
    const double more = later.means[row].count;
    if (more == 0) return;
    double sum = later.products[row * columns + column];
    if (is_chunk) sum -= more * later.means[row].mean * later.means[column].mean;
    if (before != 0) {
      sum += before * more / (before + more) * means[row].distance(later.means[row]) *
             means[column].distance(later.means[column]);
    }
    products[row * columns + column] += sum;
  }

  SLUICE_FN void merge_mean(const moments& later, std::size_t column) const {
    column_mean& own = means[column];
    const column_mean other = later.means[column];
    if (other.count == 0) return;
    const double count = own.count + other.count;
    own = own.count == 0 ? other : column_mean{count, own.origin, own.mean + own.distance(other) * other.count / count};
  }

  /// Writes one value of the result.
  SLUICE_FN void finish(const covariance_form& form, std::size_t index, double* out) const {
    const std::size_t first = index / form.variables();
    const std::size_t second = index % form.variables();
    if (!form.is_complex) {
      out[index] = of(first, second);
    } else {
      out[2 * index] = of(2 * first, 2 * second) + of(2 * first + 1, 2 * second + 1);
      out[2 * index + 1] = of(2 * first + 1, 2 * second) - of(2 * first, 2 * second + 1);
    }
  }

 private:
  static constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] SLUICE_FN double of(std::size_t one, std::size_t other) const {
    if (means->count < 2) return undefined;
    return products[one < other ? one * columns + other : other * columns + one] / (means->count - 1);
  }
};

/// Which of a call's items count.
struct present_items {
  std::size_t first = 0;
  std::size_t absent = 0;

  explicit present_items(const call& arguments);
};

/// The scratch memory for a chunk of at most so many items.
std::size_t covariance_gpu_bytes(std::size_t items, std::size_t columns);
entry covariance_on_gpu(const covariance_form& form);

}  // namespace sluice::detail
