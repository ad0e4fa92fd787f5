// A plan in words, and as a Graphviz graph.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "plan/plan.hpp"
#include "plan/tuning.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

std::string dot_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return quoted + '"';
}

std::string label_of(const execution_plan& plan, const step& at) {
  if (at.operation == none) return at.waits.empty() ? "fork" : "join";
  const operation& each = plan.operations[at.operation];
  std::string label = each.name;
  if (each.what == operation::kind::host) label += " (on the host)";
  if (each.code == nullptr) return label;
  if (!each.code->formula.empty()) label += " = " + each.code->formula;
  for (std::size_t index = 0; each.vertex != none && index < plan.forms[each.vertex].joined.size(); ++index) {
    label += (index == 0 ? ", in one kernel with " : " and ") +
             plan.source->vertices[plan.forms[each.vertex].joined[index]].name;
  }
  if (each.code->phases > 1) label += ", part " + std::to_string(each.phase + 1);
  if (each.takes_turn != none) label += ", after the chunk before";
  return label;
}

void write_steps(std::ostream& out, const execution_plan& plan, const std::vector<step>& steps,
                 const std::string& indent) {
  for (const step& at : steps) {
    const operation* each = plan.operation_of(at);
    const bool on_host = each != nullptr && each->what == operation::kind::host;
    out << indent << (on_host ? "host    " : "stream " + std::to_string(at.branch)) << "  "
        << printable(label_of(plan, at));
    for (const int event : at.host_waits) out << "; the host waits for e" << event;
    for (const int event : at.waits) out << "; waits for e" << event;
    if (at.record != none) out << "; records e" << at.record;
    out << '\n';
    if (each != nullptr) write_steps(out, plan, each->inner, indent + "    ");
  }
}

/// Solid arrows are the order of a stream, and dashed ones are events.
void draw_steps(std::ostream& out, const execution_plan& plan, const std::vector<step>& steps,
                const std::string& prefix) {
  std::map<unsigned, std::string> last_on_branch;
  std::map<int, std::string> recorded_by;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const step& at = steps[index];
    const std::string id = prefix + std::to_string(index);
    const operation* each = plan.operation_of(at);
    out << "  " << id << " [label=" << dot_string(label_of(plan, at)) << ", xlabel=\"s" << at.branch << "\"];\n";
    if (last_on_branch.contains(at.branch)) out << "  " << last_on_branch[at.branch] << " -> " << id << ";\n";
    for (const std::vector<int>* events : {&at.waits, &at.host_waits}) {
      for (const int event : *events) {
        out << "  " << recorded_by[event] << " -> " << id << " [style=dashed, label=\"e" << event << "\"];\n";
      }
    }
    last_on_branch[at.branch] = recorded_by[at.record] = id;
    if (each != nullptr && !each->inner.empty()) {
      out << "  subgraph cluster_" << id << " {\n  label=" << dot_string(each->name) << ";\n";
      draw_steps(out, plan, each->inner, id + "_");
      out << "  }\n  " << id << " -> " << id << "_0 [style=dotted];\n";
    }
  }
}

std::string_view words_for(route way, location at, yield items) {
  switch (way) {
    case route::slot: return "through the slots";
    case route::direct: return at == location::device ? "on the device" : "where it lies";
    case route::left_on_device: return "left on the device";
    case route::pieces: break;
  }
  return items == yield::records ? "at its true size, once its count is known" : "in pieces";
}

}  // namespace

explanation describe(const execution_plan& plan, const std::string& device_name, unsigned devices) {
  explanation told{device_name,
                   plan.mode,
                   plan.chunk,
                   plan.streams,
                   plan.slots,
                   plan.threads(),
                   plan.pinned_bytes() * devices,
                   plan.device_bytes() * devices};
  std::ostringstream text;
  text << fmt::format("device   {}\nmode     {}\nchunk    {} items\nring     {} on {}", device_name,
                      to_string(plan.mode), plan.chunk, counted(plan.slots, "slot"), counted(plan.streams, "stream"));
  if (plan.branches > 1) text << fmt::format(" of {} branches each", plan.branches);
  text << fmt::format(", {}\n", counted(plan.threads(), "thread"));
  if (plan.stagers != 0) {
    text << fmt::format("pieces   {} bytes, {} for each of {}\n", plan.piece_bytes, tuning::pieces_per_stager,
                        counted(plan.stagers, "staging thread"));
  }
  text << fmt::format("memory   {} bytes pinned, {} on the device\n", told.pinned_bytes, told.device_bytes);
  for (std::size_t index = 0; index < plan.inputs.size(); ++index) {
    text << fmt::format("input    {}, {}{}\n", printable(plan.source->input(index).name),
                        plan.inputs[index].compressed ? "compressed, " : "",
                        words_for(plan.inputs[index].route, plan.asked.inputs[index], yield::fixed));
  }
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    const port& output = plan.source->output(index);
    text << fmt::format("output   {}, {}\n", printable(output.name),
                        words_for(plan.outputs[index].route, plan.asked.outputs[index], output.yield));
  }
  for (const vertex& at : plan.source->vertices) {
    if (at.what->delay() == 0) continue;
    text << fmt::format("ahead    {} waits for {}\n", printable(at.name), counted(at.what->delay(), "later item"));
  }
  text << "each chunk:\n";
  if (plan.mode == mode::resident) text << "  one block of the resident kernel polls its slot\n";
  write_steps(text, plan, plan.steps, "  ");
  text << "why:\n";
  for (const std::string& reason : plan.reasons) text << "  " << printable(reason) << '\n';
  told.text = text.str();

  std::ostringstream dot;
  dot << "digraph plan {\n  rankdir=LR;\n  node [shape=box];\n";
  if (plan.mode == mode::resident) dot << "  \"resident kernel\";\n";
  draw_steps(dot, plan, plan.steps, "n");
  told.dot = dot.str() + "}\n";
  return told;
}

}  // namespace sluice::detail
