#pragma once

#include <algorithm>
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
  bool is_setting = false;  // so it has no say in what the columns hold

  [[nodiscard]] bool has(cell_kind wanted) const { return std::ranges::find(kinds, wanted) != kinds.end(); }
  [[nodiscard]] cell_kind kind(std::size_t index) const {
    return index < kinds.size() ? kinds[index] : cell_kind::missing;
  }
};

using rows_view = std::span<const preview_row>;

/// The first rows of a table, from which its layout is found.
struct preview {
  char delimiter = no_delimiter;
  std::vector<preview_row> rows;  // without the blank ones; a comment stays if it comes just before a row
  std::size_t rows_with_numbers = 0;
  const char* doubt = nullptr;  // a notice, if every row looks like 1,5
};

/// Splits `text` at the delimiter that makes the most sense of it. `columns`, unless 0, settles rows such as 1,5.
preview preview_of(std::string_view text, bool complete, std::size_t columns);

}  // namespace sluice::io::detail
