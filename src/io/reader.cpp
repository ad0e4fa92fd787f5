#include "sluice/io/reader.hpp"

#include <algorithm>

#include "io/formats.hpp"
#include "io/text.hpp"
#include "support/stretches.hpp"

namespace sluice::io {
namespace detail {
namespace {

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
  file_reader(const std::string& name, const read_options& options, Open open, source* beneath = nullptr)
      : from_(name, options.stop), beneath_(beneath), first_byte_(options.skip_bytes), as_bytes_(options.as_bytes) {
    check_options(from_, options);
    if (beneath != nullptr && !beneath->random_access()) first_byte_ += beneath->next_byte();
    from_.is_continued = options.is_continued;
    opened_ = open(from_);
    as_bytes_ = as_bytes_ || opened_.is_capture;
    stream_format& format = opened_.format;
    part_ = fmt::format("{}:{}:{}:{}", member_of(from_), options.column, options.skip_bytes,
                        options.type ? options.type->byte_order == std::endian::big : false);
    if (options.axis.value_or(0) != 0) part_ += fmt::format(":{}", *options.axis);
    if (!opened_.is_capture) finish_format(from_, format, options, opened_.is_raw);
    if (format.shape && (format.shape->empty() || format.shape->front() != unknown_length)) {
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
  [[nodiscard]] bool may_lose() const override {
    return beneath_ != nullptr ? beneath_->may_lose() : !opened_.lost.empty();
  }
  [[nodiscard]] std::uint64_t next_byte() const override { return next_byte_; }
  [[nodiscard]] ahead_writer* placer() override { return beneath_ != nullptr ? beneath_->placer() : nullptr; }
  [[nodiscard]] bool trails() const override { return beneath_ != nullptr && beneath_->trails(); }
  [[nodiscard]] std::vector<std::string> columns() const override { return opened_.columns; }
  [[nodiscard]] bool is_capture() const { return opened_.is_capture; }
  [[nodiscard]] std::vector<extent> missing(extent bytes) override {
    if (beneath_ == nullptr) return sluice::detail::within(opened_.lost, bytes);
    std::vector<extent> gaps = beneath_->missing({bytes.position + first_byte_, bytes.count});
    for (extent& gap : gaps) gap.position -= first_byte_;
    return gaps;
  }
  [[nodiscard]] bool random_access() const override { return opened_.bytes->random_access(); }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    const read_result count = opened_.bytes->read(into, deadline, stop);
    next_byte_ += count.value_or(0);
    return count;
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    if (!random_access()) from_.refuse("can only be read in order");
    if (offset > *size_ || into.size() > *size_ - offset) from_.refuse("a read goes beyond its last sample");
    opened_.bytes->read_at(offset, into);
  }

 private:
  origin from_;
  source* beneath_;
  std::uint64_t first_byte_;  // as `beneath_` counts
  std::uint64_t next_byte_ = 0;
  bool as_bytes_;
  std::string part_;
  samples opened_;
  std::optional<std::uint64_t> size_;
};

std::unique_ptr<file_reader> open_file(const std::string& name, const read_options& options, captures packets) {
  return std::make_unique<file_reader>(name == "-" ? "standard input" : name, options,
                                       [&](origin& from) { return open_named(from, name, options, packets); });
}

}  // namespace

file_or_capture open_file_or_capture(const std::string& name, const read_options& options, bool expects_capture) {
  std::unique_ptr<file_reader> opened =
      open_file(name, options, expects_capture ? captures::expected : captures::possible);
  const bool is_capture = opened->is_capture();
  return {std::move(opened), is_capture};
}

}  // namespace detail

std::unique_ptr<reader> open_reader(const std::string& name, const read_options& options) {
  return detail::open_file(name, options, detail::captures::unknown);
}

std::unique_ptr<reader> open_reader(source& bytes, const std::string& name, const read_options& options) {
  using namespace detail;
  return std::make_unique<file_reader>(
      name, options,
      [&](origin& from) {
        if (!options.type) from.refuse(type_is_missing);
        if (options.axis.value_or(0) != 0 && !bytes.random_access())
          from.refuse("arrives in order, so --axis cannot be {}", *options.axis);
        const position_reader read_at =
            bytes.random_access() ? std::bind_front(&source::read_at, &bytes) : position_reader();
        return open_raw(std::make_shared<input>(from, bytes.size(), std::bind_front(&source::read, &bytes), read_at),
                        {}, options);
      },
      &bytes);
}

}  // namespace sluice::io
