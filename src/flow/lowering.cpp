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

void check_table_size(std::size_t values, const dims& sizes) {
  if (values == sizes.count()) return;
  throw usage_error(
      fmt::format("a table of dimensions {} holds {} values, not {}", to_string(sizes), sizes.count(), values));
}

}  // namespace sluice::detail
