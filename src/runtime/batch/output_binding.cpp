#include "runtime/batch/output_binding.hpp"

#include <fmt/core.h>

namespace sluice::detail {

output_binding::output_binding(const graph& source, std::span<const any_output> outputs,
                               std::optional<std::uint64_t> input_items, scope writes, bool merges)
    : source_(source), merges_(merges) {
  check_outputs(source, outputs);
  bound_.reserve(outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const port& output = source.output(index);
    const any_output& given = outputs[index];
    const bool fixed = output.yield == yield::fixed;
    std::optional<std::uint64_t> items;
    if (fixed ? input_items.has_value() : output.yield == yield::summary)
      items = source.output_items(index, input_items.value_or(0), true);
    bound_output& to = *bound_.emplace_back(
        std::make_unique<bound_output>(given, items ? std::optional(*items * output.item_bytes()) : std::nullopt));
    to.in_scope = writes == scope::all || fixed == (writes == scope::fixed_rate);
    to.placed =
        to.in_scope && (given.endpoint != nullptr ? fixed && given.endpoint->random_access() : fixed || !merges);
    if (!to.in_scope || given.endpoint != nullptr || given.resize != nullptr) continue;
    if (const std::uint64_t room = whole_items(given.bytes, output, "output"); items && items != room) {
      throw usage_error(
          fmt::format("output '{}' has room for {} items but gets {}; give exactly that, or a std::vector", output.name,
                      room, *items));
    }
  }
}

bool output_binding::overwrites(std::span<const any_input> inputs) const {
  bool found = false;
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    const any_output& output = bound_[index]->given();
    for (std::size_t other = 0; other < inputs.size(); ++other) {
      if (!overlaps(inputs[other], output)) continue;
      const auto refuse = [&](const char* why) {
        return usage_error(fmt::format("output '{}' overlaps input '{}'{}", source_.output(index).name,
                                       source_.input(other).name, why));
      };
      if (output.data != inputs[other].data || source_.output_clock(index) != 0 ||
          source_.output(index).item_bytes() != source_.input(other).item_bytes() || bound_[index]->will_move()) {
        throw refuse("; in place needs the same start, item size and rate, and no look-ahead");
      }
      if (merges_ && source_.warm_up != 0) throw refuse(", whose history another range still needs");
      found = true;
    }
  }
  return found;
}

std::vector<location> output_binding::locations(const device_set& devices) const {
  std::vector<location> found;
  found.reserve(bound_.size());
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    const bound_output& each = *bound_[index];
    const any_output& given = each.given();
    const port& output = source_.output(index);
    location& at = found.emplace_back(each.placed ? location::pageable : location::in_order);
    if (!each.in_scope || given.endpoint != nullptr) continue;
    if (each.will_move()) {
      // The allocator aligns it for its own type, which is enough for any port but an over-aligned one.
      const bool direct =
          each.has_known_length() && devices.about().is_host() && output.alignment <= alignof(std::max_align_t);
      if (direct) at = location::pinned;
      continue;
    }
    const location reached = locate(devices, output, given.data, given.bytes, given.lies_on);
    if (each.has_known_length() || (output.yield == yield::records && each.placed)) {
      if (reached != location::pageable) at = reached;
    } else if (reached == location::device) {
      throw usage_error(fmt::format(
          "the length of output '{}' is not known beforehand, so here it needs host memory or a sink", output.name));
    }
  }
  return found;
}

std::map<std::size_t, frame_encoder> output_binding::encoded() const {
  std::map<std::size_t, frame_encoder> found;
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    if (!bound_[index]->placed || sink_of(index) == nullptr) continue;
    if (const encoded_form* const form = sink_of(index)->device_encoding()) found[index] = form->encoder();
  }
  return found;
}

std::string output_binding::title(std::size_t output) const {
  return fmt::format("sink '{}'", source_.output(output).name);
}

void output_binding::open(const execution_plan& plan, std::span<const std::uint64_t> items_so_far) {
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    bound_output& to = *bound_[index];
    if (!to.in_scope) continue;
    blaming([&] { return title(index); }, 0,
            [&] { to.open(items_so_far.empty() ? 0 : items_so_far[index] * source_.output(index).item_bytes()); });
    if (!to.placed || plan.outputs[index].route == route::direct) continue;
    to.end = {to.given().endpoint != nullptr ? part::kind::sink : part::kind::staging, title(index),
              [&to](std::uint64_t offset, std::span<std::byte> piece) { to.write_at(offset, piece); }};
  }
}

std::vector<std::vector<std::byte>> output_binding::keep_sinks(std::span<const std::uint64_t> items,
                                                               std::uint64_t position) const {
  std::vector<std::vector<std::byte>> kept(bound_.size());
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    if (sink_of(index) == nullptr) continue;
    kept[index] =
        blaming([&] { return title(index); }, position,
                [&] { return sink_of(index)->keep_for_checkpoint(items[index] * source_.output(index).item_bytes()); });
  }
  return kept;
}

void output_binding::resume_sinks(std::span<const std::uint64_t> items,
                                  std::vector<std::vector<std::byte>> kept) const {
  kept.resize(bound_.size());
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    if (sink_of(index) != nullptr)
      sink_of(index)->resume_after(items[index] * source_.output(index).item_bytes(), kept[index]);
  }
}

void output_binding::lend(const execution_plan& plan, slot& claimed) const {
  const job& work = claimed.work;
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    const output_place& place = plan.outputs[index];
    if (place.route != route::direct) continue;
    const std::uint64_t first = source_.output_items(index, std::max(work.position, work.owned_from), false);
    claimed.buffers.addresses[place.where.buffer].data =
        bound_[index]->given().data + first * source_.output(index).item_bytes();
  }
}

std::uint64_t output_binding::offset_of(const slot& ended, std::size_t output) const {
  const port& described = source_.output(output);
  return described.yield == yield::summary ? 0 : ended.results.chunks[output].position * described.item_bytes();
}

void output_binding::place(run_context& run, slot& ended, std::size_t output) {
  bound_output& to = *bound_[output];
  const any_chunk& result = ended.results.chunks[output];
  const std::uint64_t offset = offset_of(ended, output);
  try {
    to.reserve(offset + result.bytes);
  } catch (const std::exception&) {
    ended.results.fault = {title(output), ended.work.position, std::current_exception()};
    return;
  }
  const location at = run.plan().asked.outputs[output];
  if (!ended.results.spills[output].unfetched) {
    const host_timer timer(ended, to.end.what, result.bytes);
    blaming([&] { return title(output); }, ended.work.position,
            [&] { to.write_at(offset, {result.data, result.bytes}); });
  } else if (run.plan().outputs[output].encoded != none) {
    ended.owner->download(ended, output, *sink_of(output)->device_encoding(), to.end, offset, run.stop());
  } else if (at == location::pageable) {
    ended.owner->download(ended, output, to.end, offset, run.stop());
  } else {
    ended.owner->copy_out(ended, output, {to.given().data + offset, at == location::pinned});
  }
}

void output_binding::unload(run_context& run, slot& ended) {
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    if (ended.results.chunks[index].bytes == 0 || run.plan().outputs[index].route == route::direct) continue;
    if (bound_[index]->placed) {
      place(run, ended, index);
    } else if (ended.results.spills[index].unfetched) {
      ended.owner->spill(ended, index, run.stop());
    }
  }
}

bool output_binding::needs_order(const execution_plan& plan, const slot& finished) const {
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    const bool is_written =
        plan.outputs[index].route == route::direct || (bound_[index]->placed && !bound_[index]->grows());
    if (!is_written && finished.results.chunks[index].bytes != 0) return true;
  }
  return false;
}

void output_binding::write_in_order(run_context& run, slot& delivered) {
  for (std::size_t index = 0; index < bound_.size(); ++index) {
    const any_chunk& result = delivered.results.chunks[index];
    if (result.bytes == 0 || run.plan().outputs[index].route == route::direct) continue;
    if (bound_[index]->placed) {
      bound_[index]->complete_to(offset_of(delivered, index) + result.bytes);
      continue;
    }
    const host_timer timer(delivered, part::kind::sink, result.bytes);
    blaming([&] { return title(index); }, delivered.work.position, [&] { append(index, result, run.waits().stop); });
    run.stop().throw_if_requested();  // The sink may have given up half way.
  }
}

void output_binding::append(std::size_t output, any_chunk more, const std::stop_token& stop) {
  bound_output& to = *bound_[output];
  to.in_scope ? to.append({more.data, more.bytes}, stop)
              : void(to.kept.insert(to.kept.end(), more.data, more.data + more.bytes));
}

void output_binding::close() {
  for (const auto& each : bound_) {
    if (each->in_scope) each->close();
  }
}

}  // namespace sluice::detail
