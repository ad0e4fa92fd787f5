#include "runtime/live/chunk_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/checkpoint.hpp"

namespace sluice::detail {
namespace {

using steady = std::chrono::steady_clock;

constexpr std::size_t parallel_copy_bytes = std::size_t{256} << 10U;

void copy_in(streaming_copier& own, std::byte* to, const std::byte* from, std::size_t bytes, unsigned threads) {
  if (bytes <= parallel_copy_bytes) return own.copy(to, from, bytes);
  const parallel_width_scope width(threads);
  parallel_for(bytes, parallel_copy_bytes, [&](std::size_t begin, std::size_t end) {
    streaming_copier().copy(to + begin, from + begin, end - begin);
  });
}

bool has_device_buffers(const execution_plan& plan) {
  return std::ranges::all_of(plan.inputs, [](const input_place& each) { return each.uploaded != none; });
}

/// A stream of the caller's can carry a whole job if the host has no part in it, and no download would hold it up.
/// An input with history is copied in any case, and on other streams its kernels overlap the next copy.
bool runs_on_callers_stream(const execution_plan& plan) {
  const auto has_history = [&](int input) { return plan.source->edges[input].history != 0; };
  return std::ranges::none_of(plan.source->inputs, has_history) &&
         plan.outputs.front().route == route::left_on_device && plan.asked.timing != timing::watchdog &&
         plan.source->find_host_stage() == nullptr;
}

}  // namespace

chunk_builder::chunk_builder(run_context& run, lane& feeds, slot_delivery& order, ready_ring& ring, const schedule& how)
    : run_(run),
      plan_(run.plan()),
      lane_(feeds),
      order_(order),
      ring_(ring),
      overload_(how.overload),
      max_delay_(std::min<std::chrono::nanoseconds>(how.max_delay, std::chrono::years(1))),
      uploads_pieces_(plan_.stages_in_pieces && !plan_.independent && has_device_buffers(plan_)),
      lead_in_(plan_),
      pushed_(plan_.inputs.size()),
      areas_(plan_.inputs.size()) {
  if (overload_ == overload::drop) lane_.require_gap(0);
  timer_ = start_thread("sluice timer",
                        [this](const std::stop_token& dismissed) { run_.stop().guard([&] { keep_time(dismissed); }); });
}

void chunk_builder::require_other_thread() const {
  if (order_.is_delivering_thread()) throw usage_error("a run's own callback may only cancel it or read its report");
}

void chunk_builder::require_open() const {
  require_other_thread();
  run_.stop().throw_if_requested();
  if (ended_) throw usage_error("the run has finished, so it takes no more input");
  if (lent_items_ != 0) throw usage_error("the room from acquire must be committed first");
}

std::unique_lock<std::mutex> chunk_builder::enter() {
  require_other_thread();
  std::unique_lock lock(mutex_);
  require_open();
  return lock;
}

/// Null if the input must be dropped.
slot* chunk_builder::acquire() {
  if (open_ != nullptr) return std::exchange(open_, nullptr);  // It is empty.
  if (overload_ == overload::block) return &run_.slots().acquire(run_.waits());
  slot* const taken = run_.slots().try_acquire();
  if (taken == nullptr && overload_ == overload::fail) {
    throw failure_of("the producer", lane_.position(), "the ring was full, and the overload policy is to fail");
  }
  return taken;
}

bool chunk_builder::open_slot() {
  if (open_ != nullptr) return true;
  open_ = acquire();
  for (std::size_t input = 0; open_ != nullptr && input < areas_.size(); ++input) {
    areas_[input] = open_->owner->input_area(*open_, input, plan_.slot_items).data();
  }
  return open_ != nullptr;
}

/// Copies what the open slot has room for. Returns 0 if there is no slot.
std::size_t chunk_builder::gather(std::span<const any_input> pieces, std::size_t first, std::size_t items) {
  if (!open_slot()) return 0;
  const std::size_t count = std::min(items, plan_.slot_items - filled_);
  {
    streaming_copier copier;
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const std::size_t bytes = item_bytes(input);
      copy_in(copier, areas_[input] + filled_ * bytes, pieces[input].data + first * bytes, count * bytes,
              plan_.parallel_threads);
    }
  }
  take(count);
  return count;
}

/// Makes jobs of their own from items that are not gathered. `send(slot, first item)` starts each on its way.
template <class Send>
std::size_t chunk_builder::send_apart(std::size_t items, std::size_t most_each, Send send) {
  seal_open();
  std::size_t taken = 0;
  for (slot* next = nullptr; taken < items && (next = acquire()) != nullptr;) {
    const std::size_t count = std::min(items - taken, most_each);
    claim(*next, count, ending::nothing, false, host_seconds());
    send(*next, std::exchange(taken, taken + count));
    ring_.push(*next);
  }
  return taken;
}

/// The staging threads read the caller's memory themselves, so this waits until they have, even if the run stops.
std::size_t chunk_builder::upload_whole_chunks(std::span<const any_input> pieces, std::size_t first,
                                               std::size_t items) {
  for (std::size_t input = 0; input < pieces.size(); ++input) {
    pushed_[input].copy = [from = pieces[input].data](std::uint64_t offset, std::span<std::byte> piece) {
      std::memcpy(piece.data(), from + offset, piece.size());
    };
  }
  const auto wait_until_read = [this](void*) {
    const auto is_read = [](const slot& each) { return each.pieces.unread_bytes == 0; };
    poll_until([&](bool) { return std::ranges::all_of(run_.first_executor().slots(), is_read); },
               {.spin = run_.waits().spin, .prompt = true});
  };
  const std::unique_ptr<void, decltype(wait_until_read)> on_leaving(this, wait_until_read);
  return send_apart(items - items % plan_.slot_items, plan_.chunk, [&](slot& next, std::size_t sent) {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      next.owner->upload(next, input, pushed_[input], (first + sent) * item_bytes(input), run_.stop());
    }
  });
}

std::size_t chunk_builder::push(std::span<const any_input> pieces, std::size_t items) {
  const auto lock = enter();
  std::size_t taken = 0;
  for (std::size_t more = 1; taken < items && more != 0; taken += more) {
    const bool has_whole_chunk = uploads_pieces_ && filled_ == 0 && items - taken >= plan_.slot_items;
    more = has_whole_chunk ? upload_whole_chunks(pieces, taken, items - taken) : gather(pieces, taken, items - taken);
  }
  lane_.add_gap(items - taken);
  return taken;
}

std::size_t chunk_builder::push_pinned(std::span<const any_input> pieces, std::size_t items,
                                       const std::shared_ptr<void>& loan) {
  const auto lock = enter();
  const std::size_t taken = send_apart(items, plan_.chunk, [&](slot& next, std::size_t first) {
    next.buffers.loan = loan;
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      next.buffers.borrow_input(plan_.inputs[input], pieces[input].data + first * item_bytes(input), true);
    }
  });
  lane_.add_gap(items - taken);
  return taken;
}

std::size_t chunk_builder::push_on_device(stream_id callers, std::span<const any_input> pieces, std::size_t items) {
  const auto lock = enter();
  const bool in_stream = runs_on_callers_stream(plan_);
  const std::size_t most_each = in_stream || has_device_buffers(plan_) ? plan_.chunk : plan_.slot_items;
  const std::size_t taken = send_apart(items, most_each, [&](slot& next, std::size_t first) {
    for (std::size_t input = 0; input < pieces.size(); ++input) {
      const std::byte* const from = pieces[input].data + first * item_bytes(input);
      in_stream ? next.buffers.borrow_input(plan_.inputs[input], from, false)
                : next.owner->copy_in(next, input, from, callers);
    }
    in_stream ? next.owner->issue_on(callers, next, run_.waits()) : next.owner->hold_for(next, callers);
  });
  lane_.add_gap(items - taken);
  return taken;
}

void chunk_builder::take(std::size_t items) {
  if (items == 0) return;
  const bool first = filled_ == 0;
  if (first) oldest_ = steady::now();
  filled_ += items;
  if (filled_ == plan_.slot_items || max_delay_.count() <= 0) return seal_open();
  if (first && timer_idle_) timer_wakes_.notify_one();
}

void chunk_builder::lend(std::span<std::span<std::byte>> room) {
  const auto lock = enter();
  const std::size_t items = open_slot() ? plan_.slot_items - filled_ : 0;
  for (std::size_t input = 0; input < room.size(); ++input) {
    room[input] = items == 0 ? std::span<std::byte>()
                             : std::span(areas_[input] + filled_ * item_bytes(input), items * item_bytes(input));
  }
  lent_items_ = items;
}

void chunk_builder::commit(std::size_t items) {
  require_other_thread();
  const std::lock_guard lock(mutex_);
  run_.stop().throw_if_requested();
  if (items > lent_items_) {
    throw usage_error(
        fmt::format("commit was given {} items, but acquire lent room for {}", items, lent_items_.load()));
  }
  lent_items_ = 0;
  for (std::size_t input = 0; sent_ahead_ != 0 && input < areas_.size(); ++input) {
    std::memmove(areas_[input], areas_[input] + sent_ahead_ * item_bytes(input), items * item_bytes(input));
  }
  sent_ahead_ = 0;
  take(items);
}

void chunk_builder::claim(slot& filled, std::size_t items, ending ends, bool summarizes, double born) {
  send_gap();
  filled.work = lane_.claim(items, ends, summarizes, born);
}

void chunk_builder::seal(slot& filled, std::size_t items, ending ends, bool summarizes) {
  claim(filled, items, ends, summarizes, std::chrono::duration<double>(oldest_.time_since_epoch()).count());
  for (std::size_t input = 0; input < areas_.size(); ++input) lead_in_.prepend(filled, input);
  ring_.push(filled);
}

void chunk_builder::seal_open(ending ends, bool summarizes) {
  if (filled_ != 0) return seal(*std::exchange(open_, nullptr), std::exchange(filled_, 0), ends, summarizes);
  if (!summarizes || !run_.graph().clocks.gives_more_at_end()) return;
  send_gap();
  ring_.push(zero_jobs{lane_.claim(0, ends, true, host_seconds()), 1});
}

void chunk_builder::send_gap() {
  if (const zero_jobs zeros = lane_.claim_gap(); zeros.left != 0) ring_.push(zeros);
}

void chunk_builder::fill_with_zeros(slot& spare) {
  for (std::size_t input = 0; input < areas_.size() && spare.work.count != 0; ++input) {
    // Several devices take no gaps, so their only such job is the last, after which nobody else uses the warm-up.
    plan_.independent ? lead_in_.prepend(spare, input)
                      : void(std::ranges::fill(spare.owner->input_area(spare, input, spare.work.count), std::byte{}));
  }
}

void chunk_builder::skip(std::uint64_t items) {
  const auto lock = enter();
  lane_.require_gap(items);
  seal_open();
  lane_.add_gap(items);
}

void chunk_builder::flush(bool summarizes) {
  const auto lock = enter();
  seal_open(ending::nothing, summarizes);
  send_gap();
}

std::uint64_t chunk_builder::set(const constant& which, std::span<const std::byte> value) {
  const auto lock = enter();
  auto changed = run_.pipeline().with_parameter(lane_.parameters().get(), which, value);
  require_changeable_midway(run_.graph(), which);
  if (plan_.lead_in != 0) {
    throw usage_error(
        "on several devices each chunk computes its history again, so a parameter cannot change meanwhile;"
        " use one device");
  }
  seal_open();
  send_gap();
  lane_.set_parameters(std::move(changed));
  return lane_.position();
}

std::vector<std::byte> chunk_builder::checkpoint(bool ends) {
  const auto lock = enter();
  require_checkpoints(run_.graph(), run_.devices());
  seal_open();
  send_gap();
  order_.wait_for_jobs(lane_.claimed_jobs());
  std::vector<std::byte> saved = save_lane(run_, lane_);
  if (ends) close();
  return saved;
}

void chunk_builder::close() {
  if (open_ != nullptr) run_.slots().put_back(*std::exchange(open_, nullptr));
  ended_ = true;
}

void chunk_builder::end() {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  require_open();
  seal_open(ending::stream, true);
  send_gap();
  run_.note_end(lane_);
  close();
}

/// A producer may sit in a read for as long as it likes with room lent, so what came before leaves in another slot.
void chunk_builder::send_overdue() {
  if (lent_items_ == 0) return seal_open();
  slot* const other = run_.slots().try_acquire();
  if (other == nullptr) return;
  for (std::size_t input = 0; input < areas_.size(); ++input) {
    const std::span area = other->owner->input_area(*other, input, filled_);
    std::memcpy(area.data(), areas_[input], area.size());
  }
  sent_ahead_ = std::exchange(filled_, 0);
  seal(*other, sent_ahead_, ending::nothing, false);
}

void chunk_builder::keep_time(const std::stop_token& dismissed) {
  const auto never = [] { return false; };
  std::unique_lock lock(mutex_);
  while (!dismissed.stop_requested() && !run_.stop().requested()) {
    if (filled_ == 0) {
      timer_idle_ = true;
      timer_wakes_.wait(lock, dismissed, [this] { return filled_ != 0; });
      timer_idle_ = false;
    } else if (const auto due = oldest_ + max_delay_; steady::now() < due) {
      timer_wakes_.wait_until(lock, dismissed, due, never);
    } else {
      send_overdue();
      if (filled_ != 0) timer_wakes_.wait_for(lock, dismissed, std::chrono::milliseconds(1), never);
    }
  }
}

}  // namespace sluice::detail
