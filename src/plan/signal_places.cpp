#include "plan/signal_places.hpp"

#include <algorithm>

#include "plan/helper_stages.hpp"
#include "plan/tuning.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t headroom_alignment = 256;

/// The place of `signal` among a pipeline's inputs or outputs, or none.
int place_among(const std::vector<int>& ends, int signal) {
  const auto found = std::ranges::find(ends, signal);
  return found == ends.end() ? none : static_cast<int>(found - ends.begin());
}

/// For writing a signal's chunk, its history and what follows the stream's end.
region with_seam(region chunk, const edge& signal) {
  chunk.history_bytes = signal.history * chunk.bytes;
  chunk.ahead_bytes = signal.padding * chunk.bytes;
  return writing(chunk);
}

}  // namespace

bool can_read_history_in_place(const graph& source, const request& asked, bool on_cpu, std::size_t input) {
  const edge& signal = source.edges[source.inputs[input]];
  const auto only_reads = [&](int reader) {
    const stage& what = *source.vertices[reader].what;
    return what.touches == room::its_items && what.reads != reading::in_place && !what.may_outlast_run;
  };
  return signal.history != 0 && asked.inputs[input] == (on_cpu ? location::pinned : location::device) &&
         !asked.in_place && place_among(source.outputs, source.inputs[input]) == none &&
         std::ranges::all_of(signal.readers, only_reads);
}

signal_places::signal_places(execution_plan& plan, const hardware& on)
    : record_extents(plan.source->clocks.size()),
      plan_(plan),
      source_(*plan.source),
      unified_(on.device.is_host()),
      maps_host_(unified_ || plan.mode == mode::mapped),
      places_(source_.edges.size()) {
  plan_.record_counts.assign(source_.clocks.size(), none);
  plan_.operations.push_back({.name = "upload"});
  for (std::size_t index = 0; index < source_.outputs.size(); ++index) place_output(index);
  for (std::size_t index = 0; index < source_.inputs.size(); ++index) place_input(index);
}

region signal_places::new_buffer(home where, std::size_t bytes) {
  plan_.buffers.push_back({where, where == home::pinned, bytes});
  return {.buffer = static_cast<int>(plan_.buffers.size()) - 1, .bytes = bytes};
}

std::size_t signal_places::capacity(int clock) const { return source_.clocks.capacity(clock, plan_.job_capacity()); }

std::size_t signal_places::window_bytes() const { return plan_.piece_bytes / tuning::windows_per_piece; }

region signal_places::new_signal(int signal, home where, bool on_host) {
  const edge& described = source_.edges[signal];
  const std::size_t item_bytes = described.description.item_bytes();
  const bool has_seam = where == home::device && !has_long_history(signal);
  const std::size_t history_bytes = has_seam ? described.history * item_bytes : 0;
  const std::size_t headroom = (history_bytes + headroom_alignment - 1) / headroom_alignment * headroom_alignment;
  const std::size_t items = capacity(described.clock) + (has_seam ? described.padding : 0);
  if (where == home::device && plan_.lane_holds_summaries && described.description.yield == yield::summary) {
    where = home::lane;
  }
  const int buffer = new_buffer(where, headroom + items * item_bytes).buffer;
  plan_.buffers[buffer].on_host = on_host;
  return {buffer, headroom, described.clock, item_bytes};
}

route signal_places::route_of_input(std::size_t index) const {
  if (plan_.asked.compressed.contains(index)) return route::pieces;
  const location from = plan_.asked.inputs[index];
  if (from == location::pinned || from == location::device) return route::direct;
  const bool host_reads = source_.is_read_on_host(source_.inputs[index]);
  return from == location::pageable && plan_.stages_in_pieces && !host_reads ? route::pieces : route::slot;
}

route signal_places::route_of_output(std::size_t index) const {
  const location to = plan_.asked.outputs[index];
  const port& output = source_.output(index);
  if (to == location::left_on_device) return route::left_on_device;
  if (output.yield == yield::records) return route::pieces;
  if (to == location::pinned || to == location::device) return route::direct;
  if (unified_ || source_.is_on_host(source_.edges[source_.outputs[index]].producer)) return route::slot;
  if (encoded_frames(index) != 0) return route::pieces;
  if (output.yield == yield::summary) return output.item_bytes() > window_bytes() ? route::pieces : route::slot;
  return to == location::pageable && plan_.stages_in_pieces ? route::pieces : route::slot;
}

void signal_places::place_input(std::size_t index) {
  const int signal = source_.inputs[index];
  const route way = route_of_input(index);
  const home where = way == route::slot ? home::pinned : way == route::direct ? home::caller : home::device;
  const region given = new_signal(signal, where, way != route::pieces && plan_.asked.inputs[index] != location::device);
  if (way == route::slot) plan_.buffers[given.buffer].bytes = (plan_.slot_items + plan_.lead_in) * given.bytes;
  plan_.buffers[given.buffer].lasting = true;
  plan_.inputs.push_back({.route = way, .buffer = given.buffer});
  if (way == route::pieces) {
    plan_.inputs.back().uploaded = given.buffer;
    plan_.inputs.back().uploaded_offset = given.offset;
  }
  if (on_host(given)) places_[signal].host = given;
  input_regions_.push_back(given);
  if (plan_.asked.compressed.contains(index)) add_decoder(index, given);
}

void signal_places::add_decoder(std::size_t input, const region& decoded) {
  const frame_sizes& frame = plan_.asked.compressed.at(input);
  const std::size_t frames = frame.most_frames(capacity(decoded.clock) * decoded.bytes);
  const region packet = new_buffer(home::device, frames * frame.most_packed_bytes);
  plan_.buffers[packet.buffer].lasting = true;
  plan_.inputs[input] = {
      .route = route::pieces, .buffer = decoded.buffer, .uploaded = packet.buffer, .compressed = true};
  operation& decoder =
      add_helper(decode_packet(source_.edges[source_.inputs[input]]), decoded.clock, {packet, writing(decoded)});
  decoder.decodes = static_cast<int>(input);
  decoder.scratch = writing(new_buffer(home::device, frames * frame.scratch_bytes));
  give_fault_flag(decoder);
}

std::size_t signal_places::encoded_frames(std::size_t output) const {
  const auto found = plan_.asked.encoded.find(output);
  if (found == plan_.asked.encoded.end()) return 0;
  const edge& signal = source_.edges[source_.outputs[output]];
  return capacity(signal.clock) * signal.description.item_bytes() / found->second.sizes.decoded_bytes;
}

void signal_places::add_encoder(std::size_t output) {
  output_place& place = plan_.outputs[output];
  const frame_encoder& encoder = plan_.asked.encoded.at(output);
  const std::size_t frames = encoded_frames(output);
  const region encoded = new_buffer(home::device, frames * encoder.sizes.most_packed_bytes);
  const region sizes = new_buffer(home::pinned, frames * sizeof(std::uint32_t));
  plan_.buffers[place.encoded = encoded.buffer].lasting = true;
  place.encoded_sizes = sizes.buffer;
  operation& added = add_helper(encode_frames(source_.edges[source_.outputs[output]], encoder), place.where.clock,
                                {place.where, writing(encoded), writing(sizes)});
  added.in_coverage = coverage::owned;
  added.scratch = writing(new_buffer(home::device, frames * encoder.sizes.scratch_bytes));
}

void signal_places::place_output(std::size_t index) {
  output_place& place = plan_.outputs.emplace_back(output_place{route_of_output(index)});
  if (place.route == route::slot || place.route == route::direct) {
    place.where = covering(new_signal(source_.outputs[index], place.route == route::slot ? home::pinned : home::caller,
                                      place.route == route::slot || plan_.asked.outputs[index] != location::device),
                           coverage::owned_packed);
  }
  plan_.lane_holds_summaries |= place.route == route::pieces && source_.output(index).yield == yield::summary;
}

operation& signal_places::add_copy(std::string name, const region& from, const region& to) {
  const direction way = unified_ || on_host(from) == on_host(to) ? direction::within
                        : on_host(from)                          ? direction::up
                                                                 : direction::down;
  const char* const verb = way == direction::up ? "upload " : way == direction::down ? "download " : "copy ";
  return plan_.operations.emplace_back(
      operation{.name = verb + std::move(name), .regions = {from, writing(to)}, .way = way});
}

bool signal_places::touches_full_chunk(int signal) const {
  const auto touches = [&](int at) { return at != none && source_.vertices[at].what->touches == room::full_chunk; };
  return touches(source_.edges[signal].producer) || std::ranges::any_of(source_.edges[signal].readers, touches);
}

bool signal_places::has_long_history(int signal) const {
  const edge& described = source_.edges[signal];
  return described.description.yield == yield::fixed && !plan_.independent && !touches_full_chunk(signal) &&
         described.history >= 2 * capacity(described.clock) &&
         described.history * described.description.item_bytes() >= tuning::long_history_bytes;
}

/// Whether a signal needs a slot's device buffer, rather than any memory that kernels can reach.
bool signal_places::needs_own_buffer(int signal) const {
  const edge& described = source_.edges[signal];
  if (const int output = place_among(source_.outputs, signal); output != none && described.producer == none) {
    if (plan_.asked.in_place || !plan_.outputs[output].where) return true;
  }
  return (described.history != 0 && !has_long_history(signal)) || touches_full_chunk(signal);
}

region signal_places::on_device(int signal) {
  whereabouts& where = places_[signal];
  if (where.device) return where.device;
  const int input = place_among(source_.inputs, signal);
  const region from = input != none ? input_regions_[input] : where.host;
  const bool is_own = plan_.buffers[from.buffer].home == home::device;
  if (is_own || (!needs_own_buffer(signal) && (maps_host_ || !on_host(from)))) {
    where.fresh = from;
  } else if (input != none && on_host(from) && !unified_) {
    where.fresh = new_signal(signal, home::device, false);
    auto& pairs = plan_.operations.front().regions;
    pairs.insert(pairs.end(), {from, writing(where.fresh)});
    if (!source_.is_read_on_host(signal)) {
      plan_.inputs[input] = {plan_.inputs[input].route, from.buffer, where.fresh.buffer, where.fresh.offset,
                             !needs_own_buffer(signal)};
    }
  } else {
    where.fresh = new_signal(signal, home::device, false);
    add_copy(name_of(signal), from, where.fresh);
    if (input != none && plan_.seam_items != 0 && can_read_history_in_place(source_, plan_.asked, unified_, input)) {
      const std::size_t unused = capacity(where.fresh.clock) - plan_.seam_items;
      plan_.buffers[where.fresh.buffer].bytes -= unused * where.fresh.bytes;
      plan_.inputs[input].seam = where.fresh;
    }
  }
  after_writing(signal);
  return where.device;
}

region signal_places::on_host_side(int signal) {
  whereabouts& where = places_[signal];
  if (where.host) return where.host;
  on_device(signal);
  if (unified_ || on_host(where.fresh)) return where.host = where.fresh;
  where.host = new_signal(signal, home::pinned, true);
  add_copy(name_of(signal), where.fresh, where.host);
  return where.host;
}

operation& signal_places::add_helper(stage code, int clock, std::vector<region> regions) {
  const stage& kept = *plan_.helpers.emplace_back(std::make_shared<stage>(std::move(code)));
  return plan_.operations.emplace_back(operation{.what = operation::kind::kernel,
                                                 .name = kept.name,
                                                 .regions = std::move(regions),
                                                 .code = &kept,
                                                 .in_clock = clock,
                                                 .out_clock = clock,
                                                 .in_extent = record_extents[clock]});
}

void signal_places::give_turn(operation& to) {
  if (!plan_.independent) to.takes_turn = to.passes_turn = plan_.turns++;
}

void signal_places::give_fault_flag(operation& to) {
  to.fault_word = new_buffer(home::shared, (most_slots + 1) * sizeof(std::uint64_t));
  to.fault_raised = new_buffer(home::pinned, sizeof(std::uint32_t));
}

void signal_places::after_writing(int signal) {
  const edge& described = source_.edges[signal];
  whereabouts& where = places_[signal];
  where.device = where.fresh;
  if (described.history == 0) return;
  const std::size_t item_bytes = where.fresh.bytes;
  const std::size_t history_bytes = described.history * item_bytes;
  if (!has_long_history(signal)) {
    operation& carry = add_helper(carry_history(described), described.clock, {with_seam(where.fresh, described)});
    carry.state = writing(new_buffer(home::lane, history_bytes));
    give_turn(carry);
    plan_.carried.push_back({.edge = signal, .where = carry.state});
    return;
  }
  const region whole =
      new_buffer(home::lane, 2 * history_bytes + (capacity(described.clock) + described.padding) * item_bytes);
  where.device = {whole.buffer, history_bytes, described.clock, item_bytes};
  where.device.period = described.history;
  operation& append =
      add_helper(append_to_history(described), described.clock, {where.fresh, with_seam(where.device, described)});
  append.state = writing(whole);
  append.takes_turn = plan_.turns++;
  rewinds_.emplace_back(signal, append.takes_turn);
  plan_.carried.push_back(
      {.edge = signal, .where = {.buffer = whole.buffer, .bytes = history_bytes, .period = described.history}});
}

void signal_places::write_edges_for(const vertex& at, sluice::edge rule) {
  for (const vertex::use& use : at.operands) {
    if (use.edge == none || at.what->edge == sluice::edge::zero) continue;
    const edge& signal = source_.edges[use.edge];
    add_helper(write_edges(signal, use.type, *at.what, rule), signal.clock, {with_seam(on_device(use.edge), signal)})
        .out_clock = at.in_clock;
  }
}

region signal_places::read_by(const vertex& at, int signal) {
  const bool from_host = at.what->runs_on != processor::device;
  if (source_.edges[signal].clock == at.in_clock) return from_host ? on_host_side(signal) : on_device(signal);
  region trailing = on_device(signal);
  trailing.buffer_clock = std::exchange(trailing.clock, at.in_clock);
  if (!from_host || unified_) return trailing;
  const region copy{new_buffer(home::pinned, capacity(at.in_clock) * trailing.bytes).buffer, 0, at.in_clock,
                    trailing.bytes};
  add_copy(name_of(signal), trailing, copy);
  return copy;
}

/// The place of the output that this signal is, if its stage may write straight there.
region signal_places::destination_of(int signal, bool from_host) const {
  const int output = place_among(source_.outputs, signal);
  const bool warms_up = plan_.merges_ranges() && source_.warm_up != 0;
  if (output == none || warms_up || !plan_.outputs[output].where) return {};
  const region end = covering(plan_.outputs[output].where, coverage::all);
  const int producer = source_.edges[signal].producer;
  if (source_.vertices[producer].what->may_outlast_run && plan_.outputs[output].route == route::direct) return {};
  const bool one_map = source_.vertices.size() == 1 && source_.vertices[0].what->reads == reading::each_value;
  if (plan_.asked.in_place && !(one_map && source_.outputs.size() == 1)) return {};
  if (from_host) return on_host(end) ? end : region{};
  return (maps_host_ || !on_host(end)) && !needs_own_buffer(signal) ? end : region{};
}

region signal_places::written_by(const vertex& at, int signal) {
  const bool from_host = at.what->runs_on != processor::device;
  const region end = destination_of(signal, from_host);
  return (from_host ? places_[signal].host : places_[signal].fresh) =
             end ? end : new_signal(signal, from_host ? home::pinned : home::device, from_host);
}

/// It takes over its input's buffer if nothing else needs that, and else works on a copy.
region signal_places::updated_by(const vertex& at) {
  const int input = at.operands.front().edge;
  const int output = at.outputs.front();
  const region before = read_by(at, input);
  if (plan_.buffers[before.buffer].home == home::device && source_.edges[input].readers.size() == 1 &&
      before.buffer_clock == none && source_.edges[output].history == 0 &&
      place_among(source_.outputs, input) == none) {
    if (const int index = place_among(source_.inputs, input); index != none) plan_.inputs[index].borrowable = false;
    return places_[output].fresh = before;
  }
  places_[output].fresh = new_signal(output, home::device, false);
  add_copy(name_of(input), before, places_[output].fresh);
  return places_[output].fresh;
}

void signal_places::deliver(std::size_t output) {
  const int signal = source_.outputs[output];
  const region end = plan_.outputs[output].where;
  if (places_[signal].fresh.buffer == end.buffer || places_[signal].host.buffer == end.buffer) return;
  on_device(signal);
  const region from = covering(places_[signal].fresh, coverage::owned);
  if (on_host(from) && on_host(end)) {
    add_helper(gather_items(source_.edges[signal], SIZE_MAX), from.clock, {from, writing(end)}).in_coverage =
        coverage::owned;
  } else {
    add_copy(name_of(signal), from, end);
  }
}

void signal_places::leave_on_device(std::size_t output) {
  const int signal = source_.outputs[output];
  output_place& place = plan_.outputs[output];
  on_device(signal);
  place.where = places_[signal].fresh;
  if (const home where = plan_.buffers[place.where.buffer].home; where != home::device && where != home::lane) {
    place.where = new_signal(signal, home::device, false);
    add_copy(name_of(signal), places_[signal].fresh, place.where);
  }
  place.where.covers = coverage::owned;
  plan_.buffers[place.where.buffer].lasting = true;
  if (encoded_frames(output) != 0) add_encoder(output);
  if (source_.output(output).yield != yield::records) return;

  const location to = plan_.asked.outputs[output];
  const bool has_window = !unified_ && to != location::device && to != location::left_on_device;
  const region window = new_buffer(
      home::pinned, has_window ? std::min(window_bytes(), capacity(place.where.clock) * place.where.bytes) : 0);
  place.window = window.buffer;
  gather_records(signal, place.where, window);
}

void signal_places::gather_records(int signal, const region& from, const region& window) {
  std::vector regions{from, writing(window)};
  if (int& count = plan_.record_counts[from.clock]; count == none) {
    count = regions.emplace_back(writing(new_buffer(home::pinned, sizeof(extent)))).buffer;
  }
  add_helper(gather_items(source_.edges[signal], window.bytes), from.clock, std::move(regions)).in_coverage =
      coverage::owned;
}

void signal_places::deliver_outputs() {
  for (const int output : source_.outputs) {  // An input that passes through is read before it is overwritten.
    if (source_.edges[output].producer == none) on_device(output);
  }
  for (std::size_t output = 0; output < source_.outputs.size(); ++output) {
    plan_.outputs[output].where ? deliver(output) : leave_on_device(output);
  }
  // The report counts the records that stages read, also those that never reach the host.
  for (int signal = 0; plan_.asked.timed() && signal < std::ssize(source_.edges); ++signal) {
    const edge& each = source_.edges[signal];
    if (each.description.yield != yield::records || plan_.record_counts[each.clock] != none) continue;
    const region nothing = new_buffer(home::pinned, 0);
    gather_records(signal, {.buffer = nothing.buffer, .clock = each.clock}, nothing);
  }
  for (const auto& [signal, turn] : rewinds_) {
    const region chunk = places_[signal].device;
    const region whole{.buffer = chunk.buffer, .bytes = plan_.buffers[chunk.buffer].bytes, .writes = true};
    add_helper(rewind_history(source_.edges[signal]), chunk.clock, {chunk, whole}).passes_turn = turn;
  }
  if (plan_.operations.front().regions.empty()) {
    plan_.operations.erase(plan_.operations.begin());
  } else if (plan_.orders_uploads) {
    give_turn(plan_.operations.front());
  }
}

}  // namespace sluice::detail
