#include "runtime/exec/lane.hpp"

#include <fmt/core.h>

namespace sluice::detail {
namespace {

constexpr std::uint64_t last_position = std::uint64_t{1} << 63U;
// Stages that never forget see every zero of a gap, and this many would take them minutes.
constexpr std::uint64_t longest_filled_gap = std::uint64_t{1} << 44U;

void add_gap_to(std::vector<extent>& gaps, extent lost) {
  if (gaps.size() == 2 * lane_totals::most_gaps) gaps.erase(gaps.begin(), gaps.end() - lane_totals::most_gaps);
  gaps.push_back(lost);
}

}  // namespace

lane::lane(const execution_plan& plan, lane_memory* on_device, std::shared_ptr<const parameter_values> parameters)
    : plan_(plan),
      memory_(on_device),
      parameters_(std::move(parameters)),
      first_parameters_(parameters_),
      turns_(plan.turns) {
  for (int vertex = 0; vertex < std::ssize(plan.source->vertices); ++vertex) {
    if (const auto& make = plan.source->vertices[vertex].what->on_host.make) host_functions_[vertex] = make();
  }
  totals_.outputs.resize(plan.source->outputs.size());
}

void lane::start_at(std::uint64_t position, std::uint64_t owned_from) {
  position_ = plan_.independent ? owned_from : position;
  owned_from_ = owned_from;
  set_delivered(owned_from);
}

void lane::resume_at(std::uint64_t position, std::uint64_t gap, std::vector<std::uint64_t> outputs, bool has_state) {
  restored_ = has_state;
  start_at(position, position);
  gap_ = gap;
  resumed_outputs_ = std::move(outputs);
}

job lane::peek(std::uint64_t count, ending ends, bool summarizes, double born) {
  const bool has_results = count != 0 || ends == ending::stream;
  const std::uint64_t lead_in = has_results ? std::min<std::uint64_t>(plan_.lead_in, position_) : 0;
  return {.lane = this,
          .sequence = sequence_,
          .position = position_ - lead_in,
          .count = count + lead_in,
          .owned_from = plan_.independent ? position_ : owned_from_,
          .starts_afresh = plan_.independent || !has_state(),
          .ends = ends,
          .gives = !summarizes             ? summaries::nothing
                   : plan_.merges_ranges() ? summaries::merged
                                           : summaries::of_lane,
          .earlier_summaries = summaries_,
          .parameters = parameters_,
          .born = born};
}

void lane::take(const job& next) noexcept {
  ++sequence_;
  summaries_ += next.gives != summaries::nothing ? 1 : 0;
  position_ = next.end();
}

job lane::claim(std::uint64_t count, ending ends, bool summarizes, double born) {
  job next = peek(count, ends, summarizes, born);
  take(next);
  return next;
}

/// Stages with a finite memory cannot tell a long gap from its first and last few zeros.
bool lane::forgets() const {
  const graph& source = *plan_.source;
  return source.sequential.empty() &&
         std::ranges::all_of(source.edges, [](const edge& each) { return each.description.yield == yield::fixed; });
}

void lane::require_gap(std::uint64_t items) const {
  if (plan_.independent) throw usage_error("a run on several devices cannot drop or skip input; use overload::block");
  const std::uint64_t most = std::min(last_position - position_, forgets() ? last_position : longest_filled_gap) - gap_;
  if (items <= most) return;
  throw usage_error(fmt::format("a gap of {} items is too long: the most is {}{}", items, most,
                                items >= last_position ? "; was the count negative?" : ""));
}

void lane::add_gap(std::uint64_t items) {
  if (items == 0) return;
  const extent lost{position_ + gap_, items};
  gap_ += items;
  const std::lock_guard lock(totals_mutex_);
  totals_.dropped += items;
  if (totals_.gaps.empty() || totals_.gaps.back().position + totals_.gaps.back().count != lost.position) {
    return add_gap_to(totals_.gaps, lost);
  }
  totals_.gaps.back().count += items;
}

zero_jobs lane::claim_gap() {
  if (gap_ == 0) return {};
  const std::uint64_t reach = forgets() ? std::min(gap_, plan_.source->warm_up) : gap_;
  // The items before the gap are still owed their results, which need the first zeros.
  const std::uint64_t first = plan_.source->find_look_ahead() != nullptr ? reach : 0;
  const std::uint64_t last = std::min(gap_ - first, reach);
  const auto jobs_for = [&](std::uint64_t items) { return (items + plan_.slot_items - 1) / plan_.slot_items; };
  zero_jobs zeros{.next = peek(0, ending::nothing, false, host_seconds()),
                  .left = jobs_for(first) + jobs_for(last),
                  .most_items = plan_.slot_items,
                  .first_zeros = {position_, first},
                  .last_zeros = {position_ + gap_ - last, last}};
  zeros.next.gap_start = position_;
  sequence_ += zeros.left;
  position_ += std::exchange(gap_, 0);
  return zeros;
}

void lane::wait_for_turn(int turn, const job& work, const wait_policy& how) {
  turn_passed_.wait_in_line([&] { return is_turn_of(turn, work); }, how);
}

void lane::pass_turn(int turn, const job& work) {
  turns_[turn] = work.sequence + 1;
  turn_passed_.wake();
}

void lane::add_totals_to(lane_totals& all) const {
  const std::lock_guard lock(totals_mutex_);
  all.items += totals_.items;
  all.chunks += totals_.chunks;
  all.dropped += totals_.dropped;
  all.outputs.resize(totals_.outputs.size());
  for (std::size_t output = 0; output < all.outputs.size(); ++output) all.outputs[output] += totals_.outputs[output];
  for (const extent& lost : totals_.gaps) add_gap_to(all.gaps, lost);
  all.latencies.add(totals_.latencies);
}

std::vector<std::uint64_t> lane::output_positions() const {
  const graph& source = *plan_.source;
  std::vector<std::uint64_t> positions = resumed_outputs_;
  positions.resize(source.outputs.size());
  const std::lock_guard lock(totals_mutex_);
  for (std::size_t output = 0; output < positions.size(); ++output) {
    const yield kind = source.output(output).yield;
    if (kind == yield::fixed) positions[output] = source.clocks.count(source.output_clock(output), position_, false);
    if (kind == yield::records) positions[output] += totals_.outputs[output];
  }
  return positions;
}

std::size_t bytes_outside_gap(const graph& source, const job& work, std::size_t output, extent items) {
  const port& described = source.output(output);
  if (work.gap_start && described.yield == yield::fixed) {
    const int family = source.clocks[source.output_clock(output)].family;
    const std::uint64_t owed = source.clocks.count(family, *work.gap_start, false);
    items.count = std::min(items.count, owed - std::min(owed, items.position));
  }
  return items.count * described.item_bytes();
}

}  // namespace sluice::detail
