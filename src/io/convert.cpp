#include "io/convert.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "sluice/detail/components.hpp"
#include "sluice/detail/decoding.hpp"

namespace sluice::io::detail {
namespace {

using sluice::detail::with_component;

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

/// The same for integers, which no double would hold.
template <class From, class To>
std::uint64_t store_integers(std::span<const std::byte> bytes, std::byte* to) {
  using limits = std::numeric_limits<To>;
  std::uint64_t changed = 0;
  for (std::size_t index = 0; index < bytes.size() / sizeof(From); ++index) {
    const From value = element<From>(bytes.data(), index);
    auto stored = static_cast<To>(value);
    if constexpr (limits::is_integer) {
      if (!std::in_range<To>(value)) stored = value > 0 ? limits::max() : limits::min();
      changed += std::in_range<To>(value) ? 0 : 1;
    } else {
      changed +=
          stored < std::ldexp(To{1}, std::numeric_limits<From>::digits) && static_cast<From>(stored) == value ? 0 : 1;
    }
    std::memcpy(to + index * sizeof stored, &stored, sizeof stored);
  }
  return changed;
}

}  // namespace

std::uint64_t encode(meaning from, std::span<const std::byte> bytes, meaning to, bool exactly,
                     std::vector<std::byte>& stored) {
  stored.resize(bytes.size() / size_of(component_of(from.type)) * size_of(component_of(to.type)));
  // A boolean is stored as the number 0 or 1, and no format converts to f16.
  return with_component(to.type, [&]<class Component>(std::type_identity<Component>) {
    using To = std::conditional_t<std::is_arithmetic_v<Component>, Component, std::uint8_t>;
    if (!from.scaled && !to.scaled && (exactly || std::is_integral_v<To>)) {
      if (from.type == sample_type::i64) return store_integers<std::int64_t, To>(bytes, stored.data());
      if (from.type == sample_type::u64) return store_integers<std::uint64_t, To>(bytes, stored.data());
    }
    std::vector<double> values;
    sluice::detail::decode_components(from.type, from.scale(), bytes, values);
    return store<To>(values, to.scale(), stored.data());
  });
}

}  // namespace sluice::io::detail
