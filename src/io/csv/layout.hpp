#pragma once

#include <string>
#include <vector>

#include "io/csv/delimiter.hpp"
#include "io/origin.hpp"

namespace sluice::io::detail {

enum class column_role {
  samples,
  timestamps,  // passed over, but each must look like one: "Total" there marks a row that is no sample
  margin,      // unnamed and empty, at the edge of the table; must stay empty
  ignored,
};

struct column {
  column_role role = column_role::ignored;
  decimal_mark mark = decimal_mark::either;
  std::string name;
};

struct table_layout {
  std::vector<column> columns;
  std::size_t channels = 0;
  bool is_complex = false;
  const preview_row* first_row = nullptr;  // of samples, in the preview
  bool single_row = false;                 // it is the only one, and has no header
};

struct column_range {
  std::size_t first;
  std::size_t end;
};

/// Empties the columns of settings beside the table, and returns them.
std::vector<column_range> remove_settings_beside(std::vector<preview_row>& rows);

/// The first row of samples, and the table's width. One of the rows must have a number.
std::pair<std::size_t, std::size_t> find_table(const origin& from, std::vector<preview_row>& rows);

/// What each column mostly holds, in the rows that have any number.
std::vector<cell_kind> usual_kinds(rows_view rows, std::size_t width);

/// For messages: "column 2 ('value')".
std::string describe(const std::vector<column>& columns, std::size_t index);

/// Sets the decimal mark of each column of samples, and whether they are complex.
void choose_marks(origin& from, char delimiter, rows_view data, table_layout& layout);

/// Finds the header and what each column holds, and gives notice of what is passed over. `wanted` picks one column.
/// The preview must have a row with numbers.
table_layout find_layout(origin& from, preview& table, const std::string& wanted);

}  // namespace sluice::io::detail
