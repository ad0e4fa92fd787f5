#include "work/total_power.hpp"

#include "sluice/fft/fft.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/reduce.hpp"

namespace bench {
namespace {

struct power {
  SLUICE_FN float operator()(sluice::complex<float> z) const { return z.re * z.re + z.im * z.im; }
};

}  // namespace

sluice::any_pipeline total_power(std::size_t bins) {
  const auto z = sluice::input<sluice::complex<float>>("z");
  const auto powers = sluice::map(power{}, sluice::fft::forward(sluice::frames(z, bins)));
  return sluice::pipeline(sluice::inputs(z), sluice::outputs(sluice::reduce(powers, sluice::sum<float>{})));
}

}  // namespace bench
