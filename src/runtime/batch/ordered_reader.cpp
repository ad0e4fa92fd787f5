#include "runtime/batch/ordered_reader.hpp"

#include <fmt/core.h>

#include <set>

namespace sluice::detail {
namespace {

using steady = std::chrono::steady_clock;

/// Keeps the first failure of `body` for later, so that what was read before it can still be delivered.
template <class Body>
void keep_failure(std::optional<failure>& kept, Body body) {
  try {
    body();
  } catch (failure& broke) {
    if (!kept) kept = std::move(broke);
  }
}

}  // namespace

ordered_reader::ordered_reader(run_context& run, const input_binding& inputs, std::chrono::nanoseconds max_delay)
    : run_(run),
      inputs_(inputs),
      max_delay_(std::min<std::chrono::nanoseconds>(max_delay, std::chrono::years(1))),
      lead_in_(run.plan()),
      order_(inputs.ordered()) {
  std::ranges::stable_partition(order_, [this](std::size_t input) { return !source_of(input).trails(); });
  if (source_of(order_.front()).trails()) {
    throw usage_error(inputs.title(order_.front()) +
                      " describes another source, which must be an input of the run too");
  }
  std::set<const source*> distinct;
  for (const std::size_t input : order_) {
    distinct.insert(&source_of(input));
    shares_.push_back({input});
  }
  // What a compressed source has kept is packed at the hand-over, while it must not be read.
  if (distinct.size() < order_.size() || std::ranges::any_of(order_, [this](auto each) { return is_compressed(each); }))
    shares_ = {order_};
}

failure ordered_reader::unequal(std::size_t input, std::uint64_t position, const char* how) const {
  return failure_of(inputs_.title(input), position,
                    fmt::format("it {} the other inputs; all must be equally long", how));
}

ordered_reader::area ordered_reader::area_in(slot& of, std::size_t input, std::size_t items) const {
  return {is_compressed(input) ? nullptr : of.owner->input_area(of, input, items).data(), items * item_bytes(input)};
}

ordered_reader::area ordered_reader::area_in(std::vector<std::byte>& memory, std::size_t input,
                                             std::size_t items) const {
  const std::size_t bytes = items * item_bytes(input);
  if (is_compressed(input)) return {nullptr, bytes};
  memory.resize(bytes);
  return {memory.data(), bytes};
}

std::optional<std::size_t> ordered_reader::read_some(std::size_t input, std::uint64_t position, area into,
                                                     std::size_t filled, source::time_point deadline) {
  source& from = source_of(input);
  const auto got =
      blaming([&] { return inputs_.title(input); }, position,
              [&] {
                return is_compressed(input)
                           ? from.compressed_form()->keep_next(into.bytes - filled, deadline, run_.waits().stop)
                           : from.read({into.data + filled, into.bytes - filled}, deadline, run_.waits().stop);
              });
  run_.stop().throw_if_requested();
  return got;
}

/// It stops short only at the source's end. `filled` stays true if it throws.
void ordered_reader::read_all(std::size_t input, std::uint64_t position, area into, std::size_t& filled) {
  for (std::optional<std::size_t> got = 0; got && (filled += *got) < into.bytes;) {
    got = read_some(input, position, into, filled, source::time_point::max());
  }
}

void ordered_reader::read_leader(slot& into, std::uint64_t position, reading& got) {
  const std::size_t input = order_.front();
  const std::size_t each = item_bytes(input);
  const area room = area_in(into, input, run_.plan().slot_items);
  if (room.data != nullptr) std::ranges::copy(unfinished_item_, room.data);
  std::size_t filled = unfinished_item_.size();
  keep_failure(got.broke, [&] {
    for (auto deadline = source::time_point::max(); filled < room.bytes && !got.ended && steady::now() < deadline;) {
      const std::optional<std::size_t> more = read_some(input, position, room, filled, deadline);
      got.ended = !more;
      if (filled < each && filled + more.value_or(0) >= each) deadline = steady::now() + max_delay_;
      filled += more.value_or(0);
    }
  });
  const std::size_t rest = filled % each;
  unfinished_item_.resize(rest);
  if (room.data != nullptr) std::copy_n(room.data + filled - rest, rest, unfinished_item_.begin());
  if (got.ended) spare_bytes_ += rest;
  got.items = filled / each;

  const std::optional<std::uint64_t> stated = inputs_.items();
  if (stated && position + got.items > *stated) {
    got.items = *stated - position;
    got.broke = unequal(input, *stated, "is longer than its stated size or");
  } else if (stated && got.ended && position + got.items < *stated) {
    got.broke = unequal(input, position + got.items, "ended before its stated size or");
  }
}

void ordered_reader::read_follower(slot& into, std::size_t input, std::uint64_t position, reading& got) {
  const std::size_t each = item_bytes(input);
  std::size_t filled = 0;
  keep_failure(got.broke, [&] {
    read_all(input, position, area_in(into, input, got.items), filled);
    if (filled < got.items * each) throw unequal(input, position + filled / each, "ended before");
    if (!got.ended || got.broke) return;
    std::vector<std::byte> beyond;
    std::size_t spare = 0;
    read_all(input, position, area_in(beyond, input, 1), spare);
    if (spare == each) throw unequal(input, position + got.items, "is longer than");
    spare_bytes_ += spare;
  });
  got.items = filled / each;
}

void ordered_reader::discard(std::uint64_t items) {
  std::vector<std::byte> dropped;
  // The sources take turns, since one writer may be feeding them all.
  for (std::uint64_t position = 0; position < items;) {
    const std::size_t count = std::min<std::uint64_t>(items - position, run_.plan().slot_items);
    for (const std::size_t input : order_) {
      const area room = area_in(dropped, input, count);
      std::size_t filled = 0;
      read_all(input, position, room, filled);
      if (is_compressed(input)) inputs_.pack(input, {position, 0});
      if (filled == room.bytes) continue;
      throw failure_of(inputs_.title(input), position, fmt::format("it ended before the checkpoint's item {}", items));
    }
    position += count;
  }
}

/// The slot that was freed last is likeliest to be in the cache still, so a slow feed keeps to two or three.
slot& ordered_reader::take_warmest_slot() {
  slot_pool& pool = run_.slots();
  slot* latest = &pool.acquire(run_.waits());
  if (run_.plan().independent || run_.plan().asked.lends_slots) return *latest;
  for (slot* next = nullptr; (next = pool.try_acquire()) != nullptr;) colder_.push_back(std::exchange(latest, next));
  for (slot* const each : colder_) pool.put_back(*each);
  colder_.clear();
  return *latest;
}

/// The leader takes the slot of that number, and for sources that write ahead all others that are free.
void ordered_reader::take_slots(std::uint64_t number) {
  const auto hold = [this](slot& taken) {
    const std::lock_guard lock(mutex_);
    held_.push_back({.into = &taken, .unfinished_threads = threads()});
  };
  std::unique_lock lock(mutex_);
  const bool is_held = number < first_held_ + held_.size();
  lock.unlock();
  if (!is_held) hold(take_warmest_slot());
  for (slot* more = nullptr; run_.plan().asked.lends_slots && (more = run_.slots().try_acquire()) != nullptr;)
    hold(*more);
}

ordered_reader::held_slot& ordered_reader::begin_slot(unsigned thread, std::uint64_t number) {
  thread == 0 ? take_slots(number) : led_.wait([&] { return led_slots_ > number; }, run_.waits());
  for (const std::size_t input : shares_[thread]) {
    ahead_writer* const placer = source_of(input).placer();
    if (placer == nullptr) continue;
    std::vector<std::span<std::byte>> areas;
    std::unique_lock lock(mutex_);
    for (std::size_t at = number - first_held_; at < held_.size(); ++at)
      areas.push_back(held_[at].into->owner->input_area(*held_[at].into, input, run_.plan().slot_items));
    lock.unlock();
    placer->lend(areas);
  }
  const std::lock_guard lock(mutex_);
  return held_[number - first_held_];
}

/// No two hand-overs overlap, since the next slot still needs the thread that is handing this one over.
void ordered_reader::end_slot(unsigned thread, held_slot& held, reading got, const receiver& hand_over) {
  std::unique_lock lock(mutex_);
  if (thread == 0) {
    held.got = std::move(got);
  } else {
    held.got.items = std::min(held.got.items, got.items);
    if (!held.got.broke) held.got.broke = std::move(got.broke);
    for (const std::size_t input : shares_[thread]) {
      if (inputs_.may_lose()) held.got.losses[input] = std::move(got.losses[input]);
    }
  }
  if (--held.unfinished_threads != 0) {
    lock.unlock();
    if (thread == 0) ++led_slots_, led_.wake();
    return;
  }
  held_slot done = std::move(held);
  held_.pop_front();
  ++first_held_;
  done.got.ended = done.got.ended && !done.got.broke;
  for (; done.got.ended && !held_.empty(); held_.pop_back()) run_.slots().put_back(*held_.back().into);
  lock.unlock();
  hand_over(*done.into, done.got);
}

void ordered_reader::take_back(unsigned thread) {
  for (const std::size_t input : shares_[thread]) {
    if (ahead_writer* const placer = source_of(input).placer()) placer->take_back();
  }
}

void ordered_reader::read(unsigned thread, std::uint64_t start, const receiver& hand_over) try {
  if (thread == 0) discard(start);
  bool is_last = false;
  for (std::uint64_t number = 0, position = start; !is_last; ++number) {
    held_slot& held = begin_slot(thread, number);
    reading got{.items = held.led_items, .ended = held.leader_ended};
    if (inputs_.may_lose()) got.losses.resize(inputs_.arguments().size());
    for (const std::size_t input : shares_[thread]) {
      host_timer timer(*held.into, part::kind::source, 0);
      input == order_.front() ? read_leader(*held.into, position, got)
                              : read_follower(*held.into, input, position, got);
      if (inputs_.may_lose()) got.losses[input] = inputs_.losses_of(input, {position, got.items});
      timer.set_bytes(got.items * item_bytes(input));
    }
    if (thread == 0) {
      held.led_items = got.items;
      held.leader_ended = got.ended && !got.broke;
    }
    is_last = got.ended || got.broke;
    position += got.items;
    // What follows a short slot belongs at other places than the sources were told.
    if (is_last || got.items < run_.plan().slot_items) take_back(thread);
    end_slot(thread, held, std::move(got), hand_over);
  }
} catch (...) {
  take_back(thread);
  throw;
}

void ordered_reader::complete(slot& claimed) {
  for (const std::size_t input : order_) {
    is_compressed(input) ? inputs_.load_packet(run_, claimed, input) : lead_in_.prepend(claimed, input);
  }
}

}  // namespace sluice::detail
