#include "recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace soak {
namespace {

using kind = step::kind;

word weighted_sum(const std::vector<word>& x, std::size_t at, word size) {
  word sum = 0;
  for (word age = 0; age < size && age <= at; ++age) sum += x[at - age] * (2 * (size - age) - 1);
  return sum;
}

std::vector<word> take_step(step next, const std::vector<word>& x) {
  std::vector<word> y;
  y.reserve(x.size());
  word total = 0;
  for (std::size_t at = 0; at < x.size(); ++at) {
    const auto position = static_cast<word>(at);
    switch (next.what) {
      case kind::map: y.push_back(x[at] * 5 + next.size); break;
      case kind::position: y.push_back(x[at] ^ (position * next.size)); break;
      case kind::window: y.push_back(weighted_sum(x, at, next.size)); break;
      case kind::fork: y.push_back(weighted_sum(x, at, next.size) - 2 * (x[at] * 5 + next.size)); break;
      case kind::scan: y.push_back(total += x[at]); break;
      case kind::serial_host:
      case kind::parallel_host: y.push_back(position - x[at]); break;
      case kind::filter:
        if (x[at] / 256 % (next.size + 1) < 2) y.push_back(x[at]);
        break;
      case kind::decimate:
        if (at % next.size == 0) y.push_back(x[at]);
        break;
    }
  }
  return y;
}

}  // namespace

recipe random_recipe(dice& roll) {
  recipe steps;
  for (std::uint64_t left = roll.between(1, 6); left != 0; --left) {
    // The kinds after `filter` need a fixed rate.
    const kind last = has(steps, kind::filter) ? kind::filter : kind::parallel_host;
    const auto what = static_cast<kind>(roll.between(0, static_cast<std::uint64_t>(last)));
    steps.push_back({what, static_cast<word>(roll.scale(1, what == kind::window || what == kind::fork ? 70 : 9))});
  }
  return steps;
}

std::string describe(const recipe& steps) {
  constexpr std::array names{"map",    "position", "window",      "fork",         "scan",
                             "filter", "decimate", "serial host", "parallel host"};
  std::string text;
  for (const step& each : steps) {
    text += fmt::format("{}{} {}", text.empty() ? "" : " > ", names.at(static_cast<std::size_t>(each.what)), each.size);
  }
  return text;
}

bool has(const recipe& steps, step::kind what) { return std::ranges::count(steps, what, &step::what) != 0; }

std::vector<word> make_input(std::size_t items, std::uint64_t key) {
  std::vector<word> values(items);
  for (std::size_t at = 0; at < items; ++at) values[at] = static_cast<word>(dice(key, at).any());
  return values;
}

std::vector<word> reference(const recipe& steps, std::span<const word> input) {
  std::vector<word> values(input.begin(), input.end());
  for (const step& each : steps) values = take_step(each, values);
  return values;
}

}  // namespace soak
