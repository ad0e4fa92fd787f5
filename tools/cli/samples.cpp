#include "cli/samples.hpp"

#include <cmath>
#include <cstring>

namespace sluice::cli {
namespace {

double from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10U) & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? NAN
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15U != 0 ? -magnitude : magnitude;
}

template <class Component>
void widen(std::span<const std::byte> bytes, std::vector<double>& values) {
  values.resize(bytes.size() / sizeof(Component));
  for (std::size_t index = 0; index < values.size(); ++index) {
    Component component;
    std::memcpy(&component, bytes.data() + index * sizeof component, sizeof component);
    values[index] = static_cast<double>(component);
  }
}

void widen(io::sample_type type, std::span<const std::byte> bytes, std::vector<double>& values) {
  using enum io::sample_type;
  switch (io::component_of(type)) {
    case i8: return widen<std::int8_t>(bytes, values);
    case i16: return widen<std::int16_t>(bytes, values);
    case i32: return widen<std::int32_t>(bytes, values);
    case i64: return widen<std::int64_t>(bytes, values);
    case u16: return widen<std::uint16_t>(bytes, values);
    case u32: return widen<std::uint32_t>(bytes, values);
    case u64: return widen<std::uint64_t>(bytes, values);
    case f32: return widen<float>(bytes, values);
    case f64: return widen<double>(bytes, values);
    case f16:
      widen<std::uint16_t>(bytes, values);
      for (double& value : values) value = from_half(static_cast<std::uint16_t>(value));
      return;
    default: return widen<std::uint8_t>(bytes, values);
  }
}

}  // namespace

void for_each_block(const io::stream_format& format, std::span<const std::byte> bytes,
                    const std::function<void(std::span<const double>)>& take) {
  constexpr std::size_t block_bytes = 32 << 10;
  const io::scaling scale = format.scaled ? io::scaling_of(format.type) : io::scaling{};
  std::vector<double> values;
  for (std::size_t at = 0; at < bytes.size(); at += block_bytes) {
    widen(format.type, bytes.subspan(at, std::min(block_bytes, bytes.size() - at)), values);
    for (double& value : values) value = (value - scale.zero) / scale.full_scale;
    take(values);
  }
}

}  // namespace sluice::cli
