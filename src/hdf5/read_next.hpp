#pragma once

#include <algorithm>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::hdf5::detail {

/// `source::read` for a source with random access. It moves `position` on.
inline std::optional<std::size_t> read_next(source& from, std::uint64_t& position, std::span<std::byte> into) {
  const std::uint64_t left = from.size().value_or(0) - position;
  if (left == 0) return std::nullopt;
  into = into.first(std::min<std::uint64_t>(into.size(), left));
  from.read_at(position, into);
  position += into.size();
  return into.size();
}

}  // namespace sluice::hdf5::detail
