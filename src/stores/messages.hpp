#pragma once

// What the messages of all stores have in common.

#include <string>

#include "stores/chunk_grid.hpp"

namespace sluice::stores::detail {

/// Throws `error` with the line `about: reason`, made printable.
[[noreturn]] void fail(const std::string& about, const std::string& reason);

/// For a code from `file_descriptor`.
std::string reason_for(int code);

/// As NumPy prints it.
std::string to_string(const extents& shape);

/// A chunk's frames, such as `frame 12`. They are numbered from `first_frame` in the stream.
std::string name_chunk(const chunk_grid& grid, std::uint64_t chunk, std::uint64_t first_frame = 0);

}  // namespace sluice::stores::detail
