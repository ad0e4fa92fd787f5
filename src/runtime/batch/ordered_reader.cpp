#include "runtime/batch/ordered_reader.hpp"

#include <fmt/core.h>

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
      lead_in_(run.plan()) {}

failure ordered_reader::unequal(std::size_t input, std::uint64_t position, const char* how) const {
  return failure_of(inputs_.title(input), position,
                    fmt::format("it {} the other inputs; all must be equally long", how));
}

ordered_reader::area ordered_reader::area_in(slot& of, std::size_t input, std::size_t items) const {
  return {is_compressed(input) ? nullptr : of.owner->input_area(of, input, items).data(),
          items * run_.graph().input(input).item_bytes()};
}

ordered_reader::area ordered_reader::area_in(std::vector<std::byte>& memory, std::size_t input,
                                             std::size_t items) const {
  const std::size_t bytes = items * run_.graph().input(input).item_bytes();
  if (is_compressed(input)) return {nullptr, bytes};
  memory.resize(bytes);
  return {memory.data(), bytes};
}

std::optional<std::size_t> ordered_reader::read_some(std::size_t input, area into, std::size_t filled,
                                                     source::time_point deadline) {
  source& from = *inputs_.arguments()[input].endpoint;
  const auto got =
      blaming([&] { return inputs_.title(input); }, position_,
              [&] {
                return is_compressed(input)
                           ? from.compressed_form()->keep_next(into.bytes - filled, deadline, run_.waits().stop)
                           : from.read({into.data + filled, into.bytes - filled}, deadline, run_.waits().stop);
              });
  run_.stop().throw_if_requested();
  return got;
}

/// It stops short only at the source's end. `filled` stays true if it throws.
void ordered_reader::read_all(std::size_t input, area into, std::size_t& filled) {
  for (std::optional<std::size_t> got = 0; got && (filled += *got) < into.bytes;) {
    got = read_some(input, into, filled, source::time_point::max());
  }
}

void ordered_reader::read_leader(slot& into, reading& got) {
  const std::size_t input = inputs_.ordered().front();
  const std::size_t item_bytes = run_.graph().input(input).item_bytes();
  const area room = area_in(into, input, run_.plan().slot_items);
  if (room.data != nullptr) std::ranges::copy(unfinished_item_, room.data);
  std::size_t filled = unfinished_item_.size();
  keep_failure(got.broke, [&] {
    for (auto deadline = source::time_point::max(); filled < room.bytes && !got.ended && steady::now() < deadline;) {
      const std::optional<std::size_t> more = read_some(input, room, filled, deadline);
      got.ended = !more;
      if (filled < item_bytes && filled + more.value_or(0) >= item_bytes) deadline = steady::now() + max_delay_;
      filled += more.value_or(0);
    }
  });
  const std::size_t rest = filled % item_bytes;
  unfinished_item_.resize(rest);
  if (room.data != nullptr) std::copy_n(room.data + filled - rest, rest, unfinished_item_.begin());
  if (got.ended) spare_bytes_ += rest;
  got.items = filled / item_bytes;

  const std::optional<std::uint64_t> stated = inputs_.items();
  if (stated && position_ + got.items > *stated) {
    got.items = *stated - position_;
    got.broke = unequal(input, *stated, "is longer than its stated size or");
  } else if (stated && got.ended && position_ + got.items < *stated) {
    got.broke = unequal(input, position_ + got.items, "ended before its stated size or");
  }
}

void ordered_reader::read_follower(slot& into, std::size_t input, reading& got) {
  const std::size_t item_bytes = run_.graph().input(input).item_bytes();
  std::size_t filled = 0;
  keep_failure(got.broke, [&] {
    read_all(input, area_in(into, input, got.items), filled);
    if (filled < got.items * item_bytes) throw unequal(input, position_ + filled / item_bytes, "ended before");
    if (!got.ended || got.broke) return;
    std::vector<std::byte> beyond;
    std::size_t spare = 0;
    read_all(input, area_in(beyond, input, 1), spare);
    if (spare == item_bytes) throw unequal(input, position_ + got.items, "is longer than");
    spare_bytes_ += spare;
  });
  got.items = filled / item_bytes;
}

ordered_reader::reading ordered_reader::read(slot& into, std::uint64_t position) {
  position_ = position;
  host_timer timer(into, part::kind::source, 0);
  reading got;
  read_leader(into, got);
  std::size_t item_bytes = 0;
  for (const std::size_t input : inputs_.ordered()) {
    if (input != inputs_.ordered().front()) read_follower(into, input, got);
    item_bytes += run_.graph().input(input).item_bytes();
  }
  timer.set_bytes(got.items * item_bytes);
  got.ended = got.ended && !got.broke;
  return got;
}

void ordered_reader::complete(slot& claimed) {
  for (const std::size_t input : inputs_.ordered()) {
    is_compressed(input) ? inputs_.load_packet(run_, claimed, input) : lead_in_.prepend(claimed, input);
  }
}

void ordered_reader::discard(std::uint64_t items) {
  std::vector<std::byte> dropped;
  // The sources take turns, since one writer may be feeding them all.
  for (position_ = 0; position_ < items;) {
    const std::size_t count = std::min<std::uint64_t>(items - position_, run_.plan().slot_items);
    for (const std::size_t input : inputs_.ordered()) {
      const area room = area_in(dropped, input, count);
      std::size_t filled = 0;
      read_all(input, room, filled);
      if (is_compressed(input)) inputs_.pack(input, {position_, 0});
      if (filled == room.bytes) continue;
      throw failure_of(inputs_.title(input), position_, fmt::format("it ended before the checkpoint's item {}", items));
    }
    position_ += count;
  }
}

}  // namespace sluice::detail
