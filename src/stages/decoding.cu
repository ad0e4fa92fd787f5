#include "sluice/detail/decoding.hpp"

#include "sluice/detail/decoding_leaf.hpp"

namespace sluice::detail {
namespace {

/// The pairs that have code.
template <class From, class To>
constexpr bool decodes = std::is_floating_point_v<To> || (std::is_same_v<To, half> && !std::is_same_v<From, half>) ||
                         (std::is_integral_v<To> && std::is_same_v<From, boolean>) ||
                         (std::is_integral_v<From> && std::is_integral_v<To> && sizeof(To) > sizeof(From) &&
                          !(std::is_signed_v<From> && std::is_unsigned_v<To>));

/// Calls `visit` with the identities of the two types of components.
template <class Visit>
void with_components(const decoding& how, const Visit& visit) {
  with_component(how.from, [&]<class From>(std::type_identity<From> from) {
    with_component(how.to, [&]<class To>(std::type_identity<To> to) {
      if constexpr (decodes<From, To>) {
        visit(from, to);
      } else {
        throw error(std::string(to_string(how.from)) + " cannot be decoded as " + std::string(to_string(how.to)));
      }
    });
  });
}

/// Whether each component is followed by an imaginary part of zero.
bool adds_zeros(const decoding& how) { return sluice::is_complex(how.to) && !sluice::is_complex(how.from); }

template <class From, class To, bool AddsZeros>
void decode_on_cpu(const std::byte* __restrict stored, std::size_t count, scaling scale, std::byte* __restrict out) {
  vectorised([=] {
    for (std::size_t index = 0; index < count; ++index) {
      From value;
      std::memcpy(&value, stored + index * sizeof value, sizeof value);
      const To parts[2]{decoded<To>(value, scale), decoded<To>(std::uint8_t{0}, {})};
      constexpr std::size_t bytes = AddsZeros ? sizeof parts : sizeof(To);
      std::memcpy(out + index * bytes, parts, bytes);
    }
  });
}

template <class To>
wire store_decoded(const wire& stored, const decoding& how, const port& result) {
  const auto values = decoded_values<To>(stored, how, result.dims);
  fused_input<decoding_leaf<To>> input("widen " + values.formula, values.tree, values.operands);
  input.values = result;
  input.is_plain = false;
  return add_map(input, {}, SLUICE_DETAIL_KERNELS(1, map_kernels<decoding_leaf<To>>));
}

}  // namespace

bool widens_exactly(element_type from, element_type to) {
  if (from == to) return true;
  if (from < element_type::boolean || to <= element_type::boolean) return false;
  if (sluice::is_complex(from) != sluice::is_complex(to)) return false;
  if (from == element_type::boolean) return true;
  if (size_of(to) <= size_of(from)) return false;
  return is_floating(to) || (!is_floating(from) && (is_unsigned(from) || !is_unsigned(to)));
}

void decode(const decoding& how, std::span<const std::byte> stored, void* to) {
  with_components(how, [&]<class From, class To>(std::type_identity<From>, std::type_identity<To>) {
    auto* loop = decode_on_cpu<From, To, false>;
    if constexpr (std::is_floating_point_v<To>) loop = adds_zeros(how) ? decode_on_cpu<From, To, true> : loop;
    loop(stored.data(), stored.size() / sizeof(From), how.scale, static_cast<std::byte*>(to));
  });
}

void decode_components(element_type from, scaling scale, std::span<const std::byte> stored, std::vector<double>& to) {
  to.resize(stored.size() / size_of(component_of(from)));
  decode({component_of(from), element_type::f64, scale}, stored, to.data());
}

wire add_decoding(const wire& stored, const decoding& how, const port& result) {
  return with_component(how.to, [&]<class To>(std::type_identity<To>) {
    if constexpr (std::is_floating_point_v<To>) {
      if (sluice::is_complex(how.to)) return store_decoded<complex<To>>(stored, how, result);
    }
    if constexpr (std::is_integral_v<To>) {
      using bits = std::make_unsigned_t<To>;
      if constexpr (sizeof(To) == 2 || sizeof(To) == 4) {
        if (sluice::is_complex(how.to)) return store_decoded<complex<bits>>(stored, how, result);
      }
      return store_decoded<bits>(stored, how, result);
    } else {
      return store_decoded<To>(stored, how, result);
    }
  });
}

}  // namespace sluice::detail
