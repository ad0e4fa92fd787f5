#include "sluice/hdf5/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "stores/groups.hpp"
#include "stores/hdf5/paths.hpp"
#include "stores/hdf5/series.hpp"
#include "stores/packet.hpp"
#include "stores/read_next.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::hdf5 {
namespace detail {
namespace {

class dataset_reader final : public io::reader, stored_form {
 public:
  dataset_reader(const array_name& name, const io::read_options& options)
      : part_(name.path.substr(std::min(name.path.find_first_not_of('/'), name.path.size()))),
        files_(name.file),
        values_(files_, find_datasets(files_, name.path)),
        size_(product_of(values_.shape()) * io::size_of(values_.type())),
        format_{.type = values_.type(), .shape = values_.shape(), .rate_hz = options.rate_hz} {
    format_.channels = std::max<std::size_t>(product_of(values_.shape(), 1), 1);
    check(options);
    paths_ = files_.paths();
    if (options.iq && !io::is_complex(format_.type)) pair_channels();
    if (values_.frames()) frames_ = sizes_of(*values_.frames(), &values_);
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }
  [[nodiscard]] item_format carries() const override {
    item_format described = format_.items();
    described.name = files_.path();
    described.part = part_;
    return described;
  }
  [[nodiscard]] std::vector<std::string> files() const override { return paths_; }
  [[nodiscard]] std::vector<std::string> notices() const override { return files_.notices(); }
  [[nodiscard]] std::optional<uint64_t> size() const override { return size_; }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] stored_form* compressed_form() override { return this; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }

  void read_at(uint64_t offset, std::span<std::byte> into) override {
    if (offset > size_ || into.size() > size_ - offset) refuse("a read goes beyond its last sample");
    read_bytes_at(values_, io::size_of(values_.type()), offset, into);
  }

 private:
  [[nodiscard]] uint64_t bytes_read() const override { return files_.bytes_read; }
  [[nodiscard]] std::optional<frame_sizes> frames() const override { return frames_; }
  [[nodiscard]] std::unique_ptr<packet> pack(uint64_t offset, std::size_t bytes) override {
    const std::shared_ptr<frame_store> borrowed(std::shared_ptr<void>(), &values_);
    return pack_frames(borrowed, *values_.frames(), offset, bytes);
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw usage_error(printable(files_.path() + ": " + reason));
  }

  void check(const io::read_options& options) {
    if (options.rate_hz && !(*options.rate_hz > 0 && std::isfinite(*options.rate_hz))) {
      refuse(fmt::format("--rate must be above 0, not {}", *options.rate_hz));
    }
    if (options.channels && *options.channels != format_.channels) {
      refuse(fmt::format("has {}, not the {} of --channels", counted(format_.channels, "channel"), *options.channels));
    }
    if (!options.column.empty()) refuse("has no named columns, so --column does not apply; add :PATH to its name");
    if (options.type && options.type->type != format_.type) {
      files_.notice(files_.path(),
                    fmt::format("is read as its own type, {}; --type is for raw samples", io::name_of(format_.type)));
    }
    if (options.skip_bytes != 0) files_.notice(files_.path(), "has a header of its own, so --skip does not apply");
  }

  void pair_channels() {
    const io::sample_type paired = sluice::detail::complex_of(format_.type);
    if (paired == io::sample_type::opaque)
      refuse(fmt::format("--iq cannot pair samples of type {}", io::name_of(format_.type)));
    extents& shape = *format_.shape;
    const std::size_t last = shape.size() > 1 ? shape.back() : 1;
    if (last % 2 != 0 || last == 0) refuse("--iq needs pairs of channels, but it has " + counted(last, "channel"));
    format_.type = paired;
    format_.channels = std::max<std::size_t>(format_.channels / 2, 1);
    shape.back() /= 2;
    if (shape.back() == 1) shape.pop_back();
  }

  std::string part_;
  file_set files_;
  series values_;
  std::vector<std::string> paths_;
  uint64_t size_;
  io::stream_format format_;
  std::optional<frame_sizes> frames_;
  uint64_t position_ = 0;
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
  return std::make_unique<detail::dataset_reader>(detail::split_name(name), options);
}

}  // namespace sluice::hdf5
