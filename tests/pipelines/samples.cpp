#include "pipelines/samples.hpp"

#include "sluice/io/reader.hpp"
#include "support/data.hpp"

namespace test {
namespace {

using sluice::io::sample_type;

template <class T>
double load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return static_cast<double>(value);
}

double load_component(sample_type type, const std::byte* from) {
  switch (component_of(type)) {
    case sample_type::boolean: return *from != std::byte{0} ? 1 : 0;
    case sample_type::u8: return load<std::uint8_t>(from);
    case sample_type::i8: return load<std::int8_t>(from);
    case sample_type::u16: return load<std::uint16_t>(from);
    case sample_type::i16: return load<std::int16_t>(from);
    case sample_type::u32: return load<std::uint32_t>(from);
    case sample_type::i32: return load<std::int32_t>(from);
    case sample_type::u64: return load<std::uint64_t>(from);
    case sample_type::i64: return load<std::int64_t>(from);
    case sample_type::f16: return value_of_half(static_cast<std::uint16_t>(load<std::uint16_t>(from)));
    case sample_type::f32: return load<float>(from);
    default: return load<double>(from);
  }
}

}  // namespace

std::vector<sample_type> all_types() {
  std::vector<sample_type> types;
  for (int code = static_cast<int>(sample_type::boolean); code <= static_cast<int>(sample_type::cf64); ++code)
    types.push_back(static_cast<sample_type>(code));
  return types;
}

double value_of_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double special = fraction == 0 ? INFINITY : NAN;
  const double finite = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return (bits >> 15 != 0 ? -1 : 1) * (exponent == 31 ? special : finite);
}

samples random_samples(const sluice::io::stream_format& format, std::size_t frames, std::uint64_t seed) {
  const sample_type component = component_of(format.type);
  const std::size_t count = frames * format.frame_bytes() / size_of(component);
  const std::vector<float> floats = noise(count, seed);
  if (component == sample_type::f32) return samples_of(floats, format);
  if (component == sample_type::f64) return samples_of(std::vector<double>(floats.begin(), floats.end()), format);
  // A byte without this bit cannot make a half's exponent all ones.
  const unsigned mask = component == sample_type::boolean ? 0x01 : component == sample_type::f16 ? 0xBF : 0xFF;
  std::mt19937_64 random(seed);
  std::vector<std::uint8_t> bytes(frames * format.frame_bytes());
  for (std::uint8_t& byte : bytes) byte = random() & mask;
  return samples_of(bytes, format);
}

numbers numbers_of(const samples& stored) {
  const sample_type type = stored.format.type;
  const sluice::io::scaling scaling = stored.format.scaled ? sluice::io::scaling_of(type) : sluice::io::scaling{};
  const auto part = [&](std::size_t at) {
    return (load_component(type, &stored.bytes[at]) - scaling.zero) / scaling.full_scale;
  };
  numbers values;
  for (std::size_t at = 0; at < stored.bytes.size(); at += size_of(type)) {
    values.emplace_back(part(at), is_complex(type) ? part(at + size_of(type) / 2) : 0);
  }
  return values;
}

samples recording(const std::string& name, std::optional<sample_type> raw_type) {
  sluice::io::read_options options;
  if (raw_type) options.type = sluice::io::stored_type{*raw_type};
  const auto reader = sluice::io::open_reader(data_file(name), options);
  samples whole{reader->format(), std::vector<std::byte>(reader->size().value())};
  reader->read_at(0, whole.bytes);
  return whole;
}

}  // namespace test
