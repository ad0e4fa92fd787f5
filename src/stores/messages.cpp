#include "stores/messages.hpp"

#include <fmt/format.h>

#include <system_error>

#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::stores::detail {

void fail(const std::string& about, const std::string& reason) {
  constexpr std::size_t most_characters = 2000;
  throw error(printable(about + ": " + reason, most_characters));
}

std::string reason_for(int code) {
  return code == ENODATA ? "the file ends too early" : std::generic_category().message(code);
}

std::string to_string(const extents& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string name_chunk(const chunk_grid& grid, std::uint64_t chunk, std::uint64_t first_frame) {
  const box held = grid.box_of(chunk);
  const auto frames = [&](std::uint64_t first) {
    return held.size[0] == 1 ? fmt::format("frame {}", first)
                             : fmt::format("frames {} to {}", first, first + held.size[0] - 1);
  };
  std::string name = frames(first_frame + held.start[0]);
  if (first_frame != 0) name += fmt::format(" (its own {})", frames(held.start[0]));
  return (grid.layer_chunks() > 1 ? "a chunk of " : held.size[0] > 1 ? "the chunk of " : "") + name;
}

}  // namespace sluice::stores::detail
