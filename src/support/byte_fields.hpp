#pragma once

// The fields of checkpoints and of partial results: little-endian 64-bit numbers, and bytes.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sluice/error.hpp"

namespace sluice::detail {

static_assert(std::endian::native == std::endian::little);

struct field_writer {
  void put(std::span<const std::byte> more) {
    bytes.resize(bytes.size() + more.size());
    std::ranges::copy_backward(more, bytes.end());
  }
  void put_number(std::uint64_t number) { put(std::as_bytes(std::span(&number, 1))); }
  /// The length, and then the bytes.
  void put_counted(std::span<const std::byte> more) {
    put_number(more.size());
    put(more);
  }
  void put_text(const std::string& text) { put_counted(std::as_bytes(std::span(text))); }

  std::vector<std::byte> bytes;
};

class field_reader {
 public:
  /// Reading past the end throws `usage_error` with `refusal`.
  field_reader(std::span<const std::byte> bytes, std::string refusal) : rest_(bytes), refusal_(std::move(refusal)) {}

  /// A copy, so that it is aligned for any stage.
  std::vector<std::byte> take(std::uint64_t bytes) {
    require(bytes <= rest_.size());
    const auto taken = std::exchange(rest_, rest_.subspan(bytes)).first(bytes);
    return {taken.begin(), taken.end()};
  }
  std::uint64_t take_number() {
    std::uint64_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }
  std::vector<std::byte> take_counted() { return take(take_number()); }
  std::string take_text() {
    const std::vector<std::byte> text = take_counted();
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

  [[nodiscard]] bool is_at_end() const noexcept { return rest_.empty(); }
  void require(bool holds) const {
    if (!holds) throw usage_error(refusal_);
  }

 private:
  std::span<const std::byte> rest_;
  std::string refusal_;
};

}  // namespace sluice::detail
