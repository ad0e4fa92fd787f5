#include "io/csv/cells.hpp"

#include <algorithm>
#include <utility>

#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::size_t none = std::string_view::npos;

constexpr bool is_space(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// The length of the marker, if `line` is a comment.
std::size_t comment_marker(std::string_view line) {
  if (line.starts_with("//")) return 2;
  if (line.starts_with('%')) return 1;
  return line.starts_with('#') && !starts_with_error_value(line) ? 1 : 0;
}

/// True if a `#` after this much of a cell starts a comment, as it does after a number.
/// Old Windows programs write infinity as 1.#INF, which must not pass as 1.
bool comment_may_follow(std::string_view start) {
  return start.find_first_not_of("0123456789+-.,eE \t") == none && std::ranges::any_of(start, is_digit) &&
         !start.ends_with("1.");
}

class splitter {
 public:
  splitter(std::string_view text, char delimiter, bool complete)
      : text_(text), delimiter_(delimiter), complete_(complete) {}

  bool split(row& into) {
    into.cells.clear();
    into.comment = {};
    into.lines = 1;
    skip_padding();
    if (const std::size_t marker = comment_marker(text_.substr(at_))) {
      const std::size_t start = at_ + marker;
      skip_line();
      into.comment = text_.substr(start, at_ - start);
    }
    for (bool more = !at_line_end(); more;) {
      const std::string_view cell = quoted_cell(into.lines) ? quoted_ : plain_cell();
      if (into.cells.size() <= max_columns) into.cells.emplace_back(cell.data(), cell.size());
      more = next_cell();
    }
    // A CR at the very end may be half of a CRLF.
    if (!complete_ && (at_ == text_.size() || text_.substr(at_) == "\r")) return false;
    into.text = text_.substr(0, at_ + (text_.substr(at_).starts_with("\r\n") ? 2 : 1));
    return true;
  }

 private:
  [[nodiscard]] bool at_line_end() const { return at_ == text_.size() || is_line_end(text_[at_]); }
  [[nodiscard]] bool separates(char c) const { return c == delimiter_ || (delimiter_ == blanks && c == '\t'); }

  void skip_padding() {
    while (at_ < text_.size() && is_space(text_[at_]) && (delimiter_ != '\t' || text_[at_] == ' ')) ++at_;
  }

  void skip_line() {
    while (!at_line_end()) ++at_;
  }

  bool next_cell() {
    if (at_line_end()) return false;
    if (delimiter_ != blanks) ++at_;
    skip_padding();
    if (delimiter_ != blanks) return true;
    if (!at_line_end() && text_[at_] == '#' && comment_marker(text_.substr(at_)) > 0) skip_line();
    return !at_line_end();
  }

  std::string_view plain_cell() {
    const std::size_t start = at_;
    std::size_t end = start;
    bool may_be_comment = true;
    for (; end < text_.size(); ++end) {
      const char c = text_[end];
      if (c > ',' && c != delimiter_) continue;
      if (is_line_end(c) || separates(c)) break;
      if (c == '#' && std::exchange(may_be_comment, false) && comment_may_follow(text_.substr(start, end - start))) {
        skip_line();
        break;
      }
    }
    at_ = std::max(at_, end);
    return trimmed({text_.data() + start, end - start});
  }

  /// A quote that is not closed at the end of a cell is an ordinary character.
  bool quoted_cell(std::size_t& lines) {
    const std::size_t start = at_;
    if (at_line_end() || text_[start] != '"') return false;
    std::size_t close = text_.find('"', start + 1);
    while (close != none && text_.substr(close).starts_with("\"\"")) close = text_.find('"', close + 2);
    if (close == none) {
      if (!complete_) at_ = text_.size();
      return !complete_;
    }
    at_ = close + 1;
    if (delimiter_ != blanks) skip_padding();
    if (!at_line_end() && !separates(text_[at_])) {
      at_ = start;
      return false;
    }
    quoted_ = trimmed(text_.substr(start + 1, close - start - 1));
    lines += std::ranges::count(quoted_, '\n');
    return true;
  }

  std::string_view text_;
  char delimiter_;
  bool complete_;
  std::size_t at_ = 0;
  std::string_view quoted_;
};

}  // namespace

bool row::is_blank() const {
  if (cells.size() == 1) return false;  // "" is how a table of one column spells an empty cell
  return std::ranges::all_of(cells, &std::string_view::empty);
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool starts_with_error_value(std::string_view text) {
  const auto values = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return std::ranges::any_of(values, [&](const char* value) { return text.starts_with(value); });
}

bool split_row(std::string_view text, char delimiter, bool complete, row& into) {
  return !text.empty() && splitter(text, delimiter, complete).split(into);
}

}  // namespace sluice::io::detail
