// KissFFT's C++ class transforms complex rows, so a real row is widened to one.
#include <kissfft/kissfft.hh>

#include "fft/transform.hpp"

namespace sluice::fft::detail {
namespace {

template <class Real>
class kiss_plan final : public cpu_plan {
 public:
  explicit kiss_plan(const transform& what)
      : what_(what),
        library_(what.length, what.is_inverse()),
        input_(what.is_real() ? what.length : 0),
        output_(input_.size()) {}

  void run(const void* input, void* output) override {
    switch (what_.kind) {
      case kind::forward_real: return from_real(static_cast<const Real*>(input), static_cast<pair*>(output));
      case kind::inverse_real: return to_real(static_cast<const pair*>(input), static_cast<Real*>(output));
      default: return library_.transform(static_cast<const pair*>(input), static_cast<pair*>(output));
    }
  }

 private:
  using pair = std::complex<Real>;

  void from_real(const Real* samples, pair* bins) {
    std::copy_n(samples, what_.length, input_.begin());
    library_.transform(input_.data(), output_.data());
    std::copy_n(output_.begin(), what_.bins(), bins);
  }

  void to_real(const pair* bins, Real* samples) {
    const std::size_t length = what_.length;
    for (std::size_t bin = 0; bin < length; ++bin) {
      input_[bin] = bin < what_.bins() ? bins[bin] : std::conj(bins[length - bin]);
      if (bin == 0 || 2 * bin == length) input_[bin].imag(0);
    }
    library_.transform(input_.data(), output_.data());
    for (std::size_t at = 0; at < length; ++at) samples[at] = output_[at].real();
  }

  transform what_;
  kissfft<Real> library_;
  std::vector<pair> input_;
  std::vector<pair> output_;
};

}  // namespace

const std::size_t cpu_products_per_point = 1500;

std::shared_ptr<cpu_plan> plan_on_cpu(const transform& what) {
  if (what.real_bytes == sizeof(float)) return std::make_shared<kiss_plan<float>>(what);
  return std::make_shared<kiss_plan<double>>(what);
}

}  // namespace sluice::fft::detail
