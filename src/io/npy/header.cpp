#include "io/npy/header.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/bytes/endian.hpp"
#include "io/text.hpp"
#include "support/transcoder.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 1 << 20;
constexpr std::size_t max_record_bytes = 64 << 20;
constexpr std::size_t max_name_bytes = 1024;
constexpr int max_record_depth = 32;

/// A parser for the Python dictionary of the header.
class header_parser {
 public:
  header_parser(const origin& from, std::string_view text) : from_(from), rest_(text) {}

  npy_header parse() {
    bool has_order = false;
    bool has_shape = false;
    bool has_descr = false;
    sequence('{', '}', [&] {
      const std::string key = string();
      expect(":");
      if (key == "descr" && !std::exchange(has_descr, true)) {
        header_.is_record = next_is('[');
        field("", 0);
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        header_.fortran_order = accept("True");
        if (!header_.fortran_order) expect("False");
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        header_.shape = shape();
      } else {
        from_.fail("its header has the unknown or repeated key {}", excerpt(key));
      }
    });
    if (!has_descr || !has_order || !has_shape) from_.fail("its header lacks descr, fortran_order or shape");
    header_.data_bytes = product(header_.element_bytes, header_.shape);
    return std::move(header_);
  }

 private:
  /// Parses a type, and inside a record the shape that may follow it.
  void field(const std::string& name, int depth) {
    if (depth > max_record_depth || name.size() > max_name_bytes) from_.fail("its records are nested too deeply");
    const std::size_t first = header_.fields.size();
    const std::uint64_t offset = header_.element_bytes;
    const bool nested = next_is('[');
    if (nested) {
      sequence('[', ']', [&] { record_entry(name.empty() ? "" : name + ".", depth + 1); });
    } else {
      header_.fields.push_back(plain_field(name, string()));
      header_.element_bytes += header_.fields.back().bytes;
    }
    if (depth > 0 && accept(",") && !next_is(')')) {
      const std::vector<std::uint64_t> lengths = shape();
      const std::uint64_t bytes = product(header_.element_bytes - offset, lengths);
      if (nested) {
        header_.fields.resize(first);
        header_.fields.push_back({.name = name, .descr = "an array of records"});
      }
      header_.fields.back().shape = lengths;
      header_.fields.back().bytes = bytes;
      header_.element_bytes = offset + bytes;
    }
    if (header_.element_bytes > max_record_bytes) from_.fail("one of its elements is larger than 64 MiB");
  }

  void record_entry(const std::string& prefix, int depth) {
    expect("(");
    std::string name;
    if (next_is('(')) {
      sequence('(', ')', [&] { name = string(); });  // a title, then the name
    } else {
      name = string();
    }
    expect(",");
    const std::size_t before = header_.fields.size();
    field(prefix + name, depth);
    if (name.empty()) header_.fields.resize(before);  // padding
    accept(",");
    expect(")");
  }

  [[nodiscard]] npy_field plain_field(const std::string& name, const std::string& descr) const {
    std::string_view code = descr;
    const std::endian order = code.starts_with('>') ? std::endian::big : std::endian::little;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) from_.fail("holds pickled Python objects, which are never loaded; save numbers instead");
    std::uint32_t size = 0;
    if (code.empty() || std::from_chars(code.data() + 1, code.data() + code.size(), size).ec != std::errc{}) {
      from_.fail("has the unknown type {}", excerpt(descr));
    }
    const char kind = code[0];
    npy_field result{.name = name,
                     .descr = excerpt(descr),
                     .long_double = (code == "f16" || code == "c32") && sizeof(long double) == 16,
                     .offset = header_.element_bytes,
                     .bytes = std::uint64_t{size} * (kind == 'U' ? 4 : 1)};
    const std::string bits = std::to_string(result.long_double ? 64 : result.bytes * (kind == 'c' ? 4 : 8));
    if (code == "b1") result.stored = stored_type{sample_type::boolean};
    if (kind == 'i' || kind == 'u' || kind == 'f') result.stored = parse_type(kind + bits);
    if (kind == 'c') result.stored = parse_type("cf" + bits);
    if (result.stored) result.stored->byte_order = order;
    return result;
  }

  std::vector<std::uint64_t> shape() {
    std::vector<std::uint64_t> lengths;
    const auto length = [&] {
      const std::string_view digits = next();
      const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), lengths.emplace_back());
      if (status != std::errc{}) reject("a length");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2
      if (lengths.size() > max_dimensions) from_.fail("has more than {} dimensions", max_dimensions);
    };
    if (next_is('(')) {
      sequence('(', ')', length);
    } else {
      length();
    }
    return lengths;
  }

  /// Bounds the other lengths even where one is zero, as they still multiply to the channels.
  [[nodiscard]] std::uint64_t product(std::uint64_t bytes, const std::vector<std::uint64_t>& lengths) const {
    std::uint64_t bound = std::max<std::uint64_t>(bytes, 1);
    for (const std::uint64_t length : lengths) {
      if (length > (std::uint64_t{1} << 62) / bound) from_.fail("its header promises more bytes than a file can hold");
      bound *= std::max<std::uint64_t>(length, 1);
      bytes *= length;
    }
    return bytes;
  }

  std::string string() {
    accept("u");  // Python 2
    const char quote = next_is('"') ? '"' : '\'';
    expect({&quote, 1});
    std::string text;
    for (; !rest_.empty() && rest_[0] != quote; rest_.remove_prefix(1)) {
      if (rest_[0] == '\\' && rest_.size() > 1) rest_.remove_prefix(1);
      text += rest_[0];
    }
    expect({&quote, 1});
    return text;
  }

  template <class Item>
  void sequence(char open, char close, Item item) {
    expect({&open, 1});
    while (!next_is(close)) {
      item();
      if (!accept(",")) break;
    }
    expect({&close, 1});
  }

  std::string_view next() { return rest_ = rest_.substr(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool next_is(char c) { return next().starts_with(c); }

  bool accept(std::string_view token) {
    const bool found = next().starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(excerpt(token));
  }

  [[noreturn]] void reject(const std::string& expected) const {
    from_.fail("its npy header is damaged: expected {} at {}", expected, excerpt(rest_.substr(0, 20)));
  }

  const origin& from_;
  std::string_view rest_;
  npy_header header_;
};

}  // namespace

npy_header read_npy_header(input& bytes) {
  const origin& from = bytes.from();
  const unsigned version = load<std::uint8_t>(bytes.peek_header(8), 6);
  if (version < 1 || version > 3) from.fail("has npy version {}; 1 to 3 can be read", version);
  const std::size_t start = version == 1 ? 10 : 12;
  const std::size_t length = load<std::uint32_t>(bytes.peek_header(start), 8);
  if (length > max_header_bytes) from.fail("its header of {} bytes is larger than 1 MiB", length);
  npy_header header = header_parser(from, bytes.peek_header(start + length).substr(start)).parse();
  bytes.skip(start + length);
  if (version == 3 || !header.is_record) return header;
  transcoder latin1("ISO-8859-1", "UTF-8");
  for (npy_field& each : header.fields) {
    std::string_view name = each.name;
    each.name = latin1.take(name);
  }
  return header;
}

std::string make_npy_header(sample_type type, const std::vector<std::uint64_t>& shape) {
  const char kind = is_complex(type) ? 'c' : name_of(type)[0];
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(type) == 1 ? '|' : '<',
                  kind, size_of(type), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const std::string leading = shape.empty() ? "" : std::to_string(shape[0]) + ",";
  constexpr std::size_t longest_leading = 22;
  constexpr std::size_t start = 10;
  const std::size_t padded = (start + text.size() - leading.size() + longest_leading + 64) / 64 * 64 - start;
  text.resize(padded - 1, ' ');
  return std::string(npy_magic) + bytes_of<std::uint16_t>(1) + bytes_of<std::uint16_t>(padded) + text + '\n';
}

}  // namespace sluice::io::detail
