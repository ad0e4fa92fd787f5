#pragma once

#include <cstddef>
#include <span>

namespace sluice::net::detail {

/// `from` holds the frames of one part after another. `to` gets a frame of each part in turn, and must not overlap it.
void turn_corner(std::span<const std::byte> from, std::byte* to, std::size_t parts, std::size_t frame_bytes);

}  // namespace sluice::net::detail
