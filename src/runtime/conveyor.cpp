#include "runtime/conveyor.hpp"

#include <algorithm>
#include <cstring>

namespace sluice::detail {

conveyor::conveyor(std::shared_ptr<definition> of, const std::shared_ptr<const site>& where, const request& asked,
                   const schedule& how, delivery deliver)
    : control_(how),
      tenancy_(std::move(of), where, asked, how, control_.halt),
      meter_(plan(), tenancy_.heading(), how.observe),
      deliver_(std::move(deliver)),
      progress_(how.progress),
      lane_(&tenancy_.rig().engines.front()->main_lane(), plan().turns),
      parameters_(tenancy_.defined_by().parameters()) {
  if (plan().independent || asked.ranged) combiner_.emplace(*plan().source);
  for (std::size_t input = 0; plan().lead_in != 0 && input < plan().inputs.size(); ++input) {
    tails_.emplace_back(plan().lead_in * plan().source->input(input).item_bytes());
  }
}

conveyor::~conveyor() { tenancy_.rig().crew.wait(); }

slot* conveyor::acquire(bool wait) {
  const auto& engines = tenancy_.rig().engines;
  slot* taken = nullptr;
  const auto take = [&] {
    if (engines.size() == 1) return (taken = engines.front()->try_acquire()) != nullptr;
    // Only the least busy devices may have it: a slow one with a free slot would hold up the delivery of the rest.
    int least = engines.front()->load;
    for (const auto& each : engines) least = std::min(least, each->load.load());
    for (const auto& each : engines) {
      taken = each->load <= least ? each->try_acquire() : nullptr;
      if (taken != nullptr) return true;
    }
    return false;
  };
  if (wait) {
    freed_.wait(take, waits());
  } else if (!take()) {
    return nullptr;
  }
  ++taken->owner->load;
  return taken;
}

slot& conveyor::acquire_spare(std::uint64_t sequence) {
  slot& spare = tenancy_.rig().engines.front()->spare();
  freed_.wait([&] { return delivered_jobs_ == sequence && spare.doing == slot::phase::free; }, waits());
  spare.doing = slot::phase::filling;
  ++spare.owner->load;
  return spare;
}

void conveyor::put_back(slot& unused) {
  --unused.owner->load;
  recycle(unused);
}

void conveyor::release(slot& delivered) {
  meter_.add(delivered);
  recycle(delivered);
}

void conveyor::recycle(slot& used) {
  used.owner->recycle(used);
  freed_.wake();
}

std::byte* conveyor::fill_area(slot& of, std::size_t input, std::size_t items) {
  const std::size_t item_bytes = plan().source->input(input).item_bytes();
  std::byte* const start = of.owner->staging(of, input);
  of.owner->device().host_access({start, (plan().lead_in + items) * item_bytes, true}, "the host");
  return start + plan().lead_in * item_bytes;
}

void conveyor::add_lead_in(slot& to, std::size_t input) {
  if (tails_.empty()) return;
  std::vector<std::byte>& tail = tails_[input];
  std::byte* const start = to.owner->staging(to, input);
  const std::size_t new_bytes = (to.work.end() - to.work.owned_from) * plan().source->input(input).item_bytes();
  std::memcpy(start, tail.data(), tail.size());
  std::memcpy(tail.data(), start + new_bytes, tail.size());
}

void conveyor::start_at(std::uint64_t position, std::uint64_t owned_from) {
  position_ = plan().independent ? owned_from : position;
  delivered_position_ = owned_from_ = owned_from;
}

job conveyor::claim(std::uint64_t count, bool ends_input, bool wants_summary) {
  const bool independent = plan().independent;
  const std::uint64_t lead_in = count == 0 ? 0 : std::min<std::uint64_t>(plan().lead_in, position_);
  job next{.lane = &lane_,
           .sequence = sequence_,
           .position = position_ - lead_in,
           .count = count + lead_in,
           .owned_from = independent ? position_ : owned_from_,
           .first = independent || sequence_ == 0,
           .last = independent || ends_input,
           .summarize = wants_summary && !combiner_,
           .spread = plan().threads * 2 <= tenancy_.rig().where->cores && !plan().asked.threads,
           .parameters = plan().parameters.empty() ? nullptr : parameters_,
           .ends_input = ends_input,
           .wants_summary = wants_summary};
  ++sequence_;
  position_ += count;
  return next;
}

void conveyor::launch(slot& filled) {
  if (halt().requested()) throw halted{};
  // The slot has room for a whole warm-up before its items, but the input's first jobs have a shorter one.
  for (std::size_t input = 0; plan().lead_in != 0 && input < plan().inputs.size(); ++input) {
    if (plan().asked.inputs[input] != memory::pageable) continue;
    const std::uint64_t unused = plan().lead_in - (filled.work.owned_from - filled.work.position);
    filled.addresses[plan().inputs[input]] =
        filled.owner->staging(filled, input) + unused * plan().source->input(input).item_bytes();
  }
  filled.owner->issue_marked(filled, waits());
}

void conveyor::retire(slot& launched) {
  launched.owner->await(launched, waits());
  if (halt().requested()) throw halted{};
  launched.owner->collect(launched);
  --launched.owner->load;
  if (plan().independent) freed_.wake();
}

void conveyor::deposit(slot& retired) { park({retired.work.sequence, retired.work.end(), &retired}); }

void conveyor::deposit_written(slot& retired) {
  constexpr unsigned most_rounds_ahead = 4;
  const parked_job written{retired.work.sequence, retired.work.end(), nullptr};
  if (combiner_ || written.sequence - delivered_jobs_ >= most_rounds_ahead * plan().slots) return deposit(retired);
  release(retired);
  park(written);
}

void conveyor::park(parked_job retired) {
  std::unique_lock lock(order_mutex_);
  parked_.push_back(retired);
  if (deliverer_ != std::thread::id()) return;  // That thread will come to it.
  while (!halt().requested()) {
    const auto head = std::ranges::find(parked_, delivered_jobs_.load(), &parked_job::sequence);
    if (head == parked_.end()) break;
    const parked_job next = *head;
    parked_.erase(head);
    deliverer_ = std::this_thread::get_id();
    lock.unlock();
    halt().guard([&] { deliver(next); });
    lock.lock();
    deliverer_ = std::thread::id();
  }
}

void conveyor::deliver(parked_job head) {
  if (head.results != nullptr) hand_over(*head.results);
  count_delivered(head.end);
  ++delivered_jobs_;
  freed_.wake();
}

void conveyor::hand_over(slot& head) {
  head.doing.store(slot::phase::delivering, std::memory_order_relaxed);
  if (combiner_) combine(head);
  for (std::size_t output = 0; head.work.fills_gap && output < head.results.size(); ++output) {
    if (plan().source->output(output).yield == yield::fixed) head.results[output].bytes = 0;
  }
  deliver_(head);
}

void conveyor::count_delivered(std::uint64_t position) {
  if (position <= delivered_position_) return;
  delivered_position_ = position;
  if (progress_) blaming([] { return "the progress callback"; }, position, [&] { progress_(position); });
}

/// Ranges end apart, so their states are merged here and the summaries come from one more job, which has no input.
void conveyor::combine(slot& head) {
  engine& on = *head.owner;
  const graph& source = *plan().source;
  if (head.work.last) combiner_->merge(on.read_states(head, waits()));
  for (std::size_t output = 0; output < head.results.size(); ++output) {
    if (source.output(output).yield != yield::records) continue;
    head.results[output] =
        combiner_->continue_records(output, head.results[output], head.work.ends_input, head.stitched[output]);
  }
  if (!head.work.wants_summary || plan().merged_states.empty()) return;

  const job own = head.work;
  const std::vector<tally> own_tallies = head.tallies;
  const std::vector<any_chunk> own_results = head.results;
  head.work = {.lane = &lane_,
               .sequence = own.sequence + 1,
               .position = own.end(),
               .summarize = true,
               .parameters = own.parameters};
  on.write_states(head, combiner_->states());
  on.issue_marked(head, waits());
  on.await(head, waits());
  on.collect(head);
  for (std::size_t output = 0; output < head.results.size(); ++output) {
    if (source.output(output).yield != yield::summary) head.results[output] = own_results[output];
  }
  head.work = own;
  head.tallies = own_tallies;
}

void conveyor::wait_for_deliveries() {
  freed_.wait([&] { return delivered_jobs_ == sequence_; }, waits());
}

report conveyor::read_report() const {
  report so_far = meter_.read();
  tenancy_.complete(so_far);
  return so_far;
}

}  // namespace sluice::detail
