#include <algorithm>
#include <bit>

#include "io/csv/layout.hpp"
#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

using namespace std::literals;

constexpr std::uint64_t exact_in_double = std::uint64_t{1} << 53U;

/// That of a 64-bit integer, and 0 for any other cell.
std::uint64_t magnitude_of(std::string_view cell, decimal_mark mark) {
  if (const auto value = parse_integer<std::int64_t>(cell, mark); value && *value < 0)
    return -static_cast<std::uint64_t>(*value);
  return parse_integer<std::uint64_t>(cell, mark).value_or(0);
}

bool is_rounded_by_double(std::string_view cell, decimal_mark mark) {
  const std::uint64_t magnitude = magnitude_of(cell, mark);
  return magnitude != 0 && magnitude >> std::countr_zero(magnitude) >= exact_in_double;
}

/// A table of integers is read as such if it starts with some that are too large for doubles to count on from.
sample_type type_of_samples(const table_layout& layout, const preview& table) {
  if (layout.is_complex) return sample_type::cf64;
  bool has_large = false;
  bool are_signed = true;
  bool are_unsigned = true;
  for (const preview_row& each : std::span(layout.first_row, table.rows.data() + table.rows.size())) {
    for (std::size_t i = 0; i < layout.columns.size() && !each.is_blank(); ++i) {
      if (layout.columns[i].role != column_role::samples) continue;
      const decimal_mark mark = layout.columns[i].mark;
      has_large = has_large || magnitude_of(each.cell(i), mark) > exact_in_double;
      are_signed = are_signed && parse_integer<std::int64_t>(each.cell(i), mark);
      are_unsigned = are_unsigned && parse_integer<std::uint64_t>(each.cell(i), mark);
    }
  }
  return has_large && are_signed ? sample_type::i64 : has_large && are_unsigned ? sample_type::u64 : sample_type::f64;
}

/// The conversion from rows of text to frames.
class row_parser {
 public:
  row_parser(origin& from, char delimiter, table_layout layout, sample_type type, bool may_round,
             std::size_t first_line)
      : from_(from),
        delimiter_(delimiter),
        layout_(std::move(layout)),
        type_(type),
        may_round_(may_round),
        has_labels_(layout_.columns.front().role == column_role::ignored &&
                    layout_.first_row->kinds.front() == cell_kind::text),
        line_(first_line) {
    const auto last = std::find_if(layout_.columns.rbegin(), layout_.columns.rend(),
                                   [](const column& each) { return each.role == column_role::samples; });
    cells_needed_ = layout_.columns.rend() - last;
  }

  void operator()(std::string_view& rest, std::string& out, bool ended) {
    if (ended || rest.find_first_of("\r\n", searched_) != std::string_view::npos) {
      for (; split_row(rest, delimiter_, ended, row_); rest.remove_prefix(row_.text.size())) {
        if (!row_.is_blank()) {
          append_frame(out);
        } else if (!row_.cells.empty()) {
          ++bare_rows_;
        } else {
          require_plain_comment();
        }
        line_ += row_.lines;
      }
    }
    searched_ = rest.size() - (rest.ends_with('\r') ? 1 : 0);
    if (rest.size() > max_line_bytes)
      from_.fail("line {} is longer than 16 MiB, or opens a quote that is never closed", line_);
    if (ended && bare_rows_ > 0)
      from_.notice("passed over {} of empty cells", counted(std::exchange(bare_rows_, 0), "row"));
  }

 private:
  /// Where rows start with a label, `#general,10` may be a row or one that was commented out.
  void require_plain_comment() const {
    const std::vector<column>& columns = layout_.columns;
    if (!has_labels_ || row_.comment.find_first_not_of(" \t") != 0) return;
    row cells;
    split_row(row_.comment, delimiter_, true, cells);
    if (cells.cells.size() != columns.size()) return;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].role == column_role::samples && kind_of(cells.cells[i]) != cell_kind::number) return;
    }
    from_.fail("line {} may be a comment or a row: {}; put a space after a comment's mark, or quotes round a label",
               line_, excerpt(row_.first_line()));
  }

  void append_frame(std::string& out) const {
    const std::vector<column>& columns = layout_.columns;
    if (row_.cells.size() < cells_needed_) fail_width();
    for (std::size_t i = 0; i < row_.cells.size(); ++i) {
      const std::string_view cell = row_.cells[i];
      switch (i < columns.size() ? columns[i].role : column_role::margin) {
        case column_role::samples: append_sample(out, i); break;
        case column_role::timestamps:
          if (std::ranges::none_of(cell, is_digit) && cell != "NaT" && kind_of(cell) != cell_kind::missing) {
            fail_cell(i, " is not a timestamp, as those above it are");
          }
          break;
        case column_role::margin:
          if (!cell.empty() && i >= columns.size()) fail_width();
          if (!cell.empty()) fail_cell(i, " stands in a column that was empty and has no name");
          break;
        case column_role::ignored: break;
      }
    }
  }

  void append_sample(std::string& out, std::size_t index) const {
    const std::string_view cell = row_.cells[index];
    const decimal_mark mark = layout_.columns[index].mark;
    if (type_ == sample_type::cf64) return append(out, parse_complex(cell, mark), index);
    if (type_ == sample_type::i64) return append(out, parse_integer<std::int64_t>(cell, mark), index);
    if (type_ == sample_type::u64) return append(out, parse_integer<std::uint64_t>(cell, mark), index);
    const std::optional<double> value = parse_number(cell, mark);
    if (std::abs(value.value_or(0)) >= static_cast<double>(exact_in_double) && !may_round_ &&
        is_rounded_by_double(cell, mark)) {
      fail_cell(index,
                " is an integer that f64 would round; --column reads one column, --type i64 reads integers, and --type "
                "f64 rounds them");
    }
    append(out, value, index);
  }

  template <class Number>
  void append(std::string& out, const std::optional<Number>& value, std::size_t index) const {
    if (!value && std::is_integral_v<Number>)
      fail_cell(index, " is not a 64-bit integer like the others; --type f64 rounds them all");
    if (!value)
      fail_cell(index, kind_of(row_.cells[index]) == cell_kind::number ? " is not written like the other numbers"
                                                                       : " is not a number");
    out.append(reinterpret_cast<const char*>(&*value), sizeof(Number));
  }

  [[noreturn]] void fail_cell(std::size_t index, const char* cause) const {
    from_.fail("line {}, {}: {}{}{}", line_, describe(layout_.columns, index), excerpt(row_.cells[index]), cause,
               advice());
  }

  [[noreturn]] void fail_width() const {
    from_.fail("line {} has {}, but the table has {}: {}{}", line_, counted(row_.cells.size(), "cell"),
               counted(layout_.columns.size(), "column"), excerpt(row_.first_line()), advice());
  }

  [[nodiscard]] const char* advice() const {
    constexpr std::uint64_t longest_header = 100;
    return line_ <= longest_header ? "; if the samples start further down, --skip BYTES passes over the rest" : "";
  }

  origin& from_;
  char delimiter_;
  table_layout layout_;
  sample_type type_;
  bool may_round_;
  bool has_labels_;
  std::size_t cells_needed_ = 0;
  std::size_t searched_ = 0;  // bytes of an unfinished row that cannot end it
  row row_;
  std::uint64_t line_;
  std::uint64_t bare_rows_ = 0;
};

struct table_start {
  std::string_view text;
  bool complete = false;
  preview table;
};

/// For an input whose name does not say that it is text.
bool may_be_text(std::string_view start, bool complete) {
  const std::string_view first = start.substr(0, 4 << 10);
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' ') || c == 0x7f; };
  const bool may_have_cells = first.find_first_of("\r\n,; ") != std::string_view::npos || (!complete && first == start);
  return may_have_cells && std::ranges::none_of(first, is_control);
}

/// Looks at enough rows to tell the layout. A slow pipe gets a moment to send more once it has sent numbers.
table_start look_ahead(input& text, std::size_t columns, bool named_as_text) {
  constexpr std::size_t enough_rows = 8;
  for (std::size_t wanted = 64 << 10;;) {
    const auto deadline = text.size() ? forever : std::chrono::steady_clock::now() + 500ms;
    const std::string_view start = text.peek(wanted, deadline);
    const bool complete = text.exhausted() && start.size() < wanted;
    const bool has_nul = start.find('\0') != std::string_view::npos;
    if (!named_as_text && (has_nul || !may_be_text(start, complete))) return {};
    if (has_nul) text.from().fail("holds binary data, not text");
    table_start seen{start, complete, preview_of(start, complete, columns)};
    const bool paused = start.size() < wanted;
    const bool past_any_title = seen.table.rows.size() >= (wanted < (1 << 20) ? max_preview_rows : enough_rows);
    // The short rows before a very long one are its settings.
    const bool cuts_long_row = !paused && start.find_last_of("\r\n") < start.size() / 2;
    const bool enough = seen.table.rows_with_numbers >= (paused ? 1 : enough_rows) || past_any_title;
    if (complete || (enough && !cuts_long_row) || wanted >= max_line_bytes) return seen;
    if (paused) {
      text.peek(start.size() + 1);
    } else {
      wanted *= 4;
    }
  }
}

/// The offset and the line after the last header or title. Comments between that and the `first` row may be rows too.
std::pair<std::size_t, std::size_t> start_of_rows(std::string_view text, char delimiter, const preview_row& first) {
  std::pair<std::size_t, std::size_t> start{0, 1};
  std::string_view rest = text.substr(0, first.text.data() - text.data());
  std::size_t line = 1;
  for (row next; split_row(rest, delimiter, true, next);) {
    rest.remove_prefix(next.text.size());
    line += next.lines;
    if (!next.cells.empty()) start = {rest.data() - text.data(), line};
  }
  return start;
}

}  // namespace

samples open_csv(input_ptr bytes, const std::string& column, const read_options& options, bool named_as_text) {
  origin& from = bytes->from();
  bytes = as_utf8(bytes);
  table_start start =
      look_ahead(*bytes, column.empty() ? options.channels.value_or(options.iq ? 2 : 0) : 0, named_as_text);
  preview& table = start.table;
  if (!named_as_text && table.rows_with_numbers == 0) from.refuse(type_is_missing);
  if (table.rows_with_numbers == 0) {
    const auto filled = std::ranges::count_if(table.rows, [](const row& each) { return !each.cells.empty(); });
    if (filled == 0 && !start.complete) from.fail("has no row in its first 16 MiB, the limit of a line");
    if (filled > 1 || !start.complete || (filled == 1 && table.rows.front().has(cell_kind::garbled))) {
      const auto last =
          std::find_if(table.rows.rbegin(), table.rows.rend(), [](const row& r) { return !r.cells.empty(); });
      from.fail("has no numbers, only the likes of {} in line {}, column {}", excerpt(last->cells.back()), last->line,
                last->cells.size());
    }
    from.notice("has no rows of numbers");
    bytes->skip(start.text.size());
    return {{.type = sample_type::f64, .shape = shape_of(0, 1)}, bytes};
  }

  table_layout layout = find_layout(from, table, column);
  if (table.doubt != nullptr && (column.empty() || table.delimiter == no_delimiter))
    from.notice("is read as {}", table.doubt);
  const sample_type asked = options.type ? options.type->type : sample_type::opaque;
  const bool obeys =
      !layout.is_complex && (asked == sample_type::i64 || asked == sample_type::u64 || asked == sample_type::f64);
  stream_format format{.type = obeys ? asked : type_of_samples(layout, table), .channels = layout.channels};
  // A lone row is a list of samples, as it is for numpy.loadtxt.
  if (layout.single_row && start.complete && options.channels.value_or(1) == 1 && !options.iq) format.channels = 1;
  const auto [skipped, first_line] = start_of_rows(start.text, table.delimiter, *layout.first_row);
  bytes->skip(skipped);
  samples opened{format};
  for (const detail::column& each : layout.columns) {
    if (each.role == column_role::samples && format.channels == layout.channels) opened.columns.push_back(each.name);
  }
  opened.bytes = converted(bytes, row_parser(from, table.delimiter, std::move(layout), format.type, obeys, first_line));
  return opened;
}

}  // namespace sluice::io::detail
