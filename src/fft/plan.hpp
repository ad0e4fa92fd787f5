#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "sluice/device/call.hpp"

namespace sluice::fft::detail {

enum class kind : std::uint8_t { forward_real, forward_complex, inverse_complex, inverse_real };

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

/// The rows of one chunk. Every buffer has room for as many as the plan was made for.
struct batch {
  const std::byte* input;
  std::byte* output;
  std::size_t rows;
  std::byte* scratch;  ///< As large as the input, for `inverse_real`: both libraries overwrite what they are given.
  cuda_stream stream;
};

/// A library's plan and work area. Each slot has its own, so one chunk uses it at a time.
class plan {
 public:
  plan() = default;
  plan(const plan&) = delete;
  plan& operator=(const plan&) = delete;
  virtual ~plan() = default;

  virtual void run(const batch& work) = 0;
};

std::shared_ptr<plan> plan_on_cpu(const transform& what);
std::shared_ptr<plan> plan_on_gpu(const transform& what, std::size_t most_rows);

}  // namespace sluice::fft::detail
