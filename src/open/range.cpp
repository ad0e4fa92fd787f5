#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "sluice/open/sources.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice {
namespace {

class range_source final : public forwarding<>, stored_form {
 public:
  range_source(std::shared_ptr<source> whole, std::size_t item_bytes, std::uint64_t start,
               std::optional<std::uint64_t> end)
      : forwarding(std::move(whole)), item_bytes_(item_bytes), spelling_(fmt::format("{}:", start)) {
    if (end) spelling_ += std::to_string(*end);
    if (item_bytes == 0) throw usage_error("an item of a range needs at least one byte");
    if (end && *end < start) throw usage_error(line("ends before it starts"));
    const auto bytes_of = [&](std::uint64_t items) { return std::min(items, INT64_MAX / item_bytes) * item_bytes; };
    first_ = bytes_of(start);
    if (end) end_ = bytes_of(*end);
    origin_ = first_ + (random_access() ? 0 : inner().next_byte());
    if (const std::optional<std::uint64_t> all = inner().size()) {
      if (first_ > *all) throw usage_error(starts_too_late(*all));
      size_ = std::min(*all, end_.value_or(*all)) - first_;
      whole_bytes_ = *all;
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    if (into.empty()) return 0;
    if (random_access()) passed_ = std::max(passed_, first_);
    while (passed_ < first_) {
      const std::optional<std::size_t> count = read_up_to(first_, into, deadline, stop);
      if (!count) throw error(starts_too_late(passed_));
      if (inner().may_lose()) std::ignore = inner().missing({origin_ - first_ + passed_ - *count, *count});
      if (count == 0 || stop.stop_requested()) return 0;
    }
    const std::uint64_t last = size_ ? first_ + *size_ : end_.value_or(UINT64_MAX);
    // A source that is read to its very end may check itself there.
    if (passed_ == last && (random_access() || last != whole_bytes_)) return std::nullopt;
    return read_up_to(passed_ == last ? UINT64_MAX : last, into, deadline, stop);
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    if (size_ && (offset > *size_ || into.size() > *size_ - offset)) throw usage_error(line("is read beyond its end"));
    inner().read_at(first_ + offset, into);
  }

  [[nodiscard]] std::vector<extent> missing(extent bytes) override {
    std::vector<extent> gaps = inner().missing({origin_ + bytes.position, bytes.count});
    for (extent& gap : gaps) gap.position -= origin_;
    return gaps;
  }
  [[nodiscard]] std::uint64_t next_byte() const override { return std::max(passed_, first_) - first_; }
  [[nodiscard]] ahead_writer* placer() override { return nullptr; }

  [[nodiscard]] item_format carries() const override {
    item_format described = inner().carries();
    described.part += "[" + spelling_ + "]";
    return described;
  }

  [[nodiscard]] std::vector<std::string> notices() const override {
    std::vector<std::string> all = inner().notices();
    if (end_ > whole_bytes_.load()) all.push_back(line("ends early, as there are only " + items_in(whole_bytes_)));
    return all;
  }

  [[nodiscard]] stored_form* compressed_form() override {
    return random_access() && inner().compressed_form() != nullptr ? this : nullptr;
  }

 private:
  [[nodiscard]] std::uint64_t bytes_read() const override { return inner().compressed_form()->bytes_read(); }
  [[nodiscard]] std::optional<frame_sizes> frames() const override { return inner().compressed_form()->frames(); }
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override {
    return inner().compressed_form()->pack(first_ + offset, bytes);
  }

  std::optional<std::size_t> read_up_to(std::uint64_t last, std::span<std::byte> into, time_point deadline,
                                        const std::stop_token& stop) {
    into = into.first(std::min<std::uint64_t>(into.size(), last - passed_));
    if (random_access()) inner().read_at(passed_, into);
    const std::optional<std::size_t> count = random_access() ? into.size() : inner().read(into, deadline, stop);
    passed_ += count.value_or(0);
    if (!count) whole_bytes_ = passed_;
    return count;
  }

  [[nodiscard]] std::string items_in(std::uint64_t bytes) const {
    return counted(bytes / item_bytes_, "item", digit_style::grouped);
  }
  [[nodiscard]] std::string starts_too_late(std::uint64_t bytes) const {
    return line("starts after the end, as there are only " + items_in(bytes));
  }
  [[nodiscard]] std::string line(const std::string& text) const {
    const std::string name = inner().carries().name;
    return printable(fmt::format("{}{}the range {} {}", name, name.empty() ? "" : ": ", spelling_, text));
  }

  std::size_t item_bytes_;
  std::string spelling_;
  // These count bytes of the whole source.
  std::uint64_t first_ = 0;
  std::optional<std::uint64_t> end_;
  std::uint64_t origin_ = 0;  // `first_`, as its `missing` counts
  std::uint64_t passed_ = 0;
  std::atomic<std::uint64_t> whole_bytes_ = UINT64_MAX;  // once that is known
  std::optional<std::uint64_t> size_;
};

}  // namespace

std::unique_ptr<source> range_of(std::shared_ptr<source> whole, std::size_t item_bytes, std::uint64_t start,
                                 std::optional<std::uint64_t> end) {
  return std::make_unique<range_source>(std::move(whole), item_bytes, start, end);
}

}  // namespace sluice
