#include <algorithm>

#include "io/csv/layout.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

using enum decimal_mark;

/// The numbers that can be read in one way only.
struct mark_votes {
  std::size_t for_point = 0;
  std::size_t for_comma = 0;
  std::string_view doubtful;  // one such as 1,234

  void count(std::string_view number) {
    const bool as_point = parse_complex(number, point).has_value();
    const bool as_comma = parse_complex(number, comma).has_value();
    for_point += as_comma ? 0 : 1;
    for_comma += as_point ? 0 : 1;
    if (as_point && as_comma && number.find_first_of(".,") != std::string_view::npos) doubtful = number;
  }

  [[nodiscard]] decimal_mark winner() const {
    return for_point + for_comma == 0 ? either : for_point >= for_comma ? point : comma;
  }
};

}  // namespace

void choose_marks(origin& from, char delimiter, rows_view data, table_layout& layout) {
  std::vector<mark_votes> votes(layout.columns.size());
  mark_votes all;
  for (const preview_row& each : data) {
    for (std::size_t i = 0; i < std::min(votes.size(), each.cells.size()); ++i) {
      if (layout.columns[i].role != column_role::samples || each.kinds[i] != cell_kind::number) continue;
      votes[i].count(each.cells[i]);
      all.count(each.cells[i]);
      if (!parse_number(each.cells[i], point) && !parse_number(each.cells[i], comma)) layout.is_complex = true;
    }
  }

  // A column goes by its own numbers, then by those of the others, and then takes the mark it has for a decimal one.
  bool warned = false;
  for (std::size_t i = 0; i < votes.size(); ++i) {
    decimal_mark& mark = layout.columns[i].mark;
    mark = votes[i].winner() != either ? votes[i].winner() : all.winner();
    if (votes[i].winner() != either || votes[i].doubtful.empty()) continue;
    const decimal_mark written = votes[i].doubtful.find(',') != std::string_view::npos ? comma : point;
    if (mark == written) continue;

    const std::string what = excerpt(votes[i].doubtful) + " in " + describe(layout.columns, i);
    if (mark == either && written == comma && delimiter == ',') {
      from.fail("cannot tell if the comma of {} marks decimals or thousands; save it without grouping", what);
    }
    if (mark == either) mark = written;
    const bool ordinary = mark == point && written == point && delimiter != ';';
    if (!ordinary && !std::exchange(warned, true)) {
      from.notice("takes {} for {}", what, parse_complex(votes[i].doubtful, mark)->real());
    }
  }
}

}  // namespace sluice::io::detail
