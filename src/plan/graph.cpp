#include "plan/graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

std::string in_quotes(const std::string& name) { return "'" + name + "'"; }

/// Builds a graph from the nodes that the outputs depend on.
class flattener {
 public:
  graph run(const std::vector<wire>& inputs, const std::vector<wire>& outputs) {
    made_.clocks.emplace_back();
    for (const wire& input : inputs) add_input(input);
    for (const wire& output : outputs) {
      visit(output.from.get());
      made_.outputs.push_back(edge_of(output));
    }
    return std::move(made_);
  }

 private:
  int edge_of(const wire& signal) const { return first_edge_.at(signal.from.get()) + static_cast<int>(signal.output); }

  void add_input(const wire& input) {
    const std::string name = in_quotes(port_of(input).name);
    if (!input.from->operands.empty()) throw usage_error(name + " is computed, so it cannot be a pipeline's input");
    if (!first_edge_.emplace(input.from.get(), made_.edges.size()).second) {
      throw usage_error("input " + name + " is listed twice");
    }
    made_.inputs.push_back(static_cast<int>(made_.edges.size()));
    made_.edges.push_back({port_of(input)});
  }

  /// Depth first without recursion, since `repeat` makes long chains.
  void visit(const node* root) {
    std::vector<const node*> path{root};
    while (!path.empty()) {
      const node* at = path.back();
      const auto missing = std::ranges::find_if(at->operands, [&](const operand& each) {
        return each.signal.from && !first_edge_.contains(each.signal.from.get());
      });
      if (missing != at->operands.end()) {
        path.push_back(missing->signal.from.get());
        continue;
      }
      if (!first_edge_.contains(at)) add_vertex(*at);
      path.pop_back();
    }
  }

  void add_vertex(const node& from) {
    const stage& what = *from.what;
    if (from.operands.empty()) {
      throw usage_error("the outputs depend on " + in_quotes(what.name) + ", which is not among the pipeline's inputs");
    }
    const auto index = static_cast<int>(made_.vertices.size());
    vertex added{from.what};
    const edge* first = nullptr;
    for (const operand& each : from.operands) {
      if (each.table) {
        added.operands.push_back({.constant = constant_of(each.table)});
        continue;
      }
      added.operands.push_back({.edge = edge_of(each.signal)});
      edge& read = made_.edges[added.operands.back().edge];
      read.readers.push_back(index);
      read.history = std::max(read.history, what.history);
      if (first == nullptr) first = &read;
      if (read.clock != first->clock) {
        throw usage_error("stage " + in_quotes(what.name) + " joins " + in_quotes(first->description.name) + " (" +
                          describe(first->clock) + ") and " + in_quotes(read.description.name) + " (" +
                          describe(read.clock) + "); the signals of a join must have the same rate");
      }
    }
    added.in_clock = first->clock;
    added.out_clock = clock_after(what, added.in_clock);
    first_edge_.emplace(&from, made_.edges.size());
    for (port output : what.outputs) {
      output.yield = made_.clocks[added.out_clock].yield;
      added.outputs.push_back(static_cast<int>(made_.edges.size()));
      made_.edges.push_back({std::move(output), index, added.out_clock});
    }
    made_.vertices.push_back(std::move(added));
  }

  int constant_of(const std::shared_ptr<const constant>& table) {
    const auto found = std::ranges::find(made_.constants, table) - made_.constants.begin();
    if (found == std::ssize(made_.constants)) made_.constants.push_back(table);
    return static_cast<int>(found);
  }

  std::string describe(int index) const {
    if (index == 0) return "every input item";
    const signal_clock& clock = made_.clocks[index];
    if (clock.yield != yield::fixed) return clock.yield == yield::records ? "varying" : "a summary";
    return std::to_string(clock.rate.out) + " for " + std::to_string(clock.rate.in) +
           (clock.rate.lead != 0 ? " after " + std::to_string(clock.rate.lead) : "") +
           (clock.parent != 0 ? " of " + describe(clock.parent) : "");
  }

  int clock_after(const stage& what, int before) {
    const signal_clock input = made_.clocks[before];
    const bool keeps_rate = what.yield == yield::fixed && what.rate == rate{};
    if (input.yield == yield::summary && !(keeps_rate && what.history == 0 && what.state.empty())) {
      throw usage_error("stage " + in_quotes(what.name) + " cannot follow a summary, which is one item; only maps can");
    }
    if (input.yield == yield::records && (!what.takes_records || what.rate != rate{})) {
      throw usage_error("stage " + in_quotes(what.name) + " needs a signal of fixed rate, but its input's rate varies");
    }
    if (keeps_rate) return before;
    if (what.yield == yield::records) return add_clock({before, {}, yield::records, what.most_records});
    if (what.yield == yield::summary) return shared_clock({0, {}, yield::summary});

    const std::uint64_t common = std::gcd(std::uint64_t{what.rate.out}, what.rate.in);
    const rate step{static_cast<std::uint32_t>(what.rate.out / common), what.rate.in / common, what.rate.lead};
    if (step == rate{}) return before;
    // Two decimations count as one, so that 2 then 2 can join 4.
    if (before != 0 && step.out == 1 && input.rate.out == 1 && input.rate.in < (1ULL << 31U)) {
      return shared_clock({input.parent, {1, input.rate.in * step.in, input.rate.lead + step.lead * input.rate.in}});
    }
    return shared_clock({before, step});
  }

  int add_clock(const signal_clock& clock) {
    made_.clocks.push_back(clock);
    return static_cast<int>(made_.clocks.size()) - 1;
  }

  int shared_clock(const signal_clock& wanted) {
    const auto found = std::ranges::find_if(made_.clocks, [&](const signal_clock& each) {
      return each.parent == wanted.parent && each.rate == wanted.rate && each.yield == wanted.yield;
    });
    return found != made_.clocks.end() ? static_cast<int>(found - made_.clocks.begin()) : add_clock(wanted);
  }

  graph made_;
  std::unordered_map<const node*, int> first_edge_;
};

bool is_sequential(const graph& definition, const vertex& at) {
  const stage& what = *at.what;
  if (what.runs_on == executor::host_serial && definition.clocks[at.in_clock].yield != yield::summary) return true;
  // A range cannot know how many records came before it, or what they were.
  if (definition.clocks[at.in_clock].yield == yield::records &&
      (what.history != 0 || (what.reads_position && !what.merge))) {
    return true;
  }
  if (what.stitch) return !definition.edges[at.outputs.front()].readers.empty();
  return !what.state.empty() && !what.forgets_after && !what.merge && !what.independent_records;
}

/// Follows each stage's reach back from the outputs to the input.
std::uint64_t warm_up_of(const graph& definition) {
  std::vector<std::uint64_t> needed(definition.edges.size());
  for (auto at = definition.vertices.rbegin(); at != definition.vertices.rend(); ++at) {
    const stage& what = *at->what;
    std::uint64_t later = 0;
    for (const int output : at->outputs) later = std::max(later, needed[output]);
    if (later != 0 && what.rate != rate{}) later = later * what.rate.in / what.rate.out + 2;
    const std::uint64_t own = what.history + what.forgets_after.value_or(0);
    for (const vertex::use& use : at->operands) {
      if (use.edge != none) needed[use.edge] = std::max(needed[use.edge], later + own);
    }
  }
  std::uint64_t most = 0;
  for (const int input : definition.inputs) most = std::max(most, needed[input]);
  return most;
}

}  // namespace

const stage* graph::producer_of_output(std::size_t index) const {
  const int producer = edges[outputs[index]].producer;
  return producer == none ? nullptr : vertices[producer].what.get();
}

std::uint64_t graph::count(int clock, std::uint64_t input_items) const {
  return clock == 0 ? input_items : clocks[clock].rate.count(count(clocks[clock].parent, input_items));
}

std::size_t graph::capacity(int clock, std::size_t input_items) const {
  if (clock == 0) return input_items;
  const signal_clock& at = clocks[clock];
  const std::size_t before = capacity(at.parent, input_items);
  switch (at.yield) {
    case yield::records: return at.most_records.for_chunk(before);
    case yield::summary: return 1;
    case yield::fixed: break;
  }
  return rate{at.rate.out, at.rate.in}.count(before);
}

bool graph::remembers() const {
  return std::ranges::any_of(vertices, [](const vertex& at) {
    return at.what->history != 0 || !at.what->state.empty() || at.what->runs_on == executor::host_serial;
  });
}

bool graph::batchable() const {
  return std::ranges::all_of(vertices,
                             [](const vertex& at) { return at.what->elementwise && !at.what->reads_position; });
}

graph flatten(const std::vector<wire>& inputs, const std::vector<wire>& outputs) {
  if (inputs.empty() || outputs.empty()) throw usage_error("a pipeline needs at least one input and one output");
  graph made = flattener().run(inputs, outputs);
  made.warm_up = warm_up_of(made);
  const auto stuck = std::ranges::find_if(made.vertices, [&](const vertex& at) { return is_sequential(made, at); });
  if (stuck != made.vertices.end()) made.sequential = "stage " + in_quotes(stuck->what->name);
  return made;
}

std::vector<wire> instantiate(const graph& body, const std::vector<wire>& inputs) {
  std::vector<wire> wires(body.edges.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const port& given = port_of(inputs[index]);
    const port& wanted = body.input(index);
    if (given.shape != wanted.shape) {
      throw usage_error(in_quotes(given.name) + " has items of " + std::to_string(given.shape.channels) + " by " +
                        std::to_string(given.shape.length) + " values, but the inner pipeline's " +
                        in_quotes(wanted.name) + " takes " + std::to_string(wanted.shape.channels) + " by " +
                        std::to_string(wanted.shape.length));
    }
    wires[body.inputs[index]] = inputs[index];
  }
  for (const vertex& at : body.vertices) {
    const auto copy = std::make_shared<node>(node{at.what, {}});
    for (const vertex::use& use : at.operands) {
      copy->operands.push_back(use.edge != none ? operand{wires[use.edge]} : operand{{}, body.constants[use.constant]});
    }
    for (std::size_t output = 0; output < at.outputs.size(); ++output) wires[at.outputs[output]] = {copy, output};
  }
  std::vector<wire> outputs;
  outputs.reserve(body.outputs.size());
  for (const int output : body.outputs) outputs.push_back(wires[output]);
  return outputs;
}

void require_splittable(const graph& definition) {
  if (definition.sequential.empty()) return;
  throw usage_error(definition.sequential +
                    " is sequential: each result depends on all the input before it, so the input cannot be split;"
                    " run it on one device in one process");
}

}  // namespace sluice::detail
