#include "ready.hpp"
#include "support/text.hpp"

namespace sluice::ready {

std::vector<std::string> job::check_length(std::uint64_t input_items) const {
  const auto [length, hop, frames_per_row] = framing;
  if (length == 0) return {};
  if (input_items < length) {
    throw error("the input has " + counted(input_items, "sample") + ", fewer than one frame of " +
                std::to_string(length) + "; give a smaller --fft");
  }
  std::vector<std::string> unused;
  if (const std::uint64_t spare = (input_items - length) % hop; spare != 0) {
    unused.push_back(counted(spare, "sample") + " left over after the last whole frame");
  }
  const std::uint64_t frames = (input_items - length) / hop + 1;
  if (frames_per_row != 0 && frames % frames_per_row != 0) {
    unused.push_back("dropped a partial row of " + counted(frames % frames_per_row, "frame") + "; a row takes " +
                     std::to_string(frames_per_row));
  }
  return unused;
}

}  // namespace sluice::ready
