#pragma once

// Stored values of a type that is known at run time, as an expression. So a stage is compiled once for the type that it
// computes in, and still reads every other type in its own kernel.

#include "sluice/detail/components.hpp"
#include "sluice/detail/decoding.hpp"
#include "sluice/flow/expression.hpp"

namespace sluice::detail {

/// An integer `To` stands for the signed and the unsigned type of its size.
template <class To>
struct decoding_leaf {
  using value_type = To;
  using real = real_t<To>;
  static constexpr unsigned parts = is_complex<To> ? 2 : 1;
  static constexpr leaf_facts facts{
      .operands = 1, .widest = least_of<std::size_t>(2 * sizeof(To), 8), .varies_by_item = true};

  /// The bits of each component. The CPU decodes the values into it.
  template <unsigned Count>
  using fetched = pack<std::uint64_t, Count * parts>;

  decoding how;
  const std::byte* data = nullptr;
  unsigned stored_parts = sluice::is_complex(how.from) ? 2 : 1;
  unsigned bytes = size_of(how.from) / stored_parts;
  /// An integer of up to 16 bits is read as unsigned, with its sign flipped.
  bool is_short_integer = bytes <= 2 && !is_floating(how.from) && how.from != element_type::boolean;
  std::uint16_t flip = is_short_integer && !is_unsigned(how.from) ? 1U << (8 * bytes - 1) : 0;
  scaling flipped{how.scale.zero + flip, how.scale.full_scale};

  SLUICE_FN void bind(void* const*& next) { data = static_cast<const std::byte*>(*next++); }

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN fetched<Count> fetch(const chunk_form&, std::ptrdiff_t first) const {
    fetched<Count> bits;
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count * parts; ++each) {
      const std::ptrdiff_t at = (first + each / parts) * stored_parts + each % parts * (stored_parts - 1);
      bits[each] = bytes == 1   ? reinterpret_cast<const std::uint8_t*>(data)[at]
                   : bytes == 2 ? reinterpret_cast<const std::uint16_t*>(data)[at]
                   : bytes == 4 ? reinterpret_cast<const std::uint32_t*>(data)[at]
                                : reinterpret_cast<const std::uint64_t*>(data)[at];
    }
    return bits;
  }

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN To value(const pack<std::uint64_t, Count>& bits, std::size_t index) const {
    if constexpr (parts == 1) {
      return component(bits[index]);
    } else {
      return {component(bits[2 * index]), stored_parts == 2 ? component(bits[2 * index + 1]) : real{}};
    }
  }
  [[nodiscard]] SLUICE_FN To value(const To* values, std::size_t index) const { return values[index]; }

  [[nodiscard]] SLUICE_FN real component(std::uint64_t bits) const {
    if constexpr (std::is_floating_point_v<real>) {
      if (is_short_integer) return decoded<real>(static_cast<std::uint16_t>(bits ^ flip), flipped);
    }
    return any_component(how.from, how.scale, bits);
  }
  /// Out of line, as each value of an unrolled tile would have a copy.
  [[gnu::noinline]] SLUICE_FN static real any_component(element_type type, scaling scale, std::uint64_t bits) {
    return with_component(type, [&]<class From>(std::type_identity<From>) {
      From stored;
      std::memcpy(static_cast<void*>(&stored), &bits, sizeof stored);
      return decoded<real>(stored, scale);
    });
  }
};

template <class To, class Room>
const To* stretch(const decoding_leaf<To>& leaf, const chunk_form&, std::ptrdiff_t first, std::size_t count,
                  Room& room) {
  const std::ptrdiff_t value_bytes = leaf.bytes * leaf.stored_parts;
  if (leaf.how.from == leaf.how.to) return reinterpret_cast<const To*>(leaf.data) + first;
  decode(leaf.how, {leaf.data + first * value_bytes, count * value_bytes}, room.values);
  return reinterpret_cast<const To*>(room.values);
}

inline namespace SLUICE_COMPILER {

/// The values of a signal whose bytes are `how.from`, in items of these dimensions. One axis is of channels.
template <class To>
expression<decoding_leaf<To>> decoded_values(const wire& stored, const decoding& how, const dims& sizes) {
  const std::string& name = port_of(stored).name;
  port seen = typed_port(name, how.from, sizes);
  seen.has_bins = sizes.rank() > 1;
  operand_list operands({stored.from, stored.output, std::make_shared<const port>(std::move(seen))});
  operands.apply(digest().add(to_string(how.from)).add(std::as_bytes(std::span(&how.scale, 1))), 1);
  return {{how}, operands, name};
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
