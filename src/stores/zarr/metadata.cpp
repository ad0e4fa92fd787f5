#include "stores/zarr/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "sluice/detail/decoding.hpp"
#include "stores/messages.hpp"
#include "support/printable.hpp"

namespace sluice::zarr::detail {
namespace {

constexpr std::size_t most_json_depth = 100;
constexpr std::size_t most_codecs = 16;
constexpr std::uint64_t most_shard_entries = std::uint64_t{1} << 24U;

struct type_name {
  element_type type;
  std::string_view in_v3;
  std::string_view in_v2;
};

constexpr std::array<type_name, 14> type_names{{{element_type::boolean, "bool", "b1"},
                                                {element_type::i8, "int8", "i1"},
                                                {element_type::u8, "uint8", "u1"},
                                                {element_type::i16, "int16", "i2"},
                                                {element_type::u16, "uint16", "u2"},
                                                {element_type::i32, "int32", "i4"},
                                                {element_type::u32, "uint32", "u4"},
                                                {element_type::i64, "int64", "i8"},
                                                {element_type::u64, "uint64", "u8"},
                                                {element_type::f16, "float16", "f2"},
                                                {element_type::f32, "float32", "f4"},
                                                {element_type::f64, "float64", "f8"},
                                                {element_type::cf32, "complex64", "c8"},
                                                {element_type::cf64, "complex128", "c16"}}};

std::string shown(const json& value) {
  return printable(value.is_string() ? value.get<std::string>() : value.dump(), 80);
}

/// Reads the fields of one node.
class node_reader {
 public:
  node_reader(const std::string& title, const json& node) : title_(title), node_(node) {
    const json& version = field(node, "zarr_format");
    if (version != 2 && version != 3) refuse(fmt::format("is of version {} of Zarr", shown(version)));
    is_v2_ = version == 2;
  }

  [[nodiscard]] bool is_array() const {
    return is_v2_ ? node_.contains("shape") : field(node_, "node_type") == "array";
  }
  [[nodiscard]] const json& stated_type() const { return field(node_, is_v2_ ? "dtype" : "data_type"); }
  [[nodiscard]] extents shape() const { return sizes(node_, "shape"); }

  [[nodiscard]] std::optional<element_type> type() const {
    const json& stated = stated_type();
    std::string name = stated.is_string() ? stated.get<std::string>() : "";
    if (is_v2_) name = name.find_first_of("<>|") == 0 ? name.substr(1) : "";
    const auto* const found = std::ranges::find(type_names, name, is_v2_ ? &type_name::in_v2 : &type_name::in_v3);
    return found == type_names.end() ? std::nullopt : std::optional(found->type);
  }

  array_metadata read() {
    require(is_array(), "node_type");
    if (!type()) refuse(fmt::format("holds values of type {}", shown(stated_type())));
    array_.type = *type();
    array_.shape = shape();
    array_.chunks.shape = array_.shape;
    array_.chunks.value_bytes = size_of(array_.type);
    array_.chunks.order.resize(array_.shape.size());
    std::iota(array_.chunks.order.begin(), array_.chunks.order.end(), 0);
    is_v2_ ? read_v2() : read_v3();
    read_fill_value(optional_field(node_, "fill_value"));
    if (array_.shape.empty()) {
      array_.chunks.shape = array_.chunks.chunk = array_.file_shape = {1};
      array_.chunks.order = {0};
      for (shard_format& each : array_.shards) each.inner = {1}, each.order = {0};
    }
    return array_;
  }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    fail(title_,
         what + ", which sluice does not read; open it with zarr-python, and give that array to the Python package");
  }
  void require(bool holds, std::string_view name) const {
    if (!holds) fail(title_, fmt::format("is damaged: its metadata has no valid '{}'", name));
  }

  static const json& optional_field(const json& object, const char* name) {
    static const json nothing;
    return object.is_object() && object.contains(name) ? object[name] : nothing;
  }
  const json& field(const json& object, const char* name) const {
    require(!optional_field(object, name).is_null(), name);
    return object[name];
  }
  /// Whether the field is `one` rather than `usual`, which it is if it is absent.
  bool is(const json& object, const char* name, const char* one, const char* usual) const {
    const json& value = optional_field(object, name);
    require(value.is_null() || value == one || value == usual, name);
    return value == one;
  }
  /// An extension is its name, or an object with that and a configuration.
  [[nodiscard]] std::string name_of(const json& extension, const char* name_field = "name") const {
    const json& name = extension.is_string() ? extension : field(extension, name_field);
    require(name.is_string(), name_field);
    return name.get<std::string>();
  }

  extents sizes(const json& object, const char* name) const {
    const json& list = field(object, name);
    require(list.is_array() && std::ranges::all_of(list, &json::is_number_unsigned), name);
    if (list.size() > most_axes) fail(title_, fmt::format("has {} dimensions; the most is {}", list.size(), most_axes));
    return list.get<extents>();
  }
  extents chunk_shape(const json& object, const char* name) const {
    extents chunk = sizes(object, name);
    require(chunk.size() == array_.shape.size(), name);
    // The chunks of an empty array may be empty too.
    if (std::ranges::count(array_.shape, 0) != 0) std::ranges::replace(chunk, 0, 1);
    require(std::ranges::count(chunk, 0) == 0 && has_at_most(chunk, 0, most_values), name);
    return chunk;
  }

  void set_byte_order(bool is_big) {
    if (is_big) array_.chunks.swapped_bytes = size_of(component_of(array_.type));
  }

  /// One from bytes to bytes.
  void add_filter(const std::string& name, const json& settings) {
    using enum filter::kind;
    constexpr std::array<std::pair<std::string_view, filter::kind>, 8> known{{{"blosc", blosc},
                                                                              {"zstd", zstd},
                                                                              {"gzip", gzip},
                                                                              {"zlib", zlib},
                                                                              {"lz4", sized_lz4},
                                                                              {"shuffle", shuffle},
                                                                              {"crc32c", crc32c},
                                                                              {"fletcher32", fletcher32}}};
    const auto* const found = std::ranges::find(known, name, &decltype(known)::value_type::first);
    if (found == known.end() || optional_field(settings, "location") == "start") {
      refuse(fmt::format("needs the codec '{}'", printable(name, 80)));
    }
    filter added{found->second};
    if (added.what == shuffle) {
      const json& size = optional_field(settings, "elementsize");
      require(size.is_null() || (size.is_number_unsigned() && size <= 1U << 20U), "elementsize");
      added.value_bytes = size.is_null() ? 4 : std::max(size.get<unsigned>(), 1U);
    }
    require(array_.chunks.filters.size() < most_codecs, "codecs");
    array_.chunks.filters.push_back(added);
  }

  void read_v2() {
    array_.file_shape = array_.chunks.chunk = chunk_shape(node_, "chunks");
    set_byte_order(stated_type().get<std::string>().starts_with('>'));
    if (is(node_, "order", "F", "C")) std::ranges::reverse(array_.chunks.order);
    if (is(node_, "dimension_separator", "/", ".")) array_.key_separator = '/';
    const json& filters = optional_field(node_, "filters");
    require(filters.is_null() || filters.is_array(), "filters");
    for (const json& each : filters) {
      if (name_of(each, "id") != "bitround") add_filter(name_of(each, "id"), each);  // Rounding needs no undoing.
    }
    if (const json& last = optional_field(node_, "compressor"); !last.is_null()) add_filter(name_of(last, "id"), last);
  }

  void read_v3() {
    constexpr std::array<std::string_view, 11> fields{
        "zarr_format", "node_type",  "shape",      "data_type",       "chunk_grid",          "chunk_key_encoding",
        "codecs",      "fill_value", "attributes", "dimension_names", "storage_transformers"};
    for (const auto& each : node_.items()) {
      if (std::ranges::count(fields, each.key()) != 0 || optional_field(each.value(), "must_understand") == false)
        continue;
      refuse(fmt::format("has the extension '{}'", printable(each.key(), 80)));
    }
    if (!optional_field(node_, "storage_transformers").empty()) refuse("has a storage transformer");
    const json& grid = field(node_, "chunk_grid");
    if (name_of(grid) != "regular") refuse(fmt::format("has a grid of the kind '{}'", printable(name_of(grid), 80)));
    array_.file_shape = array_.chunks.chunk = chunk_shape(field(grid, "configuration"), "chunk_shape");

    const json& keys = field(node_, "chunk_key_encoding");
    const json& settings = optional_field(keys, "configuration");
    if (name_of(keys) == "default") {
      array_.key_prefix = "c";
      array_.key_separator = is(settings, "separator", ".", "/") ? '.' : '/';
    } else if (name_of(keys) == "v2") {
      array_.key_separator = is(settings, "separator", "/", ".") ? '/' : '.';
    } else {
      refuse(fmt::format("has keys of the kind '{}'", printable(name_of(keys), 80)));
    }
    read_codecs(field(node_, "codecs"));
  }

  void read_codecs(const json& codecs) {
    require(codecs.is_array(), "codecs");
    bool has_bytes = false;
    for (const json& each : codecs) {
      std::string name = name_of(each);
      if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
      const json& settings = optional_field(each, "configuration");
      if (has_bytes) {
        add_filter(name, settings);
      } else if (name == "transpose") {
        transpose(sizes(settings, "order"));
      } else if (name == "bytes") {
        require(size_of(array_.type) == 1 || !optional_field(settings, "endian").is_null(), "endian");
        set_byte_order(is(settings, "endian", "big", "little"));
        has_bytes = true;
      } else if (name == "sharding_indexed") {
        if (&each != &codecs.back()) refuse("has a codec for whole shards");
        return read_shard(settings);
      } else if (name != "bitround") {
        refuse(fmt::format("needs the codec '{}'", printable(name, 80)));
      }
    }
    require(has_bytes, "codecs");
  }

  void transpose(extents order) {
    require(std::ranges::is_permutation(order, array_.chunks.order), "order");
    for (std::uint64_t& axis : order) axis = array_.chunks.order[axis];
    array_.chunks.order = order;
  }

  void read_shard(const json& settings) {
    const extents stored = chunk_shape(settings, "chunk_shape");
    shard_format shard{.inner = stored, .order = array_.chunks.order, .entries = 1};
    for (std::size_t index = 0; index < stored.size(); ++index) {
      const std::uint64_t axis = shard.order[index];
      require(array_.chunks.chunk[axis] % stored[index] == 0, "chunk_shape");
      shard.inner[axis] = stored[index];
      shard.entries *= array_.chunks.chunk[axis] / stored[index];
    }
    if (shard.entries > most_shard_entries) {
      fail(title_, fmt::format("has shards of {} chunks; the most is 2^24", shard.entries));
    }
    shard.index_is_first = is(settings, "index_location", "start", "end");
    const json& codecs = field(settings, "index_codecs");
    require(codecs.is_array() && !codecs.empty(), "index_codecs");
    shard.index_has_checksum = name_of(codecs.back()) == "crc32c";
    if (name_of(codecs.front()) != "bytes" || codecs.size() != (shard.index_has_checksum ? 2 : 1)) {
      refuse("has other codecs than bytes and crc32c for the index of a shard");
    }
    shard.index_is_swapped = is(optional_field(codecs.front(), "configuration"), "endian", "big", "little");
    array_.chunks.chunk = shard.inner;
    array_.shards.push_back(shard);
    read_codecs(field(settings, "codecs"));
  }

  void read_real(const json& value, std::byte* to) const {
    const element_type type = component_of(array_.type);
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    std::uint64_t bits = 0;
    if (text.starts_with("0x")) {
      const auto [end, failure] = std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
      require(failure == std::errc() && end == text.data() + 2 + 2 * size_of(type), "fill_value");
    } else if (is_floating(type)) {
      require(value.is_number() || text == "NaN" || text == "Infinity" || text == "-Infinity", "fill_value");
      const double number = value.is_number() ? value.get<double>()
                            : text == "NaN"   ? NAN
                            : text[0] == '-'  ? -INFINITY
                                              : INFINITY;
      return sluice::detail::decode({element_type::f64, type}, std::as_bytes(std::span(&number, 1)), to);
    } else if (value.is_boolean()) {
      bits = value.get<bool>() ? 1 : 0;
    } else {
      bits = integer_of(value, type);
    }
    std::memcpy(to, &bits, size_of(type));
  }

  [[nodiscard]] std::uint64_t integer_of(const json& value, element_type type) const {
    require(value.is_number(), "fill_value");
    const auto number = value.get<double>();
    require(value.is_number_integer() || (number == std::trunc(number) && std::abs(number) <= 0x1p53), "fill_value");
    const auto bits = value.is_number_unsigned() ? value.get<std::uint64_t>() : value.get<std::int64_t>();
    const bool is_signed = type != element_type::boolean && !sluice::detail::is_unsigned(type);
    const unsigned width = type == element_type::boolean ? 1 : 8 * size_of(type) - (is_signed ? 1 : 0);
    require(number < 0 ? is_signed && ~bits >> width == 0 : width == 64 || bits >> width == 0, "fill_value");
    return bits;
  }

  void read_fill_value(const json& value) {
    if (value.is_null()) return;
    if (!is_complex(array_.type) || !value.is_array()) return read_real(value, array_.fill_value.data());
    require(value.size() == 2, "fill_value");
    read_real(value[0], array_.fill_value.data());
    read_real(value[1], array_.fill_value.data() + size_of(array_.type) / 2);
  }

  const std::string& title_;
  const json& node_;
  bool is_v2_ = false;
  array_metadata array_;
};

}  // namespace

std::string array_metadata::key_of(const coordinates& file) const {
  std::string key = key_prefix;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!key.empty()) key += key_separator;
    key += std::to_string(file[axis]);
  }
  return key.empty() ? "0" : key;
}

json parse_json(const std::string& title, std::string_view text) {
  std::string strict;
  std::size_t depth = 0;
  for (bool is_quoted = false; !text.empty();) {
    std::size_t count = is_quoted && text[0] == '\\' ? 2 : 1;
    bool is_bare = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_quoted && text.starts_with(word)) is_bare = true, count = word.size();
    }
    if (text[0] == '"') is_quoted = !is_quoted;
    if (!is_quoted && (text[0] == ']' || text[0] == '}') && depth != 0) --depth;
    if (!is_quoted && (text[0] == '[' || text[0] == '{') && ++depth > most_json_depth) {
      fail(title, fmt::format("its metadata is nested over {} deep", most_json_depth));
    }
    strict.append(is_bare ? 1 : 0, '"').append(text.substr(0, count)).append(is_bare ? 1 : 0, '"');
    text.remove_prefix(std::min(count, text.size()));
  }
  json parsed = json::parse(strict, nullptr, false);
  if (!parsed.is_object()) fail(title, "is damaged: its metadata is not a JSON object");
  return parsed;
}

std::optional<extents> shape_of_numbers(const std::string& title, const json& node) {
  const node_reader fields(title, node);
  return fields.is_array() && fields.type() ? std::optional(fields.shape()) : std::nullopt;
}

array_metadata read_metadata(const std::string& title, const json& node) { return node_reader(title, node).read(); }

std::string write_metadata(const io::stream_format& stored, const extents& chunk, chunk_codec codec) {
  const auto extension = [](const char* name, const json& settings) {
    return json{{"name", name}, {"configuration", settings}};
  };
  json codecs = json::array({extension("bytes", {{"endian", "little"}})});
  if (codec == chunk_codec::zstd) codecs.push_back(extension("zstd", {{"level", zstd_level}, {"checksum", false}}));
  if (codec == chunk_codec::gzip) codecs.push_back(extension("gzip", {{"level", gzip_level}}));
  if (codec == chunk_codec::blosc_lz4) {
    codecs.push_back(extension("blosc", {{"cname", "lz4"},
                                         {"clevel", blosc_level},
                                         {"shuffle", "bitshuffle"},
                                         {"typesize", size_of(stored.type)},
                                         {"blocksize", 0}}));
  }
  json attributes = json::object();
  if (stored.rate_hz) attributes["sample_rate_hz"] = *stored.rate_hz;
  if (stored.centre_hz) attributes["centre_frequency_hz"] = *stored.centre_hz;
  const json zero = stored.type == element_type::boolean ? json(false) : is_floating(stored.type) ? json(0.0) : json(0);
  const json node{{"zarr_format", 3},
                  {"node_type", "array"},
                  {"shape", *stored.shape},
                  {"data_type", std::ranges::find(type_names, stored.type, &type_name::type)->in_v3},
                  {"chunk_grid", extension("regular", {{"chunk_shape", chunk}})},
                  {"chunk_key_encoding", extension("default", {{"separator", "."}})},
                  {"fill_value", is_complex(stored.type) ? json::array({zero, zero}) : zero},
                  {"codecs", codecs},
                  {"attributes", attributes}};
  return node.dump(2) + "\n";
}

}  // namespace sluice::zarr::detail
