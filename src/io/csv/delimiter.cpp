#include "io/csv/delimiter.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

preview split_all(std::string_view text, char delimiter, bool complete) {
  preview table{.delimiter = delimiter};
  std::size_t line = 1;
  for (row next; table.rows.size() < max_preview_rows && split_row(text, delimiter, complete, next);) {
    if (!next.is_blank() || !next.comment.empty()) {
      if (!table.rows.empty() && table.rows.back().cells.empty()) table.rows.pop_back();
      preview_row& kept = table.rows.emplace_back(preview_row{next, {}, line});
      for (const std::string_view cell : next.cells) kept.kinds.push_back(kind_of(cell));
      table.rows_with_numbers += kept.has(cell_kind::number) ? 1 : 0;
    }
    line += next.lines;
    text.remove_prefix(next.text.size());
  }
  return table;
}

/// True for a cell such as "1;2" or "1,", which shows that the row was split at the wrong character.
bool hides_numbers(std::string_view cell) {
  const std::size_t cut = cell.find_first_of(" \t;,");
  return cut != std::string_view::npos && (cut == 0 || kind_of(cell.substr(0, cut)) == cell_kind::number) &&
         cell.find_first_not_of("0123456789+-.eE \t;,") == std::string_view::npos;
}

bool is_plausible(const preview_row& candidate, char delimiter, bool words_allowed) {
  if (!candidate.has(cell_kind::number) || (delimiter != no_delimiter && candidate.cells.size() < 2)) return false;
  for (std::size_t i = 0; i < candidate.cells.size(); ++i) {
    const cell_kind kind = candidate.kinds[i];
    if (kind == cell_kind::number || kind == cell_kind::missing) continue;
    if (hides_numbers(candidate.cells[i])) return false;
    if (!words_allowed && (kind != cell_kind::timestamp || candidate.cells[i].find(',') != std::string_view::npos)) {
      return false;
    }
  }
  return true;
}

/// Where the comma can be a delimiter or a decimal mark, looks for a sign of the second.
bool shows_decimal_commas(const preview& by_comma, std::size_t rows_of_one_number) {
  bool all_below_one = true;
  std::size_t whole_numbers = 0;
  // Decimals are all equally long, or else have no zeros at their ends.
  std::set<std::size_t> lengths;
  bool has_last_zero = false;
  for (const preview_row& each : by_comma.rows) {
    if (!each.has(cell_kind::number)) continue;
    if (each.cells.size() == 1) {
      ++whole_numbers;
      continue;
    }
    if (each.cells[0] == "-0" || (each.cells[1].size() > 1 && each.cells[1][0] == '0')) return true;
    all_below_one = all_below_one && each.cells[0] == "0";
    lengths.insert(each.cells[1].size());
    has_last_zero = has_last_zero || (each.cells[1].size() > 1 && each.cells[1].ends_with('0'));
  }
  return whole_numbers > 0 || (all_below_one && rows_of_one_number > 2 && (lengths.size() == 1 || !has_last_zero));
}

/// The row just before the numbers, if there is one.
const preview_row* header_of(const preview& table) {
  const auto first = std::ranges::find_if(table.rows, [](const auto& each) { return each.has(cell_kind::number); });
  return first == table.rows.begin() ? nullptr : &*std::prev(first);
}

}  // namespace

preview preview_of(std::string_view text, bool complete, std::size_t columns) {
  const bool one_column = columns == 1;
  struct candidate {
    char delimiter;
    bool words_allowed = true;
    std::size_t score = 0;
  };
  // In order of preference: a comma can be a decimal mark, and a space can be a part of anything.
  auto candidates = std::to_array<candidate>({{'\t'}, {';'}, {'|'}, {blanks, false}, {','}, {blanks}, {no_delimiter}});
  std::size_t best = 0;
  for (candidate& each : candidates) {
    if (each.delimiter != blanks && each.delimiter != no_delimiter &&
        text.find(each.delimiter) == std::string_view::npos)
      continue;
    each.score = std::ranges::count_if(split_all(text, each.delimiter, complete).rows, [&](const preview_row& tried) {
      return is_plausible(tried, each.delimiter, each.words_allowed);
    });
    best = std::max(best, each.score);
  }
  const auto* chosen = std::ranges::find_if(candidates, [&](const candidate& each) { return 2 * each.score > best; });
  preview table = split_all(text, chosen != candidates.end() ? chosen->delimiter : ',', complete);

  const std::size_t rows_of_one_number = candidates.back().score;
  if (table.delimiter != ',' || best == 0 || rows_of_one_number < table.rows_with_numbers) return table;
  const preview_row* header = header_of(table);
  const bool has_points = std::ranges::any_of(table.rows, [](const preview_row& each) {
    return each.has(cell_kind::number) && (each.cells.size() > 2 || each.text.find('.') != std::string_view::npos);
  });
  if (has_points || columns > 1 || (!one_column && header != nullptr && header->cells.size() == 2)) return table;
  const bool one_name =
      header != nullptr && header->cells.size() == 1 && header->cells[0].find(' ') == std::string_view::npos;
  if (one_column || one_name || shows_decimal_commas(table, rows_of_one_number)) {
    preview decimals = split_all(text, no_delimiter, complete);
    if (!one_column && !one_name)
      decimals.doubt = "one column with decimal commas; if they part two columns, give --channels 2";
    return decimals;
  }
  table.doubt = "two columns of whole numbers; if its commas mark decimals, give --channels 1";
  return table;
}

}  // namespace sluice::io::detail
