#include "io/csv/layout.hpp"

#include <algorithm>
#include <charconv>

#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// The cells of `candidate`, or of the comment that it is, if they can name `width` columns.
std::vector<std::string> names_in(const preview_row& candidate, char delimiter, std::size_t width, bool may_be_wider) {
  row commented;
  split_row(candidate.comment, delimiter, true, commented);
  std::vector<std::string_view> cells = candidate.cells.empty() ? commented.cells : candidate.cells;
  while (cells.size() > width && (may_be_wider || cells.back().empty())) cells.pop_back();
  if (cells.size() > width || (cells.size() + 1 < width) || cells.empty()) return {};
  std::vector<std::string> names(cells.begin(), cells.end());
  for (std::string& name : names) {
    for (std::size_t at = 0; (at = name.find("\"\"", at)) != std::string::npos; ++at) name.erase(at, 1);
  }
  return names;
}

/// Names the columns after the first of the header rows; a second one usually has units.
void name_columns(origin& from, const preview& table, rows_view before, std::vector<column>& columns) {
  if (before.empty()) return;
  const auto is_filled = [](const column& each) { return each.role != column_role::margin; };
  const std::size_t width = columns.rend() - std::find_if(columns.rbegin(), columns.rend(), is_filled);
  // Channels may be named by their numbers, but a setting's value is no name.
  const auto names_all = [&](const preview_row& each) {
    for (std::size_t i = 0; i < width; ++i) {
      const bool is_channel = i > 0 && each.cell(i).size() <= 2 && each.cell(i) != each.cell(i - 1);
      if (each.kind(i) == cell_kind::number && !is_channel) return false;
    }
    return !each.cell(width - 1).empty() && each.cell(std::max(width, before.back().cells.size())).empty();
  };
  const auto* header = &before.back();
  const bool has_units = width > 1 && before.size() > 1 && !header->cells.empty() && names_all(header[-1]);
  // Loggers add a third row, which says for some columns how they were measured.
  const bool has_three = width > 1 && before.size() > 2 && header->cell(0).empty() && !header->cells.empty() &&
                         !header[-1].has(cell_kind::number) && !header[-1].cell(0).empty() && names_all(header[-2]) &&
                         header[-1].cells.size() == header[-2].cells.size();
  header -= has_three ? 2 : has_units ? 1 : 0;
  std::vector<std::string> names = names_in(*header, table.delimiter, columns.size(), has_units || has_three);
  // One name is short where a date and a time share it, or where R has numbered the rows.
  const auto filled = std::ranges::count_if(columns, is_filled);
  if (!names.empty() && std::ssize(names) < filled) {
    if (columns[0].role == column_role::timestamps || (names.size() > 1 && header->text.starts_with('"'))) {
      names.insert(names.begin(), "");
    } else {
      names.clear();
    }
  }
  for (std::size_t i = 0; i < names.size(); ++i) columns[i].name = names[i];

  // What was taken for a header is reported too, where it could be a spoilt first row.
  const bool doubtful = names.empty() || header->has(cell_kind::number) ||
                        (columns.size() == 1 && std::ranges::any_of(header->text, is_digit));
  const auto is_title = [&](const preview_row& each) { return !each.cells.empty() && (&each != header || doubtful); };
  if (const auto titles = std::ranges::count_if(before, is_title)) {
    const preview_row& title = *std::ranges::find_if(before, is_title);
    from.notice("passed over {} before the samples, from line {}, {}", counted(titles, "line"), title.line,
                excerpt(title.first_line()));
  }
}

/// True for numbers that are no samples: row numbers without a name, and times since some epoch.
bool counts_rows_or_time(const std::vector<column>& columns, std::size_t index, rows_view data) {
  const std::string name = lower_case(columns[index].name);
  const auto value = [&](std::size_t row) { return parse_number(data[row].cell(index), decimal_mark::either); };
  if (name.find("timestamp") != std::string::npos || name == "date" || name == "datetime") return true;
  if (name.starts_with("time") || name.starts_with("unix") || name == "epoch" || name == "ts") return value(0) > 1e9;
  if (index > 0 || !name.empty() || columns.back().name.empty()) return false;
  for (std::size_t row = 1; row < data.size(); ++row) {
    if (!std::ranges::all_of(data[row].cell(0), is_digit) || value(row) <= value(0)) return false;
  }
  return true;
}

/// `wanted` is a name, in another letter case if need be, or a word in any row above a column, or else a number from 1.
void select_column(origin& from, std::vector<column>& columns, rows_view before, const std::string& wanted) {
  std::size_t position = 0;
  if (std::ranges::all_of(wanted, is_digit)) std::from_chars(wanted.data(), wanted.data() + wanted.size(), position);
  std::size_t number = 0;
  const auto look_in = [&](const auto& names, bool exact) {
    for (std::size_t i = 0, before_now = number; i < std::min(columns.size(), names.size()) && before_now == 0; ++i) {
      if (exact ? names[i] != wanted : lower_case(names[i]) != lower_case(wanted)) continue;
      if (number != 0) from.refuse("has several columns called {}; give --column a number", excerpt(wanted));
      number = i + 1;
    }
  };
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &column::name);
  look_in(names, /*exact=*/true);
  look_in(names, /*exact=*/false);
  for (auto above = before.rbegin(); above != before.rend() && kind_of(wanted) == cell_kind::text; ++above)
    look_in(above->cells, false);
  if (number != 0 && position != number && position > 0 && position <= columns.size()) {
    from.notice("{} is the name of column {}, which is read in place of column {}", excerpt(wanted), number, position);
  }
  if (number == 0) number = position;
  if (number == 0 || number > columns.size()) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) names[i] = std::to_string(i + 1);
    }
    from.fail("has no column {}, only {}", excerpt(wanted), listed(names));
  }
  for (column& each : columns) {
    if (each.role == column_role::samples) each.role = column_role::ignored;
  }
  columns[number - 1].role = column_role::samples;
}

void pass_over_others(origin& from, std::vector<column>& columns, rows_view data) {
  constexpr std::size_t most_notices = 20;
  auto numeric = std::ranges::count(columns, column_role::samples, &column::role);
  for (std::size_t i = 0, notices = 0; i < columns.size(); ++i) {
    if (columns[i].role == column_role::samples && numeric > 1 && counts_rows_or_time(columns, i, data)) {
      columns[i].role = column_role::ignored;
      --numeric;
    }
    if (columns[i].role == column_role::margin && columns[i].name.empty()) continue;
    if (columns[i].role == column_role::samples || ++notices > most_notices) continue;
    from.notice("passed over {}, which holds the likes of {}{}", describe(columns, i), excerpt(data[0].cell(i)),
                notices == most_notices ? "; any further ones are not listed" : "");
  }
}

}  // namespace

std::string describe(const std::vector<column>& columns, std::size_t index) {
  const bool named = index < columns.size() && !columns[index].name.empty();
  return "column " + std::to_string(index + 1) + (named ? " (" + excerpt(columns[index].name) + ")" : "");
}

table_layout find_layout(origin& from, preview& table, const std::string& wanted) {
  const std::vector<column_range> beside = remove_settings_beside(table.rows);
  const auto [first, width] = find_table(from, table.rows);
  const rows_view before = rows_view(table.rows).first(first);
  const rows_view data = rows_view(table.rows).subspan(first);
  const std::vector<cell_kind> kinds = usual_kinds(data, width);

  table_layout layout{.columns = std::vector<column>(width), .first_row = &data.front()};
  std::vector<column>& columns = layout.columns;
  const auto is_filled = [](cell_kind kind) { return kind != cell_kind::missing; };
  const std::size_t left = std::ranges::find_if(kinds, is_filled) - kinds.begin();
  const std::size_t right = kinds.rend() - std::find_if(kinds.rbegin(), kinds.rend(), is_filled);
  for (std::size_t i = 0; i < width; ++i) {
    if (kinds[i] == cell_kind::timestamp) columns[i].role = column_role::timestamps;
    if (kinds[i] == cell_kind::number || kinds[i] == cell_kind::missing) columns[i].role = column_role::samples;
    if ((i < left || i >= right) && data[0].cell(i).empty()) columns[i].role = column_role::margin;
  }
  name_columns(from, table, before, columns);
  // A name makes an empty column a channel, unless what stands above it is a list of keys, or a setting's value.
  const auto keys = std::ranges::count_if(
      before, [](auto& each) { return each.kind(0) == cell_kind::text && each.cells.size() > 1; });
  for (std::size_t i = 0; i < width; ++i) {
    if (columns[i].role != column_role::margin || columns[i].name.empty()) continue;
    if (i == 0 ? keys <= 1 : before.back().kind(i) != cell_kind::number) columns[i].role = column_role::samples;
  }
  const bool is_setting = data[0].kind(0) == cell_kind::text && columns.back().name.empty();
  layout.single_row =
      std::ranges::count_if(is_setting ? data : table.rows, [](auto& r) { return !r.cells.empty(); }) == 1;
  // In a list, passing over a spoilt number would move all that follow.
  for (std::size_t i = 1; layout.single_row && i + 1 < right; ++i) {
    if (kinds[i] == cell_kind::text && std::ranges::any_of(data[0].cells[i], is_digit))
      columns[i].role = column_role::samples;
  }
  if (wanted.empty()) {
    pass_over_others(from, columns, data);
  } else {
    select_column(from, columns, before, wanted);
  }
  for (const column_range side : beside) {
    from.notice("passed over the settings beside the samples, in columns {} to {}", side.first + 1, side.end);
    columns.resize(std::max(columns.size(), side.end));
    for (column& each : std::span(columns).first(side.end).subspan(side.first)) each.role = column_role::ignored;
  }
  layout.channels = std::ranges::count(columns, column_role::samples, &column::role);
  if (layout.channels == 0) from.fail("has no column of numbers; --column picks one and names its first bad cell");
  if ((width == 1 || layout.single_row) && data[0].cell(0).empty()) {
    from.notice("starts with an empty cell, which is {}", width == 1 ? "read as NaN" : "passed over");
  }
  choose_marks(from, table.delimiter, data, layout);
  return layout;
}

}  // namespace sluice::io::detail
