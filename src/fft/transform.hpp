#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "fft/device_code.hpp"
#include "sluice/kernels/block_fft.hpp"

namespace sluice::fft::detail {

using kind = sluice::detail::transform_kind;

/// What is done to one row: one channel of one frame.
struct transform {
  detail::kind kind;
  std::size_t length;
  std::size_t real_bytes;  ///< Of a float or a double.

  [[nodiscard]] bool is_real() const { return kind == kind::forward_real || kind == kind::inverse_real; }
  [[nodiscard]] bool is_inverse() const { return kind == kind::inverse_complex || kind == kind::inverse_real; }
  [[nodiscard]] std::size_t bins() const { return is_real() ? length / 2 + 1 : length; }
  [[nodiscard]] std::size_t input_bytes() const { return is_inverse() ? bin_bytes() : sample_bytes(); }
  [[nodiscard]] std::size_t output_bytes() const { return is_inverse() ? sample_bytes() : bin_bytes(); }

 private:
  [[nodiscard]] std::size_t sample_bytes() const { return length * (is_real() ? 1 : 2) * real_bytes; }
  [[nodiscard]] std::size_t bin_bytes() const { return bins() * 2 * real_bytes; }
};

/// The CPU library's plan for one row, with its work area. One thread may use it at a time.
class cpu_plan {
 public:
  cpu_plan() = default;
  cpu_plan(const cpu_plan&) = delete;
  cpu_plan& operator=(const cpu_plan&) = delete;
  virtual ~cpu_plan() = default;

  /// The rows must not overlap. An inverse is not divided by the length.
  virtual void run(const void* input, void* output) = 0;
};

std::shared_ptr<cpu_plan> plan_on_cpu(const transform& what);

/// What overlap-save costs with the CPU library for each complex point, as a number of `fir`'s real products.
extern const std::size_t cpu_products_per_point;

/// For items of `rows` rows each.
device_code transform_on_gpu(const transform& what, std::size_t rows);
/// The same stage with a fused form that reads its input from memory, if a block can transform its rows.
sluice::detail::wire with_block_transform(const sluice::detail::wire& made, const transform& what);

}  // namespace sluice::fft::detail
