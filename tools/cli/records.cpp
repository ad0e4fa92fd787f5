// Writes the results of `stats`, `pulses` and `hits` as JSON, CSV or a table of numbers.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

#include "cli/output.hpp"
#include "sluice/open/open.hpp"

namespace sluice::cli {
namespace {

struct field {
  std::string_view name;
  std::size_t offset = 0;
  io::sample_type type = io::sample_type::f64;
};

struct table {
  std::string_view name;
  std::size_t row_bytes = 0;
  std::vector<field> fields;
};

table table_of(const ready::job& job) {
  const ready::result_kind kind = job.kind;
  using ready::channel_stats;
  using ready::pixel_hit;
  using ready::pulse;
  using enum sluice::element_type;
  if (kind == ready::result_kind::hits) {
    return {"hits",
            sizeof(pixel_hit),
            {{"frame", offsetof(pixel_hit, frame), u64},
             {"row", offsetof(pixel_hit, row), u32},
             {"column", offsetof(pixel_hit, column), u32},
             {"value", offsetof(pixel_hit, value), f32}}};
  }
  if (kind == ready::result_kind::pulses) {
    return {"pulses",
            sizeof(pulse),
            {{"start", offsetof(pulse, start), u64},
             {"length", offsetof(pulse, length), u64},
             {"peak", offsetof(pulse, peak)}}};
  }
  static_assert(sizeof(channel_stats) == sizeof(ready::integer_stats));
  const element_type extreme = io::is_floating(job.output.type) ? f64 : job.output.type;
  return {"channels",
          sizeof(channel_stats),
          {{"count", offsetof(channel_stats, count), u64},
           {"nan_count", offsetof(channel_stats, nan_count), u64},
           {"min", offsetof(channel_stats, min), extreme},
           {"max", offsetof(channel_stats, max), extreme},
           {"mean", offsetof(channel_stats, mean)},
           {"variance", offsetof(channel_stats, variance)}}};
}

/// Calls `take` with a field's value, in its own type.
template <class Take>
auto with_value(const std::byte* row, const field& which, Take take) {
  // A row of `stats` starts with its count, and no values have no extremes.
  const bool is_extreme = which.name == "min" || which.name == "max";
  if (is_extreme &&
      std::ranges::all_of(std::span(row, sizeof(std::uint64_t)), [](std::byte each) { return each == std::byte{}; }))
    return take(std::numeric_limits<double>::quiet_NaN());
  const auto as = [&](auto number) {
    std::memcpy(&number, row + which.offset, sizeof number);
    return take(number);
  };
  switch (which.type) {
    case io::sample_type::i64: return as(std::int64_t{});
    case io::sample_type::u32: return as(std::uint32_t{});
    case io::sample_type::u64: return as(std::uint64_t{});
    case io::sample_type::f32: return as(float{});
    default: return as(double{});
  }
}

enum class style : std::uint8_t { json, csv, numbers };

class record_writer final : public io::writer {
 public:
  record_writer(std::unique_ptr<io::writer> to, table columns, style form, std::stop_token closing)
      : to_(std::move(to)), table_(std::move(columns)), style_(form), closing_(std::move(closing)) {
    if (style_ == style::json) pending_.append("{\"").append(table_.name).append("\": [");
    if (style_ != style::csv) return;
    for (const field& each : table_.fields) pending_.append(each.name).append(",");
    pending_.back() = '\n';
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    for (std::size_t at = 0; at < bytes.size(); at += table_.row_bytes) {
      append_row(bytes.data() + at);
      if (pending_.size() > flush_bytes) flush(stop);
    }
    if (style_ != style::json) flush(stop);  // Its last line is still open.
  }

  void commit() override {
    if (style_ == style::json) pending_ += has_rows_ ? "\n]}\n" : "]}\n";
    flush(closing_);
    to_->commit();
  }

  [[nodiscard]] std::vector<std::string> notices() const override { return to_->notices(); }

 private:
  static constexpr std::size_t flush_bytes = 256 << 10;

  void append_row(const std::byte* row) {
    if (style_ == style::json) pending_ += has_rows_ ? ",\n  {" : "\n  {";
    has_rows_ = true;
    for (const field& each : table_.fields) {
      const bool last = &each == &table_.fields.back();
      if (style_ == style::numbers) {
        const double number = with_value(row, each, [](auto value) { return static_cast<double>(value); });
        pending_.append(reinterpret_cast<const char*>(&number), sizeof number);
      } else if (style_ == style::json) {
        pending_.append("\"").append(each.name).append("\": ").append(spell(row, each)).append(last ? "}" : ", ");
      } else {
        pending_.append(spell(row, each)).append(last ? "\n" : ",");
      }
    }
  }

  std::string_view spell(const std::byte* row, const field& which) {
    return with_value(row, which, [&](auto number) -> std::string_view {
      if (style_ == style::json && !std::isfinite(number)) return "null";
      if (std::isnan(number)) return "nan";
      return {digits_.data(), std::to_chars(digits_.data(), digits_.data() + digits_.size(), number).ptr};
    });
  }

  void flush(const std::stop_token& stop) {
    if (!pending_.empty()) to_->write(std::as_bytes(std::span(pending_)), stop);
    pending_.clear();
  }

  std::unique_ptr<io::writer> to_;
  table table_;
  style style_;
  std::stop_token closing_;
  std::string pending_;
  bool has_rows_ = false;
  std::array<char, 32> digits_{};
};

}  // namespace

std::unique_ptr<io::writer> open_records(const request& asked, const ready::job& job, const patience& waits) {
  const std::string& name = asked.output;
  const std::string extension = format_of(name);
  if (extension == ".wav" || extension.starts_with(".sigmf-")) {
    throw usage_error(name + ": this result is a table and no signal; write .json, .csv or .npy");
  }
  table columns = table_of(job);
  if (extension == ".npy" || is_store(name)) {
    const io::stream_format format{.type = io::sample_type::f64, .channels = columns.fields.size()};
    return std::make_unique<record_writer>(create(name, format, {asked.compress, waits.opening}), std::move(columns),
                                           style::numbers, waits.closing);
  }
  const bool json = extension == ".json" || (extension != ".csv" && job.kind == ready::result_kind::stats);
  return std::make_unique<record_writer>(open_bytes(name, waits), std::move(columns), json ? style::json : style::csv,
                                         waits.closing);
}

}  // namespace sluice::cli
