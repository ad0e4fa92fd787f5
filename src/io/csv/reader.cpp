#include <algorithm>

#include "io/csv/layout.hpp"
#include "io/formats.hpp"
#include "io/text.hpp"
#include "io/unicode.hpp"

namespace sluice::io::detail {
namespace {

using namespace std::literals;

class table_source final : public buffered_source {
 public:
  table_source(std::unique_ptr<input> text, char delimiter, table_layout layout, std::size_t first_line)
      : text_(std::move(text)), delimiter_(delimiter), layout_(std::move(layout)), line_(first_line) {
    const auto last = std::find_if(layout_.columns.rbegin(), layout_.columns.rend(),
                                   [](const column& each) { return each.role == column_role::samples; });
    cells_needed_ = layout_.columns.rend() - last;
  }

 private:
  bool produce(std::string& out, time_point deadline, const std::stop_token& stop) override {
    const std::size_t known = pending_.size() - (pending_.empty() ? 0 : 1);
    const bool more = append_some(*text_, pending_, deadline, stop);
    std::string_view rest = pending_;
    if (!more || rest.find_first_of("\r\n", known) != std::string_view::npos) {
      for (; split_row(rest, delimiter_, !more, row_); rest.remove_prefix(row_.text.size())) {
        if (!row_.is_blank()) {
          append_frame(out);
        } else if (!row_.cells.empty()) {
          ++bare_rows_;
        }
        line_ += row_.lines;
      }
    }
    if (rest.size() > max_line_bytes) fail(" is longer than 16 MiB, or opens a quote that is never closed");
    pending_.erase(0, pending_.size() - rest.size());
    if (!more && bare_rows_ > 0) text_->from().notice("passed over " + counted(bare_rows_, "row") + " of empty cells");
    return more;
  }

  void append_frame(std::string& out) const {
    const std::vector<column>& columns = layout_.columns;
    if (row_.cells.size() < cells_needed_) fail_width();
    for (std::size_t i = 0; i < row_.cells.size(); ++i) {
      const std::string_view cell = row_.cells[i];
      switch (i < columns.size() ? columns[i].role : column_role::margin) {
        case column_role::samples:
          if (layout_.is_complex) {
            append(out, parse_complex(cell, columns[i].mark), i);
          } else {
            append(out, parse_number(cell, columns[i].mark), i);
          }
          break;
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

  template <class Number>
  void append(std::string& out, const std::optional<Number>& value, std::size_t index) const {
    if (!value)
      fail_cell(index, kind_of(row_.cells[index]) == cell_kind::number ? " is not written like the other numbers"
                                                                       : " is not a number");
    out.append(reinterpret_cast<const char*>(&*value), sizeof(Number));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    text_->from().fail("line " + std::to_string(line_) + cause);
  }

  [[noreturn]] void fail_cell(std::size_t index, const char* cause) const {
    fail(", " + describe(layout_.columns, index) + ": " + excerpt(row_.cells[index]) + cause);
  }

  [[noreturn]] void fail_width() const {
    fail(" has " + counted(row_.cells.size(), "cell") + ", but the table has " +
         counted(layout_.columns.size(), "column") + ": " + excerpt(row_.first_line()));
  }

  std::unique_ptr<input> text_;
  char delimiter_;
  table_layout layout_;
  std::size_t cells_needed_ = 0;
  std::string pending_;
  row row_;
  std::uint64_t line_;
  std::uint64_t bare_rows_ = 0;
};

struct table_start {
  std::string_view text;
  bool complete = false;
  preview table;
  bool is_binary = false;
};

/// Looks at enough rows to tell the layout. A slow pipe gets a moment to send more once it has sent numbers.
table_start look_ahead(input& text, std::size_t columns) {
  constexpr std::size_t enough_rows = 8;
  for (std::size_t wanted = 64 << 10;;) {
    const auto deadline = text.size() ? source::time_point::max() : std::chrono::steady_clock::now() + 500ms;
    const std::string_view start = text.peek(wanted, deadline);
    if (start.find('\0') != std::string_view::npos) return {.is_binary = true};
    const bool complete = text.exhausted() && start.size() < wanted;
    table_start seen{start, complete, preview_of(start, complete, columns)};
    const bool paused = start.size() < wanted;
    const bool past_any_title = seen.table.rows.size() >= (wanted < (1 << 20) ? max_preview_rows : enough_rows);
    if (complete || seen.table.rows_with_numbers >= (paused ? 1 : enough_rows) || past_any_title ||
        wanted >= max_line_bytes) {
      return seen;
    }
    if (paused) {
      text.peek(start.size() + 1);
    } else {
      wanted *= 4;
    }
  }
}

}  // namespace

samples open_csv(std::unique_ptr<input> bytes, const std::string& column, const read_options& options,
                 bool named_as_text) {
  origin& from = bytes->from();
  bytes = as_utf8(std::move(bytes));
  const table_start start = look_ahead(*bytes, column.empty() ? options.channels.value_or(options.iq ? 2 : 0) : 0);
  const preview& table = start.table;
  if (!named_as_text && (start.is_binary || table.rows_with_numbers == 0)) from.refuse(type_is_missing);
  if (start.is_binary) from.fail("holds binary data, not text");
  if (table.rows_with_numbers == 0) {
    const auto filled = std::ranges::count_if(table.rows, [](const row& each) { return !each.cells.empty(); });
    if (filled == 0 && !start.complete) from.fail("has no row in its first 16 MiB, the limit of a line");
    if (filled > 1 || !start.complete || (filled == 1 && table.rows.front().has(cell_kind::garbled))) {
      const auto last =
          std::find_if(table.rows.rbegin(), table.rows.rend(), [](const row& r) { return !r.cells.empty(); });
      from.fail("has no numbers, only the likes of " + excerpt(last->cells.back()) + " in line " +
                std::to_string(last->line) + ", column " + std::to_string(last->cells.size()));
    }
    from.notice("has no rows of numbers");
    bytes->skip(start.text.size());
    return {{.type = sample_type::f64, .shape = shape_of(0, 1)}, std::move(bytes)};
  }

  table_layout layout = find_layout(from, table, column);
  if (table.commas_may_be_decimal && !options.channels && !options.iq && column.empty()) {
    from.notice("is read as two columns of whole numbers; if its commas mark decimals, give --channels 1");
  }
  if (table.commas_may_part_cells) {
    from.notice("is read as one column with decimal commas; if they part two columns, give --channels 2");
  }
  stream_format format{.type = layout.is_complex ? sample_type::cf64 : sample_type::f64, .channels = layout.channels};
  // A lone row is a list of samples, as it is for numpy.loadtxt.
  if (layout.single_row && start.complete && options.channels.value_or(1) == 1 && !options.iq) format.channels = 1;
  const std::size_t first_line = layout.first_row->line;
  bytes->skip(layout.first_row->text.data() - start.text.data());
  return {format, std::make_unique<table_source>(std::move(bytes), table.delimiter, std::move(layout), first_line)};
}

}  // namespace sluice::io::detail
