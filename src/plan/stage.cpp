#include "sluice/plan/stage.hpp"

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
    throw usage_error("unknown mode '" + std::string(text) + "': use auto, streams, graph, mapped or resident");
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

void check_shape(const port& description, const std::string& owner) {
  const shape& item = description.shape;
  if (item.channels == 0 || item.length == 0 || item.channels >= largest_count || item.length >= largest_count ||
      item.width() >= largest_count) {
    throw usage_error(owner + " has items of " + std::to_string(item.channels) + " channels by " +
                      std::to_string(item.length) + " values; an item holds from 1 to 2^31 - 1 values");
  }
}

}  // namespace

wire make_input(port description) {
  check_shape(description, "input '" + description.name + "'");
  stage origin{.name = description.name};
  origin.outputs.push_back(std::move(description));
  return {std::make_shared<node>(node{std::make_shared<stage>(std::move(origin)), {}})};
}

wire connect(stage what, std::vector<operand> operands) {
  const std::string owner = "stage '" + what.name + "'";
  if (what.rate.in == 0 || what.rate.out == 0 || what.rate.in >= largest_count) {
    throw usage_error(owner + " has a rate of " + std::to_string(what.rate.out) + " out for " +
                      std::to_string(what.rate.in) + " in; each must be from 1 to 2^31 - 1");
  }
  if (what.history >= largest_count) {
    throw usage_error(owner + " needs " + std::to_string(what.history) + " items of history; the most is 2^31 - 1");
  }
  if (std::ranges::none_of(operands, [](const operand& each) { return each.signal.from != nullptr; })) {
    throw usage_error(owner + " reads no signal");
  }
  for (port& output : what.outputs) {
    check_shape(output, owner);
    if (output.name.empty()) output.name = what.name;
  }
  return {std::make_shared<node>(node{std::make_shared<stage>(std::move(what)), std::move(operands)})};
}

}  // namespace detail
}  // namespace sluice
