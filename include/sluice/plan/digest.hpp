#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "sluice/plan/port.hpp"

namespace sluice::detail {

/// A 64-bit summary of all that was added, in its order. Checkpoints store these, so the same additions must give the
/// same value in every release.
class digest {
 public:
  digest& add(std::span<const std::byte> bytes);
  digest& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  digest& add(std::initializer_list<std::uint64_t> numbers) { return add(std::as_bytes(std::span(numbers))); }
  digest& add(const digest& other) { return add({other.value}); }
  digest& add(const dims& sizes) { return add(std::as_bytes(std::span(sizes.begin(), sizes.end()))); }
  /// Its type and its form, without its name.
  digest& add(const port& signal);

  /// The name of a type, as `std::type_info` gives it. Where a lambda stands in its program does not count, and nor
  /// does the namespace of one of sluice's own types.
  digest& add_type(const char* mangled_name);
  /// The bytes of an object whose `used` are not zero. With `may_point`, aligned words that are addresses in this
  /// process are left out too.
  digest& add_object(std::span<const std::byte> bytes, const std::byte* used, bool may_point);

  bool operator==(const digest&) const = default;

  std::uint64_t value = 0;
};

/// One step of what a stage computes, in postfix order. It is the same whether or not maps are fused into the stage.
struct definition_step {
  /// In place of a count: the step is the stage's next operand.
  static constexpr unsigned operand = ~0U;

  digest what;
  unsigned arguments = operand;  ///< How many earlier results it takes.
};

}  // namespace sluice::detail
