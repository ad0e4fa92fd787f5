#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace sluice::net::detail {

/// The slots that a run has lent, and which bytes of the stream belong in them.
///
/// That is known only from a read into the first of them, since a wrapper may skip bytes, hold some back, or read into
/// memory of its own. Offsets count the stream's bytes.
class slot_loans {
 public:
  void lend(std::span<const std::span<std::byte>> areas, std::uint64_t next_offset) {
    areas_.assign(areas.begin(), areas.end());
    if (first_offset_) first_offset_ = next_offset;
  }

  void clear() {
    areas_.clear();
    first_offset_.reset();
  }

  /// Takes note of a read. Returns false if it goes elsewhere than expected, so that what lies in the slots is
  /// misplaced.
  bool follow(std::span<std::byte> into, std::uint64_t offset) {
    if (first_offset_) {
      if (rest_from(offset).data() != into.data()) first_offset_.reset();
      return in_use();
    }
    if (!areas_.empty() && into.size() <= areas_[0].size() && into.data() == areas_[0].last(into.size()).data())
      first_offset_ = offset - (areas_[0].size() - into.size());
    return true;
  }

  [[nodiscard]] bool in_use() const { return first_offset_.has_value(); }

  /// From the place of that byte to the end of its slot; empty if it has no place.
  [[nodiscard]] std::span<std::byte> rest_from(std::uint64_t offset) const {
    if (!first_offset_) return {};
    offset -= *first_offset_;
    for (const std::span<std::byte> area : areas_) {
      if (offset < area.size()) return area.subspan(offset);
      offset -= area.size();
    }
    return {};
  }

 private:
  std::vector<std::span<std::byte>> areas_;
  std::optional<std::uint64_t> first_offset_;  // Modulo 2^64, since a slot may start before the stream does.
};

}  // namespace sluice::net::detail
