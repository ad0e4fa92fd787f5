#include "sluice/plan/stage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sluice/error.hpp"
#include "sluice/plan/schedule.hpp"

namespace sluice {
namespace {

constexpr std::array<std::string_view, 5> mode_names{"auto", "streams", "graph", "mapped", "resident"};
constexpr std::size_t largest_count = std::size_t{1} << 31U;

}  // namespace

std::string_view to_string(mode how) noexcept { return mode_names[static_cast<std::size_t>(how)]; }

mode parse_mode(std::string_view text) {
  const auto* found = std::ranges::find(mode_names, text);
  if (found == mode_names.end()) {
    throw usage_error(fmt::format("unknown mode '{}': use auto, streams, graph, mapped or resident", text));
  }
  return static_cast<mode>(found - mode_names.begin());
}

std::uint64_t rate::count(std::uint64_t inputs) const noexcept {
  if (inputs <= lead) return 0;
  if (in == 1) return (inputs - lead) * out;
  __extension__ using wide = unsigned __int128;
  return static_cast<std::uint64_t>((wide{inputs - lead} * out + in - 1) / in);
}

namespace detail {
namespace {

/// Gives each operand its step, with the dimensions that it is read in, and the stage its own.
std::vector<definition_step> complete_definition(const stage& what, const std::vector<operand>& operands) {
  std::vector<definition_step> steps;
  auto next = operands.begin();
  unsigned results = 0;
  const auto add_operand = [&] {
    const operand& read = *next++;
    if (read.table && read.table->derived) return;
    steps.emplace_back();
    ++results;
    if (read.table || port_of(read.signal).dims == read.signal.from->what->outputs[read.signal.output].dims) return;
    steps.push_back({digest().add("reshape").add(port_of(read.signal).dims), 1});
  };
  for (const definition_step& each : what.definition) {
    if (each.arguments == definition_step::operand) {
      add_operand();
    } else {
      steps.push_back(each);
      results = results - each.arguments + 1;
    }
  }
  while (next != operands.end()) add_operand();
  if (what.is_defined_by_steps) return steps;

  digest own = what.settings;
  own.add(what.name).add({what.rate.out, what.rate.in, what.rate.lead, static_cast<std::uint64_t>(what.yield),
                          static_cast<std::uint64_t>(what.leftover.value_or(leftover::drop))});
  if (!what.reach_is_derived) own.add({what.history, what.ahead});
  if (what.edge != sluice::edge::zero) own.add("edge").add({static_cast<std::uint64_t>(what.edge)});
  for (const port& output : what.outputs) own.add(output);
  steps.push_back({own, results});
  return steps;
}

void check_edge(const stage& what, const std::vector<operand>& operands, const std::string& owner) {
  if (what.edge == sluice::edge::wrap) {
    throw usage_error(owner + " cannot wrap around, since a stream's end is not known at its start");
  }
  for (const operand& each : operands) {
    if (what.edge != sluice::edge::odd || each.table) continue;
    const element_type part = component_of(port_of(each.signal).type);
    if (part == element_type::f32 || part == element_type::f64) continue;
    throw usage_error(fmt::format("{} has an odd edge, so it needs floats of 32 or 64 bits, but '{}' holds {}", owner,
                                  port_of(each.signal).name, to_string(port_of(each.signal).type)));
  }
}

}  // namespace

std::size_t stage::delay() const {
  if (edge == sluice::edge::zero) return ahead;
  const std::size_t reflected = edge == sluice::edge::nearest ? 0 : history - std::min<std::size_t>(history, rate.lead);
  // The call that reads beyond the end must have an item, so one at least is held back.
  return std::max({ahead, reflected, std::min<std::size_t>(padding(), 1)});
}

std::size_t stage::padding() const {
  return ahead + (leftover.value_or(leftover::drop) != leftover::drop ? std::min<std::size_t>(history, rate.lead) : 0);
}

node::node(std::shared_ptr<const stage> its_stage, std::vector<operand> its_operands)
    : what(std::move(its_stage)), operands(std::move(its_operands)), trails(what->delay() != 0) {
  for (const operand& each : operands) trails = trails || (each.signal.from && each.signal.from->trails);
}

node::~node() {
  for (std::vector<operand> waiting = std::move(operands); !waiting.empty();) {
    const std::shared_ptr<const node> last = std::move(waiting.back().signal.from);
    waiting.pop_back();
    // The copies keep those nodes alive while this one goes.
    if (last.use_count() == 1) waiting.insert(waiting.end(), last->operands.begin(), last->operands.end());
  }
}

wire make_input(port description) {
  stage origin{.name = description.name};
  origin.outputs.push_back(std::move(description));
  return {std::make_shared<node>(std::make_shared<stage>(std::move(origin)), std::vector<operand>())};
}

wire connect(stage what, std::vector<operand> operands) {
  const std::string owner = fmt::format("stage '{}'", what.name);
  if (what.rate.in == 0 || what.rate.out == 0 || what.rate.in >= largest_count) {
    throw usage_error(fmt::format("{} has a rate of {} out for {} in; each must be from 1 to 2^31 - 1", owner,
                                  what.rate.out, what.rate.in));
  }
  if (const std::size_t reach = std::max(what.history, what.ahead); reach >= largest_count) {
    throw usage_error(fmt::format("{} needs {} items of {}; the most is 2^31 - 1", owner, reach,
                                  reach == what.history ? "history" : "look-ahead"));
  }
  if (what.leftover && what.rate.out != 1) {
    throw usage_error(
        fmt::format("{} gives {} items for a group, so it has no last group to choose about", owner, what.rate.out));
  }
  if (std::ranges::none_of(operands, [](const operand& each) { return each.signal.from != nullptr; })) {
    throw usage_error(owner + " reads no signal");
  }
  check_edge(what, operands, owner);
  if (what.history == 0 && what.ahead == 0) what.edge = sluice::edge::zero;
  for (port& output : what.outputs) {
    if (output.name.empty()) output.name = what.name;
  }
  what.definition = complete_definition(what, operands);
  return {std::make_shared<node>(std::make_shared<stage>(std::move(what)), std::move(operands))};
}

}  // namespace detail
}  // namespace sluice
