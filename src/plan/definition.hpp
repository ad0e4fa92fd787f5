#pragma once

// What a pipeline was defined as, whatever was fused.

#include "plan/graph.hpp"

namespace sluice::detail {

/// Something that a lane carries from chunk to chunk: a signal's history or a stage's state.
struct carried_part {
  std::size_t bytes = 0;
  digest of;  ///< The definition of that signal or stage.
};

struct definition_digests {
  explicit definition_digests(const graph& source);

  digest whole;
  std::vector<carried_part> carried;  ///< In the order of every plan's list.
};

/// The fingerprint in checkpoints of version 1, which describes the stages as they were lowered.
std::uint64_t first_fingerprint(const graph& source);

/// Throws `usage_error` if a change of this parameter would reach other items than it does without fusion.
void require_changeable_midway(const graph& source, const constant& which);

}  // namespace sluice::detail
