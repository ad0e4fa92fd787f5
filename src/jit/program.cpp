#include "jit/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace sluice::jit {
namespace {

/// A longer functor is called, and not copied into each of a kernel's unrolled loops.
constexpr std::size_t most_inlined_instructions = 96;

leaf leaf_for(const viewed_operand& given, const dims& sizes) {
  using enum leaf::kind;
  if (const auto& values = given.whole.table) {
    return {values->dims.count() == 1 ? single : table, values->bytes.size() / values->dims.count(), given.alignment,
            detail::broadcast_of(given.view, 0, sizes)};
  }
  const port& values = detail::port_of(given.whole.signal);
  const detail::broadcast layout = detail::broadcast_of(given.view, values.dims.count(), sizes);
  return {layout.is_plain ? plain : signal, values.value_bytes, given.alignment, layout};
}

std::string type_of_leaf(const leaf& each) {
  using enum leaf::kind;
  const std::string values = words_type(each.value_bytes, each.alignment);
  if (each.what == plain || each.what == single) {
    return fmt::format("{}_leaf<{}>", each.what == plain ? "plain" : "parameter", values);
  }
  return fmt::format("values_leaf<{}, {}>", values, each.what == signal);
}

std::string expression_for(const instruction& each) {
  if (each.operation == "position") return "position";
  if (each.operation == "literal") return fmt::format("field<{}>({:#x}ULL)", each.type, each.arguments[0]);
  if (each.operation == "load")
    return fmt::format("field<{}>(value{}, {})", each.type, each.arguments[0], each.arguments[1]);
  return fmt::format("{}(n{})", each.operation, fmt::join(each.arguments, ", n"));
}

}  // namespace

std::string words_type(std::size_t bytes, std::size_t alignment) {
  const std::size_t word = std::min<std::size_t>(alignment, 8);
  return fmt::format("operations::words<std::uint{}_t, {}, {}>", 8 * word, bytes / word, alignment);
}

input::input(std::string its_name, const std::vector<viewed_operand>& given, std::vector<instruction> instructions,
             std::vector<store> stores, const dims& sizes, const port& seen) {
  name = std::move(its_name);
  values = seen;
  program own{std::vector<leaf>(given.size()), std::move(instructions), std::move(stores), seen.value_bytes};
  detail::digest definition = detail::digest().add(seen).add(sizes);
  for (const instruction& each : own.instructions) {
    definition.add(each.operation).add(each.type).add(std::as_bytes(std::span(each.arguments)));
    facts.reads_position = facts.reads_position || each.operation == "position";
    if (each.operation == "load") own.leaves.at(each.arguments[0]) = leaf_for(given.at(each.arguments[0]), sizes);
  }
  for (std::size_t index = 0; index < given.size(); ++index) {
    const auto& [whole, alignment, view] = given[index];
    const leaf& read = own.leaves[index];
    operands.append(whole.table ? detail::operand_list(whole.table) : detail::operand_list(whole.signal));
    definition.add(view.dims).add(std::as_bytes(std::span(view.steps))).add({view.offset});
    if (read.what != leaf::kind::single) facts.widest = std::max(facts.widest, read.value_bytes);
    facts.varies_by_column = facts.varies_by_column || read.what == leaf::kind::table;
    is_plain = is_plain && read.what != leaf::kind::signal;
  }
  is_plain = is_plain && !detail::repeats_a_signal(operands, sizes);
  operands.apply(definition, static_cast<unsigned>(given.size()));
  computed = std::make_shared<const program>(std::move(own));
  code = interpreter_of(computed);
}

std::string input::evaluator(const std::string& alias, const std::string& type, const std::vector<bool>& linked,
                             const std::string& rows) const {
  const auto with_rows = [&](std::size_t index, const std::string& own) {
    return index < linked.size() && linked[index] ? fmt::format("linked_leaf<{}, {}>", own, rows) : own;
  };
  if (is_stored) return fmt::format("using {} = {};\n", alias, with_rows(0, fmt::format("plain_leaf<{}>", type)));
  std::vector<std::string> leaves;
  std::vector<std::string> parameters;
  for (std::size_t index = 0; index < computed->leaves.size(); ++index) {
    const leaf& each = computed->leaves[index];
    if (each.what == leaf::kind::unused) continue;
    leaves.push_back(", " + with_rows(index, type_of_leaf(each)));
    parameters.push_back(fmt::format("{} value{}", words_type(each.value_bytes, each.alignment), index));
  }
  if (facts.reads_position) {
    leaves.emplace_back(", position_leaf");
    parameters.emplace_back("std::uint64_t position");
  }
  std::string body;
  for (std::size_t index = 0; const instruction& each : computed->instructions) {
    body += fmt::format("    const {} n{} = {};\n", each.type, index++, expression_for(each));
  }
  for (const store& each : computed->stores)
    body += fmt::format("    set_field(result, {}, n{});\n", each.offset, each.instruction);
  std::vector<std::size_t> indices(leaves.size());
  std::iota(indices.begin(), indices.end(), 0);
  return fmt::format(R"(struct {0}_function {{
  {1}{2} operator()({3}) const {{
    using namespace operations;
    {2} result = {{}};
{4}    return result;
  }}
}};
using {0} = applied<{0}_function, std::index_sequence<{5}>{6}>;
)",
                     alias, computed->instructions.size() > most_inlined_instructions ? "__noinline__ " : "", type,
                     fmt::join(parameters, ", "), body, fmt::join(indices, ", "), fmt::join(leaves, ""));
}

}  // namespace sluice::jit
