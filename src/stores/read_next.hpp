#pragma once

#include <algorithm>
#include <vector>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::stores::detail {

/// `source::read` for a source with random access. It moves `position` on.
inline std::optional<std::size_t> read_next(source& from, std::uint64_t& position, std::span<std::byte> into) {
  const std::uint64_t left = from.size().value_or(0) - position;
  if (left == 0) return std::nullopt;
  into = into.first(std::min<std::uint64_t>(into.size(), left));
  from.read_at(position, into);
  position += into.size();
  return into.size();
}

/// `source::read_at` for an array whose `read_values(first, into)` gives only whole values.
template <class Array>
void read_bytes_at(Array& values, std::size_t value_bytes, std::uint64_t offset, std::span<std::byte> into) {
  while (!into.empty()) {
    const std::size_t skip = offset % value_bytes;
    std::size_t count = into.size() - into.size() % value_bytes;
    if (skip == 0 && count != 0) {
      values.read_values(offset / value_bytes, into.first(count));
    } else {
      std::vector<std::byte> value(value_bytes);
      values.read_values(offset / value_bytes, value);
      count = std::min(into.size(), value_bytes - skip);
      std::copy_n(value.data() + skip, count, into.data());
    }
    offset += count;
    into = into.subspan(count);
  }
}

}  // namespace sluice::stores::detail
