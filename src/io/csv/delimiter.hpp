#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "io/csv/cells.hpp"
#include "io/csv/number.hpp"

namespace sluice::io::detail {

inline constexpr std::size_t max_preview_rows = 2000;

struct preview_row : row {
  std::vector<cell_kind> kinds;
  std::size_t line = 0;

  [[nodiscard]] bool has(cell_kind kind) const;
};

using rows_view = std::span<const preview_row>;

/// The first rows of a table, from which its layout is found.
struct preview {
  char delimiter = no_delimiter;
  std::vector<preview_row> rows;  // without the blank ones; a comment stays if it comes just before a row
  std::size_t rows_with_numbers = 0;
  bool commas_may_be_decimal = false;  // every row looks like 1,5
  bool commas_may_part_cells = false;  // the same, but they were taken for decimal marks
};

/// Splits `text` at the delimiter that makes the most sense of it. `columns`, unless 0, settles rows such as 1,5.
preview preview_of(std::string_view text, bool complete, std::size_t columns);

}  // namespace sluice::io::detail
