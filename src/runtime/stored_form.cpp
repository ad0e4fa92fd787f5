#include "sluice/runtime/stored_form.hpp"

#include <algorithm>
#include <bit>

namespace sluice {

std::optional<frame_sizes> joined_sizes(std::span<const framed_part> parts) {
  std::vector<framed_part> filled;
  std::ranges::copy_if(parts, std::back_inserter(filled), [](const framed_part& each) { return each.bytes != 0; });
  if (filled.empty() || !filled.front().frames) return std::nullopt;
  frame_sizes joined = *filled.front().frames;
  if (filled.size() == 1) return joined;

  std::size_t usual_bytes = 0;
  for (const framed_part& each : filled) {
    if (!each.frames || each.frames->codec != joined.codec || each.frames->decoded_bytes != joined.decoded_bytes ||
        each.frames->most_packed_bytes != joined.most_packed_bytes ||
        each.frames->scratch_bytes != joined.scratch_bytes) {
      return std::nullopt;
    }
    usual_bytes += each.frames->usual_packed_bytes;
    joined.joints = std::max(joined.joints, each.frames->joints);
    joined.joint_span = std::min(joined.joint_span, each.frames->joint_span);
    if (&each == &filled.front() || &each == &filled.back()) continue;
    joined.joint_span = std::min(joined.joint_span, std::bit_floor(each.bytes));
  }
  if (joined.joint_span < joined.decoded_bytes / 4) return std::nullopt;
  joined.joints = 2 * joined.joints + 1;  // A stretch of that span meets two parts at most, with their own joints.
  joined.usual_packed_bytes = usual_bytes / filled.size();
  return joined;
}

}  // namespace sluice
