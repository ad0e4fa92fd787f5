#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "sluice/stores/zarr.hpp"
#include "stores/conventions.hpp"
#include "stores/messages.hpp"
#include "stores/read_next.hpp"
#include "stores/zarr/chunk_files.hpp"
#include "stores/zarr/nodes.hpp"
#include "support/printable.hpp"
#include "support/stored_file.hpp"

namespace sluice::zarr {
namespace detail {
namespace {

/// An array's attributes, with the names of its axes among them.
json attributes_in(const node_place& place, const json& node) {
  if (is_file(place.folder / ".zattrs") && node["zarr_format"] == 2) {
    json found = load_json(place.title, place.folder / ".zattrs");
    // In this version xarray moves `_FillValue` to the metadata. Other writers that name axes leave a 0 there.
    const json fill = node.value("fill_value", json());
    if (found.contains("_ARRAY_DIMENSIONS") && fill.is_number() && fill != 0) found.emplace("_FillValue", fill);
    return found;
  }
  json found = node.contains("attributes") && node["attributes"].is_object() ? node["attributes"] : json::object();
  if (node.contains("dimension_names")) found["_ARRAY_DIMENSIONS"] = node["dimension_names"];
  return found;
}

std::optional<attribute> attribute_from(const json& attributes, const std::string& name) {
  if (!attributes.contains(name) || attributes[name].is_null()) return std::nullopt;
  attribute found;
  for (const json& each : attributes[name]) {  // A single value is a list of one.
    const std::string text = each.is_string() ? each.get<std::string>() : each.is_boolean() ? each.dump() : "";
    if (each.is_number()) {
      found.numbers.push_back(each.get<double>());
    } else if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
      found.numbers.push_back(std::stod(text));
    } else {
      found.texts.push_back(text);
    }
  }
  return found;
}

/// One array or more, joined along the stream's axis.
class array_reader final : public io::reader, stored_form {
 public:
  array_reader(const array_name& name, const io::read_options& options) {
    const std::vector<std::string> paths = find_arrays(name, notices_);
    for (const std::string& path : paths) append(node_place(name.file, path), options);
    format_.channels = std::max<std::uint64_t>(product_of(*format_.shape, 1), 1);
    if (!options.column.empty()) {
      throw usage_error(
          printable(name.file + ": has no named columns, so --column does not apply; add :PATH to its name"));
    }
    for (const auto& [hertz, key] :
         {std::pair(&format_.rate_hz, "sample_rate_hz"), std::pair(&format_.centre_hz, "centre_frequency_hz")}) {
      const std::optional<attribute> stated = attribute_from(attributes, key);
      if (stated && stated->numbers.size() == 1 && std::isfinite(stated->numbers[0])) *hertz = stated->numbers[0];
    }
    if (format_.rate_hz <= 0.0 || axis_ != 0) format_.rate_hz.reset();
    name_ = name.file;
    part_ = paths.front().substr(1) + (paths.size() > 1 ? " and on" : "");
    if (axis_ != 0) part_ += fmt::format(" along axis {}", axis_);
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }
  [[nodiscard]] item_format carries() const override {
    item_format described = format_.items();
    described.name = name_;
    described.part = part_;
    return described;
  }

  /// The metadata, and a sample of the chunks, which may be millions.
  [[nodiscard]] std::vector<std::string> files() const override {
    constexpr std::uint64_t most_samples = 32;
    std::vector<std::string> found = metadata_files_;
    for (const member& each : members_) {
      const std::uint64_t step = each.files->count() * members_.size() / most_samples + 1;
      for (std::uint64_t chunk = 0; chunk < each.files->count(); chunk += step) {
        const std::string path = each.files->path_of(chunk);
        if (path != found.back() && is_file(path)) found.push_back(path);
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<std::string> notices() const override {
    std::vector<std::string> all = notices_;
    if (std::ranges::any_of(members_, [](const member& each) { return each.files->lacks_chunks.load(); })) {
      all.push_back(printable(name_ + ": has chunks that are not stored, which read as its fill value"));
    }
    return all;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] stored_form* compressed_form() override { return this; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    for_each_member(offset, into.size(), [&](chunk_reader& values, std::uint64_t own_offset, std::size_t bytes) {
      read_bytes_at(values, size_of(format_.type), own_offset, into.first(bytes));
      into = into.subspan(bytes);
    });
  }

  json attributes;  ///< Of the first array.

 private:
  struct member {
    std::shared_ptr<chunk_files> files;
    std::unique_ptr<chunk_reader> values;
    std::uint64_t first_byte = 0;
    std::uint64_t bytes = 0;
  };

  void append(const node_place& place, const io::read_options& options) {
    const std::filesystem::path file = metadata_file(place.folder);
    if (file.empty()) fail(place.title, "is no Zarr array: it has no zarr.json or .zarray");
    const json node = load_json(place.title, file);
    array_metadata array = read_metadata(place.title, node);
    axis_ = array.chunks.axis = io::detail::stream_axis(place.title, options, array.shape.size());
    if (!has_at_most(array.shape, 0, most_values)) check_shape(place.title, array.shape);
    const auto files = std::make_shared<chunk_files>(place.title, place.folder, array);
    auto values = std::make_unique<chunk_reader>(files, array.chunks, place.title, "", buffers_);
    const extents shape = array.shape.empty() ? extents() : values->shape();
    const json stated = attributes_in(place, node);
    if (members_.empty()) {
      format_ = {.type = array.type, .shape = shape};
      attributes = stated;
    } else {
      extents& whole = *format_.shape;
      if (array.type != format_.type || shape.size() != whole.size() ||
          !std::equal(shape.begin() + 1, shape.end(), whole.begin() + 1)) {
        fail(place.title, fmt::format("has {} of {}, which cannot follow {} of {}", to_string(shape),
                                      io::name_of(array.type), to_string(whole), io::name_of(format_.type)));
      }
      for (const char* name : value_attributes) {
        if (options.stored || stated.value(name, json()) == attributes.value(name, json())) continue;
        fail(place.title, fmt::format("has another {} than the arrays before it; read each alone", name));
      }
      whole.front() += shape.front();
      check_shape(place.title, whole);
    }
    metadata_files_.push_back(file);
    if (is_file(place.folder / ".zattrs")) metadata_files_.push_back(place.folder / ".zattrs");
    members_.push_back({files, std::move(values), size_, product_of(shape) * size_of(array.type)});
    size_ += members_.back().bytes;
  }

  void for_each_member(std::uint64_t offset, std::size_t bytes,
                       const std::function<void(chunk_reader&, std::uint64_t, std::size_t)>& take) {
    if (offset > size_ || bytes > size_ - offset)
      throw usage_error(printable(name_ + ": a read goes beyond its last sample"));
    do {
      const member& of = *std::prev(std::ranges::upper_bound(members_, offset, {}, &member::first_byte));
      const std::size_t count = std::min<std::uint64_t>(bytes, of.first_byte + of.bytes - offset);
      take(*of.values, offset - of.first_byte, count);
      offset += count;
      bytes -= count;
    } while (bytes != 0);
  }

  [[nodiscard]] std::uint64_t bytes_read() const override {
    std::uint64_t bytes = 0;
    for (const member& each : members_) bytes += each.files->bytes_read;
    return bytes;
  }

  [[nodiscard]] std::optional<frame_sizes> frames() const override {
    std::vector<framed_part> parts;
    parts.reserve(members_.size());
    for (const member& each : members_) parts.push_back({each.values->frames(), each.bytes});
    return joined_sizes(parts);
  }

  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override {
    std::unique_ptr<packet> whole;
    // An empty stretch may lie in an empty array, which has no frames.
    for_each_member(bytes == 0 ? 0 : offset, bytes,
                    [&](chunk_reader& values, std::uint64_t own_offset, std::size_t count) {
                      std::unique_ptr<packet> next = values.pack(own_offset, count);
                      whole ? whole->append(std::move(next)) : void(whole = std::move(next));
                    });
    return whole;
  }

  std::string name_;
  std::string part_;
  std::size_t axis_ = 0;
  io::stream_format format_;
  buffer_pool buffers_;
  std::vector<member> members_;
  std::vector<std::string> metadata_files_;
  std::vector<std::string> notices_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace
}  // namespace detail

bool is_zarr(const std::string& name) {
  const std::filesystem::path folder = detail::split_name(name).file + "/";
  std::error_code ignored;
  return std::filesystem::is_directory(folder, ignored) &&
         (folder.parent_path().extension() == ".zarr" || !detail::metadata_file(folder).empty());
}

std::unique_ptr<io::reader> open_reader(const std::string& name, const io::read_options& options) {
  auto stored = std::make_unique<detail::array_reader>(detail::split_name(name), options);
  const nlohmann::json attributes = std::move(stored->attributes);
  return detail::with_conventions(std::move(stored), std::bind_front(detail::attribute_from, std::cref(attributes)),
                                  options);
}

}  // namespace sluice::zarr
