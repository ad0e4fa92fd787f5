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

template <class Value>
any_pipeline find_pulses(const io::stream_format& input, const pulses_options& options) {
  const auto above_threshold = [&](const auto& powers) {
    return runs(powers, above{options.threshold}, maximum<double>{});
  };
  return on_samples<Value>(encoding_of(input), 1, options.fuse, [&](const auto& x) {
    const auto powers = map(to_power{}, x);
    return options.fuse ? above_threshold(powers) : above_threshold(stage("power", powers));
  });
}

}  // namespace

job pulses(const io::stream_format& input, const pulses_options& options) {
  if (std::isnan(options.threshold)) throw usage_error("--threshold is not a number");
  if (input.channels != 1) {
    throw error("pulses takes one channel, but the input has " + std::to_string(input.channels) +
                (input.channels == 2 && !io::is_complex(input.type) ? "; if they are I and Q, give --iq" : ""));
  }
  return {
      io::is_complex(input.type) ? find_pulses<complex<double>>(input, options) : find_pulses<double>(input, options),
      {.rate_hz = input.rate_hz, .centre_hz = input.centre_hz},
      result_kind::pulses};
}

}  // namespace sluice::ready
