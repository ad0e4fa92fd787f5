#include "sluice/io/reader.hpp"

#include <algorithm>
#include <cmath>

#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io {
namespace detail {
namespace {

void check(const origin& from, const read_options& options) {
  if (options.channels && (*options.channels == 0 || *options.channels > max_channels)) {
    from.refuse("--channels must be from 1 to {}, not {}", max_channels, *options.channels);
  }
  if (options.rate_hz && !(*options.rate_hz > 0 && std::isfinite(*options.rate_hz))) {
    from.refuse("--rate must be above 0, not {}", *options.rate_hz);
  }
}

void pair_channels(const origin& from, stream_format& format) {
  const sample_type paired = sluice::detail::complex_of(format.type);
  if (paired == sample_type::opaque) from.refuse("--iq cannot pair samples of type {}", name_of(format.type));
  const std::size_t last = format.shape && format.shape->size() > 1 ? format.shape->back() : format.channels;
  if (last % 2 != 0 || last == 0) from.refuse("--iq needs pairs of channels, but it has {}", counted(last, "channel"));
  format.type = paired;
  format.channels = std::max<std::size_t>(format.channels / 2, 1);
  if (!format.shape) return;
  format.shape->back() /= 2;
  if (format.shape->back() == 1) format.shape->pop_back();
}

/// What follows the colon in `file:member`. The origin has its files as absolute paths.
std::string member_of(const origin& from) {
  for (const std::string& file : from.files()) {
    const std::string name = std::filesystem::absolute(from.name());
    if (name.starts_with(file + ":")) return name.substr(file.size() + 1);
  }
  return "";
}

class file_reader final : public reader {
 public:
  template <class Open>
  file_reader(const std::string& name, const read_options& options, Open open, const source* beneath = nullptr)
      : from_(name, options.stop), beneath_(beneath), as_bytes_(options.as_bytes) {
    check(from_, options);
    opened_ = open(from_);
    stream_format& format = opened_.format;
    part_ = fmt::format("{}:{}:{}:{}", member_of(from_), options.column, options.skip_bytes,
                        options.type ? options.type->byte_order == std::endian::big : false);
    if (options.iq && !is_complex(format.type)) pair_channels(from_, format);
    if (options.rate_hz && format.rate_hz && options.rate_hz != format.rate_hz) {
      from_.notice("--rate replaces its own rate of {} Hz", *format.rate_hz);
    }
    if (options.rate_hz) format.rate_hz = options.rate_hz;
    if (format.shape) {
      size_ = size_of(format.type);
      for (const std::uint64_t length : *format.shape) *size_ *= length;
    }
  }

  [[nodiscard]] const stream_format& format() const override { return opened_.format; }
  [[nodiscard]] item_format carries() const override {
    item_format described = as_bytes_ ? item_format{} : opened_.format.items();
    if (opened_.is_flat) described.dims.reset();
    described.name = from_.name();
    described.part = part_;
    return described;
  }
  [[nodiscard]] std::vector<std::string> files() const override {
    return beneath_ != nullptr ? beneath_->files() : from_.files();
  }
  [[nodiscard]] std::vector<std::string> notices() const override {
    std::vector<std::string> all = from_.notices();
    if (beneath_ != nullptr) std::ranges::move(beneath_->notices(), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }
  [[nodiscard]] bool random_access() const override { return opened_.bytes->random_access(); }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    return opened_.bytes->read(into, deadline, stop);
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    if (!random_access()) from_.refuse("can only be read in order");
    if (offset > *size_ || into.size() > *size_ - offset) from_.refuse("a read goes beyond its last sample");
    opened_.bytes->read_at(offset, into);
  }

 private:
  origin from_;
  const source* beneath_;
  bool as_bytes_;
  std::string part_;
  samples opened_;
  std::optional<std::uint64_t> size_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<reader> open_reader(const std::string& name, const read_options& options) {
  return std::make_unique<detail::file_reader>(name == "-" ? "standard input" : name, options,
                                               [&](auto& from) { return detail::open_named(from, name, options); });
}

std::unique_ptr<reader> open_reader(source& bytes, const std::string& name, const read_options& options) {
  using namespace detail;
  return std::make_unique<file_reader>(
      name, options,
      [&](origin& from) {
        if (!options.type) from.refuse(type_is_missing);
        const position_reader read_at =
            bytes.random_access() ? std::bind_front(&source::read_at, &bytes) : position_reader();
        return open_raw(std::make_shared<input>(from, bytes.size(), std::bind_front(&source::read, &bytes), read_at),
                        {}, options);
      },
      &bytes);
}

}  // namespace sluice::io
