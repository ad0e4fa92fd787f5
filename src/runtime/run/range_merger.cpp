#include "runtime/run/range_merger.hpp"

#include <utility>

#include "runtime/run/chunk_driver.hpp"

namespace sluice::detail {
namespace {

lane_memory& memory_of(slot& finished) {
  return finished.buffers.own_lane != nullptr ? *finished.buffers.own_lane : finished.work.lane->memory();
}

std::vector<std::byte> state_after(slot& finished, const carried_value& which) {
  return on_device(finished, [&] { return finished.owner->read_carried(memory_of(finished), which, 0); });
}

}  // namespace

range_merger::range_merger(run_context& run)
    : run_(run), held_back_(run.graph().outputs.size()), records_so_far_(run.graph().outputs.size()) {
  for (const carried_value& each : run.plan().carried) {
    if (each.vertex == none) continue;
    const stage& code = *run.graph().vertices[each.vertex].what;
    if (!std::holds_alternative<splits::by_merging>(code.split)) continue;
    merging_.push_back(&each);
    states_.push_back(code.state);
  }
}

void range_merger::merge(const std::vector<std::vector<std::byte>>& later, std::uint64_t position) {
  for (std::size_t index = 0; index < merging_.size(); ++index) {
    const vertex& at = run_.graph().vertices[merging_[index]->vertex];
    blaming([&] { return at.title(); }, position,
            [&] { std::get<splits::by_merging>(at.what->split).merge(states_[index].data(), later[index].data()); });
  }
}

void range_merger::check_what_is_forgotten(slot& finished) const {
  for (const carried_value& each : run_.plan().carried) {
    if (each.vertex == none) continue;
    const vertex& at = run_.graph().vertices[each.vertex];
    const auto* const forgets = std::get_if<splits::by_forgetting>(&at.what->split);
    if (forgets == nullptr || !forgets->check) continue;
    const std::vector<std::byte> state = state_after(finished, each);
    blaming([&] { return at.title(); }, finished.work.owned_from, [&] { forgets->check(state); });
  }
}

void range_merger::add(slot& finished) {
  const job& work = finished.work;
  if (run_.plan().independent || work.ends != ending::nothing) {
    if (work.ends != ending::stream) check_what_is_forgotten(finished);
    std::vector<std::vector<std::byte>> later;
    later.reserve(merging_.size());
    for (const carried_value* each : merging_) later.push_back(state_after(finished, *each));
    merge(later, work.owned_from);
  }
  for (std::size_t output = 0; output < finished.results.chunks.size(); ++output) {
    if (run_.graph().output(output).yield != yield::records) continue;
    finished.results.chunks[output] =
        continue_records(output, finished.results.chunks[output], work.ends != ending::nothing,
                         finished.results.spills[output].stitched);
  }
  if (work.gives == summaries::merged && !merging_.empty()) summarize(finished);
}

/// The summaries come from one more job on the merged states, which has no input.
void range_merger::summarize(slot& idle) {
  const graph& source = run_.graph();
  on_device(idle, [&] {
    auto merged = states_.begin();
    for (const carried_value& each : run_.plan().carried) {
      if (each.vertex == none) continue;
      const bool merges = std::ranges::count(merging_, &each) != 0;
      idle.owner->write_carried(memory_of(idle), each, 0,
                                merges ? *merged++ : source.vertices[each.vertex].what->state);
    }
  });
  const job own = idle.work;
  const std::vector<tally> own_tallies = idle.tallies;
  const std::vector<any_chunk> own_results = idle.results.chunks;
  idle.work = {.lane = own.lane,
               .sequence = own.sequence + 1,
               .position = own.end(),
               .gives = summaries::of_lane,
               .parameters = own.parameters,
               .born = own.born,
               .concludes = own.ends == ending::stream};
  idle.owner->issue(idle, run_.waits());
  fetch_results(run_, idle);
  for (std::size_t output = 0; output < idle.results.chunks.size(); ++output) {
    if (source.output(output).yield != yield::summary) idle.results.chunks[output] = own_results[output];
  }
  idle.work = own;
  idle.tallies = own_tallies;
}

any_chunk range_merger::continue_records(std::size_t output, any_chunk records, bool last,
                                         std::vector<std::byte>& storage) {
  const std::size_t item_bytes = run_.graph().output(output).item_bytes();
  const int producer = run_.graph().edges[run_.graph().outputs[output]].producer;
  if (const auto* joins = std::get_if<splits::by_stitching>(&run_.graph().vertices[producer].what->split)) {
    std::span<const std::byte> fresh(records.data, records.bytes);
    storage = std::exchange(held_back_[output], {});
    if (!storage.empty() && !fresh.empty() && joins->stitch(storage.data(), fresh.data())) {
      fresh = fresh.subspan(item_bytes);
    }
    storage.insert(storage.end(), fresh.begin(), fresh.end());
    if (!last && !storage.empty()) {
      held_back_[output].assign(storage.end() - static_cast<std::ptrdiff_t>(item_bytes), storage.end());
      storage.resize(storage.size() - item_bytes);
    }
    records = {storage.data(), storage.size()};
  }
  records.position = records_so_far_[output];
  records_so_far_[output] += records.bytes / item_bytes;
  return records;
}

}  // namespace sluice::detail
