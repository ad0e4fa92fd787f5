#include "recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace soak {
namespace {

using kind = step::kind;

word random_size(kind what, dice& roll) {
  // Filters change from direct sums to FFTs at 180 to 290 taps.
  if (what == kind::convolve) return roll.one_in(3) ? roll.scale(1, 100) : roll.between(150, 500);
  const bool is_long = what == kind::window || what == kind::fork || what == kind::look_ahead || what == kind::keys ||
                       what == kind::shift || what == kind::rolling || what == kind::median;
  return roll.scale(1, is_long ? 70 : 9);
}

}  // namespace

bool recipe::has(step::kind what) const { return std::ranges::count(steps, what, &step::what) != 0; }

recipe random_recipe(dice& roll) {
  recipe chosen{.has_setting = roll.one_in(4), .has_summary = roll.one_in(3)};
  for (std::uint64_t left = roll.scale(1, 6); left != 0; --left) {
    const kind last = chosen.has(kind::filter) || chosen.has(kind::text) ? kind::filter : kind::parallel_host;
    const auto what = static_cast<kind>(roll.between(0, static_cast<std::uint64_t>(last)));
    chosen.steps.push_back({what, random_size(what, roll), roll.one_in(2)});
  }
  return chosen;
}

std::string describe(const recipe& chosen) {
  constexpr std::array names{"map",     "position", "window",     "fork",      "scan",        "keys",         "filter",
                             "text",    "decimate", "look-ahead", "gather",    "stencil",     "convolve",     "shift",
                             "rolling", "median",   "recursion",  "transform", "serial host", "parallel host"};
  std::string text = chosen.has_setting ? "setting" : "";
  for (const step& each : chosen.steps) {
    text += fmt::format("{}{} {}{}", text.empty() ? "" : " > ", names.at(static_cast<std::size_t>(each.what)),
                        each.size, each.variant ? "b" : "a");
  }
  return chosen.has_summary ? text + " > summary" : text;
}

}  // namespace soak
