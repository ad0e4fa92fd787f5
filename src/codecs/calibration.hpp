#pragma once

// Turns stored numbers into the values that they stand for, on the host or on a GPU.

#include <cstddef>
#include <limits>

#include "sluice/device/call.hpp"
#include "sluice/support/element_type.hpp"

namespace sluice::stores::detail {

/// A stored `x` stands for `x * factor + offset`, each step rounded to `to`, or for NaN if it is marked as no value.
struct calibration {
  static constexpr std::size_t most_missing = 8;

  element_type from = element_type::f32;  ///< Real.
  element_type to = element_type::f32;    ///< `f32` or `f64`, and no smaller than `from`.
  double factor = 1;
  double offset = -0.0;  ///< Adding +0 would change the sign of a zero.
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  /// The unused ones are NaN.
  double missing[most_missing]{none, none, none, none, none, none, none, none};

 private:
  static constexpr double none = std::numeric_limits<double>::quiet_NaN();
};

/// Gives `bytes` of the values, after the first `skip`, which is less than one value. `stored` is aligned.
struct calibration_job {
  calibration how;
  const std::byte* stored = nullptr;
  std::byte* to = nullptr;
  std::size_t skip = 0;
  std::size_t bytes = 0;
};

void calibrate_on_cpu(const calibration_job& job);
/// Queues the kernel.
void calibrate_on_gpu(const calibration_job& job, cuda_stream stream);

}  // namespace sluice::stores::detail
