// A plan in words, and as a Graphviz graph.
#include <algorithm>
#include <map>
#include <sstream>

#include "plan/plan.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

/// A user's text on one line, with nothing that a terminal would act on.
std::string printable(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto code = static_cast<unsigned char>(text[at]);
    const bool c1_control = code == 0xC2 && at + 1 < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    if (code < 0x20 || code == 0x7F || c1_control) text.replace(at, c1_control ? 2 : 1, "?");
  }
  return text;
}

std::string dot_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return quoted + '"';
}

std::string label_of(const operation& each) {
  std::string label = each.name;
  if (each.what == operation::kind::host) label += " (on the host)";
  if (each.code == nullptr) return label;
  if (!each.code->formula.empty()) label += " = " + each.code->formula;
  if (each.code->phases > 1) label += ", part " + std::to_string(each.phase + 1);
  if (each.turn != none) label += ", after the chunk before";
  return label;
}

void write_steps(std::ostream& out, const plan& made, const std::vector<step>& steps, const std::string& indent) {
  for (const step& at : steps) {
    const operation* each = at.operation == none ? nullptr : &made.operations[at.operation];
    const bool on_host = each != nullptr && each->what == operation::kind::host;
    out << indent << (on_host ? "host    " : "stream " + std::to_string(at.branch)) << "  "
        << (each != nullptr    ? printable(label_of(*each))
            : at.waits.empty() ? "fork"
                               : "join");
    for (const int event : at.host_waits) out << "; the host waits for e" << event;
    for (const int event : at.waits) out << "; waits for e" << event;
    if (at.record != none) out << "; records e" << at.record;
    out << '\n';
    if (each != nullptr) write_steps(out, made, each->inner, indent + "    ");
  }
}

/// Solid arrows are the order of a stream, and dashed ones are events.
void draw_steps(std::ostream& out, const plan& made, const std::vector<step>& steps, const std::string& prefix) {
  std::map<unsigned, std::string> last_on_branch;
  std::map<int, std::string> recorded_by;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const step& at = steps[index];
    const std::string id = prefix + std::to_string(index);
    const operation* each = at.operation == none ? nullptr : &made.operations[at.operation];
    const std::string label = each != nullptr ? label_of(*each) : at.waits.empty() ? "fork" : "join";
    out << "  " << id << " [label=" << dot_string(label) << ", xlabel=\"s" << at.branch << "\"];\n";
    if (last_on_branch.contains(at.branch)) out << "  " << last_on_branch[at.branch] << " -> " << id << ";\n";
    for (const std::vector<int>* events : {&at.waits, &at.host_waits}) {
      for (const int event : *events) {
        out << "  " << recorded_by[event] << " -> " << id << " [style=dashed, label=\"e" << event << "\"];\n";
      }
    }
    last_on_branch[at.branch] = recorded_by[at.record] = id;
    if (each != nullptr && !each->inner.empty()) {
      out << "  subgraph cluster_" << id << " {\n  label=" << dot_string(each->name) << ";\n";
      draw_steps(out, made, each->inner, id + "_");
      out << "  }\n  " << id << " -> " << id << "_0 [style=dotted];\n";
    }
  }
}

std::string route_of(memory where) {
  return where == memory::pageable ? "through the slots" : where == memory::pinned ? "where it lies" : "on the device";
}

}  // namespace

explanation describe(const plan& made, const std::string& device_name, unsigned devices) {
  explanation told{device_name,
                   made.mode,
                   made.chunk,
                   made.streams,
                   made.slots,
                   made.threads,
                   made.pinned_bytes() * devices,
                   made.device_bytes() * devices};
  std::ostringstream text;
  text << "device   " << device_name << "\nmode     " << to_string(made.mode) << "\nchunk    " << made.chunk
       << " items\nring     " << counted(made.slots, "slot") << " on " << counted(made.streams, "stream");
  if (made.branches > 1) text << " of " << made.branches << " branches each";
  text << ", " << counted(made.threads, "thread") << "\nmemory   " << told.pinned_bytes << " bytes pinned, "
       << told.device_bytes << " on the device\n";
  for (std::size_t index = 0; index < made.inputs.size(); ++index) {
    text << "input    " << printable(made.source->input(index).name) << ", " << route_of(made.asked.inputs[index])
         << '\n';
  }
  for (std::size_t index = 0; index < made.outputs.size(); ++index) {
    text << "output   " << printable(made.source->output(index).name) << ", " << route_of(made.asked.outputs[index])
         << '\n';
  }
  text << "each chunk:\n";
  write_steps(text, made, made.steps, "  ");
  text << "why:\n";
  for (const std::string& reason : made.reasons) text << "  " << printable(reason) << '\n';
  told.text = text.str();

  std::ostringstream dot;
  dot << "digraph plan {\n  rankdir=LR;\n  node [shape=box];\n";
  draw_steps(dot, made, made.steps, "n");
  told.dot = dot.str() + "}\n";
  return told;
}

}  // namespace sluice::detail
