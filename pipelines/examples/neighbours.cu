// One step of k-means over a stream of rows. cuBLAS scores them, and sluice's stages do the rest.
#include "neighbours.hpp"

#include <algorithm>
#include <cstdio>
#include <random>

#ifdef __CUDACC__
#include <cublas_v2.h>
#endif

#include "sluice/flow/keys.hpp"
#include "sluice/flow/reduce.hpp"

namespace neighbours_job {
namespace {

void score_row(const float* row, const float* matrix, float* __restrict scores) {
  std::fill_n(scores, centres, 0);
  for (std::size_t feature = 0; feature < features; ++feature) {
    for (std::size_t column = 0; column < centres; ++column) {
      scores[column] += row[feature] * matrix[feature * centres + column];
    }
  }
}

struct multiply {
  void operator()(const sluice::context&, std::span<const float> rows, std::span<const float> matrix,
                  std::span<float> scores) const {
    for (std::size_t row = 0; row < rows.size() / features; ++row) {
      score_row(&rows[row * features], matrix.data(), &scores[row * centres]);
    }
  }

#ifdef __CUDACC__
  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw sluice::error(std::string("cuBLAS: ") + cublasGetStatusString(status));
  }

  /// cuBLAS reads the arrays as their transposes, so the factors change places.
  void operator()(const sluice::context& chunk, sluice::device_span<const float> rows,
                  sluice::device_span<const float> matrix, sluice::device_span<float> scores) const {
    const float one = 1, zero = 0;
    auto* const handle = &chunk.resource<cublasContext>();
    check(cublasSetStream(handle, chunk.stream));
    check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, centres, static_cast<int>(rows.size() / features), features,
                      &one, matrix.data(), centres, rows.data(), features, &zero, scores.data(), centres));
  }
#endif

  static std::shared_ptr<void> make_handle(std::size_t, [[maybe_unused]] bool on_gpu) {
#ifdef __CUDACC__
    if (cublasHandle_t handle = nullptr; on_gpu) {
      check(cublasCreate(&handle));
      return {handle, cublasDestroy};
    }
#endif
    return nullptr;
  }
};

struct column_of {
  SLUICE_FN std::uint64_t operator()(sluice::indexed<float> best) const { return best.index; }
};

struct score_of {
  SLUICE_FN float operator()(sluice::indexed<float> best) const { return best.value; }
};

}  // namespace

pipeline define(std::span<const float> matrix) {
  const auto rows = sluice::input<float>("rows", sluice::dims{features});
  const auto scores =
      sluice::custom<float>({.name = "scores", .shape = sluice::shape{centres}, .setup = multiply::make_handle},
                            multiply{}, rows, sluice::table<float>(matrix));
  const auto best = sluice::reduce_axis(scores, 0, sluice::argmax<float>{});
  const auto columns = sluice::stage("columns", sluice::map(column_of{}, best));
  const auto best_rows = sluice::reduce(sluice::map(score_of{}, best), sluice::top_k<float, leaders>{});
  const auto sums = sluice::reduce_by_key(columns, rows, sluice::sum<float>{}, {.keys = centres});
  return {sluice::inputs(rows), sluice::outputs(columns, best_rows, sums)};
}

void by_plain_loop(std::span<const float> rows, std::span<const float> matrix, results& found) {
  found = {{}, {ranking{}}, std::vector<double>(centres * features)};
  std::vector<sluice::indexed<float>> best;
  for (std::size_t row = 0; row < rows.size() / features; ++row) {
    float scores[centres];
    score_row(&rows[row * features], matrix.data(), scores);
    const std::size_t column = std::ranges::max_element(scores) - scores;
    found.columns.push_back(column);
    best.push_back({row, scores[column]});
    for (std::size_t at = 0; at < features; ++at) found.sums[column * features + at] += rows[row * features + at];
  }
  const auto order = [](const sluice::indexed<float>& row) { return std::pair(-row.value, row.index); };
  std::ranges::sort(best, {}, order);
  std::copy_n(best.begin(), std::min(best.size(), leaders), found.best_rows[0].places);
}

void make_up(std::span<float> values, unsigned seed) {
  std::mt19937 random(seed);
  for (float& value : values) value = static_cast<float>(random() % 33) / 16 - 1;
}

void run_example(const sluice::device& device) {
  std::vector<float> matrix(features * centres), rows(3000 * features);
  make_up(matrix, 1);
  make_up(rows, 2);
  results found, expected;
  define(matrix).run({rows}, {found.columns, found.best_rows, found.sums}, {.device = device});
  by_plain_loop(rows, matrix, expected);
  if (found != expected) throw std::runtime_error("the results are not those of a plain loop");
  for (const auto [row, score] : found.best_rows[0]) {
    std::printf("row %4zu scores %.2f in column %zu\n", std::size_t{row}, score, std::size_t{found.columns[row]});
  }
}

}  // namespace neighbours_job
