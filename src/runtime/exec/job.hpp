#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "plan/gaps.hpp"
#include "sluice/device/call.hpp"

namespace sluice::detail {

class lane;

/// The value of each parameter, in the order of the graph's changeable constants.
using parameter_values = std::vector<std::vector<std::byte>>;

/// What ends with a job.
enum class ending : std::uint8_t { nothing, range, stream };

/// Which summaries a job gives.
enum class summaries : std::uint8_t {
  nothing,
  of_lane,
  merged,  ///< Those of all the ranges so far, once this one has been merged into them.
};

/// One chunk's worth of work.
struct job {
  detail::lane* lane = nullptr;
  std::uint64_t sequence = 0;
  std::uint64_t position = 0;
  std::uint64_t count = 0;
  std::uint64_t owned_from = 0;  ///< Items before this position only warm the stages up.
  bool starts_afresh = false;
  ending ends = ending::nothing;
  summaries gives = summaries::nothing;
  std::uint64_t earlier_summaries = 0;
  bool fills_gap = false;                  ///< Its items are zeros that stand for those that were skipped or dropped.
  std::shared_ptr<const chunk_gaps> gaps;  ///< Null if no gap touches it.
  std::shared_ptr<const parameter_values> parameters;
  double born = 0;              ///< When its first item arrived.
  bool reads_in_place = false;  ///< Its inputs that have a `seam` are read in the caller's arrays.
  bool keeps_history = false;   ///< It still gives the lane their last items, for a checkpoint or the last job.
  bool concludes = false;       ///< It gives the merged summaries of a stream that has ended.

  [[nodiscard]] std::uint64_t end() const noexcept { return position + count; }
  [[nodiscard]] std::uint64_t first_owned() const noexcept { return std::clamp(owned_from, position, end()); }
};

/// Consecutive jobs without input: the zeros that stages must see for a gap, or one empty job for a snapshot or the
/// stream's end.
struct zero_jobs {
  job next;
  std::uint64_t left = 0;
  std::size_t most_items = 0;  ///< In one job.
  extent first_zeros;
  extent last_zeros;

  job take() {
    job taken = next;
    if (extent& rest = first_zeros.count != 0 ? first_zeros : last_zeros; rest.count != 0) {
      taken.position = rest.position;
      taken.count = std::min<std::uint64_t>(rest.count, most_items);
      rest = {taken.end(), rest.count - taken.count};
    }
    next.starts_afresh = false;
    ++next.sequence;
    --left;
    return taken;
  }
};

}  // namespace sluice::detail
