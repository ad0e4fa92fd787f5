// Turns a graph's stages into buffers and operations: where each signal lives, and the copies that take it there.
#include <algorithm>

#include "device/move.hpp"
#include "plan/plan.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t headroom_alignment = 256;

region writing(region part) {
  part.writes = true;
  return part;
}

region stretched(region part, stretch how) {
  part.stretch = how;
  return part;
}

std::byte* bytes_at(const call& arguments, std::size_t index) {
  return static_cast<std::byte*>(arguments.buffers[index]);
}

/// A stage made of counted moves.
template <class Moves>
stage moving_stage(std::string name, Moves moves) {
  stage made{.name = std::move(name)};
  made.cpu = [moves](const call& arguments) {
    for (const counted_move& move : moves(arguments)) move_on_cpu(move);
  };
  made.cuda = [moves](const call& arguments) {
    for (const counted_move& move : moves(arguments)) move_on_gpu(move, arguments.stream);
  };
  return made;
}

/// The seam: puts the lane's carry before the chunk, then keeps the newest items as the next carry.
stage carry_stage(const edge& signal) {
  const std::size_t item_bytes = signal.description.item_bytes();
  const std::size_t bytes = signal.history * item_bytes;
  const std::size_t padding_bytes = signal.padding * item_bytes;
  stage made = moving_stage("history of " + signal.description.name, [=](const call& arguments) {
    std::byte* const headroom = bytes_at(arguments, 0) - bytes;
    auto* const carry = static_cast<std::byte*>(arguments.state);
    return std::array{counted_move{headroom, carry, {}, bytes},
                      counted_move{carry, headroom, arguments.in, bytes, 0, item_bytes},
                      counted_move{bytes_at(arguments, 0) + arguments.in.known.count * item_bytes,
                                   nullptr,
                                   {},
                                   arguments.ends_stream ? padding_bytes : 0}};
  });
  made.state.resize(bytes);
  return made;
}

/// Copies as many items as there are, and their extent if there is a third buffer for it.
stage gather_stage(const edge& signal) {
  const std::size_t item_bytes = signal.description.item_bytes();
  return moving_stage("gather " + signal.description.name, [=](const call& arguments) {
    auto* const echo = arguments.buffers.size() > 2 ? static_cast<extent*>(arguments.buffers[2]) : nullptr;
    return std::array{
        counted_move{bytes_at(arguments, 1), bytes_at(arguments, 0), arguments.in, 0, item_bytes, 0, echo}};
  });
}

class lowering {
 public:
  lowering(plan& made, const hardware& on)
      : made_(made),
        source_(*made.source),
        unified_(on.device.kind == device_kind::cpu),
        on_gpu_(on.device.kind == device_kind::cuda),
        maps_host_(unified_ || made.mode == mode::mapped),
        warms_up_((made.independent || made.asked.ranged) && source_.warm_up != 0),
        places_(source_.edges.size()),
        record_extents_(source_.clocks.size()) {}

  void run() {
    made_.operations.push_back({.name = "upload"});
    for (std::size_t index = 0; index < source_.inputs.size(); ++index) place_input(index);
    for (std::size_t index = 0; index < source_.outputs.size(); ++index) place_output(index);
    for (const auto& table : source_.constants) place_constant(*table);
    for (std::size_t index = 0; index < source_.vertices.size(); ++index) add_stage(static_cast<int>(index));
    for (const int output : source_.outputs) {  // An input that passes through is read before it is overwritten.
      if (source_.edges[output].producer == none) on_device(output);
    }
    for (std::size_t index = 0; index < source_.outputs.size(); ++index) deliver(index);
    if (made_.operations.front().regions.empty()) made_.operations.erase(made_.operations.begin());
    for (std::size_t index = 0; index < made_.operations.size(); ++index) {
      const operation& each = made_.operations[index];
      if (each.state && std::holds_alternative<splits::by_merging>(each.code->split))
        made_.merged_states.push_back(static_cast<int>(index));
    }
  }

 private:
  struct place {
    region device;  ///< Where kernels reach it.
    region host;    ///< Where the host reaches it.
    std::vector<region> viewed;
  };

  region new_buffer(home where, std::size_t bytes, bool on_host) {
    made_.buffers.push_back({where, on_host, bytes});
    return {.buffer = static_cast<int>(made_.buffers.size()) - 1, .bytes = bytes};
  }
  region new_buffer(home where, std::size_t bytes) { return new_buffer(where, bytes, where == home::pinned); }

  std::size_t capacity(int clock) const { return source_.clocks.capacity(clock, made_.job_capacity()); }

  region new_signal(int index, home where, bool on_host) {
    const edge& signal = source_.edges[index];
    const std::size_t item_bytes = signal.description.item_bytes();
    const std::size_t history_bytes = where == home::device ? signal.history * item_bytes : 0;
    const std::size_t headroom = (history_bytes + headroom_alignment - 1) / headroom_alignment * headroom_alignment;
    const int buffer =
        new_buffer(where,
                   headroom + (capacity(signal.clock) + (where == home::device ? signal.padding : 0)) * item_bytes,
                   on_host)
            .buffer;
    return {buffer, headroom, signal.clock, item_bytes};
  }

  region new_end(int index, memory where) {
    return new_signal(index, where == memory::pageable ? home::pinned : home::caller, where != memory::device);
  }

  bool on_host(const region& part) const { return made_.buffers[part.buffer].on_host; }

  void place_input(std::size_t index) {
    const region given = new_end(source_.inputs[index], made_.asked.inputs[index]);
    made_.inputs.push_back(given.buffer);
    if (on_host(given)) places_[source_.inputs[index]].host = given;
    input_regions_.push_back(given);
  }

  void place_output(std::size_t index) {
    const region end = new_end(source_.outputs[index], made_.asked.outputs[index]);
    const bool counted = source_.output(index).yield == yield::records;
    made_.outputs.push_back({end.buffer, end.clock, counted ? new_buffer(home::pinned, sizeof(extent)).buffer : none});
    output_regions_.push_back(end);
  }

  region add_preset(const std::vector<std::byte>& bytes) {
    const region where = new_buffer(home::shared, bytes.size());
    made_.presets.push_back({where.buffer, &bytes});
    return where;
  }

  void place_constant(const constant& table) {
    if (!table.changeable) return constants_.push_back(add_preset(table.bytes));
    // Each slot has its own copy, so a change never touches a chunk that is under way.
    const region staged = new_buffer(home::pinned, table.bytes.size());
    made_.parameters.push_back({staged.buffer, &table.bytes});
    constants_.push_back(unified_ ? staged : new_buffer(home::device, table.bytes.size()));
    if (!unified_) add_copy("upload parameter", staged, constants_.back()).only_if_stale = true;
  }

  operation& add_copy(std::string name, const region& from, const region& to) {
    const direction way = on_host(from) ? direction::up : on_host(to) ? direction::down : direction::within;
    return made_.operations.emplace_back(
        operation{.name = std::move(name), .regions = {from, writing(to)}, .way = way});
  }

  /// Whether a signal needs a slot's device buffer, rather than any memory that kernels can reach.
  bool needs_own_buffer(int index) const {
    const edge& signal = source_.edges[index];
    const auto padded = [&](int at) { return at != none && source_.vertices[at].what->touches == room::full_chunk; };
    if (made_.asked.in_place && signal.producer == none && std::ranges::count(source_.outputs, index) != 0) return true;
    return signal.history != 0 || padded(signal.producer) || std::ranges::any_of(signal.readers, padded);
  }

  region on_device(int index) {
    place& where = places_[index];
    if (where.device) return where.device;
    const auto input = std::ranges::find(source_.inputs, index) - source_.inputs.begin();
    const bool is_input = input != std::ssize(source_.inputs);
    const region from = is_input ? input_regions_[input] : where.host;
    if (!needs_own_buffer(index) && (maps_host_ || !on_host(from))) return where.device = from;
    where.device = new_signal(index, home::device, false);
    if (is_input && on_host(from) && !unified_) {
      auto& pairs = made_.operations.front().regions;
      pairs.insert(pairs.end(), {from, writing(where.device)});
    } else {
      add_copy((on_host(from) && !unified_ ? "upload " : "copy ") + name_of(index), from, where.device);
    }
    add_carry(index);
    return where.device;
  }

  region on_host_side(int index) {
    place& where = places_[index];
    if (where.host) return where.host;
    const region from = on_device(index);
    if (unified_ || on_host(from)) return where.host = from;
    where.host = new_signal(index, home::pinned, true);
    add_copy("download " + name_of(index), from, where.host);
    return where.host;
  }

  const std::string& name_of(int index) const { return source_.edges[index].description.name; }

  operation helper(stage code, int clock, std::vector<region> regions) {
    made_.helpers.push_back(std::make_shared<stage>(std::move(code)));
    const stage& kept = *made_.helpers.back();
    return {.what = operation::kind::kernel,
            .name = kept.name,
            .regions = std::move(regions),
            .code = &kept,
            .in_clock = clock,
            .out_clock = clock,
            .in_extent = record_extents_[clock]};
  }

  void give_state(operation& to) {
    to.state = writing(new_buffer(home::lane, to.code->state.size()));
    to.first_state = add_preset(to.code->state);
    to.turn = made_.independent ? none : made_.turns++;
    to.waits_for_previous = !made_.independent;
  }

  void add_carry(int index) {
    const edge& signal = source_.edges[index];
    if (signal.history == 0) return;
    region whole = writing(places_[index].device);
    whole.history_bytes = signal.history * whole.bytes;
    whole.ahead_bytes = signal.padding * whole.bytes;
    operation carry = helper(carry_stage(signal), signal.clock, {whole});
    give_state(carry);
    made_.operations.push_back(std::move(carry));
  }

  /// The place of the output that this signal is, if its stage may write straight there.
  region destination_of(int index, bool from_host) const {
    const auto output = std::ranges::find(source_.outputs, index) - source_.outputs.begin();
    if (output == std::ssize(source_.outputs) || warms_up_) return {};
    const region end = output_regions_[output];
    const bool one_map = source_.vertices.size() == 1 && source_.vertices[0].what->reads == reading::each_value;
    if (made_.asked.in_place && !(one_map && source_.outputs.size() == 1)) return {};
    if (from_host) return on_host(end) ? end : region{};
    const bool reachable = maps_host_ || !on_host(end);
    return reachable && !needs_own_buffer(index) && source_.output(output).yield != yield::records ? end : region{};
  }

  region place_result(int index, bool from_host) {
    const region end = destination_of(index, from_host);
    return (from_host ? places_[index].host : places_[index].device) =
               end ? end : new_signal(index, from_host ? home::pinned : home::device, from_host);
  }

  /// An update in place takes over its input's buffer if nothing else needs that, and else works on a copy.
  region place_update(const vertex& at) {
    const int input = at.operands.front().edge;
    const int output = at.outputs.front();
    const region before = read_by(at, input, false);
    if (made_.buffers[before.buffer].home == home::device && source_.edges[input].readers.size() == 1 &&
        before.buffer_clock == none && source_.edges[output].history == 0 &&
        std::ranges::count(source_.outputs, input) == 0) {
      return places_[output].device = before;
    }
    places_[output].device = new_signal(output, home::device, false);
    add_copy("copy " + name_of(input), before, places_[output].device);
    return places_[output].device;
  }

  /// Where a replayed kernel finds a clock's extent.
  region uploaded_extent(int clock) {
    if (record_extents_[clock]) return record_extents_[clock];
    if (!extents_) {
      const region staged = new_buffer(home::pinned, source_.clocks.size() * sizeof(extent));
      made_.extents = staged.buffer;
      extents_ = new_buffer(home::device, staged.bytes);
      add_copy("upload positions", staged, extents_);
    }
    return {.buffer = extents_.buffer, .offset = clock * sizeof(extent), .bytes = sizeof(extent)};
  }

  /// A signal as a stage sees it, which may trail it.
  region read_by(const vertex& at, int index, bool from_host) {
    if (source_.edges[index].clock == at.in_clock) return from_host ? on_host_side(index) : on_device(index);
    region trailing = on_device(index);
    trailing.buffer_clock = std::exchange(trailing.clock, at.in_clock);
    if (!from_host || unified_) return trailing;
    const region copy{new_buffer(home::pinned, capacity(at.in_clock) * trailing.bytes).buffer, 0, at.in_clock,
                      trailing.bytes};
    add_copy("download " + name_of(index), trailing, copy);
    return copy;
  }

  /// A signal of views keeps alive all that its stage read.
  void pass_on_views(operation& to, const vertex& at) {
    std::vector<region> read;
    for (std::size_t index = 0; index < at.operands.size(); ++index) {
      const int signal = at.operands[index].edge;
      if (signal == none) continue;
      to.viewed.insert(to.viewed.end(), places_[signal].viewed.begin(), places_[signal].viewed.end());
      if (source_.edges[signal].description.type != element_type::view) read.push_back(to.regions[index]);
    }
    read.insert(read.end(), to.viewed.begin(), to.viewed.end());
    for (const int output : at.outputs) {
      if (source_.edges[output].description.type == element_type::view) places_[output].viewed = read;
    }
  }

  void add_regions(operation& to, const vertex& at, bool from_host) {
    for (const vertex::use& use : at.operands) {
      if (use.edge == none) {
        to.regions.push_back(constants_[use.constant]);
      } else if (at.what->reads == reading::in_place && to.regions.empty()) {
        to.regions.push_back(place_update(at));
      } else {
        to.regions.push_back(stretched(read_by(at, use.edge, from_host), to.in_stretch));
        to.regions.back().ahead_bytes = at.what->ahead * to.regions.back().bytes;
        to.regions.back().history_bytes = at.what->history * to.regions.back().bytes;
      }
    }
    for (const int output : at.outputs) {
      const bool updated = at.what->reads == reading::in_place && output == at.outputs.front();
      to.regions.push_back(writing(updated ? to.regions.front() : place_result(output, from_host)));
    }
  }

  void add_stage(int index) {
    const vertex& at = source_.vertices[index];
    const stage& code = *at.what;
    const bool from_host = code.runs_on != processor::device;
    operation made{.what = from_host ? operation::kind::host : operation::kind::kernel,
                   .name = code.name,
                   .code = &code,
                   .vertex = index,
                   .in_clock = at.in_clock,
                   .out_clock = at.out_clock,
                   .in_stretch = code.yield == yield::fixed ? stretch::all : stretch::owned};
    add_regions(made, at, from_host);
    pass_on_views(made, at);
    if (!code.faults.empty()) {
      made.fault_word = new_buffer(home::shared, (most_slots + 1) * sizeof(std::uint64_t));
      made.fault_raised = new_buffer(home::pinned, sizeof(std::uint32_t));
    }
    made.in_extent = record_extents_[at.in_clock];
    if (code.yield == yield::records) {
      record_extents_[at.out_clock] = new_buffer(home::device, sizeof(extent));
      made.records = writing(record_extents_[at.out_clock]);
    } else if (made_.mode == mode::graph && code.launches.capturable && code.launches.reads_position &&
               code.state.empty()) {
      made.in_extent = uploaded_extent(at.in_clock);
      made.out_extent = uploaded_extent(at.out_clock);
    } else {
      made.out_extent = record_extents_[at.out_clock];
    }
    if (code.scratch_bytes)
      made.scratch = writing(new_buffer(home::device, code.scratch_bytes(capacity(at.in_clock), on_gpu_)));
    if (code.runs_on == processor::host_serial && !made_.independent) made.turn = made_.turns++;
    for (; made.phase < code.phases; ++made.phase) {
      made_.operations.push_back(made);
      if (!code.state.empty() && made.phase == code.state_phase) give_state(made_.operations.back());
    }
    for (const int output : at.outputs) {
      if (!from_host) add_carry(output);
    }
  }

  void deliver(std::size_t output) {
    const int index = source_.outputs[output];
    const region end = stretched(output_regions_[output], stretch::owned_packed);
    if (places_[index].device.buffer == end.buffer || places_[index].host.buffer == end.buffer) return;
    const region from = stretched(on_device(index), stretch::owned);
    const int count_buffer = made_.outputs[output].count_buffer;
    if (count_buffer == none && !(on_host(from) && on_host(end))) {
      add_copy((on_host(end) && !unified_ ? "download " : "copy ") + name_of(index), from, end);
      return;
    }
    operation gather = helper(gather_stage(source_.edges[index]), from.clock, {from, writing(end)});
    gather.in_stretch = stretch::owned;
    if (count_buffer != none)
      gather.regions.push_back({.buffer = count_buffer, .bytes = sizeof(extent), .writes = true});
    made_.operations.push_back(std::move(gather));
  }

  plan& made_;
  const graph& source_;
  bool unified_;  // The host's memory is the device's.
  bool on_gpu_;
  bool maps_host_;  // Kernels work on host memory where it lies.
  bool warms_up_;
  std::vector<place> places_;
  std::vector<region> record_extents_;  // By clock.
  std::vector<region> input_regions_;
  std::vector<region> output_regions_;
  std::vector<region> constants_;
  region extents_;
};

}  // namespace

std::vector<region> operation::touched() const {
  std::vector<region> all = regions;
  all.insert(all.end(), viewed.begin(), viewed.end());
  for (const region& part : {scratch, state, in_extent, out_extent, records}) {
    if (part) all.push_back(part);
  }
  return all;
}

void lower(plan& made, const hardware& on) { lowering(made, on).run(); }

}  // namespace sluice::detail
