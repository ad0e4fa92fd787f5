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

void lane::resume_at(std::uint64_t position, std::uint64_t gap, std::vector<std::uint64_t> outputs, bool has_state,
                     std::shared_ptr<const chunk_gaps> latest_gaps) {
  latest_gaps_ = std::move(latest_gaps);
  restored_ = has_state;
  start_at(position, position);
  gap_ = gap;
  resumed_outputs_ = std::move(outputs);
}

job lane::peek(std::uint64_t count, ending ends, bool summarizes, double born) {
  const bool has_results = count != 0 || ends == ending::stream;
  const std::uint64_t lead_in = has_results ? std::min<std::uint64_t>(plan_.lead_in, position_) : 0;
  const extent items{position_ - lead_in, count + lead_in};
  return {.lane = this,
          .sequence = sequence_,
          .position = items.position,
          .count = items.count,
          .owned_from = plan_.independent ? position_ : owned_from_,
          .starts_afresh = plan_.independent || !has_state(),
          .ends = ends,
          .gives = !summarizes             ? summaries::nothing
                   : plan_.merges_ranges() ? summaries::merged
                                           : summaries::of_lane,
          .earlier_summaries = summaries_,
          .gaps = latest_gaps_ || !losses_.empty()
                      ? follow_gaps(*plan_.source, latest_gaps_.get(), losses_, items, ends == ending::stream)
                      : nullptr,
          .parameters = parameters_,
          .born = born};
}

void lane::take(const job& next) noexcept {
  ++sequence_;
  summaries_ += next.gives != summaries::nothing ? 1 : 0;
  position_ = next.end();
  if (!plan_.independent) latest_gaps_ = next.gaps;
  for (stretches& each : losses_) {
    std::erase_if(each, [&](extent lost) { return lost.end() + plan_.lead_in <= position_; });
  }
  if (std::ranges::all_of(losses_, &stretches::empty)) losses_.clear();
}

job lane::claim(std::uint64_t count, ending ends, bool summarizes, double born) {
  job next = peek(count, ends, summarizes, born);
  take(next);
  return next;
}

void lane::require_gap(std::uint64_t items) const {
  if (plan_.independent) throw usage_error("a run on several devices cannot drop or skip input; use overload::block");
  const std::uint64_t longest = plan_.source->gap_margin ? last_position : longest_filled_gap;
  const std::uint64_t most = std::min(last_position - position_, longest) - gap_;
  if (items <= most) return;
  throw usage_error(fmt::format("a gap of {} items is too long: the most is {}{}", items, most,
                                items >= last_position ? "; was the count negative?" : ""));
}

void lane::count_gap(extent absent) {
  const std::lock_guard lock(totals_mutex_);
  totals_.dropped += absent.count;
  if (totals_.gaps.empty() || totals_.gaps.back().end() != absent.position) {
    return add_gap_to(totals_.gaps, absent);
  }
  totals_.gaps.back().count += absent.count;
}

void lane::add_gap(std::uint64_t items) {
  if (items != 0) count_gap({position_ + std::exchange(gap_, gap_ + items), items});
}

void lane::add_losses(std::span<const stretches> of_inputs) {
  stretches of_any;
  for (const stretches& each : of_inputs) of_any = united(of_any, each);
  if (of_any.empty()) return;
  losses_.resize(of_inputs.size());
  for (std::size_t input = 0; input < losses_.size(); ++input)
    losses_[input] = united(losses_[input], of_inputs[input]);
  for (const extent each : within(of_any, {std::max(position_, owned_from_), last_position})) count_gap(each);
}

// The first zeros complete the results that are owed from before the gap, and the last ones are the history of what
// follows it.
zero_jobs lane::claim_gap() {
  if (gap_ == 0) return {};
  const graph& source = *plan_.source;
  const std::uint64_t first = std::min(gap_, source.gap_margin.value_or(gap_));
  const std::uint64_t last = std::min(gap_ - first, first);
  const auto jobs_for = [&](std::uint64_t items) { return (items + plan_.slot_items - 1) / plan_.slot_items; };
  zero_jobs zeros{.next = peek(0, ending::nothing, false, host_seconds()),
                  .left = jobs_for(first) + jobs_for(last),
                  .most_items = plan_.slot_items,
                  .first_zeros = {position_, first},
                  .last_zeros = {position_ + gap_ - last, last}};
  const extent all{position_, gap_};
  latest_gaps_ = follow_gaps(source, latest_gaps_.get(), std::vector(source.inputs.size(), stretches{all}), all, false);
  zeros.next.fills_gap = true;
  zeros.next.gaps = latest_gaps_;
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

}  // namespace sluice::detail
