#include "runtime/gatherer.hpp"

#include <algorithm>
#include <cstring>

namespace sluice::detail {
namespace {

using steady = std::chrono::steady_clock;

constexpr std::size_t parallel_copy_bytes = std::size_t{256} << 10U;

void copy_in(streaming_copier& own, std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes <= parallel_copy_bytes) return own.copy(to, from, bytes);
  parallel_for(bytes, parallel_copy_bytes, [&](std::size_t begin, std::size_t end) {
    streaming_copier().copy(to + begin, from + begin, end - begin);
  });
}

void require_one_device(const plan& running) {
  if (running.independent) throw usage_error("a run on several devices cannot drop or skip input; use overload::block");
}

}  // namespace

gatherer::gatherer(conveyor& belt, const schedule& how)
    : belt_(belt),
      graph_(*belt.plan().source),
      overload_(how.overload),
      max_delay_(std::min<std::chrono::nanoseconds>(how.max_delay, std::chrono::years(1))),
      holds_back_(graph_.clocks.gives_more_at_end()),
      ring_(belt),
      areas_(graph_.inputs.size()) {
  if (overload_ == overload::drop) require_one_device(belt.plan());
  timer_ =
      std::jthread([this](const std::stop_token& dismissed) { belt_.halt().guard([&] { keep_time(dismissed); }); });
}

std::unique_lock<std::mutex> gatherer::enter() {
  if (belt_.is_delivering_thread()) throw usage_error("a run's own callback may only cancel it or read its report");
  std::unique_lock lock(mutex_);
  if (belt_.halt().requested()) throw halted{};
  if (ended_) throw usage_error("the run has finished, so it takes no more input");
  if (lent_items_) throw usage_error("the room from acquire must be committed first");
  return lock;
}

bool gatherer::open_slot() {
  if (open_ != nullptr) return true;
  open_ = belt_.acquire(overload_ == overload::block);
  if (open_ == nullptr && overload_ == overload::fail) {
    throw failure{"the producer", belt_.position(),
                  std::make_exception_ptr(error("the ring was full, and the overload policy is to fail"))};
  }
  if (open_ == nullptr) return false;
  for (std::size_t input = 0; input < areas_.size(); ++input)
    areas_[input] = belt_.fill_area(*open_, input, belt_.plan().chunk);
  return true;
}

std::size_t gatherer::push(std::span<const any_input> pieces, std::size_t items) {
  const auto lock = enter();
  std::size_t taken = 0;
  while (taken < items && open_slot()) {
    const std::size_t count = std::min(items - taken, belt_.plan().chunk - filled_);
    {
      streaming_copier copier;
      for (std::size_t input = 0; input < pieces.size(); ++input) {
        const std::size_t bytes = item_bytes(input);
        copy_in(copier, areas_[input] + filled_ * bytes, pieces[input].data + taken * bytes, count * bytes);
      }
    }
    take(count);
    taken += count;
  }
  if (taken < items) note_gap(items - taken);
  return taken;
}

void gatherer::take(std::size_t items) {
  if (items == 0) return;
  const bool first = filled_ == 0;
  if (first) oldest_ = steady::now();
  filled_ += items;
  if (filled_ == belt_.plan().chunk || max_delay_.count() <= 0) return seal_open(false, false);
  if (first && timer_idle_) timer_wakes_.notify_one();
}

void gatherer::lend(std::span<std::span<std::byte>> room) {
  const auto lock = enter();
  lent_items_ = open_slot() ? belt_.plan().chunk - filled_ : 0;
  for (std::size_t input = 0; *lent_items_ != 0 && input < room.size(); ++input) {
    room[input] = {areas_[input] + filled_ * item_bytes(input), *lent_items_ * item_bytes(input)};
  }
  if (lent_items_ == 0U) lent_items_.reset();
}

void gatherer::commit(std::size_t items) {
  const std::lock_guard lock(mutex_);
  if (belt_.halt().requested()) throw halted{};
  if (items > lent_items_.value_or(0)) {
    throw usage_error("commit was given " + std::to_string(items) + " items, but acquire lent room for " +
                      std::to_string(lent_items_.value_or(0)));
  }
  lent_items_.reset();
  for (std::size_t input = 0; sent_ahead_ != 0 && input < areas_.size(); ++input) {
    std::memmove(areas_[input], areas_[input] + sent_ahead_ * item_bytes(input), items * item_bytes(input));
  }
  sent_ahead_ = 0;
  take(items);
}

void gatherer::seal(slot& full, std::size_t items, bool ends_input, bool wants_summary) {
  send_gap();
  full.work = belt_.claim(items, ends_input, wants_summary);
  full.work.born = std::chrono::duration<double>(oldest_.time_since_epoch()).count();
  for (std::size_t input = 0; input < areas_.size(); ++input) belt_.add_lead_in(full, input);
  ring_.push(full);
}

void gatherer::seal_open(bool ends_input, bool wants_summary) {
  if (filled_ != 0) return seal(*std::exchange(open_, nullptr), std::exchange(filled_, 0), ends_input, wants_summary);
  if (!wants_summary || !holds_back_) return;
  send_gap();
  ring_.push_blank(0, ends_input, true);
}

void gatherer::note_gap(std::uint64_t items) {
  belt_.meter().add_gap({belt_.position() + gap_, items});
  gap_ += items;
}

void gatherer::send_gap() {
  if (gap_ == 0) return;
  // Stages with a finite memory cannot tell a long gap from its last few zeros.
  const bool forgets = graph_.sequential.empty() && !holds_back_;
  const std::uint64_t zeros = forgets ? std::min(gap_, graph_.warm_up) : gap_;
  belt_.jump(std::exchange(gap_, 0) - zeros);
  if (zeros != 0) ring_.push_blank(zeros, false, false);
}

void gatherer::skip(std::uint64_t items) {
  const auto lock = enter();
  require_one_device(belt_.plan());
  seal_open(false, false);
  if (items != 0) note_gap(items);
}

void gatherer::flush(bool wants_summary) {
  const auto lock = enter();
  seal_open(false, wants_summary);
}

std::uint64_t gatherer::set(const constant& which, std::span<const std::byte> value) {
  const auto lock = enter();
  auto changed = belt_.tenancy().defined_by().with_parameter(belt_.parameters(), which, value);
  seal_open(false, false);
  send_gap();
  belt_.set_parameters(std::move(changed));
  return belt_.position();
}

void gatherer::end() {
  if (const std::lock_guard lock(mutex_); ended_) return;
  const auto lock = enter();
  seal_open(true, true);
  if (open_ != nullptr) belt_.put_back(*std::exchange(open_, nullptr));
  ended_ = true;
}

/// A producer may sit in a read for as long as it likes with room lent, so what came before leaves in another slot.
void gatherer::send_overdue() {
  if (!lent_items_) return seal_open(false, false);
  slot* const other = belt_.acquire(false);
  if (other == nullptr) return;
  for (std::size_t input = 0; input < areas_.size(); ++input) {
    std::memcpy(belt_.fill_area(*other, input, filled_), areas_[input], filled_ * item_bytes(input));
  }
  sent_ahead_ = std::exchange(filled_, 0);
  seal(*other, sent_ahead_, false, false);
}

void gatherer::keep_time(const std::stop_token& dismissed) {
  const auto never = [] { return false; };
  std::unique_lock lock(mutex_);
  while (!dismissed.stop_requested() && !belt_.halt().requested()) {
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
