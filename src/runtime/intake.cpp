#include "runtime/intake.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

using steady = std::chrono::steady_clock;

[[noreturn]] void refuse_unequal(const port& first, std::uint64_t first_items, const port& other, std::uint64_t items) {
  throw usage_error("input '" + other.name + "' has " + std::to_string(items) + " items but '" + first.name + "' has " +
                    std::to_string(first_items) + "; all inputs must be equally long");
}

}  // namespace

void require_count(std::size_t given, std::size_t wanted, const char* what) {
  if (given == wanted) return;
  throw usage_error("the pipeline has " + std::to_string(wanted) + " " + what + " but was given " +
                    std::to_string(given));
}

std::uint64_t whole_items(std::uint64_t bytes, const port& of, const char* side) {
  if (bytes % of.item_bytes() == 0) return bytes / of.item_bytes();
  throw usage_error(std::string(side) + " '" + of.name + "' has " + std::to_string(bytes) +
                    " bytes, which is no multiple of its items' " + std::to_string(of.item_bytes()) + " (" +
                    std::to_string(of.shape.width()) + " values each)");
}

std::size_t items_of_pieces(const graph& source, std::span<const any_input> pieces) {
  const std::size_t common = whole_items(pieces.front().bytes, source.input(0), "input");
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    if (pieces[index].endpoint != nullptr || pieces[index].lies_on) {
      throw usage_error("input '" + source.input(index).name + "' must be in host memory here; use run for others");
    }
    if (pieces[index].bytes == common * source.input(index).item_bytes()) continue;
    refuse_unequal(source.input(0), common, source.input(index),
                   whole_items(pieces[index].bytes, source.input(index), "input"));
  }
  return common;
}

memory route_for(const site& where, const port& of, const void* data, std::size_t bytes,
                 std::optional<device_kind> lies_on) {
  const bool on_cpu = where.kind() == device_kind::cpu;
  if (bytes == 0) return memory::pinned;
  const auto refuse = [&](const std::string& why) { return usage_error("'" + of.name + "' " + why); };
  if (lies_on && lies_on != device_kind::cpu && on_cpu) {
    throw refuse("is in device memory, but the run is on the CPU" +
                 (where.notice.empty() ? "" : " (" + where.notice + ")"));
  }
  memory found = where.backends.front()->locate(data, bytes);
  if (lies_on && lies_on != device_kind::cpu && found == memory::pageable) {
    throw refuse("is given as device memory, but it does not lie on " + where.name);
  }
  for (std::size_t other = 1; other < where.backends.size(); ++other) {
    if (where.backends[other]->locate(data, bytes) == found) continue;
    if (found == memory::device) throw refuse("lies on one device, so several cannot share it; use host memory");
    found = memory::pageable;
  }
  if (reinterpret_cast<std::uintptr_t>(data) % of.alignment == 0) return found;
  if (found == memory::device)
    throw refuse("is in device memory that is not aligned to " + std::to_string(of.alignment) + " bytes");
  return memory::pageable;
}

intake::intake(const graph& source, std::span<const any_input> inputs) : source_(source), inputs_(inputs) {
  require_count(inputs.size(), source.inputs.size(), "inputs");
  std::size_t first_known = 0;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const port& input = source.input(index);
    const sluice::source* const from = inputs[index].endpoint;
    const bool ordered = from != nullptr && !from->random_access();
    if (ordered) ordered_.push_back(index);
    const std::optional<std::uint64_t> bytes = from != nullptr ? from->size() : inputs[index].bytes;
    if (!bytes && !ordered) throw usage_error(title(index) + " has random access but no size");
    if (!bytes) continue;
    if (from != nullptr && !ordered) spare_bytes_ += *bytes % input.item_bytes();
    const std::uint64_t items = from != nullptr ? *bytes / input.item_bytes() : whole_items(*bytes, input, "input");
    if (items_ && items != *items_) refuse_unequal(source.input(first_known), *items_, input, items);
    if (!items_) first_known = index;
    items_ = items;
  }
}

std::vector<memory> intake::routes(const site& where) const {
  std::vector<memory> found(inputs_.size(), memory::pageable);
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const any_input& given = inputs_[index];
    if (given.endpoint == nullptr)
      found[index] = route_for(where, source_.input(index), given.data, given.bytes, given.lies_on);
  }
  return found;
}

std::string intake::title(std::size_t input) const { return "source '" + source_.input(input).name + "'"; }

void intake::fail_unequal(std::size_t input, std::uint64_t position, const char* how) const {
  throw failure{
      title(input), position,
      std::make_exception_ptr(error(std::string("it ") + how + " the other inputs; all must be equally long"))};
}

std::optional<std::size_t> intake::read_some(conveyor& belt, std::size_t input, std::span<std::byte> into,
                                             source::time_point deadline) {
  const auto got = blaming([&] { return title(input); }, belt.position(),
                           [&] { return inputs_[input].endpoint->read(into, deadline, belt.waits().stop); });
  if (belt.halt().requested()) throw halted{};
  return got;
}

intake::reading intake::read_leader(conveyor& belt, slot& into, std::size_t most, std::chrono::nanoseconds max_delay) {
  const std::size_t input = ordered_.front();
  const std::size_t item_bytes = source_.input(input).item_bytes();
  const std::span area(belt.fill_area(into, input, most), most * item_bytes);
  std::ranges::copy(unfinished_item_, area.begin());
  std::size_t filled = unfinished_item_.size();
  auto deadline = source::time_point::max();
  bool ended = false;
  while (filled < area.size() && !ended && steady::now() < deadline) {
    const std::optional<std::size_t> got = read_some(belt, input, area.subspan(filled), deadline);
    ended = !got;
    if (filled < item_bytes && filled + got.value_or(0) >= item_bytes) {
      deadline = steady::now() + std::min<std::chrono::nanoseconds>(max_delay, std::chrono::years(1));
    }
    filled += got.value_or(0);
  }
  const auto rest = area.first(filled).last(filled % item_bytes);
  unfinished_item_.assign(rest.begin(), rest.end());
  if (ended) spare_bytes_ += rest.size();
  return {filled / item_bytes, ended};
}

void intake::read_follower(conveyor& belt, slot& into, std::size_t input, reading leader) {
  const std::size_t item_bytes = source_.input(input).item_bytes();
  const auto read_all = [&](std::span<std::byte> area) {
    std::size_t filled = 0;
    for (std::optional<std::size_t> got = 0; got && (filled += *got) < area.size();) {
      got = read_some(belt, input, area.subspan(filled), source::time_point::max());
    }
    return filled;
  };
  const std::size_t filled = read_all({belt.fill_area(into, input, leader.items), leader.items * item_bytes});
  if (filled < leader.items * item_bytes) fail_unequal(input, belt.position() + filled / item_bytes, "ended before");
  if (!leader.ended) return;
  std::vector<std::byte> beyond(item_bytes);
  const std::size_t spare = read_all(beyond);
  if (spare == item_bytes) fail_unequal(input, belt.position() + leader.items, "is longer than");
  spare_bytes_ += spare;
}

intake::reading intake::read_in_order(conveyor& belt, slot& into, std::chrono::nanoseconds max_delay) {
  host_timer timer(into, part::kind::source, 0);
  const reading got = read_leader(belt, into, belt.plan().chunk, max_delay);
  const std::uint64_t end = belt.position() + got.items;
  if (items_ && end > *items_) fail_unequal(ordered_.front(), *items_, "is longer than its stated size or");
  if (items_ && got.ended && end < *items_) fail_unequal(ordered_.front(), end, "ended before its stated size or");
  std::size_t bytes = 0;
  for (const std::size_t input : ordered_) {
    if (input != ordered_.front()) read_follower(belt, into, input, got);
    bytes += got.items * source_.input(input).item_bytes();
  }
  timer.set_bytes(bytes);
  return got;
}

void intake::add_lead_in(conveyor& belt, slot& sealed) const {
  for (const std::size_t input : ordered_) belt.add_lead_in(sealed, input);
}

void intake::load(conveyor& belt, slot& sealed) const {
  const job& work = sealed.work;
  const plan& running = belt.plan();
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const any_input& given = inputs_[index];
    const std::size_t item_bytes = source_.input(index).item_bytes();
    if (running.asked.inputs[index] != memory::pageable) {
      // No operation writes an input's buffer, so the constness comes back.
      sealed.addresses[running.inputs[index]] = const_cast<std::byte*>(given.data) + work.position * item_bytes;
      continue;
    }
    if (work.count == 0 || std::ranges::count(ordered_, index) != 0) continue;
    const std::size_t lead_in = running.independent ? work.owned_from - work.position : 0;
    const std::span area(belt.fill_area(sealed, index, work.count - lead_in) - lead_in * item_bytes,
                         work.count * item_bytes);
    const host_timer timer(sealed, given.endpoint != nullptr ? part::kind::source : part::kind::staging, area.size());
    const std::uint64_t offset = work.position * item_bytes;
    if (given.endpoint != nullptr) {
      blaming([&] { return title(index); }, work.position, [&] { given.endpoint->read_at(offset, area); });
    } else if (running.slot_pinned_bytes <= core_cache_bytes) {
      std::copy_n(given.data + offset, area.size(), area.data());  // The device then reads it from the cache.
    } else {
      streaming_copier().copy(area.data(), given.data + offset, area.size());
    }
  }
}

}  // namespace sluice::detail
