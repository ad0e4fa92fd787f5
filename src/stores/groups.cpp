#include "stores/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <utility>

#include "stores/messages.hpp"
#include "support/text.hpp"

namespace sluice::stores::detail {
namespace {

constexpr std::size_t most_listed = 12;

struct numbered {
  std::string stem;
  std::uint64_t number = 0;
};

std::optional<numbered> number_of(const std::string& path) {
  const std::size_t digits = path.find_last_not_of("0123456789") + 1;
  numbered parts{path.substr(0, digits)};
  if (std::from_chars(path.data() + digits, path.data() + path.size(), parts.number).ec != std::errc()) return {};
  return parts;
}

/// Numbers that lie on an even grid must fill it. From 1, they count one by one.
void check_numbers(const std::string& title, const std::vector<std::uint64_t>& numbers,
                   const std::vector<std::string>& paths, const std::function<void(const std::string&)>& notice) {
  std::vector<std::uint64_t> steps;
  for (std::size_t next = 1; next < numbers.size(); ++next) steps.push_back(numbers[next] - numbers[next - 1]);
  if (steps.empty()) return;
  const std::uint64_t usual = numbers.front() == 1 ? 1 : std::max<std::uint64_t>(std::ranges::min(steps), 1);
  const std::size_t odd =
      std::ranges::find_if(steps, [&](std::uint64_t step) { return step != usual; }) - steps.begin();
  if (odd == steps.size()) return;
  if (std::ranges::any_of(steps, [&](std::uint64_t step) { return step == 0 || step % usual != 0; }))
    return notice(fmt::format("its datasets are numbered unevenly around {}", paths[odd]));
  fail(title, fmt::format("number {} of its series is missing, between {} and {}", numbers[odd] + usual, paths[odd],
                          paths[odd + 1]));
}

void drop_single_values(std::vector<found_array>& arrays) {
  const auto is_single = [](const found_array& each) { return each.shape && each.shape->empty(); };
  if (!std::ranges::all_of(arrays, is_single)) std::erase_if(arrays, is_single);
}

/// The largest come first, and numbered ones are also offered together.
std::string list_arrays(std::vector<found_array> arrays) {
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const found_array& each) { return each.shape ? product_of(*each.shape) : UINT64_MAX; });
  std::string text;
  for (const found_array& each : std::span(arrays).first(std::min(arrays.size(), most_listed))) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", each.path.substr(0, 120),
                        each.shape ? to_string(*each.shape) : "(unreadable)");
  }
  if (arrays.size() > most_listed) text += " and smaller ones";
  const std::string& largest = arrays.front().path;
  if (!number_of(largest)) return text;
  const std::string group = largest.substr(0, std::max<std::size_t>(largest.rfind('/'), 1));
  return text + fmt::format("; '{}' joins its numbered datasets", group);
}

}  // namespace

array_name split_name(const std::string& name) {
  std::error_code ignored;
  for (std::size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind(':', end - 1)) {
    if (!std::filesystem::exists(name.substr(0, end), ignored)) continue;
    return {name.substr(0, end), name.substr(std::min(end + 1, name.size()))};
  }
  return {name.substr(0, name.find(":/"))};
}

std::vector<std::string> numbered_series(const std::string& title, std::span<const std::string> members,
                                         const std::function<std::optional<extents>(const std::string&)>& shape_at,
                                         const std::function<void(const std::string&)>& notice) {
  std::map<std::string, std::multimap<std::uint64_t, std::string>> series;
  for (const std::string& each : members) {
    if (const auto parts = number_of(each)) series[parts->stem].emplace(parts->number, each);
  }
  std::erase_if(series,
                [&](const auto& each) { return shape_at(each.second.begin()->second).value_or(extents()).empty(); });
  if (series.size() != 1) return {};

  std::vector<std::string> paths;
  std::vector<std::uint64_t> numbers;
  for (const auto& [number, path] : series.begin()->second) {
    numbers.push_back(number);
    paths.push_back(path);
  }
  check_numbers(title, numbers, paths, notice);
  if (paths.size() < members.size()) {
    notice(fmt::format("is read as its {}, without its {}", counted(paths.size(), "numbered dataset"),
                       counted(members.size() - paths.size(), "other member")));
  }
  return paths;
}

std::string only_array(const std::string& title, std::vector<found_array> arrays) {
  drop_single_values(arrays);
  if (arrays.empty()) fail(title, "has no array of numbers");
  if (arrays.size() == 1) return arrays.front().path;
  fail(title, "has several arrays; add :PATH to the file's name to pick one of " + list_arrays(std::move(arrays)));
}

void fail_to_find(const std::string& title, const std::string& path, std::vector<found_array> arrays) {
  drop_single_values(arrays);
  fail(title, fmt::format("has no '{}'{}", path, arrays.empty() ? "" : "; it has " + list_arrays(arrays)));
}

}  // namespace sluice::stores::detail
