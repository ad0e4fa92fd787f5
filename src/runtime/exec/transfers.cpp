// What an executor does for a job before and after its steps: bringing inputs in, seeing it end, and taking results
// out.
#include <fmt/core.h>

#include <cstring>

#include "runtime/exec/executor.hpp"
#include "sluice/runtime/stored_form.hpp"

namespace sluice::detail {

std::span<std::byte> executor::input_area(slot& of, std::size_t input, std::size_t items) const {
  const std::size_t item_bytes = plan_.source->input(input).item_bytes();
  std::byte* const start = of.buffers.own_addresses[plan_.inputs[input].buffer].data;
  if (device().about().checks_accesses) {
    device().host_access({start, (plan_.lead_in + items) * item_bytes, true}, "the host");
  }
  return {start + plan_.lead_in * item_bytes, items * item_bytes};
}

void executor::upload(slot& to, std::size_t input, const host_end& from, std::uint64_t offset, stop_state& run) {
  const input_place& place = plan_.inputs[input];
  if (place.route != route::pieces) to.buffers.skip_upload(place);
  stager_->add(direction::up,
               {&to, &run, &from, offset, to.buffers.addresses[place.uploaded].data + place.uploaded_offset,
                to.work.count * plan_.source->input(input).item_bytes()});
}

void executor::upload(slot& to, std::size_t input, std::unique_ptr<const packet> stored, std::string title,
                      stop_state& run) {
  auto& [content, end] = to.buffers.packets[input];
  content = std::move(stored);
  end = {part::kind::source, std::move(title), std::bind_front(&packet::read_at, content.get())};
  stager_->add(direction::up,
               {&to, &run, &end, 0, to.buffers.addresses[plan_.inputs[input].uploaded].data, content->size()});
}

void executor::copy_in(slot& to, std::size_t input, const std::byte* from, stream_id callers) {
  const input_place& place = plan_.inputs[input];
  if (place.uploaded != none) to.buffers.skip_upload(place);
  const address target = to.buffers.addresses[place.buffer];
  on_device(to, [&] {
    device().copy(callers, target.data, from, to.work.count * plan_.source->input(input).item_bytes(),
                  target.on_host ? direction::down : direction::within);
  });
}

void executor::hold_for(slot& held, stream_id callers) {
  held.queues.end = held.queues.callers_end;
  on_device(held, [&] { device().record(held.queues.end, callers); });
  held.queues.awaits_end = true;
}

bool executor::is_settled(slot& moving, bool thorough) {
  if (moving.queues.awaits_end && has_ended(moving, thorough)) moving.queues.awaits_end = false;
  return !moving.queues.awaits_end && moving.pieces.unlanded_bytes == 0;
}

void executor::mark(slot& issued) {
  const auto held = hold_streams(issued);
  on_device(issued, [&] { device().record(issued.queues.end, issued.queues.streams.front()); });
}

bool executor::has_ended(slot& marked, bool thorough) {
  return on_device(marked, [&] { return device().done(marked.queues.end, thorough); });
}

void executor::await(slot& marked, const wait_policy& how) {
  poll_until([&](bool thorough) { return has_ended(marked, thorough); }, how);
}

void executor::collect(slot& ended) {
  ended.status.start_fetching();
  ended.buffers.loan.reset();
  on_device(ended, [&] {
    collect_fault(ended);
    for (packed_input& each : ended.buffers.packets) each.content.reset();
    for (std::size_t output = 0; output < plan_.outputs.size(); ++output) collect_result(ended, output);
    for (const spent& each : ended.queues.timed) collect_cost(ended, each);
  });
}

/// Only now is the number of records known.
extent executor::items_of(const slot& ended, int clock, coverage which) const {
  extent items = ended.tallies[clock].of(which);
  if (plan_.record_counts[clock] == none || items.count == 0) return items;
  const std::byte* const count = ended.buffers.addresses[plan_.record_counts[clock]].data;
  device().host_access({count, sizeof items}, "the host");
  std::memcpy(&items, count, sizeof items);
  return items;
}

void executor::collect_cost(slot& ended, spent used) {
  const operation& what = plan_.operations[used.operation];
  if (!used.when.on_host) {
    used.when.start = device().seconds(ended.queues.stamps[2 * used.operation]);
    used.when.end = device().seconds(ended.queues.stamps[2 * used.operation + 1]);
  }
  const bool counts_writes = what.decodes != none;
  for (const region& part : what.regions) {
    if (what.phase != 0 || part.writes != counts_writes) continue;
    used.bytes += part.bytes * (part.clock == none ? 1 : items_of(ended, part.clock, part.covers).count);
  }
  ended.costs.note(used);
}

void executor::collect_fault(slot& ended) {
  for (const int faulting : plan_.faulting) {
    const operation& raiser = plan_.operations[faulting];
    if (locate(ended, raiser.fault_raised).front() == std::byte{}) continue;
    std::uint64_t word = 0;
    copy_and_wait(device(), &word, locate(ended, raiser.fault_word).data() + ended.index * sizeof word, sizeof word,
                  direction::down);
    const std::uint64_t position = ~word >> fault_flag::code_bits;
    const auto code = static_cast<unsigned>(~word % (1U << fault_flag::code_bits));
    if (raiser.decodes != none) {
      const auto& [content, end] = ended.buffers.packets[raiser.decodes];
      ended.results.fault = failure_of(end.title, ended.work.position, content->describe_fault(position, code));
      return;
    }
    const std::string& reason = raiser.code->faults.at(code);
    ended.results.fault = plan_.source->clocks[raiser.in_clock].family == 0
                              ? failure_of(title_of(raiser), position, reason)
                              : failure_of(title_of(raiser), ended.work.position,
                                           fmt::format("at item {} of its own input, {}", position, reason));
    return;
  }
}

void executor::collect_result(slot& ended, std::size_t output) {
  const output_place& place = plan_.outputs[output];
  const bool unified = device().about().is_host();
  extent items = items_of(ended, place.where.clock, coverage::owned);
  if (plan_.source->output(output).yield == yield::summary) items.position = ended.work.end();
  any_chunk& result = ended.results.chunks[output];
  result = {locate(ended, place.where).data(), ended.results.fault ? 0 : items.count * place.where.bytes,
            items.position};
  const bool in_window = place.window != none && result.bytes <= plan_.buffers[place.window].bytes;
  if (in_window && !unified) {
    result.data = ended.buffers.addresses[place.window].data;
    ended.costs.downloaded_bytes += result.bytes;
  }
  ended.results.spills[output].unfetched = place.route == route::pieces && !unified && !in_window && result.bytes != 0;
  device().host_access({result.data, result.bytes}, "the host");
}

void executor::download(slot& from, std::size_t output, const host_end& to, std::uint64_t offset, stop_state& run) {
  const any_chunk& result = from.results.chunks[output];
  from.results.spills[output].unfetched = false;
  stager_->add(direction::down, {&from, &run, &to, offset, const_cast<std::byte*>(result.data), result.bytes});
}

void executor::download(slot& from, std::size_t output, encoded_form& whole, const host_end& rest, std::uint64_t offset,
                        stop_state& run) {
  const any_chunk& result = from.results.chunks[output];
  const frame_encoder& encoder = plan_.asked.encoded.at(output);
  const extent frames = encoder.frames_within({offset, result.bytes});
  if (frames.count == 0) return download(from, output, rest, offset, run);
  const output_place& place = plan_.outputs[output];
  const std::byte* const counts = from.buffers.addresses[place.encoded_sizes].data;
  device().host_access({counts, frames.count * sizeof(std::uint32_t)}, "the host");
  const auto* const sizes = reinterpret_cast<const std::uint32_t*>(counts);
  const std::size_t stride = encoder.sizes.most_packed_bytes;
  spill_buffer& way = from.results.spills[output];
  way.unfetched = false;
  way.encoded = {rest.what, rest.title, [=, &whole](std::uint64_t at, std::span<std::byte> piece) {
                   whole.write_encoded(frames.position + at / stride, sizes[at / stride], at % stride, piece);
                 }};
  const auto fetch_plain = [&](std::uint64_t first, std::uint64_t end) {
    auto* const values = const_cast<std::byte*>(result.data) + (first - offset);
    stager_->add(direction::down, {&from, &run, &rest, first, values, end - first});
  };
  fetch_plain(offset, frames.position * encoder.sizes.decoded_bytes);
  for (std::size_t frame = 0; frame < frames.count; ++frame) {
    stager_->add(direction::down, {&from, &run, &way.encoded, frame * stride,
                                   from.buffers.addresses[place.encoded].data + frame * stride, sizes[frame]});
  }
  fetch_plain(frames.end() * encoder.sizes.decoded_bytes, offset + result.bytes);
}

void executor::copy_out(slot& from, std::size_t output, address to) {
  const any_chunk& result = from.results.chunks[output];
  from.results.spills[output].unfetched = false;
  if (to.on_host) from.costs.downloaded_bytes += result.bytes;
  {
    const auto held = hold_streams(from);
    on_device(from, [&] {
      device().copy(from.queues.streams.front(), to.data, result.data, result.bytes,
                    to.on_host ? direction::down : direction::within);
    });
  }
  mark(from);
  from.queues.awaits_end = true;
}

void executor::spill(slot& from, std::size_t output, stop_state& run) {
  spill_buffer& into = from.results.spills[output];
  any_chunk& result = from.results.chunks[output];
  if (into.capacity < result.bytes) {
    const std::size_t alignment = plan_.source->output(output).alignment;
    into.capacity = result.bytes + result.bytes / 4;
    into.data = std::make_unique_for_overwrite<std::byte[]>(into.capacity + alignment);
    into.aligned = into.data.get() + -reinterpret_cast<std::uintptr_t>(into.data.get()) % alignment;
    into.end.copy = [start = into.aligned](std::uint64_t offset, std::span<std::byte> piece) {
      std::ranges::copy(piece, start + offset);
    };
  }
  download(from, output, into.end, 0, run);
  result.data = into.aligned;
}

void executor::spill(slot& from, stop_state& run) {
  for (std::size_t output = 0; output < from.results.chunks.size(); ++output) {
    if (from.results.spills[output].unfetched) spill(from, output, run);
  }
}

std::byte* executor::carried_address(lane_memory& in, const carried_value& which, std::uint64_t position) const {
  std::byte* const start = in.bytes.data() + plan_.buffers[which.where.buffer].offset;
  if (which.where.period == 0) return start;
  const edge& signal = plan_.source->edges[which.edge];
  return start + plan_.source->clocks.count(signal.clock, position, false) % which.where.period *
                     signal.description.item_bytes();
}

std::vector<std::byte> executor::read_carried(lane_memory& from, const carried_value& which, std::uint64_t position) {
  std::vector<std::byte> value(which.where.bytes);
  copy_and_wait(device(), value.data(), carried_address(from, which, position), value.size(), direction::down);
  return value;
}

void executor::write_carried(lane_memory& to, const carried_value& which, std::uint64_t position,
                             std::span<const std::byte> value) {
  copy_and_wait(device(), carried_address(to, which, position), value.data(), value.size(), direction::up);
}

}  // namespace sluice::detail
