#pragma once

#include "plan/plan.hpp"

namespace sluice::detail {

/// The bytes that a pipeline moves for each input item, by which its schedule is chosen. Records and summaries do not
/// count, since only their true size crosses the link. A compressed input counts as it is stored, except among the
/// signals.
struct traffic {
  traffic(const graph& source, const request& asked, const std::vector<stage_form>& forms);

  double ends = 0;  ///< The larger of all inputs and all outputs, wherever they lie.
  double widest_input = 0;
  double signals = 0;     ///< All the signals of fixed rate that are stored.
  double worst_case = 0;  ///< The same with every record that there could be.
  double link = 0;        ///< The larger of what goes up and what comes down.
  double pageable = 0;    ///< To and from ordinary memory or files.
  double in_order = 0;    ///< To and from what takes its chunks whole and in order.
  std::size_t reach = 0;  ///< The most input items that a stage reads around its chunk.

  /// Whether the host must copy so much that one thread would not keep up.
  [[nodiscard]] bool is_bulk(double bytes) const { return bytes > ends / 16; }
};

}  // namespace sluice::detail
