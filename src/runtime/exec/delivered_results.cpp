#include "runtime/exec/delivered_results.hpp"

#include <algorithm>

namespace sluice::detail {

void delivered_results::add(std::size_t output, const any_chunk& result, const chunk_gaps* gaps) {
  kept& to = outputs_[output];
  const std::size_t item_bytes = source_->output(output).item_bytes();
  const extent all{result.position, result.bytes / item_bytes};
  for (const extent each :
       outside(gaps != nullptr ? gaps->edges[source_->outputs[output]].lost : std::span<const extent>(), all)) {
    if (!to.stretches.empty() && to.stretches.back().items.end() == each.position) {
      to.stretches.back().items.count += each.count;
    } else {
      to.stretches.push_back({each, to.bytes + (each.position - all.position) * item_bytes});
    }
  }
  to.bytes += result.bytes;
  to.end = all.end();
}

std::uint64_t delivered_results::items(std::size_t output) const {
  std::uint64_t all = 0;
  for (const stretch& each : outputs_[output].stretches) all += each.items.count;
  return all;
}

std::size_t delivered_results::calls() const {
  std::size_t most = 0;
  for (const kept& each : outputs_) most = std::max(most, each.stretches.size());
  return most;
}

any_chunk delivered_results::in_call(std::size_t call, std::size_t output, const std::byte* data) const {
  const kept& from = outputs_[output];
  if (call >= from.stretches.size()) return {data, 0, from.end};
  const auto [items, offset_bytes] = from.stretches[call];
  return {data + offset_bytes, items.count * source_->output(output).item_bytes(), items.position};
}

}  // namespace sluice::detail
