#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace sluice::io::detail {

inline constexpr std::size_t max_line_bytes = 16 << 20;
inline constexpr std::size_t max_columns = 1 << 20;

/// As delimiters, these stand for any run of spaces and tabs, and for a table of one column.
inline constexpr char blanks = ' ';
inline constexpr char no_delimiter = '\n';

/// One row of a table. The views point into the text that it was split from.
struct row {
  std::vector<std::string_view> cells;  // without quotes and padding; at most one more than `max_columns`
  std::string_view text;                // with its line end
  std::string_view comment;             // of a line that is nothing else, after its marker
  std::size_t lines = 0;                // more than 1 where a quoted cell has line ends

  /// Empty beyond the last.
  [[nodiscard]] std::string_view cell(std::size_t index) const { return index < cells.size() ? cells[index] : ""; }
  [[nodiscard]] std::string_view first_line() const { return text.substr(0, text.find_first_of("\r\n")); }

  /// True for an empty line, a comment, and the bare delimiters that a spreadsheet saves for an empty row.
  [[nodiscard]] bool is_blank() const;
};

std::string_view trimmed(std::string_view text);

/// True if `text` starts with a spreadsheet's error value, such as `#DIV/0!`.
bool starts_with_error_value(std::string_view text);

/// Splits the first row of `text`. Returns false if there is none, or if more text could change it and `text` is not
/// `complete`. Lines end with LF, CRLF or CR.
bool split_row(std::string_view text, char delimiter, bool complete, row& into);

}  // namespace sluice::io::detail
