#include "inspect/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/printable.hpp"

namespace sluice::inspect::detail {

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

const char* name_of(part::kind what) {
  constexpr std::array names{"source", "staging", "upload", "stage", "download", "sink"};
  return names.at(static_cast<std::size_t>(what));
}

std::string title_of(const part& which) {
  if (which.what == part::kind::stage) return fmt::format("stage '{}'", printable(which.name));
  return fmt::format("the {}", name_of(which.what));
}

std::vector<std::size_t> parts_in_order(const report& run) {
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < run.parts.size(); ++index) {
    if (run.parts[index].bytes != 0 || run.parts[index].seconds > 0) order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return run.parts[index].what; });
  return order;
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  const auto characters = [](const std::string& cell) -> std::size_t {
    return std::ranges::count_if(cell, [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  std::vector<std::size_t> widths(rows.front().size() - 1);
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], characters(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      text.append(2 + widths[column] - characters(row[column]), ' ').append(row[column]);
    }
    text += "  " + row.back() + "\n";
  }
  return text;
}

}  // namespace sluice::inspect::detail
