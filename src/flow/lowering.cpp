// The parts of lowering a typed stage that need no types.
#include <fmt/core.h>

#include "sluice/flow/arithmetic.hpp"

namespace sluice::detail {

shape common_shape(const std::string& stage_name, const std::vector<operand>& operands) {
  const shape first = operands.empty() ? shape{} : port_of(operands.front().signal).shape();
  const auto text = [](shape form) { return std::to_string(form.channels) + " by " + std::to_string(form.length); };
  for (const operand& each : operands) {
    if (port_of(each.signal).shape() == first) continue;
    throw usage_error("stage '" + stage_name + "' joins items of " + text(first) + " values with '" +
                      port_of(each.signal).name + "', whose items are " + text(port_of(each.signal).shape()) +
                      "; channels and frame lengths must agree");
  }
  return first;
}

std::string join_formulas(const char* before, std::initializer_list<std::string_view> parts, const char* between,
                          const char* after) {
  constexpr std::size_t longest = 60;
  std::string text = before;
  for (const std::string_view& part : parts) text.append(&part == parts.begin() ? "" : between).append(part);
  return text.size() <= longest ? text + after : "map";
}

std::string number_formula(double value) { return fmt::format("{:g}", value); }

bool has_wide_vectors() {
#ifdef __x86_64__
  // A pipeline may run before the constructor that would call `__builtin_cpu_init`.
  static const bool has_avx2 = (__builtin_cpu_init(), __builtin_cpu_supports("avx2") != 0);
  return has_avx2;
#else
  return true;
#endif
}

void check_table_size(std::size_t values, const dims& sizes) {
  if (values == sizes.count()) return;
  throw usage_error(
      fmt::format("a table of dimensions {} holds {} values, not {}", to_string(sizes), sizes.count(), values));
}

operand_list::operand_list() = default;
operand_list::operand_list(const digest& leaf) : definition{{leaf, 0}} {}
operand_list::operand_list(const wire& signal) : vector(1, operand{signal}), definition(1) {}
operand_list::operand_list(const std::shared_ptr<const constant>& table)
    : vector(1, operand{{}, table}), definition(1) {}
operand_list::operand_list(const operand_list& other) = default;
operand_list& operand_list::operator=(const operand_list& other) = default;
operand_list::~operand_list() = default;

void operand_list::append(const operand_list& more) {
  insert(end(), more.begin(), more.end());
  definition.insert(definition.end(), more.definition.begin(), more.definition.end());
}

void operand_list::apply(const digest& function, unsigned arguments) { definition.push_back({function, arguments}); }

input_description::input_description(const std::string& its_name, const operand_list& its_operands)
    : name(its_name), operands(its_operands) {
  const item_form form = broadcast_form(name, operands);
  shape = form.shape;
  dims = form.dims;
}
input_description::input_description(const input_description& other) = default;
input_description::~input_description() = default;

void input_description::add_operands(stage& made, std::vector<operand>& all) const {
  made.definition.assign(all.size(), {});
  made.definition.insert(made.definition.end(), operands.definition.begin(), operands.definition.end());
  all.insert(all.end(), operands.begin(), operands.end());
}

void input_description::declare_fused(stage& made, bool reads_position) const {
  made.formula += (made.formula.empty() ? "" : ", ") + name;
  // Zeros outside the stream take the position, and whether this call ends the stream.
  made.launches.reads_position = made.launches.reads_position || reads_position || made.history != 0;
  if (made.ahead != 0 || made.leftover.value_or(leftover::drop) != leftover::drop) made.launches.capturable = false;
}

map_code::map_code(port its_output, bool reads_its_position)
    : output(std::move(its_output)), reads_position(reads_its_position) {}
map_code::~map_code() = default;

wire map_code::connect_to(const input_description& input, std::string_view formula, placement where) const {
  return connect({.name = input.name,
                  .formula = std::string(formula),
                  .outputs = {output},
                  .cpu = cpu,
                  .cuda = cuda,
                  .stream = where.stream,
                  .reads = repeats_a_signal(input.operands, input.dims) ? reading::items : reading::each_value,
                  .launches = {.capturable = true,
                               .reads_position = reads_position,
                               .takes_records = true,
                               .raises_flag = cuda != nullptr},
                  .resident = resident,
                  .is_defined_by_steps = formula.empty(),
                  .definition = input.operands.definition},
                 input.operands);
}

}  // namespace sluice::detail
