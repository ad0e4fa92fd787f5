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

constexpr float no_value = std::numeric_limits<float>::quiet_NaN();

struct above {
  float threshold;

  SLUICE_FN bool operator()(float value) const { return value > threshold; }
};

/// Subtracts in the dark frame's type, and gives NaN for a pixel that has no value.
template <class Pixel>
struct less_dark {
  Pixel gap;

  template <class Real>
  SLUICE_FN float operator()(Pixel value, Real dark) const {
    return value == gap ? no_value : static_cast<float>(static_cast<Real>(value) - dark);
  }
};

/// What a detector's pixel is if all its bits are set.
double gap_of(const io::stream_format& input) {
  if (!input.pixel_mask || io::is_floating(input.type) || input.type == io::sample_type::boolean) return no_value;
  return detail::is_unsigned(input.type) ? std::ldexp(1.0, 8 * static_cast<int>(io::size_of(input.type))) - 1 : -1;
}

dims frame_of(const io::stream_format& input) {
  if (!input.shape || input.shape->size() < 3 || io::is_complex(input.type)) {
    throw error("hits takes real frames of the shape (frames, rows, columns)");
  }
  const std::span sides = std::span(*input.shape).last(2);
  if (sides[0] == 0 || sides[1] == 0) throw error("hits takes frames that have pixels");
  return {sides[0], sides[1]};
}

signal<std::uint32_t> counts_of(const bytes& stored, const dims& frame) {
  constexpr io::sample_type type = io::sample_type::u32;
  return signal<std::uint32_t>(decode<std::uint32_t>(stored, {type}, type, frame).operands.front().signal);
}

/// Without values of its own it is one value for all the pixels.
template <class Real>
table<Real, dims> per_pixel(const std::vector<double>& values, const dims& frame, Real otherwise) {
  return values.empty() ? table(std::vector{otherwise}, dims{1})
                        : table(std::vector<Real>(values.begin(), values.end()), frame);
}

/// NaN is above no threshold, so the mask costs nothing.
std::vector<double> masked(std::vector<double> gain, const std::vector<bool>& mask) {
  if (gain.empty()) gain.resize(mask.size(), 1);
  if (!mask.empty() && mask.size() != gain.size()) throw usage_error("--mask and --gain differ in size");
  for (std::size_t pixel = 0; pixel < mask.size(); ++pixel) {
    if (mask[pixel]) gain[pixel] = no_value;
  }
  return gain;
}

}  // namespace

job hits(const io::stream_format& format, const hits_options& options) {
  if (std::isnan(options.threshold)) throw usage_error("--threshold is not a number");
  const dims frame = frame_of(format);
  const std::vector<bool> own_mask = format.pixel_mask ? format.pixel_mask() : std::vector<bool>();
  const auto gain = per_pixel(masked(masked(options.gain, options.mask), own_mask), frame, 1.0F);
  const auto find_hits = [&]<class Pixel, class Real>(const auto& pixels, Pixel gap, Real no_dark) {
    const auto image = map(less_dark<Pixel>{gap}, pixels, per_pixel(options.dark, frame, no_dark)) * gain;
    return find(image, above{static_cast<float>(options.threshold)});
  };
  const bytes stored = stored_input(format.type, frame.count());
  const auto hits_in = [&]<class Real>(Real no_dark) {
    const auto gap = static_cast<Real>(gap_of(format));
    return with_samples<Real>(
        stored, encoding_of(format), options.fuse, [&](const auto& pixels) { return find_hits(pixels, gap, no_dark); },
        frame);
  };
  const bool fits_float = io::size_of(format.type) < sizeof(float) || format.type == io::sample_type::f32;
  // A detector's usual counts are read as they are, which is faster than decoding them.
  const auto found = format.pixel_mask && format.type == io::sample_type::u32
                         ? find_hits(counts_of(stored, frame), UINT32_MAX, 0.0)
                     : fits_float ? hits_in(0.0F)
                                  : hits_in(0.0);
  return {pipeline(inputs(stored), outputs(found)), {.rate_hz = format.rate_hz}, result_kind::hits};
}

}  // namespace sluice::ready
