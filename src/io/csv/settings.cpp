// Finds where the table is. It is the block of like rows that the preview ends with. Settings are keys, which are
// words, with their values: either in rows above the block, or beside it in columns that are empty further down.

#include <algorithm>
#include <array>
#include <map>

#include "io/csv/layout.hpp"

namespace sluice::io::detail {
namespace {

using enum cell_kind;

/// Rows further down are never taken for settings above the table.
constexpr std::size_t most_settings = 256;

bool has_number(const preview_row& each) { return each.has(number); }
bool has_key(const preview_row& each) { return each.kind(0) == text; }
bool is_wide(const preview_row& each) { return each.cells.size() > 1; }

/// True if `each` has a cell of this kind in a column where the `last` row has a number.
bool has_over_numbers(const preview_row& each, cell_kind kind, const preview_row& last) {
  for (std::size_t i = 0; i < each.kinds.size(); ++i) {
    if (each.kinds[i] == kind && last.kind(i) == number) return true;
  }
  return false;
}

/// True if the `side` columns have keys next to the first samples, and no header makes them a part of the table.
bool holds_settings(rows_view rows, column_range side) {
  const auto has_words = [&](const preview_row& each) { return has_over_numbers(each, text, rows.back()); };
  const auto has_keys = [&](const preview_row& each) {
    const auto column = [&](std::size_t index) { return each.kinds.data() + std::min(index, each.kinds.size()); };
    return std::count(column(side.first), column(side.end), text) > 0;
  };
  const auto first = std::ranges::find_if(
      rows, [&](const auto& each) { return has_over_numbers(each, number, rows.back()) && !has_words(each); });
  if (side.end < side.first + 2 || first == rows.end() || !has_keys(*first)) return false;
  const std::size_t border = side.first == 0 ? side.end - 1 : side.first;
  return std::ranges::all_of(rows, [&](const row& each) { return each.cell(border).empty(); }) ||
         std::none_of(rows.begin(), first, [&](const auto& each) { return has_keys(each) && has_words(each); });
}

/// Keeps the rows that start with a key, and are unlike the last ones, from counting for the table's shape.
void mark_settings_above(std::vector<preview_row>& rows) {
  const auto plain = std::ranges::find_if(rows, [](const auto& each) { return has_number(each) && !has_key(each); });
  const preview_row& last = *std::find_if(rows.rbegin(), rows.rend(), has_number);
  const auto keyed = std::count_if(rows.begin(), plain, has_number);
  const auto below = std::any_of(plain, rows.end(), has_key) ? 0 : std::count_if(plain, rows.end(), has_number);
  // A word that repeats, or stands alone under one header, is the label of a sample.
  const auto same_word = [](const preview_row& a, const preview_row& b) {
    return has_number(a) && a.cell(0) == b.cell(0);
  };
  const bool outnumbered = below > keyed && std::adjacent_find(rows.begin(), plain, same_word) == plain &&
                           (keyed > 1 || std::count_if(rows.begin(), plain, is_wide) > 2);
  for (preview_row& each : std::span(rows).first(std::min<std::size_t>(plain - rows.begin(), most_settings))) {
    const bool smaller = each.cells.size() < last.cells.size() &&
                         std::ranges::count(each.kinds, number) < std::ranges::count(last.kinds, number);
    const bool names = has_over_numbers(each, text, last) && !has_over_numbers(each, number, last);
    each.is_setting = smaller || names || outnumbered || (below > 1 && each.cells.size() != last.cells.size());
  }
}

/// Rows are samples from the first that fits the columns. Before it, so that a bad number is not taken for a title,
/// those count too that follow the header or start like the samples.
std::size_t first_sample_row(rows_view rows, const std::vector<cell_kind>& kinds) {
  const auto fits = [&](const preview_row& each) {
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] != text && each.kind(i) != kinds[i] && each.kind(i) != missing) return false;
    }
    return each.cells.size() >= kinds.size() && has_number(each);
  };
  // Under a row of names, another may leave the columns empty that have no unit.
  const auto is_header = [&](const preview_row& each) {
    const bool may_have_blanks =
        &each != rows.data() && !has_number((&each)[-1]) && (&each)[-1].cells.size() == kinds.size();
    bool has_blanks = false;
    bool has_names = false;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == timestamp && each.kind(i) == timestamp) return false;
      if (kinds[i] != number) continue;
      if (each.kind(i) != text && !each.cell(i).empty()) return false;
      has_names = has_names || each.kind(i) == text;
      has_blanks = has_blanks || (i != 0 && each.kind(i) != text);
    }
    return has_blanks ? may_have_blanks && has_names : each.has(text);
  };
  const auto starts_like_samples = [&](const preview_row& each) {
    if (each.cells.empty()) return false;
    if (kinds[0] == timestamp) return each.kinds[0] == timestamp && is_wide(each);
    return !each.has(text) ||
           ((each.kinds[0] == number || each.kinds[0] == garbled) && each.cells.size() == kinds.size());
  };

  // pandas heads unnamed columns with ",0,1,2".
  std::size_t numbered = 1;
  while (rows[0].cell(numbered) == std::to_string(numbered - 1)) ++numbered;
  if (numbered == rows[0].cells.size() && numbered > 1 && rows[0].cell(0).empty() && rows.size() > 1 &&
      rows[1].cell(0) == "0")
    return 1;

  auto sure = std::ranges::find_if(rows, fits);
  if (sure == rows.end()) sure = std::ranges::find_if(rows, has_number);
  auto after = sure;
  for (; after != rows.begin(); --after) {
    const auto above = std::prev(after);
    if (is_header(*above) && !starts_like_samples(*above)) return after - rows.begin();
    const bool spoilt = std::count_if(rows.begin(), above, is_wide) == 1 && is_header(*std::prev(above));
    if (has_key(*above) && kinds[0] != text && !spoilt) break;
  }
  return std::find_if(after, sure, starts_like_samples) - rows.begin();
}

}  // namespace

std::vector<cell_kind> usual_kinds(rows_view rows, std::size_t width) {
  std::vector<std::array<std::size_t, 5>> tallies(width);
  for (const preview_row& each : rows) {
    if (each.is_setting || !has_number(each)) continue;
    for (std::size_t i = 0; i < std::min(width, each.kinds.size()); ++i) ++tallies[i][static_cast<int>(each.kinds[i])];
  }
  std::vector<cell_kind> kinds;
  for (const auto& [empty, numbers, timestamps, near_numbers, words] : tallies) {
    const std::size_t filled = numbers + timestamps + near_numbers + words;
    // A bad number is an error, so a column need not be mostly numbers to count as numeric.
    const bool numeric = 4 * numbers >= filled || (filled == 1 && near_numbers == 1);
    kinds.push_back(filled == 0 ? missing : 2 * timestamps > filled ? timestamp : numeric ? number : text);
  }
  return kinds;
}

std::vector<column_range> remove_settings_beside(std::vector<preview_row>& rows) {
  column_range table{max_columns, 0};
  for (const preview_row& each : std::span(rows).last(std::min<std::size_t>(rows.size(), 3))) {
    for (std::size_t i = 0; i < each.cells.size(); ++i) {
      if (!each.cells[i].empty()) table = {std::min(table.first, i), std::max(table.end, i + 1)};
    }
  }
  const std::size_t widest =
      std::ranges::max_element(rows, {}, [](const row& each) { return each.cells.size(); })->cells.size();
  std::vector<column_range> sides = {{0, table.first}, {table.end, widest}};
  std::erase_if(sides, [&](column_range side) { return !holds_settings(rows, side); });
  for (const column_range side : sides) {
    for (preview_row& each : rows) {
      if (side.first > 0) each.cells.resize(std::min(each.cells.size(), side.first));
      each.kinds.resize(each.cells.size());
      for (std::size_t i = side.first; i < std::min(side.end, each.cells.size()); ++i) {
        each.cells[i] = {};
        each.kinds[i] = missing;
      }
    }
    std::erase_if(rows, [](const row& each) { return each.is_blank() && each.comment.empty(); });
  }
  return sides;
}

std::pair<std::size_t, std::size_t> find_table(const origin& from, std::vector<preview_row>& rows) {
  mark_settings_above(rows);
  std::map<std::size_t, std::size_t> rows_of_width;
  for (const preview_row& each : rows) {
    if (has_number(each) && !each.is_setting) ++rows_of_width[each.cells.size()];
  }
  const std::size_t width = std::ranges::max_element(rows_of_width, {}, [](auto entry) { return entry.second; })->first;
  if (width > max_columns) from.fail("has more than {} columns", max_columns);
  const std::size_t first = first_sample_row(rows, usual_kinds(rows, width));
  for (preview_row& each : rows) each.is_setting = false;
  return {first, width};
}

}  // namespace sluice::io::detail
