#include "sluice/hdf5/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sluice/detail/decoding.hpp"
#include "stores/groups.hpp"
#include "stores/hdf5/array_set.hpp"
#include "stores/hdf5/attributes.hpp"
#include "stores/hdf5/detector.hpp"
#include "stores/hdf5/paths.hpp"
#include "stores/read_next.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5 {
namespace detail {
namespace {

/// Calls `take` with each value of a small array, such as a mask.
void for_each_number(array& of, const std::function<void(double)>& take) {
  constexpr std::uint64_t block_values = 1 << 20;
  if (io::is_complex(of.type)) fail(of.title, "is complex");
  std::vector<std::byte> block;
  std::vector<double> numbers;
  for (std::uint64_t first = 0, all = product_of(of.shape); first < all; first += block_values) {
    block.resize(std::min(block_values, all - first) * io::size_of(of.type));
    of.read_values(first, block);
    sluice::detail::decode_components(of.type, {}, block, numbers);
    std::ranges::for_each(numbers, take);
  }
}

/// Only the low 16 bits of a mask reject a pixel.
std::vector<bool> read_masks(const std::string& file_name, const detector& marks) {
  if (!marks.problem.empty()) throw error(marks.problem + "; --stored leaves out what the file marks");
  std::vector<bool> rejected;
  if (marks.masks.empty()) return rejected;
  const library_lock lock;
  array_set arrays(file_name);
  for (const std::string& path : marks.masks) {
    const std::shared_ptr<array> mask = arrays.open({path});
    rejected.resize(product_of(mask->shape));
    for_each_number(*mask, [pixel = rejected.begin()](double bits) mutable {
      if (bits != 0 && std::fmod(bits, 65536) != 0) *pixel = true;
      ++pixel;
    });
  }
  return rejected;
}

/// The bytes of an array.
class array_source final : public source {
 public:
  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return product_of(values->shape) * io::size_of(values->type);
  }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    read_bytes_at(*values, io::size_of(values->type), offset, into);
  }

  std::shared_ptr<array> values;

 private:
  std::uint64_t position_ = 0;
};

/// Gives the numbers as they are stored. Its constructor, `attribute_of` and `end_description` need the `library_lock`.
class dataset_reader final : public io::reader, stored_form {
 public:
  dataset_reader(const array_name& name, const io::read_options& options)
      : arrays_(name.file),
        part_(name.path.substr(std::min(name.path.find_first_not_of('/'), name.path.size()))),
        paths_(find_datasets(arrays_.files, name.path)),
        described_(arrays_.dataset_at(paths_.front())) {
    stored_.values = arrays_.open(paths_, options.column, options.axis.value_or(0));
    extents shape = stored_.values->shape;
    const std::size_t axis = io::detail::stream_axis(name.file, options, shape.size());
    if (axis != stored_.values->first_axis) move_first(axis, shape);
    check_shape(stored_.values->title, shape);
    format_ = {
        .type = stored_.values->type, .channels = std::max<std::size_t>(product_of(shape, 1), 1), .shape = shape};
    if (!options.column.empty()) part_ += ", field " + options.column;
    if (axis != 0) part_ += fmt::format(", axis {}", axis);
    if (options.stored) return;
    if (auto marks = axis + 2 < shape.size() ? find_detector(arrays_.files, paths_.front(), shape) : std::nullopt)
      format_.pixel_mask = std::bind_front(read_masks, arrays_.files.first()->path().string(), std::move(*marks));
    require_same_attributes();
  }

  /// Call it after the last `attribute_of`, and before any read: the library takes a cache's size only from the first
  /// to open a dataset.
  void end_description() { described_.reset(); }

  std::optional<attribute> attribute_of(const std::string& name) {
    const object& first = described_.value();
    if (name == "_ARRAY_DIMENSIONS") return attribute{.texts = axis_names(first)};
    if (name != "channel_conversion") return read_attribute(first, name);
    const std::string path = std::filesystem::path(paths_.front()).replace_filename(name);
    if (!paths_.front().ends_with("/data") || !arrays_.files.find(path)) return std::nullopt;
    const std::shared_ptr<array> factors = arrays_.open({path});
    if (product_of(factors->shape) > format_.channels) fail(factors->title, "has more factors than there are channels");
    attribute found{factors->type};
    for_each_number(*factors, [&](double each) { found.numbers.push_back(each); });
    return found;
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }
  [[nodiscard]] item_format carries() const override {
    item_format described = format_.items();
    described.name = arrays_.files.name();
    described.part = part_;
    return described;
  }
  [[nodiscard]] std::vector<std::string> files() const override {
    const library_lock lock;
    return arrays_.files.paths();
  }
  [[nodiscard]] std::vector<std::string> notices() const override { return arrays_.files.notices(); }
  [[nodiscard]] std::optional<std::uint64_t> size() const override { return stored_.size(); }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] stored_form* compressed_form() override { return this; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    if (const std::uint64_t all = size().value_or(0); offset > all || into.size() > all - offset)
      throw usage_error(printable(arrays_.files.name() + ": a read goes beyond its last sample"));
    transposed_ ? transposed_->read_at(offset, into) : stored_.read_at(offset, into);
  }

 private:
  [[nodiscard]] std::uint64_t bytes_read() const override { return arrays_.files.bytes_read; }
  [[nodiscard]] std::optional<frame_sizes> frames() const override {
    return transposed_ ? std::nullopt : stored_.values->frames;
  }
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override {
    return stored_.values->pack(offset, bytes);
  }

  /// For what has no grid of chunks to be read along an axis.
  void move_first(std::size_t axis, extents& shape) {
    const extents stored = shape;
    const auto moved = shape.begin() + static_cast<std::ptrdiff_t>(axis);
    std::rotate(shape.begin(), moved, moved + 1);
    if (product_of(stored) == product_of(stored, axis) || product_of(stored) == 0) return;  // No value moves.
    if (product_of(stored, axis) > INT32_MAX)
      fail(stored_.values->title, "has over 2^31 values from --axis on, which needs one dataset in chunks");
    transposed_ = io::open_reader(stored_, stored_.values->title,
                                  {.type = io::stored_type{stored_.values->type},
                                   .axis = 1,
                                   .shape = {stored[axis], product_of(stored, axis + 1)}});
  }

  void require_same_attributes() {
    const auto same = [](const attribute& one, const attribute& other) {
      return one.texts == other.texts &&
             std::ranges::equal(std::as_bytes(std::span(one.numbers)), std::as_bytes(std::span(other.numbers)));
    };
    const object& first = described_.value();
    for (const std::string& path : std::span(paths_).subspan(1)) {
      const object next = arrays_.dataset_at(path);
      for (const std::string name : value_attributes) {
        if (name == "offset" && !read_attribute(first, "conversion")) continue;
        if (same(read_attribute(first, name).value_or(attribute()), read_attribute(next, name).value_or(attribute())))
          continue;
        fail(next.title,
             fmt::format("has another {} than {}; read them one by one, or give --stored", name, paths_[0]));
      }
    }
  }

  array_set arrays_;
  std::string part_;
  std::vector<std::string> paths_;
  std::optional<object> described_;  // The first dataset. Opening it anew takes far longer than finding an attribute.
  array_source stored_;
  std::unique_ptr<io::reader> transposed_;
  io::stream_format format_;
  std::uint64_t position_ = 0;
};

}  // namespace
}  // namespace detail

bool is_hdf5(const std::string& name) {
  const std::string path = detail::split_name(name).file;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto text_at = [&](std::uint64_t offset, std::size_t bytes) {
    std::string text(bytes, '\0');
    return file.read_at(offset, std::as_writable_bytes(std::span(text))) == 0 ? text : "";
  };
  // The signature may follow a user block, whose size is a power of two. So does the first member of a tar archive.
  for (std::uint64_t offset = 0;; offset = std::max<std::uint64_t>(2 * offset, 512)) {
    const std::string found = text_at(offset, 8);
    if (found.empty()) return false;
    if (found == "\x89HDF\r\n\x1a\n") return offset == 0 || text_at(257, 5) != "ustar";
  }
}

std::unique_ptr<io::reader> open_reader(const std::string& name, const io::read_options& options) {
  const detail::library_lock lock;
  auto stored = std::make_unique<detail::dataset_reader>(detail::split_name(name), options);
  detail::dataset_reader& dataset = *stored;
  const detail::attributes of = std::bind_front(&detail::dataset_reader::attribute_of, &dataset);
  std::unique_ptr<io::reader> opened = with_conventions(std::move(stored), of, options);
  dataset.end_description();
  return opened;
}

}  // namespace sluice::hdf5
