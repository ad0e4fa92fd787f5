#include "runtime/outlet.hpp"

#include <cstring>

namespace sluice::detail {
namespace {

bool overlap(const std::byte* first, std::size_t first_bytes, const std::byte* second, std::size_t second_bytes) {
  const auto a = reinterpret_cast<std::uintptr_t>(first);
  const auto b = reinterpret_cast<std::uintptr_t>(second);
  return std::max(a, b) < std::min(a + first_bytes, b + second_bytes);
}

}  // namespace

void append_to(const any_output& to, std::size_t used, any_chunk more) {
  if (to.resize == nullptr && used + more.bytes > to.bytes) {
    throw error("its array is full at " + std::to_string(to.bytes) + " bytes; a std::vector would grow");
  }
  std::byte* const start = to.resize != nullptr ? to.resize(to.vector, used + more.bytes) : to.data;
  if (more.bytes != 0) std::memcpy(start + used, more.data, more.bytes);
}

outlet::outlet(const graph& source, std::span<const any_output> outputs, std::optional<std::uint64_t> input_items,
               scope writes)
    : source_(source) {
  require_count(outputs.size(), source.outputs.size(), "outputs");
  targets_.reserve(outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const port& output = source.output(index);
    const bool fixed = output.yield == yield::fixed;
    target& made =
        targets_.emplace_back(target{outputs[index], writes == scope::all || fixed == (writes == scope::fixed_rate)});
    if (!made.in_scope) continue;
    if (fixed && input_items) {
      made.bytes = source.clocks.count(source.output_clock(index), *input_items, true) * output.item_bytes();
    } else if (output.yield == yield::summary) {
      made.bytes = output.item_bytes();
    }
    const any_output& given = made.given;
    made.placed = given.endpoint != nullptr ? fixed && given.endpoint->random_access() : made.bytes.has_value();
    if (given.endpoint != nullptr || given.resize != nullptr) continue;
    const std::uint64_t items = whole_items(given.bytes, output, "output");
    if (made.bytes && made.bytes != given.bytes) {
      throw usage_error("output '" + output.name + "' has room for " + std::to_string(items) + " items but gets " +
                        std::to_string(*made.bytes / output.item_bytes()) + "; give exactly that, or a std::vector");
    }
  }
}

bool outlet::overwrites(std::span<const any_input> inputs, bool splits) const {
  bool found = false;
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    const any_output& output = targets_[index].given;
    const auto refuse = [&](const std::string& why) {
      return usage_error("output '" + source_.output(index).name + "' overlaps " + why);
    };
    for (std::size_t other = 0; other < index; ++other) {
      const any_output& earlier = targets_[other].given;
      if (overlap(output.data, output.bytes, earlier.data, earlier.bytes) ||
          (output.vector != nullptr && output.vector == earlier.vector)) {
        throw refuse("output '" + source_.output(other).name + "'");
      }
    }
    for (std::size_t other = 0; other < inputs.size(); ++other) {
      if (!overlap(output.data, output.bytes, inputs[other].data, inputs[other].bytes)) continue;
      const std::string input = "input '" + source_.input(other).name + "'";
      if (output.data != inputs[other].data || source_.edges[source_.outputs[index]].clock != 0 ||
          source_.output(index).item_bytes() != source_.input(other).item_bytes() || targets_[index].will_move()) {
        throw refuse(input + "; in place needs the same start, item size and rate");
      }
      if (splits && source_.warm_up != 0) throw refuse(input + ", whose history another range still needs");
      found = true;
    }
  }
  return found;
}

std::vector<memory> outlet::routes(const site& where) const {
  std::vector<memory> found(targets_.size(), memory::pageable);
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    const target& each = targets_[index];
    const port& output = source_.output(index);
    if (!each.in_scope || each.given.endpoint != nullptr) continue;
    if (each.will_move()) {
      // The allocator aligns it for its own type, which is enough for any port but an over-aligned one.
      const bool direct =
          each.placed && where.kind() == device_kind::cpu && output.alignment <= alignof(std::max_align_t);
      if (direct) found[index] = memory::pinned;
      continue;
    }
    const memory route = route_for(where, output, each.given.data, each.given.bytes, each.given.lies_on);
    if (each.placed) {
      found[index] = route;
    } else if (route == memory::device) {
      throw usage_error("the length of output '" + output.name +
                        "' is not known beforehand, so it needs host memory or a sink");
    }
  }
  return found;
}

void outlet::open() {
  for (target& each : targets_) {
    if (each.in_scope && each.will_move())
      each.given.data = each.given.resize(each.given.vector, each.bytes.value_or(0));
  }
}

std::string outlet::title(std::size_t output) const { return "sink '" + source_.output(output).name + "'"; }

void outlet::lend(const plan& running, slot& sealed) const {
  const job& work = sealed.work;
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    if (running.asked.outputs[index] == memory::pageable) continue;
    const port& output = source_.output(index);
    const output_place& place = running.outputs[index];
    const std::uint64_t first = output.yield == yield::fixed
                                    ? source_.clocks.count(place.clock, std::max(work.position, work.owned_from), false)
                                    : 0;
    sealed.addresses[place.buffer] = targets_[index].given.data + first * output.item_bytes();
  }
}

void outlet::write_in_any_order(conveyor& belt, slot& retired) const {
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    const target& to = targets_[index];
    const any_chunk& result = retired.results[index];
    const port& output = source_.output(index);
    if (!to.placed || output.yield != yield::fixed || result.bytes == 0 ||
        belt.plan().asked.outputs[index] != memory::pageable) {
      continue;
    }
    const std::uint64_t offset = result.position * output.item_bytes();
    const host_timer timer(retired, to.given.endpoint != nullptr ? part::kind::sink : part::kind::staging,
                           result.bytes);
    if (to.given.endpoint == nullptr) {
      streaming_copier().copy(to.given.data + offset, result.data, result.bytes);
    } else {
      // A file takes one writer at a time, whose turn is shorter if the bytes are at hand.
      if (result.bytes <= core_cache_bytes) warm_cache(result.data, result.bytes);
      blaming([&] { return title(index); }, retired.work.position,
              [&] { to.given.endpoint->write_at(offset, {result.data, result.bytes}); });
    }
  }
}

bool outlet::is_appended(const plan& running, const slot& retired, std::size_t output) const {
  const bool placed = targets_[output].placed && source_.output(output).yield == yield::fixed;
  return !placed && running.asked.outputs[output] == memory::pageable && retired.results[output].bytes != 0;
}

bool outlet::needs_order(const plan& running, const slot& retired) const {
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    if (is_appended(running, retired, index)) return true;
  }
  return false;
}

void outlet::write_in_order(conveyor& belt, slot& delivered) {
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    if (!is_appended(belt.plan(), delivered, index)) continue;
    const any_chunk& result = delivered.results[index];
    const host_timer timer(delivered, part::kind::sink, result.bytes);
    blaming([&] { return title(index); }, delivered.work.position, [&] { append(index, result, belt.waits().stop); });
    if (belt.halt().requested()) throw halted{};  // The sink may have given up half way.
  }
}

void outlet::append(std::size_t output, any_chunk more, const std::stop_token& stop) {
  target& to = targets_[output];
  if (!to.in_scope) {
    to.kept.insert(to.kept.end(), more.data, more.data + more.bytes);
  } else if (to.given.endpoint != nullptr) {
    to.given.endpoint->write({more.data, more.bytes}, stop);
  } else {
    append_to(to.given, std::exchange(to.appended, to.appended + more.bytes), more);
  }
}

}  // namespace sluice::detail
