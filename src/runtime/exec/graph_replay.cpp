// When a slot's graph may be replayed, and how it is captured.
#include <fmt/core.h>

#include "runtime/exec/issuer.hpp"

namespace sluice::detail {

/// A graph is replayed while what it froze still holds. Any other job takes the same steps on streams, and the graph is
/// captured again once the new values have come twice running.
void issuer::run_graph(const operation& what, replay& kept, stream_id stream) {
  constexpr unsigned most_failed_captures = 3;
  const std::vector<std::uint64_t>& now = queues_.signature;
  if (!slot_.buffers.borrows) {
    sign(what);
    const bool worth_capturing = job_.count != 0 && (kept.graph.empty() || now == kept.previous);
    if (now != kept.frozen && worth_capturing && kept.failed_captures < most_failed_captures) capture(what, kept);
    kept.previous = now;
  }
  if (slot_.buffers.borrows || now != kept.frozen) {
    for (const step& each : what.inner) queue(each, queues_.streams, false);
    return;
  }
  device_.replay(kept.graph, stream);
  slot_.costs.uploaded_bytes += kept.uploaded_bytes;
  slot_.costs.downloaded_bytes += kept.downloaded_bytes;
}

/// Lists all that a capture would freeze.
void issuer::sign(const operation& what) {
  std::vector<std::uint64_t>& now = queues_.signature;
  now.clear();
  for (std::size_t clock = 0; clock < slot_.tallies.size(); ++clock) {
    const tally& items = slot_.tallies[clock];
    const std::uint64_t trails = slot_.tallies[plan_.source->clocks[clock].family].first - items.first;
    now.insert(now.end(), {trails, items.owned - items.first, items.end - items.first});
  }
  for (const int buffer : what.moving) {
    const std::byte* const data = slot_.buffers.addresses[buffer].data;
    now.push_back(reinterpret_cast<std::uintptr_t>(data));
    // A copy in a graph refers to the allocation itself. Replayed on a new one at the same address, it reads other
    // memory or crashes the driver.
    if (data != nullptr && plan_.buffers[buffer].home == home::caller) now.push_back(device_.allocation_number(data));
  }
}

void issuer::capture(const operation& what, replay& kept) {
  const std::lock_guard lock(executor_.capture_mutex_);
  const std::vector<stream_id> streams(executor_.capture_streams_.begin(), executor_.capture_streams_.end());
  const std::uint64_t uploaded = std::exchange(slot_.costs.uploaded_bytes, 0);
  const std::uint64_t downloaded = std::exchange(slot_.costs.downloaded_bytes, 0);
  try {
    const auto issue_steps = [&] {
      for (const step& each : what.inner) queue(each, streams, false);
    };
    kept.graph = {device_, blaming([&] { return title_of(what); }, job_.position,
                                   [&] { return device_.capture(streams.front(), issue_steps); })};
    kept.frozen = queues_.signature;
    kept.uploaded_bytes = slot_.costs.uploaded_bytes;
    kept.downloaded_bytes = slot_.costs.downloaded_bytes;
  } catch (const failure& broke) {
    // A stage may only have done something that a capture forbids, or another thread may have waited for the whole
    // device. If something is really broken, streams will say so.
    ++kept.failed_captures;
    if (executor_.notices_.empty()) {
      executor_.notices_.push_back(
          fmt::format("{} falls back to streams, as its capture failed: {}", broke.where, reason_of(broke.cause)));
    }
  }
  slot_.costs.uploaded_bytes = uploaded;
  slot_.costs.downloaded_bytes = downloaded;
}

}  // namespace sluice::detail
