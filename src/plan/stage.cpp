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

/// Checks a port's shape, and gives it dimensions if it has none.
void complete(port& description, const std::string& owner, const std::vector<operand>& operands) {
  const shape& item = description.shape;
  if (item.channels == 0 || item.length == 0 || item.channels >= largest_count || item.length >= largest_count ||
      item.width() >= largest_count) {
    throw usage_error(fmt::format("{} has items of {} channels by {} values; an item holds from 1 to 2^31 - 1 values",
                                  owner, item.channels, item.length));
  }
  if (description.dims.rank() != 0) {
    if (description.dims.count() == item.width()) return;
    throw usage_error(fmt::format("{} has the dimensions {} but items of {} values", owner, to_string(description.dims),
                                  item.width()));
  }
  for (const operand& each : operands) {
    if (each.table || item.width() == 1 || port_of(each.signal).shape != item) continue;
    description.dims = port_of(each.signal).dims;
    return;
  }
  std::vector sizes{item.channels, item.length};
  std::erase(sizes, 1U);
  description.dims = dims(sizes);
}

}  // namespace

wire make_input(port description) {
  complete(description, fmt::format("input '{}'", description.name), {});
  stage origin{.name = description.name};
  origin.outputs.push_back(std::move(description));
  return {std::make_shared<node>(node{std::make_shared<stage>(std::move(origin)), {}})};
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
  for (port& output : what.outputs) {
    complete(output, owner, operands);
    if (output.name.empty()) output.name = what.name;
  }
  return {std::make_shared<node>(node{std::make_shared<stage>(std::move(what)), std::move(operands)})};
}

}  // namespace detail
}  // namespace sluice
