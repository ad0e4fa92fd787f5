#include "io/csv/layout.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

std::string_view cell_at(const row& in, std::size_t index) { return index < in.cells.size() ? in.cells[index] : ""; }

cell_kind kind_at(const preview_row& in, std::size_t index) {
  return index < in.kinds.size() ? in.kinds[index] : cell_kind::missing;
}

std::size_t usual_width(rows_view rows) {
  std::map<std::size_t, std::size_t> rows_of_width;
  for (const preview_row& each : rows) {
    if (each.has(cell_kind::number)) ++rows_of_width[each.cells.size()];
  }
  return std::ranges::max_element(rows_of_width, {}, [](auto entry) { return entry.second; })->first;
}

/// What each column mostly holds, in the rows that have any number.
std::vector<cell_kind> usual_kinds(rows_view rows, std::size_t width) {
  struct tally {
    std::size_t filled = 0, numbers = 0, timestamps = 0, garbled = 0;
  };
  std::vector<tally> tallies(width);
  for (const preview_row& each : rows) {
    if (!each.has(cell_kind::number)) continue;
    for (std::size_t i = 0; i < std::min(width, each.kinds.size()); ++i) {
      tallies[i].filled += each.kinds[i] != cell_kind::missing ? 1 : 0;
      tallies[i].numbers += each.kinds[i] == cell_kind::number ? 1 : 0;
      tallies[i].timestamps += each.kinds[i] == cell_kind::timestamp ? 1 : 0;
      tallies[i].garbled += each.kinds[i] == cell_kind::garbled ? 1 : 0;
    }
  }
  std::vector<cell_kind> kinds;
  for (const tally& seen : tallies) {
    // A bad number is an error, so a column need not be mostly numbers to count as numeric.
    const bool numeric = 4 * seen.numbers >= seen.filled || (seen.filled == 1 && seen.garbled == 1);
    kinds.push_back(seen.filled == 0                    ? cell_kind::missing
                    : 2 * seen.timestamps > seen.filled ? cell_kind::timestamp
                    : numeric                           ? cell_kind::number
                                                        : cell_kind::text);
  }
  return kinds;
}

/// pandas heads unnamed columns with ",0,1,2".
bool is_numbered_header(const preview_row& candidate) {
  for (std::size_t i = 1; i < candidate.cells.size(); ++i) {
    if (candidate.cells[i] != std::to_string(i - 1)) return false;
  }
  return candidate.cells.size() > 1 && candidate.cells[0].empty();
}

/// Rows are samples from the first that fits the columns. Before it, so that a bad number is not taken for a title,
/// those count too that follow the header or start like the samples.
std::size_t first_sample_row(rows_view rows, const std::vector<cell_kind>& kinds) {
  const auto fits = [&](const preview_row& each) {
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      const cell_kind kind = kind_at(each, i);
      if (kinds[i] != cell_kind::text && kind != kinds[i] && kind != cell_kind::missing) return false;
    }
    return each.cells.size() >= kinds.size() && each.has(cell_kind::number);
  };
  const auto is_header = [&](const preview_row& each) {
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      const cell_kind kind = kind_at(each, i);
      if (kinds[i] == cell_kind::number && kind != cell_kind::text && !(i == 0 && cell_at(each, 0).empty()))
        return false;
      if (kinds[i] == cell_kind::timestamp && kind == cell_kind::timestamp) return false;
    }
    return each.has(cell_kind::text);
  };
  const auto starts_like_samples = [&](const preview_row& each) {
    if (each.cells.empty()) return false;
    if (kinds[0] == cell_kind::timestamp) return each.kinds[0] == cell_kind::timestamp && each.cells.size() > 1;
    const bool starts_with_number = each.kinds[0] == cell_kind::number || each.kinds[0] == cell_kind::garbled;
    return !each.has(cell_kind::text) || (starts_with_number && each.cells.size() == kinds.size());
  };

  const bool numbered = rows.size() > 1 && is_numbered_header(rows[0]) && cell_at(rows[1], 0) == "0";
  if (numbered) return 1;
  const std::size_t sure = std::ranges::find_if(rows, fits) - rows.begin();
  const std::size_t first_number =
      std::ranges::find_if(rows, [](const auto& each) { return each.has(cell_kind::number); }) - rows.begin();
  const std::size_t latest = sure < rows.size() ? sure : first_number;
  for (std::size_t after = latest; after > 0; --after) {
    if (is_header(rows[after - 1]) && !starts_like_samples(rows[after - 1])) return after;
  }
  return std::ranges::find_if(rows.first(latest), starts_like_samples) - rows.begin();
}

/// The cells of `candidate`, or of the comment that it is, if they can name `width` columns.
std::vector<std::string> names_in(const preview_row& candidate, char delimiter, std::size_t width) {
  row commented;
  split_row(candidate.comment, delimiter, true, commented);
  std::vector<std::string_view> cells = candidate.cells.empty() ? commented.cells : candidate.cells;
  while (cells.size() > width && cells.back().empty()) cells.pop_back();
  if (cells.size() > width || (cells.size() + 1 < width) || cells.empty()) return {};
  return {cells.begin(), cells.end()};
}

/// Names the columns after the first of the header rows; a second one usually has units.
void name_columns(origin& from, const preview& table, rows_view before, std::vector<column>& columns) {
  const auto is_full = [&](const preview_row& each) {
    return each.cells.size() >= columns.size() && !each.cells[columns.size() - 1].empty() &&
           !each.has(cell_kind::number);
  };
  if (before.empty()) return;
  const auto* header = &before.back();
  if (columns.size() > 1 && before.size() > 1 && is_full(header[-1]) && !header->cells.empty()) --header;
  std::vector<std::string> names = names_in(*header, table.delimiter, columns.size());
  // One name is short where a date and a time share it, or where R has numbered the rows.
  const auto filled = std::ranges::count_if(columns, [](const column& c) { return c.role != column_role::margin; });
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
    from.notice("passed over " + counted(titles, "line") + " before the samples, from line " +
                std::to_string(title.line) + ", " + excerpt(title.first_line()));
  }
}

/// True for numbers that are no samples: row numbers without a name, and times since some epoch.
bool counts_rows_or_time(const std::vector<column>& columns, std::size_t index, rows_view data) {
  const std::string name = lower_case(columns[index].name);
  const auto value = [&](std::size_t row) { return parse_number(cell_at(data[row], index), decimal_mark::either); };
  if (name.find("timestamp") != std::string::npos || name == "date" || name == "datetime") return true;
  if (name.starts_with("time") || name.starts_with("unix") || name == "epoch" || name == "ts") return value(0) > 1e9;
  if (index > 0 || !name.empty() || columns.back().name.empty()) return false;
  for (std::size_t row = 1; row < data.size(); ++row) {
    if (!std::ranges::all_of(cell_at(data[row], 0), is_digit) || value(row) <= value(0)) return false;
  }
  return true;
}

/// `wanted` is a name, in another letter case if need be, or else a number from 1.
void select_column(const origin& from, std::vector<column>& columns, const std::string& wanted) {
  const bool exact = std::ranges::count(columns, wanted, &column::name) > 0;
  std::size_t number = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (exact ? columns[i].name != wanted : lower_case(columns[i].name) != lower_case(wanted)) continue;
    if (number != 0) from.refuse("has several columns called " + excerpt(wanted) + "; give --column a number");
    number = i + 1;
  }
  if (number == 0 && std::ranges::all_of(wanted, is_digit)) {
    std::from_chars(wanted.data(), wanted.data() + wanted.size(), number);
  }
  if (number == 0 || number > columns.size()) {
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      names.push_back(columns[i].name.empty() ? std::to_string(i + 1) : columns[i].name);
    }
    from.fail("has no column " + excerpt(wanted) + ", only " + listed(names));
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
    if (columns[i].role == column_role::samples || columns[i].role == column_role::margin) continue;
    if (++notices > most_notices) continue;
    from.notice("passed over " + describe(columns, i) + ", which holds the likes of " + excerpt(cell_at(data[0], i)) +
                (notices == most_notices ? "; any further ones are not listed" : ""));
  }
}

}  // namespace

std::string describe(const std::vector<column>& columns, std::size_t index) {
  const bool named = index < columns.size() && !columns[index].name.empty();
  return "column " + std::to_string(index + 1) + (named ? " (" + excerpt(columns[index].name) + ")" : "");
}

table_layout find_layout(origin& from, const preview& table, const std::string& wanted) {
  const rows_view rows = table.rows;
  const std::size_t width = usual_width(rows);
  if (width > max_columns) from.fail("has more than " + counted(max_columns, "column"));
  const std::size_t first = first_sample_row(rows, usual_kinds(rows, width));
  const rows_view data = rows.subspan(first);
  const std::vector<cell_kind> kinds = usual_kinds(data, width);

  table_layout layout{.columns = std::vector<column>(width), .first_row = &data.front()};
  std::vector<column>& columns = layout.columns;
  const auto is_filled = [](cell_kind kind) { return kind != cell_kind::missing; };
  const std::size_t left = std::ranges::find_if(kinds, is_filled) - kinds.begin();
  const std::size_t right = kinds.rend() - std::find_if(kinds.rbegin(), kinds.rend(), is_filled);
  for (std::size_t i = 0; i < width; ++i) {
    if (kinds[i] == cell_kind::timestamp) columns[i].role = column_role::timestamps;
    if (kinds[i] == cell_kind::number || kinds[i] == cell_kind::missing) columns[i].role = column_role::samples;
    if ((i < left || i >= right) && cell_at(data[0], i).empty()) columns[i].role = column_role::margin;
  }
  name_columns(from, table, rows.first(first), columns);
  for (column& each : columns) {
    if (each.role == column_role::margin && !each.name.empty()) each.role = column_role::samples;
  }
  if (wanted.empty()) {
    pass_over_others(from, columns, data);
  } else {
    select_column(from, columns, wanted);
  }
  layout.channels = std::ranges::count(columns, column_role::samples, &column::role);
  if (layout.channels == 0) from.fail("has no column of numbers; --column picks one and names its first bad cell");
  if (width == 1 && cell_at(data[0], 0).empty()) from.notice("starts with an empty cell, which is read as NaN");
  choose_marks(from, table.delimiter, data, layout);
  layout.single_row = std::ranges::count_if(rows, [](const row& each) { return !each.cells.empty(); }) == 1;
  return layout;
}

}  // namespace sluice::io::detail
