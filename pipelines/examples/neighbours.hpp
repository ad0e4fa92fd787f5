#pragma once

#include <span>
#include <vector>

#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/reducers.hpp"

namespace neighbours_job {

inline constexpr std::size_t features = 768;
inline constexpr std::size_t centres = 256;
inline constexpr std::size_t leaders = 10;

using ranking = sluice::ranking<float, leaders>;
using pipeline = sluice::pipeline<sluice::in<float>, sluice::out<std::uint64_t, ranking, double>>;

struct results {
  std::vector<std::uint64_t> columns;
  std::vector<ranking> best_rows;  ///< One.
  std::vector<double> sums;

  bool operator==(const results&) const = default;
};

/// Scores rows of `features` against a matrix of `features` by `centres`. Gives each row's best column, the rows with
/// the best scores of all, and for each column the sum of the rows whose best it is.
pipeline define(std::span<const float> matrix);
void by_plain_loop(std::span<const float> rows, std::span<const float> matrix, results& found);

/// Multiples of 1/16 from -1 to 1, whose scores are exact in any order, so that no rounding decides a tie.
void make_up(std::span<float> values, unsigned seed);

}  // namespace neighbours_job
