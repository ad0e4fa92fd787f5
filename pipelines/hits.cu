// The pixels of a detector's frames that are above a threshold, once they are corrected.
#include <cmath>
#include <limits>

#include "parts/decode.hpp"
#include "ready.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/records.hpp"

namespace sluice::ready {
namespace {

static_assert(sizeof(pixel_hit) == sizeof(hit<float>) && offsetof(pixel_hit, value) == offsetof(hit<float>, value));

struct above {
  float threshold;

  SLUICE_FN bool operator()(float value) const { return value > threshold; }
};

dims frame_of(const io::stream_format& input) {
  if (!input.shape || input.shape->size() != 3 || io::is_complex(input.type)) {
    throw error("hits takes real frames of the shape (frames, rows, columns)");
  }
  if (input.shape->at(1) == 0 || input.shape->at(2) == 0) throw error("hits takes frames that have pixels");
  return {input.shape->at(1), input.shape->at(2)};
}

/// Without values of its own it is one value for all the pixels.
table<float, dims> per_pixel(const std::vector<float>& values, const dims& frame, float otherwise) {
  return values.empty() ? table(std::vector{otherwise}, dims{1}) : table(values, frame);
}

/// NaN is above no threshold, so the mask costs nothing.
std::vector<float> masked_gain(const hits_options& options) {
  std::vector<float> gain = options.gain;
  if (gain.empty()) gain.resize(options.mask.size(), 1);
  if (!options.mask.empty() && options.mask.size() != gain.size())
    throw usage_error("--mask and --gain differ in size");
  for (std::size_t pixel = 0; pixel < options.mask.size(); ++pixel) {
    if (options.mask[pixel]) gain[pixel] = std::numeric_limits<float>::quiet_NaN();
  }
  return gain;
}

}  // namespace

job hits(const io::stream_format& format, const hits_options& options) {
  if (std::isnan(options.threshold)) throw usage_error("--threshold is not a number");
  const dims frame = frame_of(format);
  const auto dark = per_pixel(options.dark, frame, 0);
  const auto gain = per_pixel(masked_gain(options), frame, 1);

  const auto find_hits = [&](const auto& pixels) {
    return find((pixels - dark) * gain, above{static_cast<float>(options.threshold)});
  };
  const bytes stored = stored_input(format.type, format.channels);
  return {pipeline(inputs(stored),
                   outputs(with_samples<float>(stored, encoding_of(format), options.fuse, find_hits, frame))),
          {.rate_hz = format.rate_hz},
          result_kind::hits};
}

}  // namespace sluice::ready
