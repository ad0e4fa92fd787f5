// Walks a plan's steps for one job, and queues them on the device.
#include <algorithm>
#include <cstring>

#include "runtime/engine.hpp"
#include "runtime/halt.hpp"
#include "runtime/meter.hpp"

namespace sluice::detail {

class issuer {
 public:
  issuer(engine& on, slot& next, const patience& how, bool marks)
      : engine_(on), plan_(on.plan_), device_(on.device()), slot_(next), job_(next.work), how_(how), unmarked_(marks) {}

  void run() {
    slot_.doing.store(slot::phase::issuing, std::memory_order_relaxed);
    slot_.position.store(job_.position, std::memory_order_relaxed);
    const busy_scope busy(slot_, plan_.asked.timed);
    count_items();
    if (plan_.lane_bytes != 0) lend_lane();
    stage_descriptors();
    for (const step& each : plan_.steps) take(each);
    slot_.issuing.store(none, std::memory_order_relaxed);
    slot_.doing.store(slot::phase::on_device, std::memory_order_relaxed);
    if (unmarked_) engine_.mark(slot_);
  }

 private:
  struct located {
    std::byte* data;
    std::size_t bytes;
  };

  void count_items() {
    const clock_set& clocks = plan_.source->clocks;
    slot_.tallies[0] = {job_.position, std::clamp(job_.owned_from, job_.position, job_.end()), job_.end()};
    for (std::size_t index = 1; index < clocks.size(); ++index) {
      const signal_clock& clock = clocks[index];
      const tally& parent = slot_.tallies[clock.parent];
      tally& own = slot_.tallies[index];
      const tally& other = slot_.tallies[std::max(clock.other, 0)];
      switch (clock.yield()) {
        case yield::fixed:
          own = {clock.count(parent.first, other.first, false), clock.count(parent.owned, other.owned, false),
                 clock.count(parent.end, other.end, job_.ends_input)};
          break;
        case yield::records: own = {0, 0, clock.most_records.for_chunk(parent.end - parent.owned)}; break;
        case yield::summary: own = {0, 0, job_.summarize ? 1U : 0U}; break;
      }
    }
  }

  void lend_lane() {
    std::byte* const base = engine_.lane_base(slot_);
    for (std::size_t index = 0; index < plan_.buffers.size(); ++index) {
      if (plan_.buffers[index].home == home::lane) slot_.addresses[index] = base + plan_.buffers[index].offset;
    }
  }

  void write_pinned(int buffer, std::size_t offset, const void* from, std::size_t bytes) {
    if (bytes == 0) return;
    device_.host_access({slot_.addresses[buffer] + offset, bytes, true}, "the host");
    std::memcpy(slot_.addresses[buffer] + offset, from, bytes);
  }

  /// Writes what kernels read about the job, in place of arguments that a graph would freeze.
  void stage_descriptors() {
    for (std::size_t clock = 0; plan_.extents != none && clock < slot_.tallies.size(); ++clock) {
      const extent items = slot_.tallies[clock].of(stretch::all);
      write_pinned(plan_.extents, clock * sizeof items, &items, sizeof items);
    }
    stale_ = !plan_.parameters.empty() && slot_.parameters != job_.parameters;
    if (!stale_) return;
    engine_.await(slot_, how_);  // A run that was only enqueued may still be reading the old values.
    for (std::size_t index = 0; index < plan_.parameters.size(); ++index) {
      const std::vector<std::byte>& value = (*job_.parameters)[index];
      write_pinned(plan_.parameters[index].buffer, 0, value.data(), value.size());
    }
    slot_.parameters = job_.parameters;
  }

  [[nodiscard]] located locate(const region& part) const {
    if (!part) return {nullptr, 0};
    std::byte* const start = slot_.addresses[part.buffer] + part.offset;
    if (part.clock == none) return {start, part.bytes};
    const tally& items = slot_.tallies[part.clock];
    const std::uint64_t skipped = part.stretch == stretch::owned ? items.owned - items.first : 0;
    const std::uint64_t trails = part.buffer_clock == none ? 0 : slot_.tallies[part.buffer_clock].first - items.first;
    return {start - trails * part.bytes + skipped * part.bytes, items.of(part.stretch).count * part.bytes};
  }

  [[nodiscard]] const operation* operation_of(const step& next) const {
    return next.operation == none ? nullptr : &plan_.operations[next.operation];
  }

  template <class Body>
  void as_part_of(const step& next, Body body) {
    const operation* const what = operation_of(next);
    slot_.issuing.store(next.operation, std::memory_order_relaxed);
    blaming([&] { return what != nullptr ? title_of(*what) : "ordering the streams"; }, job_.position, body);
  }

  /// The turn orders the issuing threads, so that the previous chunk has recorded the event that this one waits for.
  void take(const step& next) {
    const operation* const what = operation_of(next);
    lane* const in = what == nullptr || what->turn == none ? nullptr : job_.lane;
    for (const int event : next.host_waits) {
      as_part_of(next, [&] { poll_until([&](bool) { return device_.done(slot_.events[event], true); }, how_); });
    }
    if (in != nullptr) {
      as_part_of(next,
                 [&] { in->turn_taken.wait_in_line([&] { return in->turns[what->turn] == job_.sequence; }, how_); });
    }
    {
      const bool on_host = what != nullptr && what->what == operation::kind::host;
      const auto held = on_host ? std::unique_lock<std::mutex>() : engine_.hold_streams(slot_);
      queue(next, slot_.streams, plan_.asked.timed);
    }
    if (in == nullptr) return;
    in->turns[what->turn] = job_.sequence + 1;
    in->turn_taken.wake();
  }

  void queue(const step& next, std::span<const stream_id> streams, bool timed) {
    stream_id stream = streams[next.branch];
    as_part_of(next, [&] {
      for (const int event : next.waits) device_.wait(stream, slot_.events[event]);
      // After a timeout the caller has its arrays back, so a stage that ends late must be the job's last.
      if (plan_.asked.timed && how_.stop.stop_requested()) throw halted{};
      if (const operation* const what = operation_of(next)) perform_with_state(next, *what, stream, timed);
      if (next.record != none) device_.record(slot_.events[next.record], stream);
    });
  }

  void perform_with_state(const step& next, const operation& what, stream_id stream, bool timed) {
    if (what.waits_for_previous) device_.wait(stream, job_.lane->memory->events[what.turn]);
    if (what.state && job_.first) {
      device_.copy(stream, locate(what.state).data, locate(what.first_state).data, what.state.bytes, direction::within);
    }
    if (has_work(what)) timed ? perform_timed(next, what, stream) : perform(next.operation, stream);
    if (what.waits_for_previous) device_.record(job_.lane->memory->events[what.turn], stream);
  }

  [[nodiscard]] bool has_work(const operation& what) const {
    if (what.code == nullptr) return stale_ || !what.only_if_stale;
    return slot_.tallies[what.out_clock].of(stretch::all).count != 0 ||
           (!what.code->state.empty() &&
            (slot_.tallies[what.in_clock].of(what.in_stretch).count != 0 || (what.vertex == none && job_.ends_input)));
  }

  void perform_timed(const step& next, const operation& what, stream_id stream) {
    const auto index = static_cast<std::size_t>(next.operation);
    const bool on_host = what.what == operation::kind::host || device_.about().kind == device_kind::cpu;
    spent used{{.part = index, .on_host = on_host, .device = engine_.number()}};
    for (const region& part : what.regions) used.bytes += part.writes ? 0 : locate(part).bytes;
    if (on_host) {
      used.when.row = thread_row();
      used.when.start = host_seconds();
      perform(next.operation, stream);
      used.when.end = host_seconds();
    } else {
      used.when.row = slot_.index % plan_.streams * plan_.branches + next.branch;
      device_.record(slot_.stamps[2 * index], stream);
      perform(next.operation, stream);
      device_.record(slot_.stamps[2 * index + 1], stream);
    }
    slot_.spending.push_back(used);
  }

  void perform(int index, stream_id stream) {
    const operation& what = plan_.operations[index];
    switch (what.what) {
      case operation::kind::copy: return copy(what, stream);
      case operation::kind::graph: return run_graph(what, slot_.replays[index], stream);
      case operation::kind::kernel:
        describe_call(what);
        slot_.arguments.flag = flag_for(index, stream);
        return device_.launch(stream, {what.name, &what.code->cpu, &what.code->cuda, slot_.accesses}, slot_.arguments);
      case operation::kind::host:
        describe_call(what);
        for (const access& touched : slot_.accesses) device_.host_access(touched, what.name);
        return what.code->cpu(slot_.arguments);
    }
  }

  /// A small last kernel marks the job's end itself. That saves a driver call, but costs a fence in every block.
  end_flag flag_for(int index, stream_id stream) {
    constexpr std::size_t most_values = 16384;
    const operation& what = plan_.operations[index];
    if (!unmarked_ || plan_.block_counter == none || plan_.steps.back().operation != index ||
        slot_.arguments.out.known.count * what.code->outputs.front().shape.width() > most_values) {
      return {};
    }
    end_flag lent = device_.delegate(slot_.done, stream);
    lent.blocks = reinterpret_cast<std::uint32_t*>(slot_.addresses[plan_.block_counter]) + slot_.index;
    unmarked_ = lent.word == nullptr;
    return lent;
  }

  /// Pieces that touch at both ends, as a full slot's inputs do, go as one copy.
  void copy(const operation& what, stream_id stream) {
    for (std::size_t pair = 0; pair < what.regions.size();) {
      auto [from, bytes] = locate(what.regions[pair]);
      std::byte* const to = locate(what.regions[pair + 1]).data;
      const auto in_slot = [&](std::size_t at) { return plan_.buffers[what.regions[at].buffer].home == home::pinned; };
      for (pair += 2; pair < what.regions.size() && in_slot(pair - 2) && in_slot(pair); pair += 2) {
        const located more = locate(what.regions[pair]);
        if (more.data != from + bytes || locate(what.regions[pair + 1]).data != to + bytes) break;
        bytes += more.bytes;
      }
      if (bytes == 0) continue;
      device_.copy(stream, to, from, bytes, what.way);
      if (device_.about().kind == device_kind::cpu) continue;
      if (what.way == direction::up) slot_.uploaded_bytes += bytes;
      if (what.way == direction::down) slot_.downloaded_bytes += bytes;
    }
  }

  void describe_call(const operation& what) {
    call& made = slot_.arguments;
    made.buffers.clear();
    for (const region& part : what.regions) made.buffers.push_back(locate(part).data);
    const auto extent_at = [&](const region& part) { return reinterpret_cast<extent*>(locate(part).data); };
    made.in = {slot_.tallies[what.in_clock].of(what.in_stretch), extent_at(what.in_extent)};
    made.out = {slot_.tallies[what.out_clock].of(stretch::all), extent_at(what.out_extent)};
    made.records = extent_at(what.records);
    made.state = locate(what.state).data;
    made.scratch = locate(what.scratch).data;
    made.scratch_bytes = what.scratch.bytes;
    made.resource = what.vertex == none ? nullptr : slot_.resources[what.vertex].get();
    made.origin = job_.position;
    made.state_bytes = what.state.bytes;
    made.ends_stream = job_.ends_input;
    made.fault = {};
    if (what.fault_word)
      made.fault = {reinterpret_cast<unsigned long long*>(locate(what.fault_word).data) + slot_.index,
                    reinterpret_cast<std::uint32_t*>(locate(what.fault_raised).data)};
    made.phase = what.phase;
    made.last = job_.last;
    made.spread = job_.spread;

    made.checks_reads = device_.about().checks_accesses;
    if (!made.checks_reads) return;
    slot_.accesses.clear();
    for (const region& part : what.touched()) {
      const auto [data, bytes] = locate(part);
      slot_.accesses.push_back({data - part.history_bytes,
                                bytes + part.history_bytes + (bytes != 0 || part.writes ? part.ahead_bytes : 0),
                                part.writes});
    }
  }

  /// A graph is replayed while what it froze still holds. Any other job takes the same steps on streams, and the
  /// graph is captured again once the new values have come twice running.
  void run_graph(const operation& what, replay& kept, stream_id stream) {
    std::vector<std::uint64_t>& now = slot_.signature;
    now.clear();
    for (const tally& items : slot_.tallies)
      now.insert(now.end(),
                 {slot_.tallies[plan_.source->clocks[&items - slot_.tallies.data()].family].first - items.first,
                  items.owned - items.first, items.end - items.first});
    for (const int buffer : what.lent) {
      const std::byte* const address = slot_.addresses[buffer];
      now.push_back(reinterpret_cast<std::uintptr_t>(address));
      // A copy in a graph refers to the allocation itself. Replayed on a new one at the same address, it reads
      // other memory or crashes the driver.
      if (address != nullptr && plan_.buffers[buffer].home == home::caller)
        now.push_back(device_.allocation_number(address));
    }
    constexpr unsigned most_failed_captures = 3;
    const bool worth_capturing = job_.count != 0 && (kept.graph.empty() || now == kept.previous);
    if (now != kept.frozen && worth_capturing && kept.failed_captures < most_failed_captures) {
      capture(what, kept);
    }
    kept.previous = now;
    if (now != kept.frozen) {
      for (const step& each : what.inner) queue(each, slot_.streams, false);
      return;
    }
    device_.replay(kept.graph, stream);
    slot_.uploaded_bytes += kept.uploaded_bytes;
    slot_.downloaded_bytes += kept.downloaded_bytes;
  }

  void capture(const operation& what, replay& kept) {
    const std::lock_guard lock(engine_.capture_mutex_);
    const std::vector<stream_id> streams(engine_.capture_streams_.begin(), engine_.capture_streams_.end());
    const std::uint64_t uploaded = std::exchange(slot_.uploaded_bytes, 0);
    const std::uint64_t downloaded = std::exchange(slot_.downloaded_bytes, 0);
    try {
      const auto issue_steps = [&] {
        for (const step& each : what.inner) queue(each, streams, false);
      };
      kept.graph = {device_, blaming([&] { return title_of(what); }, job_.position,
                                     [&] { return device_.capture(streams.front(), issue_steps); })};
      kept.frozen = slot_.signature;
      kept.uploaded_bytes = slot_.uploaded_bytes;
      kept.downloaded_bytes = slot_.downloaded_bytes;
    } catch (const failure& broke) {
      // A stage may only have done something that a capture forbids, or another thread may have waited for the
      // whole device. If something is really broken, streams will say so.
      ++kept.failed_captures;
      if (engine_.notices_.empty()) {
        engine_.notices_.push_back(broke.where +
                                   " falls back to streams, as its capture failed: " + reason_of(broke.cause));
      }
    }
    slot_.uploaded_bytes = uploaded;
    slot_.downloaded_bytes = downloaded;
  }

  engine& engine_;
  const plan& plan_;
  backend& device_;
  slot& slot_;
  const job& job_;
  const patience& how_;
  bool unmarked_;  // The job's end is still to be recorded.
  bool stale_ = false;
};

void engine::issue(slot& next, const patience& how) { issuer(*this, next, how, false).run(); }

void engine::issue_marked(slot& next, const patience& how) { issuer(*this, next, how, true).run(); }

}  // namespace sluice::detail
