#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "plan/helper_stages.hpp"
#include "runtime/exec/executor.hpp"

namespace sluice::detail {

/// Walks a plan's steps for one job, and queues them on the device.
class issuer {
 public:
  issuer(executor& on, slot& next, const wait_policy& how, job_end end)
      : executor_(on),
        plan_(on.plan_),
        device_(on.device()),
        slot_(next),
        queues_(next.queues),
        job_(next.work),
        how_(how),
        unmarked_(end == job_end::marked) {}

  void run() {
    slot_.status.start_issuing(job_);
    const parallel_width_scope width(plan_.parallel_threads);
    if (queues_.arguments.stop != how_.stop) queues_.arguments.stop = how_.stop;
    queues_.timed.clear();
    count_items();
    if (plan_.lane_bytes != 0) lend_lane();
    write_descriptors();
    for (const step& each : plan_.steps) take(each);
    if (unmarked_) executor_.mark(slot_);
    slot_.status.end_issuing();
  }

 private:
  void count_items() {
    const clock_set& clocks = plan_.source->clocks;
    slot_.tallies[0] = {job_.position, job_.first_owned(), job_.end()};
    for (std::size_t index = 1; index < clocks.size(); ++index) {
      const signal_clock& clock = clocks[index];
      const tally& parent = slot_.tallies[clock.parent];
      const tally& other = slot_.tallies[std::max(clock.other, 0)];
      tally& own = slot_.tallies[index];
      switch (clock.yield()) {
        case yield::fixed:
          own = {clock.count(parent.first, other.first, false), clock.count(parent.owned, other.owned, false),
                 clock.count(parent.end, other.end, job_.ends == ending::stream)};
          break;
        case yield::records: own = {0, 0, clock.most_records.for_chunk(parent.end - parent.owned)}; break;
        case yield::summary: own = {0, 0, job_.gives == summaries::of_lane ? 1U : 0U}; break;
      }
    }
  }

  void lend_lane() {
    std::byte* const base =
        (slot_.buffers.own_lane != nullptr ? *slot_.buffers.own_lane : job_.lane->memory()).bytes.data();
    for (std::size_t index = 0; index < plan_.buffers.size(); ++index) {
      if (plan_.buffers[index].home == home::lane)
        slot_.buffers.addresses[index].data = base + plan_.buffers[index].offset;
    }
  }

  void write_pinned(int buffer, std::size_t offset, const void* from, std::size_t bytes) {
    if (bytes == 0) return;
    device_.host_access({slot_.buffers.addresses[buffer].data + offset, bytes, true}, "the host");
    std::memcpy(slot_.buffers.addresses[buffer].data + offset, from, bytes);
  }

  /// Writes what kernels read about the job, in place of arguments that a graph would freeze.
  void write_descriptors() {
    for (std::size_t clock = 0; plan_.extents != none && clock < slot_.tallies.size(); ++clock) {
      const extent items = slot_.tallies[clock].of(coverage::all);
      write_pinned(plan_.extents, clock * sizeof items, &items, sizeof items);
    }
    stale_ = queues_.parameters != job_.parameters;
    if (!stale_) return;
    executor_.await(slot_, how_);  // A run that was only enqueued may still be reading the old values.
    for (std::size_t index = 0; index < plan_.parameters.size(); ++index) {
      const std::vector<std::byte>& value = (*job_.parameters)[index];
      write_pinned(plan_.parameters[index].buffer, 0, value.data(), value.size());
    }
    queues_.parameters = job_.parameters;
  }

  template <class Body>
  void as_part_of(const step& next, Body body, bool waits_for_turn = false) {
    const operation* const what = plan_.operation_of(next);
    slot_.status.reach(next.operation, waits_for_turn);
    blaming([&] { return what != nullptr ? title_of(*what) : "ordering the streams"; }, job_.position, body);
  }

  /// The turn orders the issuing threads, so that the previous chunk has recorded the event that this one waits for.
  void take(const step& next) {
    const operation* const what = plan_.operation_of(next);
    for (const int event : next.host_waits) {
      as_part_of(next, [&] { poll_until([&](bool) { return device_.done(queues_.events[event], true); }, how_); });
    }
    if (what != nullptr && what->takes_turn != none && !job_.lane->is_turn_of(what->takes_turn, job_)) {
      as_part_of(next, [&] { job_.lane->wait_for_turn(what->takes_turn, job_, how_); }, /*waits_for_turn=*/true);
    }
    {
      const bool on_host = what != nullptr && what->what == operation::kind::host;
      const auto held = on_host ? std::unique_lock<std::mutex>() : executor_.hold_streams(slot_);
      queue(next, queues_.streams, plan_.asked.timed());
    }
    if (what != nullptr && what->passes_turn != none) job_.lane->pass_turn(what->passes_turn, job_);
  }

  void queue(const step& next, std::span<const stream_id> streams, bool timed) {
    stream_id stream = streams[next.branch];
    as_part_of(next, [&] {
      for (const int event : next.waits) device_.wait(stream, queues_.events[event]);
      // A stage that gave up has left its output unfinished. And after a timeout the caller has its arrays back.
      if (how_.stop.stop_requested()) throw stopped{};
      if (const operation* const what = plan_.operation_of(next)) perform_in_turn(next, *what, stream, timed);
      if (next.record != none) device_.record(queues_.events[next.record], stream);
    });
  }

  void perform_in_turn(const step& next, const operation& what, stream_id stream, bool timed) {
    if (what.what == operation::kind::kernel && completes_array(what) && !job_.keeps_history) return;
    const bool on_device = what.what != operation::kind::host;
    if (on_device && what.takes_turn != none) device_.wait(stream, job_.lane->memory().events[what.takes_turn]);
    if (what.state && job_.starts_afresh) {
      std::byte* const state = locate(slot_, what.state).data();
      what.first_state
          ? device_.copy(stream, state, locate(slot_, what.first_state).data(), what.state.bytes, direction::within)
          : device_.clear(stream, state, what.state.bytes);
    }
    if (has_work(what)) timed ? perform_timed(next, what, stream) : perform(next.operation, stream);
    if (on_device && what.passes_turn != none) device_.record(job_.lane->memory().events[what.passes_turn], stream);
  }

  [[nodiscard]] bool has_work(const operation& what) const {
    if (what.code == nullptr) return stale_ || !what.only_if_stale;
    if (slot_.tallies[what.out_clock].of(coverage::all).count != 0) return true;
    // What a stage that trails its signal drains at the stream's end lies in that signal's history.
    if (what.vertex == none) return what.state && job_.ends == ending::stream;
    return !what.code->state.empty() && slot_.tallies[what.in_clock].of(what.in_coverage).count != 0;
  }

  void perform_timed(const step& next, const operation& what, stream_id stream) {
    const auto index = static_cast<std::size_t>(next.operation);
    const bool on_device = what.what != operation::kind::host && !device_.about().is_host();
    if (on_device) device_.record(queues_.stamps[2 * index], stream);
    interval on_host{.on_host = true, .device = executor_.number(), .row = thread_row, .start = host_seconds()};
    perform(next.operation, stream);
    on_host.end = host_seconds();
    queues_.timed.push_back({.operation = next.operation, .when = on_host, .only_issues = on_device});
    if (!on_device) return;
    device_.record(queues_.stamps[2 * index + 1], stream);
    const unsigned row = slot_.index % plan_.streams * plan_.branches + next.branch;
    queues_.timed.push_back({.operation = next.operation, .when = {.device = executor_.number(), .row = row}});
  }

  void perform(int index, stream_id stream) {
    const operation& what = plan_.operations[index];
    switch (what.what) {
      case operation::kind::copy: return copy(what, stream);
      case operation::kind::graph: return run_graph(what, queues_.replays[index], stream);
      case operation::kind::kernel:
        if (completes_array(what)) return keep_history(what, stream);
        describe_call(what);
        if (queues_.arguments.absent != nullptr && what.phase == 0) launch(what, mark_absent(), {}, stream);
        return launch(what, *what.code, flag_for(index, stream), stream);
      case operation::kind::host:
        describe_call(what);
        for (const access& touched : queues_.accesses) device_.host_access(touched, what.name);
        return what.code->cpu(queues_.arguments);
    }
  }

  /// Whether it would write history or an edge around items that this job reads in the caller's array.
  [[nodiscard]] bool completes_array(const operation& what) const {
    return job_.reads_in_place && what.vertex == none && what.regions.front().writes &&
           std::ranges::any_of(
               plan_.inputs, [&](const input_place& each) { return each.seam.buffer == what.regions.front().buffer; });
  }

  void keep_history(const operation& what, stream_id stream) {
    if (!what.state) return;
    const std::span<std::byte> items = locate(slot_, what.regions.front());
    device_.copy(stream, locate(slot_, what.state).data(), items.data() + items.size() - what.state.bytes,
                 what.state.bytes, direction::within);
  }

  void launch(const operation& what, const stage& code, end_flag flag, stream_id stream) {
    queues_.arguments.flag = flag;
    device_.launch(stream, {what.name, &code.cpu, &code.cuda, queues_.accesses, code.launches.capturable},
                   queues_.arguments);
  }

  /// A small last kernel marks the job's end itself. That saves a driver call, but costs a fence in every block.
  end_flag flag_for(int index, stream_id stream) {
    constexpr std::size_t most_values = 16384;
    const operation& what = plan_.operations[index];
    if (!unmarked_ || plan_.block_counter == none || plan_.steps.back().operation != index ||
        queues_.end != queues_.own_end ||
        queues_.arguments.out.known.count * what.code->outputs.front().dims.count() > most_values) {
      return {};
    }
    end_flag lent = device_.delegate(queues_.end, stream);
    lent.blocks = reinterpret_cast<std::uint32_t*>(slot_.buffers.addresses[plan_.block_counter].data) + slot_.index;
    unmarked_ = lent.word == nullptr;
    return lent;
  }

  /// Pairs that touch at both ends, as a full slot's inputs do, go as one copy.
  void copy(const operation& what, stream_id stream) {
    const auto in_slot = [&](std::size_t at) {
      return !slot_.buffers.borrows && plan_.buffers[what.regions[at].buffer].home == home::pinned;
    };
    for (std::size_t pair = 0; pair < what.regions.size();) {
      std::span<std::byte> from = locate(slot_, what.regions[pair]);
      std::byte* const to = locate(slot_, what.regions[pair + 1]).data();
      const bool from_host = slot_.buffers.addresses[what.regions[pair].buffer].on_host;
      const bool to_host = slot_.buffers.addresses[what.regions[pair + 1].buffer].on_host;
      for (pair += 2; pair < what.regions.size() && in_slot(pair - 2) && in_slot(pair); pair += 2) {
        const std::span<std::byte> more = locate(slot_, what.regions[pair]);
        if (more.data() != from.data() + from.size() ||
            locate(slot_, what.regions[pair + 1]).data() != to + from.size())
          break;
        from = {from.data(), from.size() + more.size()};
      }
      if (from.empty() || from.data() == to) continue;
      const direction way = from_host == to_host || device_.about().is_host() ? direction::within
                            : from_host                                       ? direction::up
                                                                              : direction::down;
      device_.copy(stream, to, from.data(), from.size(), way);
      if (way == direction::up) slot_.costs.uploaded_bytes += from.size();
      if (way == direction::down) slot_.costs.downloaded_bytes += from.size();
    }
  }

  void describe_gaps(const operation& what) {
    call& given = queues_.arguments;
    given.gaps = given.output_gaps = {};
    given.absent = nullptr;
    if (!job_.gaps || what.vertex == none) return;
    const extent own = given.in.known;
    const std::uint64_t history = std::min<std::uint64_t>(own.position, what.code->history);
    given.gaps = touching(job_.gaps->stages[what.vertex].absent,
                          {own.position - history, history + own.count + what.code->ahead});
    const int output = plan_.source->vertices[what.vertex].outputs.front();
    given.output_gaps = touching(job_.gaps->edges[output].absent, given.out.known);
    const auto overlaps = [own](extent each) { return each.position < own.end() && each.end() > own.position; };
    if (what.absent && own.count != 0 && std::ranges::any_of(given.gaps, overlaps)) {
      given.absent = reinterpret_cast<const std::uint8_t*>(locate(slot_, what.absent).data());
    }
  }

  void describe_call(const operation& what) {
    call& given = queues_.arguments;
    given.buffers.clear();
    for (const region& part : what.regions) given.buffers.push_back(locate(slot_, part).data());
    const auto extent_at = [&](const region& part) { return reinterpret_cast<extent*>(locate(slot_, part).data()); };
    given.in = {slot_.tallies[what.in_clock].of(what.in_coverage), extent_at(what.in_extent)};
    given.out = {slot_.tallies[what.out_clock].of(coverage::all), extent_at(what.out_extent)};
    given.earliest = slot_.tallies[what.earliest_clock].of(coverage::all);
    given.records = extent_at(what.records);
    given.state = locate(slot_, what.state).data();
    given.state_bytes = what.state.bytes;
    given.scratch = locate(slot_, what.scratch).data();
    given.scratch_bytes = what.scratch.bytes;
    given.resource = what.vertex == none ? nullptr : queues_.resources[what.vertex].get();
    if (what.code->on_host.make) given.resource = job_.lane->host_function(what.vertex);
    if (what.decodes != none) given.resource = const_cast<packet*>(slot_.buffers.packets[what.decodes].content.get());
    given.fault = {};
    if (what.fault_word) {
      given.fault = {reinterpret_cast<unsigned long long*>(locate(slot_, what.fault_word).data()) + slot_.index,
                     reinterpret_cast<std::uint32_t*>(locate(slot_, what.fault_raised).data())};
    }
    given.origin = job_.position;
    given.lead_in = given.in.known.count - slot_.tallies[what.in_clock].of(coverage::owned).count;
    given.phase = what.phase;
    given.last = plan_.independent || job_.ends != ending::nothing;
    given.ends_stream = job_.ends == ending::stream;
    given.concludes = given.ends_stream || job_.concludes;
    given.spread = plan_.spreads;
    given.checks_reads = device_.about().checks_accesses;
    describe_gaps(what);

    if (!given.checks_reads) return;
    queues_.accesses.clear();
    for (const region& part : what.touched()) {
      const std::span<std::byte> items = locate(slot_, part);
      const std::size_t ahead_bytes = !items.empty() || part.writes ? part.ahead_bytes : 0;
      std::size_t history_bytes = part.history_bytes;
      if (history_bytes != 0 && job_.reads_in_place && what.code->launches.needs_no_zeros) {
        history_bytes = std::min<std::uint64_t>(history_bytes, slot_.tallies[part.clock].first * part.bytes);
      }
      queues_.accesses.push_back(
          {items.data() - history_bytes, history_bytes + items.size() + ahead_bytes, part.writes});
    }
  }

  /// A graph is replayed while what it froze still holds. Any other job takes the same steps on streams, and the graph
  /// is captured again once the new values have come twice running.
  void run_graph(const operation& what, replay& kept, stream_id stream) {
    constexpr unsigned most_failed_captures = 3;
    const std::vector<std::uint64_t>& now = queues_.signature;
    const bool is_usual = !slot_.buffers.borrows && !job_.gaps;
    if (is_usual) {
      sign(what);
      const bool worth_capturing = job_.count != 0 && (kept.graph.empty() || now == kept.previous);
      if (now != kept.frozen && worth_capturing && kept.failed_captures < most_failed_captures) capture(what, kept);
      kept.previous = now;
    }
    if (!is_usual || now != kept.frozen) {
      for (const step& each : what.inner) queue(each, queues_.streams, false);
      return;
    }
    device_.replay(kept.graph, stream);
    slot_.costs.uploaded_bytes += kept.uploaded_bytes;
    slot_.costs.downloaded_bytes += kept.downloaded_bytes;
  }

  /// Lists all that a capture would freeze.
  void sign(const operation& what) {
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

  void capture(const operation& what, replay& kept) {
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

  executor& executor_;
  const execution_plan& plan_;
  backend& device_;
  slot& slot_;
  slot_queues& queues_;
  const job& job_;
  const wait_policy& how_;
  bool unmarked_;  // The job's end is still to be recorded.
  bool stale_ = false;
};

void executor::issue(slot& next, const wait_policy& how, job_end end) {
  next.queues.end = next.queues.own_end;
  issuer(*this, next, how, end).run();
}

void executor::issue_on(stream_id callers, slot& next, const wait_policy& how) {
  slot_queues& queues = next.queues;
  stream_id own = std::exchange(queues.streams.front(), callers);
  queues.end = queues.callers_end;
  try {
    issuer(*this, next, how, job_end::marked).run();
  } catch (...) {
    queues.streams.front() = own;
    hold_for(next, callers);  // What has been queued must end before the slot's memory goes.
    throw;
  }
  queues.streams.front() = own;
}

}  // namespace sluice::detail
