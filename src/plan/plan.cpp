#include "plan/plan.hpp"

#include <algorithm>

#include "plan/tuning.hpp"

namespace sluice::detail {
namespace {

/// Whether `holds` for the signal of any input that has a seam.
template <class Holds>
bool any_with_seam(const execution_plan& plan, const Holds& holds) {
  for (std::size_t input = 0; input < plan.inputs.size(); ++input) {
    if (plan.inputs[input].seam && holds(plan.source->edges[plan.source->inputs[input]])) return true;
  }
  return false;
}

}  // namespace

std::vector<region> operation::touched() const {
  std::vector<region> all = regions;
  all.insert(all.end(), viewed.begin(), viewed.end());
  for (const region& part : {scratch, state, in_extent, out_extent, records, absent}) {
    if (part) all.push_back(part);
  }
  return all;
}

bool execution_plan::starts_with_seam() const {
  const auto reads_before_stream = [&](int reader) {
    const stage& what = forms[reader].code != nullptr ? *forms[reader].code : *source->vertices[reader].what;
    return what.edge != sluice::edge::zero || (what.history != 0 && !what.launches.needs_no_zeros);
  };
  return any_with_seam(*this,
                       [&](const auto& signal) { return std::ranges::any_of(signal.readers, reads_before_stream); });
}

bool execution_plan::pads_seam() const {
  return any_with_seam(*this, [](const auto& signal) { return signal.padding != 0; });
}

unsigned execution_plan::driver_depth() const noexcept {
  // A watched job must be attended to its end, or a slow sink would count against it. A job that waits for the spare
  // slot must not wait behind one that another driver holds.
  const bool attends = asked.timing == timing::watchdog || independent || (spare_slots() != 0 && drivers > 1);
  return attends ? 1 : std::max(1U, slots / drivers);
}

unsigned execution_plan::threads() const noexcept {
  const auto in_pieces = [](const auto& each) { return each.route == route::pieces; };
  const bool stages =
      stages_in_pieces && (std::ranges::any_of(inputs, in_pieces) || std::ranges::any_of(outputs, in_pieces));
  return stages && asked.front_end == front_end::run ? asked.threads.value_or(stagers) : drivers;
}

std::size_t execution_plan::pinned_bytes() const noexcept {
  return slots * slot_pinned_bytes + std::size_t{stagers} * tuning::pieces_per_stager * piece_bytes;
}

std::size_t execution_plan::device_bytes() const noexcept {
  return slots * slot_device_bytes + lanes() * lane_bytes + shared_bytes;
}

bool execution_plan::needs_host() const {
  const auto is_staged = [](const auto& each) { return each.route != route::direct; };
  return merges_ranges() || extents != none || !faulting.empty() || std::ranges::any_of(inputs, is_staged) ||
         std::ranges::any_of(outputs, is_staged) || source->find_host_stage() != nullptr ||
         std::ranges::any_of(steps, [](const step& each) { return !each.host_waits.empty(); });
}

}  // namespace sluice::detail
