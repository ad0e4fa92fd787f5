#include "inspect/bars.hpp"

#include <algorithm>
#include <map>

#include "inspect/words.hpp"
#include "sluice/inspect/timeline.hpp"

namespace sluice::inspect {
namespace detail {

std::vector<bar> bars_of(const report& run) {
  std::vector<bar> bars;
  bars.reserve(run.timeline.size());
  for (const interval& each : run.timeline) bars.push_back({each});
  std::ranges::stable_sort(bars, {}, &bar::end);
  std::map<std::pair<unsigned, std::size_t>, double> link_free_at;  // For each device and direction.
  for (bar& each : bars) {
    if (!is_copy(run.parts.at(each.part))) continue;
    double& free_at = link_free_at.try_emplace({each.device, each.part}, each.start).first->second;
    each.queued_seconds = std::max(0.0, free_at - each.start);
    each.start = std::max(each.start, free_at);
    free_at = each.end;
  }
  std::ranges::stable_sort(bars, {}, &bar::start);
  return bars;
}

}  // namespace detail

namespace {

using detail::bar;

bool is_three_way(const report& run, const std::vector<const bar*>& under_way) {
  const auto any = [&](part::kind what, const auto& fits) {
    return std::ranges::any_of(
        under_way, [&](const bar* each) { return run.parts[each->part].what == what && fits(each->chunk); });
  };
  return any(part::kind::upload, [&](std::uint64_t up) {
    return any(part::kind::download, [&](std::uint64_t down) {
      return up != down && any(part::kind::stage, [&](std::uint64_t kernel) { return kernel != up && kernel != down; });
    });
  });
}

}  // namespace

double three_way_seconds(const report& run) {
  const std::vector<bar> bars = detail::bars_of(run);
  std::vector<double> edges;
  for (const bar& each : bars) edges.insert(edges.end(), {each.start, each.end});
  std::ranges::sort(edges);

  double seconds = 0;
  std::vector<const bar*> under_way;
  auto next = bars.begin();
  for (std::size_t edge = 0; edge + 1 < edges.size(); ++edge) {
    const double now = edges[edge];
    for (; next != bars.end() && next->start <= now; ++next) {
      if (!next->on_host) under_way.push_back(&*next);
    }
    std::erase_if(under_way, [&](const bar* each) { return each->end <= now; });
    if (is_three_way(run, under_way)) seconds += edges[edge + 1] - now;
  }
  return seconds;
}

}  // namespace sluice::inspect
