#pragma once

#include "sluice/flow/gather.hpp"

namespace sluice {

/// How samples fill bytes: from each byte's lowest bit with their own lowest bit first, or both from the highest.
enum class bit_order : std::uint8_t { lowest_first, highest_first };

namespace detail {

/// Throws `usage_error` unless the last axis holds whole samples.
dims unpacked_dims(const dims& bytes, unsigned bits);

template <unsigned Bits, class Out>
struct unpack_sample {
  /// The most bytes that a sample touches.
  static constexpr unsigned reach = 8 % Bits == 0 ? 1 : Bits % 2 == 0 && Bits != 14 ? 2 : 3;

  bit_order order;

  template <class Byte>
  SLUICE_FN Out operator()(const gather_index& at, const signal_view<Byte>& bytes) const {
    // Eight samples fill whole bytes, which keeps this within 32 bits.
    const unsigned bit = static_cast<unsigned>(at.column) % 8 * Bits;
    const auto first = static_cast<int>(static_cast<unsigned>(at.column) / 8 * Bits + bit / 8);
    const bool lowest_first = order == bit_order::lowest_first;
    std::uint32_t word = 0;
    for (unsigned each = 0; each < reach; ++each) {
      const int byte = first + static_cast<int>(8 * each < bit % 8 + Bits ? each : 0);
      word |= std::uint32_t{static_cast<std::uint8_t>(bytes(0, byte))} << 8 * (lowest_first ? each : 3 - each);
    }
    const std::uint32_t highest = word << (lowest_first ? 32 - Bits - bit % 8 : bit % 8);
    using whole = std::conditional_t<std::is_signed_v<Out>, std::int32_t, std::uint32_t>;
    return static_cast<Out>(static_cast<whole>(highest) >> (32 - Bits));
  }
};

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Turns the bytes along the last axis into samples of `Bits` bits, from 1 to 16. With a signed `Out` they are taken as
/// two's complement.
template <unsigned Bits, class Out = std::conditional_t<(Bits > 8), std::uint16_t, std::uint8_t>, detail::signal_like X>
signal<Out> unpack(const X& bytes, bit_order order = bit_order::lowest_first) {
  constexpr bool fits = Bits >= 1 && Bits <= 16 && std::is_integral_v<Out> && Bits <= 8 * sizeof(Out) &&
                        sizeof(typename X::value_type) == 1;
  static_assert(fits, "sluice: unpack turns a signal of bytes into integers that hold its 1 to 16 bits");
  if constexpr (fits) {
    return gather<Out>({.name = "unpack", .dims = detail::unpacked_dims(bytes.dims(), Bits)},
                       detail::unpack_sample<Bits, Out>{order}, bytes);
  } else {
    return detail::stand_in<Out>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
