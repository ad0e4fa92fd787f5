#include "io/convert.hpp"

#include <cmath>
#include <limits>

namespace sluice::io::detail {
namespace {

scaling scale_of(meaning samples) { return samples.scaled ? scaling_of(samples.type) : scaling{}; }

double half_to_double(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10 & 0x1f);
  const unsigned fraction = bits & 0x3ff;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction | 0x400, exponent - 25);
  if (exponent == 0x1f) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Returns how many values did not fit.
template <class T>
std::uint64_t store(std::span<const double> values, scaling scale, std::byte* to) {
  using limits = std::numeric_limits<T>;
  std::uint64_t clipped = 0;
  for (const double value : values) {
    T stored{};
    if constexpr (limits::is_integer) {
      const double rounded = std::nearbyint(value * scale.full_scale + scale.zero);
      const bool fits = rounded >= static_cast<double>(limits::min()) && rounded < std::ldexp(1.0, limits::digits);
      stored = fits ? static_cast<T>(rounded) : value > 0 ? limits::max() : value < 0 ? limits::min() : T(scale.zero);
      clipped += fits ? 0 : 1;
    } else {
      stored = static_cast<T>(value);
      clipped += std::isinf(stored) && !std::isinf(value) ? 1 : 0;
    }
    std::memcpy(to, &stored, sizeof stored);
    to += sizeof stored;
  }
  return clipped;
}

}  // namespace

void to_doubles(meaning from, std::span<const std::byte> bytes, std::vector<double>& values) {
  with_component(from.type, [&]<class T>(T) {
    values.resize(bytes.size() / sizeof(T));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(element<T>(bytes.data(), i));
  });
  const scaling scale = scale_of(from);
  if (from.type == sample_type::f16) {
    for (double& value : values) value = half_to_double(static_cast<unsigned>(value));
  } else if (from.type == sample_type::boolean) {
    for (double& value : values) value = value != 0 ? 1 : 0;
  } else if (scale.full_scale != 1) {
    for (double& value : values) value = (value - scale.zero) / scale.full_scale;
  }
}

std::uint64_t from_doubles(meaning to, std::span<const double> values, std::vector<std::byte>& bytes) {
  bytes.resize(values.size() * size_of(component_of(to.type)));
  return with_component(to.type, [&]<class T>(T) { return store<T>(values, scale_of(to), bytes.data()); });
}

}  // namespace sluice::io::detail
