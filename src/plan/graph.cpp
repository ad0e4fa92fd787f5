#include "plan/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "plan/selections.hpp"
#include "sluice/error.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

/// An edge that turns about the stream's last item reads one more than the look-ahead.
std::size_t history_with_edge(const stage& what) { return what.history + (what.edge != sluice::edge::zero ? 1 : 0); }

/// Builds a graph from the nodes that the outputs depend on.
class flattener {
 public:
  graph run(const std::vector<wire>& inputs, const std::vector<wire>& outputs) {
    for (const wire& input : inputs) add_input(input);
    put_in_order(outputs);
    std::vector<std::string*> names;
    names.reserve(visited_.size());
    for (auto& [from, name] : visited_) names.push_back(&name);
    number_repeats(names);
    for (const auto& [from, name] : visited_) add_vertex(*from, name);
    for (const wire& output : outputs) {
      graph_.outputs.push_back(edge_of(output));
      const edge& signal = graph_.edges[graph_.outputs.back()];
      refuse_view(signal, "be an output");
      graph_.output_ports.emplace_back(port_of(output)).yield = signal.description.yield;
    }
    return std::move(graph_);
  }

 private:
  int edge_of(const wire& signal) const { return first_edge_.at(signal.from.get()) + static_cast<int>(signal.output); }

  static void refuse_view(const edge& signal, const std::string& use) {
    if (signal.description.type != element_type::view) return;
    throw usage_error(fmt::format("'{}' holds views into one chunk, so it cannot {}; map it to values first",
                                  signal.description.name, use));
  }

  void add_input(const wire& input) {
    const std::string& name = port_of(input).name;
    if (!input.from->operands.empty()) {
      throw usage_error(fmt::format("'{}' is computed, so it cannot be a pipeline's input", name));
    }
    if (!first_edge_.emplace(input.from.get(), graph_.edges.size()).second) {
      throw usage_error(fmt::format("input '{}' is listed twice", name));
    }
    graph_.inputs.push_back(static_cast<int>(graph_.edges.size()));
    graph_.edges.push_back({port_of(input)});
  }

  void put_in_order(const std::vector<wire>& outputs) {
    for (const wire& output : outputs) visit(output.from.get());
    std::vector<const node*> nodes(visited_.size());
    std::ranges::transform(visited_, nodes.begin(), [](const auto& each) { return each.first; });
    joint_ = joint_selections(nodes);
    if (joint_.empty()) return;
    // Those selections have gained operands.
    for (const node* each : nodes) first_edge_.erase(each);
    visited_.clear();
    for (const wire& output : outputs) visit(output.from.get());
  }

  /// Depth first without recursion, since `repeat` makes long chains.
  void visit(const node* root) {
    std::vector<const node*> path{root};
    while (!path.empty()) {
      const node* at = path.back();
      const std::vector<operand>& operands = joint_.operands_of(*at);
      const auto missing = std::ranges::find_if(operands, [&](const operand& each) {
        return each.signal.from && !first_edge_.contains(each.signal.from.get());
      });
      if (missing != operands.end()) {
        path.push_back(missing->signal.from.get());
        continue;
      }
      if (first_edge_.emplace(at, none).second) visited_.emplace_back(at, at->what->name);
      path.pop_back();
    }
  }

  void add_vertex(const node& from, const std::string& name) {
    const stage& what = *from.what;
    if (from.operands.empty()) {
      throw usage_error(fmt::format("the outputs depend on '{}', which is not among the pipeline's inputs", what.name));
    }
    const auto index = static_cast<int>(graph_.vertices.size());
    vertex added{from.what, name};
    for (const operand& each : joint_.operands_of(from)) {
      added.operands.push_back(each.table
                                   ? vertex::use{.constant = constant_of(each.table)}
                                   : vertex::use{.edge = edge_of(each.signal), .type = port_of(each.signal).type});
    }
    const int joined = join(added);
    check_input_rate(added, graph_.clocks[joined].yield());
    added.in_clock = graph_.clocks.delayed(joined, what.delay());
    const node* const group = joint_.group_of(from);
    const auto shared = joint_clocks_.find(group);
    added.out_clock = shared != joint_clocks_.end() ? shared->second : clock_after(what, added.in_clock);
    if (group != nullptr) joint_clocks_[group] = added.out_clock;
    for (const vertex::use& use : added.operands) {
      if (use.edge != none) add_reader(graph_.edges[use.edge], added, index);
    }
    first_edge_[&from] = static_cast<int>(graph_.edges.size());
    for (port output : what.outputs) {
      if (output.name == what.name) output.name = name;
      output.yield = graph_.clocks[added.out_clock].yield();
      added.outputs.push_back(static_cast<int>(graph_.edges.size()));
      graph_.edges.push_back({std::move(output), index, added.out_clock});
    }
    graph_.vertices.push_back(std::move(added));
  }

  int constant_of(const std::shared_ptr<const constant>& table) {
    const auto found = std::ranges::find(graph_.constants, table) - graph_.constants.begin();
    if (found == std::ssize(graph_.constants)) graph_.constants.push_back(table);
    return static_cast<int>(found);
  }

  /// The clock on which all of a stage's signals have arrived.
  int join(const vertex& at) {
    clock_set& clocks = graph_.clocks;
    const edge* first = nullptr;
    int joined = none;
    for (const vertex::use& use : at.operands) {
      if (use.edge == none) continue;
      const edge& read = graph_.edges[use.edge];
      if (first == nullptr) first = &read;
      if (clocks[read.clock].family != clocks[first->clock].family) {
        throw usage_error(fmt::format(
            "stage '{}' joins '{}' ({}) and '{}' ({}); the signals of a join must have the same rate{}", at.name,
            first->description.name, clocks.describe(first->clock), read.description.name, clocks.describe(read.clock),
            clocks[read.clock].yield() == yield::records || clocks[first->clock].yield() == yield::records
                ? ", so select them all by one mask"
                : ""));
      }
      joined = joined == none ? read.clock : clocks.slower_of(joined, read.clock);
    }
    return joined;
  }

  static void check_input_rate(const vertex& at, yield input) {
    const stage& what = *at.what;
    const bool keeps_pace = what.rate == rate{} && what.ahead == 0 && what.edge == sluice::edge::zero;
    if (input == yield::summary &&
        !(keeps_pace && what.yield == yield::fixed && what.history == 0 && what.state.empty())) {
      throw usage_error(at.title() +
                        " cannot follow a summary, which is one item; only maps can, and other stages that keep "
                        "nothing between items");
    }
    if (input == yield::records && !(keeps_pace && what.launches.takes_records)) {
      throw usage_error(at.title() + " needs a signal of fixed rate, but its input's rate varies");
    }
  }

  static bool keeps_leftover(const stage& what) { return what.leftover.value_or(leftover::drop) != leftover::drop; }

  int clock_after(const stage& what, int before) {
    if (what.yield == yield::records) return graph_.clocks.records(before, what.most_records);
    if (what.yield == yield::summary) return graph_.clocks.summary();
    return graph_.clocks.at_rate(before, what.rate, keeps_leftover(what));
  }

  void add_reader(edge& signal, const vertex& reader, int index) const {
    const stage& what = *reader.what;
    signal.readers.push_back(index);
    signal.history =
        std::max(signal.history, history_with_edge(what) + graph_.clocks.distance(signal.clock, reader.in_clock));
    signal.padding = std::max(signal.padding, what.padding());
    if (signal.history != 0) refuse_view(signal, "give " + reader.title() + " its history");
    if (what.runs_on != processor::device) refuse_view(signal, "go to the host " + reader.title());
  }

  graph graph_;
  joint_selections joint_;
  std::unordered_map<const node*, int> joint_clocks_;  // Of each group's records.
  std::unordered_map<const node*, int> first_edge_;
  std::vector<std::pair<const node*, std::string>> visited_;  // In an order that can run, with their names.
};

bool is_sequential(const graph& definition, const vertex& at) {
  const stage& what = *at.what;
  const yield input = definition.clocks[at.in_clock].yield();
  if (what.runs_on == processor::host_serial && input != yield::summary) return true;
  // A range cannot know how many records came before it, or what they were.
  if (input == yield::records && (what.history != 0 || what.launches.reads_position)) return true;
  if (std::holds_alternative<splits::by_stitching>(what.split)) {
    return !definition.edges[at.outputs.front()].readers.empty();
  }
  return !what.state.empty() && std::holds_alternative<splits::never>(what.split);
}

/// Whether the middle of a long gap would leave a stage as it is, and give nothing that anybody gets.
bool can_pass_over_gaps(const graph& definition, const vertex& at) {
  const stage& what = *at.what;
  if (definition.clocks[at.in_clock].yield() != yield::fixed) return true;
  if (what.absence == absence::ends || what.runs_on == processor::host_serial) return false;
  return what.absence == absence::left_out || std::holds_alternative<splits::by_forgetting>(what.split) ||
         (what.state.empty() && what.yield == yield::fixed);
}

/// Follows each stage's reach back from the outputs to the input. One that leaves absent items out needs so many more.
std::uint64_t warm_up_of(const graph& definition, std::uint64_t absent_items) {
  std::vector<std::uint64_t> needed(definition.edges.size());
  for (auto at = definition.vertices.rbegin(); at != definition.vertices.rend(); ++at) {
    const stage& what = *at->what;
    std::uint64_t later = 0;
    for (const int output : at->outputs) later = std::max(later, needed[output]);
    if (later != 0 && what.rate != rate{}) later = later * what.rate.in / what.rate.out + 2;
    const auto* const forgets = std::get_if<splits::by_forgetting>(&what.split);
    const std::uint64_t own = history_with_edge(what) + (forgets != nullptr ? forgets->after : 0) +
                              (what.leaves_out_absent() ? absent_items : 0);
    for (const vertex::use& use : at->operands) {
      if (use.edge == none) continue;
      const std::uint64_t trails = definition.clocks.distance(definition.edges[use.edge].clock, at->in_clock);
      needed[use.edge] = std::max(needed[use.edge], later + own + trails);
    }
  }
  std::uint64_t most = 0;
  for (const int input : definition.inputs) most = std::max(most, needed[input]);
  return most;
}

}  // namespace

std::size_t graph::input_item_bytes() const {
  std::size_t bytes = 0;
  for (const int each : inputs) bytes += edges[each].description.item_bytes();
  return bytes;
}

std::uint64_t graph::output_items(std::size_t index, std::uint64_t input_items, bool ended) const {
  if (output(index).yield == yield::fixed) return clocks.count(output_clock(index), input_items, ended);
  return output(index).yield == yield::summary && ended ? 1 : 0;
}

bool graph::is_read_on_host(int signal) const {
  return std::ranges::any_of(edges[signal].readers, [this](int reader) { return is_on_host(reader); });
}

const vertex* graph::find_host_stage() const {
  return find([](const stage& what) { return what.runs_on != processor::device; });
}

const vertex* graph::find_look_ahead() const {
  return find([](const stage& what) { return what.delay() != 0; });
}

bool graph::batchable() const {
  return find([](const stage& what) { return what.reads != reading::each_value || what.launches.reads_position; }) ==
         nullptr;
}

std::vector<std::string> graph::dropped_at_end(std::uint64_t input_items) const {
  std::vector<std::string> lines;
  for (const vertex& at : vertices) {
    if (at.what->leftover != leftover::drop) continue;
    const std::uint64_t items = leftover_items(at.what->rate, clocks.count(at.in_clock, input_items, true));
    if (items == 0) continue;
    lines.push_back(fmt::format("stage '{}' dropped {} left over after its last whole group of {}", at.name,
                                counted(items, "item"), at.what->rate.lead + 1));
  }
  return lines;
}

void number_repeats(const std::vector<std::string*>& names) {
  std::unordered_map<std::string, unsigned> uses;
  for (const std::string* name : names) uses[*name] = 0;
  for (std::string* name : names) {
    unsigned& number = uses[*name];
    if (++number == 1) continue;
    while (uses.contains(fmt::format("{} #{}", *name, number))) ++number;
    *name += fmt::format(" #{}", number);
  }
}

graph flatten(const std::vector<wire>& inputs, const std::vector<wire>& outputs) {
  if (inputs.empty() || outputs.empty()) throw usage_error("a pipeline needs at least one input and one output");
  graph flat = flattener().run(inputs, outputs);
  flat.warm_up = warm_up_of(flat, 0);
  if (std::ranges::all_of(flat.vertices, [&](const vertex& at) { return can_pass_over_gaps(flat, at); })) {
    flat.gap_margin = warm_up_of(flat, 1);
  }
  const auto stuck = std::ranges::find_if(flat.vertices, [&](const vertex& at) { return is_sequential(flat, at); });
  if (stuck != flat.vertices.end()) flat.sequential = stuck->title();
  return flat;
}

std::vector<wire> instantiate(const graph& body, const std::vector<wire>& inputs) {
  std::vector<wire> wires(body.edges.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const port& given = port_of(inputs[index]);
    const port& wanted = body.input(index);
    if (given.shape() != wanted.shape()) {
      throw usage_error(fmt::format("'{}' has items of {} by {} values, but the inner pipeline's '{}' takes {} by {}",
                                    given.name, given.shape().channels, given.shape().length, wanted.name,
                                    wanted.shape().channels, wanted.shape().length));
    }
    wires[body.inputs[index]] = inputs[index];
  }
  for (const vertex& at : body.vertices) {
    std::vector<operand> operands;
    operands.reserve(at.operands.size());
    for (const vertex::use& use : at.operands) {
      operands.push_back(use.edge != none ? operand{wires[use.edge]} : operand{{}, body.constants[use.constant]});
    }
    const auto copy = std::make_shared<node>(at.what, std::move(operands));
    for (std::size_t output = 0; output < at.outputs.size(); ++output) wires[at.outputs[output]] = {copy, output};
  }
  std::vector<wire> outputs;
  outputs.reserve(body.outputs.size());
  for (std::size_t index = 0; index < body.outputs.size(); ++index) {
    wire& output = outputs.emplace_back(wires[body.outputs[index]]);
    const port& seen = body.output(index);
    if (port_of(output).dims != seen.dims || port_of(output).shape() != seen.shape()) {
      output.seen_as = std::make_shared<const port>(seen);
    }
  }
  return outputs;
}

void require_splittable(const graph& definition) {
  if (definition.sequential.empty()) return;
  throw usage_error(definition.sequential +
                    " is sequential: a result may depend on all the input before it, so the input cannot be split;"
                    " run it on one device in one process");
}

}  // namespace sluice::detail
