// Writes the results of `stats` and `pulses` as JSON, CSV or a table of numbers.
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "cli/output.hpp"

namespace sluice::cli {
namespace {

/// Every field has eight bytes: a count, or else a double.
struct field {
  std::string_view name;
  std::size_t offset = 0;
  bool is_count = false;
};

struct table {
  std::string_view name;
  std::size_t row_bytes = 0;
  std::vector<field> fields;
};

table table_of(ready::result_kind kind) {
  using ready::channel_stats;
  using ready::pulse;
  if (kind == ready::result_kind::pulses) {
    return {"pulses",
            sizeof(pulse),
            {{"start", offsetof(pulse, start), true},
             {"length", offsetof(pulse, length), true},
             {"peak", offsetof(pulse, peak)}}};
  }
  return {"channels",
          sizeof(channel_stats),
          {{"count", offsetof(channel_stats, count), true},
           {"nan_count", offsetof(channel_stats, nan_count), true},
           {"min", offsetof(channel_stats, min)},
           {"max", offsetof(channel_stats, max)},
           {"mean", offsetof(channel_stats, mean)},
           {"variance", offsetof(channel_stats, variance)}}};
}

template <class Number>
Number value_of(const std::byte* row, const field& which) {
  Number number;
  std::memcpy(&number, row + which.offset, sizeof number);
  return number;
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
        const double number =
            each.is_count ? static_cast<double>(value_of<std::uint64_t>(row, each)) : value_of<double>(row, each);
        pending_.append(reinterpret_cast<const char*>(&number), sizeof number);
      } else if (style_ == style::json) {
        pending_.append("\"").append(each.name).append("\": ").append(spell(row, each)).append(last ? "}" : ", ");
      } else {
        pending_.append(spell(row, each)).append(last ? "\n" : ",");
      }
    }
  }

  std::string_view spell(const std::byte* row, const field& which) {
    const auto digits_of = [&](auto number) -> std::string_view {
      return {digits_.data(), std::to_chars(digits_.data(), digits_.data() + digits_.size(), number).ptr};
    };
    if (which.is_count) return digits_of(value_of<std::uint64_t>(row, which));
    const auto number = value_of<double>(row, which);
    if (style_ == style::json && !std::isfinite(number)) return "null";
    return std::isnan(number) ? "nan" : digits_of(number);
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

std::unique_ptr<io::writer> open_records(const std::string& name, ready::result_kind kind, const patience& waits) {
  const std::string extension = extension_of(name);
  if (extension == ".wav" || extension.starts_with(".sigmf-")) {
    throw usage_error(name + ": this result is a table and no signal; write .json, .csv or .npy");
  }
  table columns = table_of(kind);
  if (extension == ".npy") {
    const io::stream_format format{.type = io::sample_type::f64, .channels = columns.fields.size()};
    return std::make_unique<record_writer>(io::open_writer(name, format, waits.opening), std::move(columns),
                                           style::numbers, waits.closing);
  }
  const bool json = extension == ".json" || (extension != ".csv" && kind == ready::result_kind::stats);
  return std::make_unique<record_writer>(open_bytes(name, waits), std::move(columns), json ? style::json : style::csv,
                                         waits.closing);
}

}  // namespace sluice::cli
