#include <fmt/core.h>

#include "parts/formats.hpp"
#include "ready.hpp"
#include "support/text.hpp"

namespace sluice::ready {

void require_one_frame(std::uint64_t input_items, std::size_t frame_items) {
  if (input_items >= frame_items) return;
  throw error(fmt::format("the input has {}, fewer than one frame of {}; give a smaller --fft",
                          counted(input_items, "sample"), frame_items));
}

std::vector<std::string> job::check_length(std::uint64_t input_items) const {
  const auto [length, hop, frames_per_row] = framing;
  if (length == 0) return {};
  require_one_frame(input_items, length);
  std::vector<std::string> unused;
  if (const std::uint64_t spare = (input_items - length) % hop; spare != 0) {
    unused.push_back(fmt::format("{} left over after the last whole frame", counted(spare, "sample")));
  }
  const std::uint64_t frames = (input_items - length) / hop + 1;
  if (frames_per_row != 0 && frames % frames_per_row != 0) {
    unused.push_back(fmt::format("dropped a partial row of {}; a row takes {}",
                                 counted(frames % frames_per_row, "frame"), frames_per_row));
  }
  return unused;
}

}  // namespace sluice::ready
