#include "plan/traffic.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

double items_per_input(const graph& source, int clock) {
  if (clock == 0) return 1;
  const signal_clock& at = source.clocks[clock];
  const double parent = items_per_input(source, at.parent);
  switch (at.yield()) {
    case yield::summary: return 0;
    case yield::records:
      return parent * static_cast<double>(at.most_records.records) / static_cast<double>(at.most_records.items);
    case yield::fixed: break;
  }
  return parent * at.rate.out / static_cast<double>(at.rate.in);
}

double bytes_per_input(const graph& source, const edge& signal) {
  return items_per_input(source, signal.clock) * static_cast<double>(signal.description.item_bytes());
}

}  // namespace

traffic::traffic(const graph& source, const request& asked, const std::vector<stage_form>& forms) {
  for (const edge& each : source.edges) {
    if (each.producer != none && forms[each.producer].code == nullptr) continue;
    worst_case += bytes_per_input(source, each);
    if (each.description.yield != yield::fixed) continue;
    signals += bytes_per_input(source, each);
    reach = std::max(reach, static_cast<std::size_t>(std::min(
                                static_cast<double>(each.history) / items_per_input(source, each.clock), 0x1p36)));
  }
  const auto add_side = [&](const std::vector<int>& edges, const std::vector<location>& locations,
                            const std::map<std::size_t, frame_sizes>& compressed) {
    double widest = 0;
    double all = 0;
    double crossing = 0;
    for (std::size_t index = 0; index < edges.size(); ++index) {
      const edge& signal = source.edges[edges[index]];
      if (signal.description.yield != yield::fixed) continue;
      double bytes = bytes_per_input(source, signal);
      location at = locations[index];
      if (const auto frame = compressed.find(index); frame != compressed.end()) {
        bytes *=
            static_cast<double>(frame->second.usual_packed_bytes) / static_cast<double>(frame->second.decoded_bytes);
        at = location::pageable;
      }
      widest = std::max(widest, bytes);
      all += bytes;
      if (at != location::device && at != location::left_on_device) crossing += bytes;
      if (at == location::pageable) pageable += bytes;
      if (at == location::in_order) in_order += bytes;
    }
    ends = std::max(ends, all);
    link = std::max(link, crossing);
    return widest;
  };
  widest_input = add_side(source.inputs, asked.inputs, asked.compressed);
  add_side(source.outputs, asked.outputs, {});
}

}  // namespace sluice::detail
