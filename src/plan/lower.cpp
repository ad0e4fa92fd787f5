// Turns a graph's stages into operations.
#include <algorithm>

#include "plan/passes.hpp"
#include "plan/signal_places.hpp"

namespace sluice::detail {
namespace {

class lowering {
 public:
  lowering(execution_plan& plan, const hardware& on)
      : plan_(plan), source_(*plan.source), device_(on.device), places_(plan, on), viewed_(source_.edges.size()) {}

  void run() {
    for (const auto& table : source_.constants) place_constant(*table);
    for (std::size_t index = 0; index < source_.vertices.size(); ++index) add_stage(static_cast<int>(index));
    places_.deliver_outputs();
    std::ranges::sort(plan_.carried, {}, [](const carried_value& each) { return std::pair(each.vertex, each.edge); });
    std::vector<std::string*> helper_names;
    for (std::size_t index = 0; index < plan_.operations.size(); ++index) {
      operation& each = plan_.operations[index];
      if (each.vertex == none) helper_names.push_back(&each.name);
      if (each.fault_word && each.phase == 0) plan_.faulting.push_back(static_cast<int>(index));
    }
    number_repeats(helper_names);
  }

 private:
  region add_preset(const std::vector<std::byte>& bytes) {
    const region where = places_.new_buffer(home::shared, bytes.size());
    plan_.presets.push_back({where.buffer, &bytes});
    return where;
  }

  void place_constant(const constant& table) {
    if (!table.changeable) return constants_.push_back(add_preset(table.bytes));
    // Each slot has its own copy, so a change never touches a chunk that is under way.
    const region staged = places_.new_buffer(home::pinned, table.bytes.size());
    plan_.parameters.push_back({staged.buffer, &table.bytes});
    if (device_.is_host()) return constants_.push_back(staged);
    constants_.push_back(places_.new_buffer(home::device, table.bytes.size()));
    plan_.buffers.back().lasting = true;
    places_.add_copy("parameter", staged, constants_.back()).only_if_stale = true;
  }

  /// Where a replayed kernel finds a clock's extent.
  region uploaded_extent(int clock) {
    if (places_.record_extents[clock]) return places_.record_extents[clock];
    if (!extents_) {
      const region staged = places_.new_buffer(home::pinned, source_.clocks.size() * sizeof(extent));
      plan_.extents = staged.buffer;
      extents_ = places_.new_buffer(home::device, staged.bytes);
      places_.add_copy("positions", staged, extents_);
    }
    return {.buffer = extents_.buffer, .offset = clock * sizeof(extent), .bytes = sizeof(extent)};
  }

  void add_operands(operation& to, const vertex& at) {
    // Frames are cut from all of a job's items, also if the fused stage takes only some of them.
    const coverage covers = at.in_clock == to.in_clock ? to.in_coverage : coverage::all;
    for (const vertex::use& use : at.operands) {
      if (use.edge == none) {
        to.regions.push_back(constants_[use.constant]);
      } else if (const int from = source_.edges[use.edge].producer; from != none && plan_.forms[from].code == nullptr) {
        to.regions.push_back(places_.new_buffer(home::kernel, 0));
      } else if (at.what->reads == reading::in_place && to.regions.empty()) {
        to.regions.push_back(places_.updated_by(at));
      } else {
        region& read = to.regions.emplace_back(covering(places_.read_by(at, use.edge), covers));
        read.history_bytes = at.what->history * read.bytes;
        read.ahead_bytes = at.what->ahead * read.bytes;
      }
    }
  }

  void add_regions(operation& to, const vertex& at) {
    const bool in_place = at.what->reads == reading::in_place;
    add_operands(to, at);
    for (const int joined : plan_.forms[to.vertex].joined) {
      add_operands(to, source_.vertices[joined]);
      to.earliest_clock = source_.vertices[joined].in_clock;
    }
    for (const int output : at.outputs) {
      const bool updated = in_place && output == at.outputs.front();
      to.regions.push_back(writing(updated ? to.regions.front() : places_.written_by(at, output)));
    }
  }

  /// A signal of views keeps alive all that its stage read.
  void pass_on_views(operation& to, const vertex& at) {
    const auto holds_views = [&](int signal) { return source_.edges[signal].description.type == element_type::view; };
    std::vector<region> read;
    for (std::size_t index = 0; index < at.operands.size(); ++index) {
      const int signal = at.operands[index].edge;
      if (signal == none) continue;
      to.viewed.insert(to.viewed.end(), viewed_[signal].begin(), viewed_[signal].end());
      if (!holds_views(signal)) read.push_back(to.regions[index]);
    }
    read.insert(read.end(), to.viewed.begin(), to.viewed.end());
    for (const int output : at.outputs) {
      if (holds_views(output)) viewed_[output] = read;
    }
  }

  void add_extents(operation& to, const vertex& at) {
    const stage& code = *to.code;
    std::vector<region>& on_device = places_.record_extents;
    to.in_extent = on_device[at.in_clock];
    if (code.yield == yield::records) {
      on_device[at.out_clock] = places_.new_buffer(home::device, sizeof(extent));
      to.records = writing(on_device[at.out_clock]);
    } else if (plan_.mode == mode::graph && code.launches.capturable && code.launches.reads_position &&
               code.state.empty()) {
      to.in_extent = uploaded_extent(at.in_clock);
      to.out_extent = uploaded_extent(at.out_clock);
    } else {
      to.out_extent = on_device[at.out_clock];
    }
  }

  void give_state(operation& to) {
    const std::vector<std::byte>& first = to.code->state;
    to.state = writing(places_.new_buffer(home::lane, first.size()));
    if (std::ranges::any_of(first, [](std::byte each) { return each != std::byte{}; }))
      to.first_state = add_preset(first);
    places_.give_turn(to);
    plan_.carried.push_back({.vertex = to.vertex, .where = to.state});
  }

  void add_stage(int index) {
    if (plan_.forms[index].code == nullptr) return;
    const vertex& at = source_.vertices[index];
    const stage& code = *plan_.forms[index].code;
    const bool on_host = code.runs_on != processor::device;
    operation added{.what = on_host ? operation::kind::host : operation::kind::kernel,
                    .name = at.name,
                    .code = &code,
                    .vertex = index,
                    .in_clock = at.in_clock,
                    .out_clock = at.out_clock,
                    .in_coverage = code.yield == yield::fixed ? coverage::all : coverage::owned};
    add_regions(added, at);
    pass_on_views(added, at);
    add_extents(added, at);
    if (code.scratch_bytes) {
      const std::size_t bytes = code.scratch_bytes(places_.capacity(at.in_clock), device_.runs_cuda());
      added.scratch = writing(places_.new_buffer(home::device, bytes));
    }
    if (plan_.asked.may_have_gaps && code.leaves_out_absent() && source_.clocks[at.in_clock].yield() == yield::fixed) {
      added.absent = writing(places_.new_buffer(home::device, places_.capacity(at.in_clock)));
    }
    if (!code.faults.empty()) places_.give_fault_flag(added);
    if (code.runs_on == processor::host_serial) places_.give_turn(added);
    places_.write_edges_for(at, code.edge);
    for (; added.phase < code.phases; ++added.phase) {
      plan_.operations.push_back(added);
      if (!code.state.empty() && added.phase == code.state_phase) give_state(plan_.operations.back());
    }
    places_.write_edges_for(at, sluice::edge::zero);
    for (const int output : at.outputs) {
      if (!on_host) places_.after_writing(output);
    }
  }

  execution_plan& plan_;
  const graph& source_;
  const capabilities& device_;
  signal_places places_;
  std::vector<std::vector<region>> viewed_;  // For each signal of views: what they point into.
  std::vector<region> constants_;
  region extents_;
};

}  // namespace

void lower(execution_plan& plan, const hardware& on) { lowering(plan, on).run(); }

}  // namespace sluice::detail
