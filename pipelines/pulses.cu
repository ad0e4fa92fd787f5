// Unbroken runs of samples whose power is above a threshold.
#include <cmath>

#include "parts/decode.hpp"
#include "ready.hpp"
#include "sluice/flow/records.hpp"

namespace sluice::ready {
namespace {

static_assert(sizeof(pulse) == sizeof(run<double>) && offsetof(pulse, peak) == offsetof(run<double>, total));

struct above {
  double threshold;

  SLUICE_FN bool operator()(double power) const { return power > threshold; }
};

struct square {
  SLUICE_FN double operator()(complex<double> z) const { return power_of(z); }
};

}  // namespace

job pulses(const io::stream_format& input, const pulses_options& options) {
  if (std::isnan(options.threshold)) throw usage_error("--threshold is not a number");
  if (input.channels != 1) {
    throw error("pulses takes one channel, but the input has " + std::to_string(input.channels) +
                (input.channels == 2 && !io::is_complex(input.type) ? "; if they are I and Q, give --iq" : ""));
  }
  const bytes stored = stored_input(input);
  const signal<double> power = options.fuse
                                   ? decode_power(stored, encoding_of(input))
                                   : stage("power", map(square{}, decode<complex<double>>(stored, encoding_of(input))));
  return {pipeline(inputs(stored), outputs(runs(power, above{options.threshold}, maximum<double>{}))),
          {.rate_hz = input.rate_hz, .centre_hz = input.centre_hz},
          result_kind::pulses};
}

}  // namespace sluice::ready
