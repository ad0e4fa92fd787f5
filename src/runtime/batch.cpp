#include "runtime/batch.hpp"

#include <algorithm>
#include <bit>
#include <deque>

namespace sluice::detail {

batch_setup::batch_setup(definition& of, std::span<const any_input> inputs, std::span<const any_output> outputs,
                         const schedule& how, usage kind, std::optional<extent> part, outlet::scope writes)
    : in(of.graph(), inputs),
      out(of.graph(), outputs, in.items(), writes),
      range(part),
      summarizes(writes != outlet::scope::fixed_rate),
      where(of.site_for(how.device)),
      asked(request_for(kind, of.graph(), how)) {
  if (range &&
      (in.has_ordered_source() || range->position > *in.items() || range->count > *in.items() - range->position)) {
    throw usage_error(in.has_ordered_source()
                          ? "an input can only be read in order, so it cannot be split into ranges"
                          : "the range ends beyond the input's " + std::to_string(*in.items()) + " items");
  }
  asked.ranged = range.has_value();
  const auto is_array = [](const auto& each) { return each.endpoint == nullptr; };
  asked.only_arrays = !range && std::ranges::all_of(inputs, is_array) && std::ranges::all_of(outputs, is_array);
  asked.in_place = out.overwrites(inputs, range || where->backends.size() > 1);
  asked.inputs = in.routes(*where);
  asked.outputs = out.routes(*where);
  if (!in.items()) return;
  // Rounded up, so that inputs of about one length share a plan and its memory.
  const std::uint64_t items = range ? range->count + std::min(range->position, of.graph().warm_up) : *in.items();
  asked.items = how.chunk == whole ? items : std::bit_ceil(items);
  if (how.chunk && items <= *how.chunk) asked.items = std::min<std::uint64_t>(*asked.items, *how.chunk);
}

batch_run::batch_run(std::shared_ptr<definition> of, batch_setup setup, const schedule& how)
    : setup_(std::move(setup)),
      max_delay_(how.max_delay),
      watched_(how.timeout.count() > 0),
      belt_(std::move(of), setup_.where, setup_.asked, how, [this](slot& delivered) {
        setup_.out.write_in_order(belt_, delivered);
        belt_.release(delivered);
      }) {
  const extent range = setup_.range.value_or(extent{0, setup_.in.items().value_or(0)});
  const std::uint64_t warm_up = range.count == 0 ? 0 : std::min(range.position, belt_.plan().source->warm_up);
  belt_.start_at(range.position - warm_up, range.position);
  end_ = range.position + range.count;
  setup_.out.open();
}

/// Staging threads that start together on full chunks leave the link idle at first, and then all queue for it. So
/// where the size is sluice's to choose, their first chunks grow in steps.
std::size_t batch_run::next_chunk() {
  constexpr std::size_t step_items = 4096;
  const plan& running = belt_.plan();
  const bool staggers = !running.asked.chunk && running.mode == mode::streams && !running.independent &&
                        setup_.where->kind() != device_kind::cpu && running.asked.inputs.front() == memory::pageable;
  const std::uint64_t steps = belt_.claimed_jobs() + 1;
  if (!staggers || steps >= running.threads) return running.chunk;
  return std::min(running.chunk, (running.chunk / running.threads / step_items + 1) * step_items * steps);
}

job batch_run::claim_next() {
  const std::uint64_t count = std::min<std::uint64_t>(next_chunk(), end_ - belt_.position());
  const bool ends = belt_.position() + count == end_;
  if (ends) exhausted_ = true;
  return belt_.claim(count, ends, ends && setup_.summarizes);
}

bool batch_run::feed(slot& empty) {
  {
    const std::lock_guard lock(claim_mutex_);
    if (exhausted_) return false;
    if (belt_.halt().requested()) throw halted{};
    if (setup_.in.has_ordered_source()) {
      // A failed read must stop the run before the next thread can read on from there.
      intake::reading got;
      if (!belt_.halt().guard([&] { got = setup_.in.read_in_order(belt_, empty, max_delay_); })) throw halted{};
      exhausted_ = got.ended;
      empty.work = belt_.claim(got.items, got.ended, got.ended);
      setup_.in.add_lead_in(belt_, empty);
    } else {
      empty.work = claim_next();
    }
  }
  empty.work.born = host_seconds();
  setup_.in.load(belt_, empty);
  setup_.out.lend(belt_.plan(), empty);
  return true;
}

/// Each thread takes its own chunks all the way, and fills the next while the device has the previous ones.
void batch_run::work() {
  const plan& running = belt_.plan();
  const bool may_block =
      setup_.in.has_ordered_source() || setup_.where->kind() == device_kind::cpu || running.independent;
  const std::size_t depth = may_block ? 1 : std::max(1U, running.slots / running.threads);
  std::deque<slot*> launched;
  while (!exhausted_ || !launched.empty()) {
    slot* const next = !exhausted_ && launched.size() < depth ? belt_.acquire(launched.empty()) : nullptr;
    if (next != nullptr && feed(*next)) {
      belt_.launch(*next);
      launched.push_back(next);
    } else if (next != nullptr) {
      belt_.put_back(*next);
    } else if (!launched.empty()) {
      slot& oldest = *launched.front();
      launched.pop_front();
      belt_.retire(oldest);
      setup_.out.write_in_any_order(belt_, oldest);
      setup_.out.needs_order(running, oldest) ? belt_.deposit(oldest) : belt_.deposit_written(oldest);
    }
  }
}

/// With nothing for the host to do, a slot's stream alone orders its jobs. The host looks at the device only now
/// and then, to report progress and to keep the queues short.
void batch_run::issue_all(bool waits) {
  constexpr std::size_t bytes_between_looks = std::size_t{8} << 20U;
  const plan& running = belt_.plan();
  engine& on = *belt_.tenancy().rig().engines.front();
  const std::size_t round_bytes = running.slots * running.chunk * running.source->input(0).item_bytes();
  const std::uint64_t rounds_between_looks = std::clamp<std::size_t>(bytes_between_looks / round_bytes, 1, 32);
  std::vector<std::uint64_t> marked_at(running.slots);
  std::uint64_t jobs = 0;
  for (; !exhausted_; ++jobs) {
    if (belt_.halt().requested()) throw halted{};
    slot& next = on.slots()[jobs % running.slots];
    const bool looks = waits && jobs / running.slots % rounds_between_looks == 0;
    if (looks && jobs >= running.slots) {
      on.await(next, belt_.waits());
      belt_.count_delivered(marked_at[next.index]);
    }
    next.work = claim_next();
    setup_.in.load(belt_, next);
    setup_.out.lend(running, next);
    // A slot's last job is marked too, since the run ends with it.
    if (looks || end_ - belt_.position() <= (running.slots - 1) * running.chunk) {
      on.issue_marked(next, belt_.waits());
      marked_at[next.index] = next.work.end();
    } else {
      on.issue(next, belt_.waits());
    }
    belt_.meter().add_issued(next);
  }
  for (std::uint64_t job = jobs - std::min<std::uint64_t>(jobs, running.slots); job < jobs; ++job) {
    slot& last = on.slots()[job % running.slots];
    if (waits) {
      on.await(last, {belt_.waits().stop, belt_.waits().spin, job + 1 == jobs});
      belt_.count_delivered(last.work.end());
    }
    last.doing = slot::phase::free;
  }
}

report batch_run::run() {
  const plan& running = belt_.plan();
  tenancy& rented = belt_.tenancy();
  belt_.halt().guard([&] {
    if (!running.needs_host() && running.threads == 1 && !running.asked.timed &&
        setup_.where->kind() != device_kind::cpu)
      return issue_all(true);
    // A caller that watches for a timeout must stay free to return.
    rented.start_crew(running.threads - (watched_ ? 0 : 1), [this] { work(); });
    if (!watched_) work();
  });
  const bool stuck = !rented.wait_for_crew();
  if (stuck) abandon(shared_from_this());
  if (stuck || belt_.halt().requested()) belt_.raise();
  belt_.meter().add_spare_bytes(setup_.in.spare_bytes());
  return belt_.read_report();
}

void batch_run::enqueue(stream_id stream) {
  engine& on = *belt_.tenancy().rig().engines.front();
  backend& device = on.device();
  belt_.halt().guard([&] {
    const auto border = new_event(device, event_use::order);
    const auto for_each_stream = [&](auto body) {
      for (unsigned index = 0; index < belt_.plan().streams; ++index) body(on.slots()[index].streams.front());
    };
    device.record(border, stream);
    for_each_stream([&](stream_id own) { device.wait(own, border); });
    issue_all(false);
    for_each_stream([&](stream_id own) {
      device.record(border, own);
      device.wait(stream, border);
    });
  });
  if (belt_.halt().requested()) belt_.raise();
}

}  // namespace sluice::detail
