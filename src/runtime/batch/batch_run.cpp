#include "runtime/batch/batch_run.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace sluice::detail {

batch_run::batch_run(std::shared_ptr<pipeline_state> of, batch_setup setup, const schedule& how)
    : setup_(std::move(setup)),
      run_(std::move(of), setup_.devices, setup_.asked, how),
      lane_(run_.add_lane(&run_.first_executor().lanes().front())),
      order_(run_, lane_,
             [this](slot& delivered) {
               setup_.out.write_in_order(run_, delivered);
               run_.count(delivered);
               run_.slots().release(delivered);
             }),
      after_(how.after),
      on_checkpoint_(how.on_checkpoint),
      checkpoint_seconds_(std::chrono::duration<double>(how.checkpoint_every).count()) {
  const std::uint64_t all = setup_.in.items().value_or(0);
  const extent range = setup_.range.value_or(extent{0, all});
  const std::uint64_t warm_up = range.count == 0 ? 0 : std::min(range.position, run_.graph().warm_up);
  lane_.start_at(range.position - warm_up, range.position);
  end_ = range.end();
  if (setup_.range && (range.count == 0 || end_ != all)) ends_ = ending::range;
  if (setup_.in.ordered().empty()) return;
  reader_.emplace(run_, setup_.in, how.max_delay);
  ring_.emplace(run_);
}

void batch_run::open() {
  run_.for_user(lane_, [&] {
    if (setup_.resumed) {
      restore_lane(run_, lane_, *setup_.resumed);
      setup_.out.resume_sinks(setup_.resumed->outputs, setup_.resumed->ends.sinks);
    }
    setup_.in.open(run_.plan());
    setup_.out.open(run_.plan(), setup_.resumed ? std::span(setup_.resumed->outputs) : std::span<std::uint64_t>());
  });
}

/// The host waits, since it may itself read pinned arrays that the stream is writing.
void batch_run::wait_for_callers_stream() {
  backend& device = run_.devices().first();
  if (after_) {
    poll_until([&](bool) { return device.look_at(*after_) == stream_activity::idle; }, run_.waits());
    return;
  }
  const auto is_on_device = [](const std::vector<location>& all) {
    return std::ranges::count(all, location::device) != 0;
  };
  if ((is_on_device(setup_.asked.inputs) || is_on_device(setup_.asked.outputs)) &&
      device.look_at(nullptr) == stream_activity::busy) {
    run_.add_warning(
        "the default stream was busy when this run on device arrays began, and the run did not wait for it; if that "
        "work uses the arrays, set the schedule's `after`");
  }
}

/// A range's first job also brings the items before its own.
void batch_run::find_losses(std::uint64_t items, std::vector<stretches> of_ordered) {
  if (!setup_.in.may_lose()) return;
  const std::uint64_t before =
      lane_.claimed_jobs() == 0 ? std::min<std::uint64_t>(run_.plan().lead_in, lane_.position()) : 0;
  lane_.add_losses(setup_.in.losses({lane_.position() - before, before + items}, std::move(of_ordered)));
}

job batch_run::claim_next() {
  const execution_plan& plan = run_.plan();
  const std::uint64_t left = end_ - lane_.position();
  const std::uint64_t last_seam = ends_ == ending::stream && plan.pads_seam() ? plan.seam_items : 0;
  const bool is_at_seam = (lane_.position() < plan.seam_items && plan.starts_with_seam()) || left <= last_seam;
  const std::uint64_t count = is_at_seam ? std::min<std::uint64_t>(plan.seam_items, left)
                                         : std::min<std::uint64_t>(plan.chunk, left - last_seam);
  const bool is_last = count == left;
  if (is_last) exhausted_ = true;
  find_losses(count);
  job claimed = lane_.claim(count, is_last ? ends_ : ending::nothing, is_last && setup_.summarizes, 0);
  claimed.reads_in_place = plan.seam_items != 0 && !is_at_seam;
  claimed.keeps_history = on_checkpoint_ || (last_seam != 0 && left - count == last_seam);
  return claimed;
}

void batch_run::load(slot& claimed) {
  setup_.in.load(run_, claimed);
  setup_.out.lend(run_.plan(), claimed);
}

bool batch_run::is_checkpoint_due() const {
  return on_checkpoint_ && lane_.claimed_jobs() != 0 && host_seconds() >= checkpoint_due_;
}

/// Whoever claims the jobs calls it, and holds none that has not been delivered.
void batch_run::take_checkpoint() {
  order_.wait_for_jobs(lane_.claimed_jobs());
  setup_.ends.sinks = setup_.out.keep_sinks(lane_.output_positions(), lane_.position());
  const std::vector<std::byte> bytes = save_lane(run_, lane_, setup_.ends);
  blaming([] { return "the checkpoint callback"; }, lane_.position(), [&] { on_checkpoint_(bytes); });
  checkpoint_due_ = host_seconds() + checkpoint_seconds_;
}

next_slot batch_run::claim_slot(bool wait) {
  if (exhausted_) return {.no_more = true};
  slot* const empty = wait ? &run_.slots().acquire(run_.waits()) : run_.slots().try_acquire();
  if (empty == nullptr) return {};
  {
    // The holder may be waiting, for a checkpoint, until this thread has finished the slots that it has.
    const auto lock =
        wait || !on_checkpoint_ ? std::unique_lock(claim_mutex_) : std::unique_lock(claim_mutex_, std::try_to_lock);
    const bool pauses = lock && !exhausted_ && is_checkpoint_due();
    if (!lock || exhausted_ || (pauses && !wait)) {
      run_.slots().put_back(*empty);
      return {.no_more = exhausted_};
    }
    // A failure must stop the run before the next thread can claim.
    if (pauses) run_.stop().guard([this] { take_checkpoint(); });
    run_.stop().throw_if_requested();
    empty->work = claim_next();
    empty->work.born = host_seconds();
  }
  load(*empty);
  return {empty, exhausted_};
}

next_slot batch_run::pop_slot(bool wait) {
  const next_slot next = ring_->pop(wait).next;
  if (next.filled != nullptr) load(*next.filled);
  return next;
}

/// The readers do nothing else, so that a socket's buffer is emptied while the drivers wait for the device or a sink.
void batch_run::read_in_order(unsigned reader) {
  reader_->read(reader, lane_.position(), [this](slot& filled, ordered_reader::reading& got) {
    find_losses(got.items, std::move(got.losses));
    filled.work = lane_.claim(got.items, got.ended ? ending::stream : ending::nothing, got.ended, host_seconds());
    reader_->complete(filled);
    ring_->push(filled);
    if (got.broke) {
      order_.wait_for_jobs(lane_.claimed_jobs());
      throw std::move(*got.broke);
    }
    if (got.ended) return ring_->close();
    if (is_checkpoint_due()) take_checkpoint();
  });
}

void batch_run::drive() {
  drive_chunks(
      run_,
      {.next = [this](bool wait) { return ring_ ? pop_slot(wait) : claim_slot(wait); },
       .unload = [this](slot& ended) { setup_.out.unload(run_, ended); },
       .finish = [this](slot& finished) { order_.deposit(finished, !setup_.out.needs_order(run_.plan(), finished)); }});
}

void batch_run::note_ends(std::uint64_t spare_bytes) {
  const auto note = [this](const auto* end) {
    if (end == nullptr) return;
    for (const std::string& line : end->notices()) run_.add_warning(line);
  };
  for (const any_input& each : setup_.in.arguments()) note(each.endpoint);
  for (std::size_t output = 0; output < run_.graph().outputs.size(); ++output) note(setup_.out.sink_of(output));
  if (spare_bytes != 0)
    run_.add_warning(counted(spare_bytes, "spare byte", digit_style::grouped) + " at the end made no whole item");
}

report batch_run::run() {
  run_.stop().guard([&] {
    wait_for_callers_stream();
    if (is_direct()) return issue_all(true);
    run_.watch();
    checkpoint_due_ = host_seconds() + checkpoint_seconds_;
    // A caller that watches for a timeout must stay free to return.
    const bool caller_drives = run_.plan().asked.timing != timing::watchdog;
    const unsigned readers = reader_ ? reader_->threads() : 0;
    run_.start_workers(run_.plan().drivers - (caller_drives ? 1 : 0) + readers,
                       [this, readers](unsigned number) { number <= readers ? read_in_order(number - 1) : drive(); });
    if (caller_drives) drive();
  });
  const bool ended_in_time = run_.wait_for_workers();
  run_.stop().guard([this] { setup_.out.close(); });
  if (!ended_in_time || run_.stop().requested()) run_.stop().raise(lane_.delivered());
  if (ends_ == ending::stream) run_.note_end(lane_);
  const std::uint64_t spare_bytes = setup_.in.spare_bytes() + (reader_ ? reader_->spare_bytes() : 0);
  note_ends(spare_bytes);
  report done = run_.read_report();
  done.stored_bytes = setup_.in.stored_bytes(done.items);
  done.spare_bytes = spare_bytes;
  return done;
}

}  // namespace sluice::detail
