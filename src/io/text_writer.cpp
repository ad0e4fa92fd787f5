#include <array>
#include <charconv>
#include <cmath>

#include "io/writers.hpp"
#include "sluice/io/output_file.hpp"

namespace sluice::io::detail {
namespace {

/// One frame a line. I and Q are two columns of CSV, or an innermost pair in JSON.
class text_writer final : public writer {
 public:
  text_writer(const std::string& name, const stream_format& format, meaning stored, text_style style,
              const std::stop_token& stop)
      : to_(name),
        converter_({format.type, format.scaled}, stored),
        type_(stored.type),
        json_(style == text_style::json),
        file_(name, stop) {
    if (is_complex(format.type)) periods_.push_back(frame_values_ = 2);
    for (std::size_t axis = format.shape->size(); axis > 1; --axis) {
      periods_.push_back(frame_values_ *= std::max<std::uint64_t>((*format.shape)[axis - 1], 1));
    }
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    const auto flush = [&] {
      file_.write(std::as_bytes(std::span(text_)), stop);
      text_.clear();
    };
    converter_.for_each_block(bytes, [&](std::span<const std::byte> block) {
      with_component(type_, [&]<class T>(T) {
        for (std::size_t i = 0; i < block.size() / sizeof(T); ++i) {
          append(spell(element<T>(block.data(), i)));
          if (text_.size() > flush_bytes) flush();
        }
      });
    });
    flush();
  }

  void commit() override {
    if (count_ % frame_values_ != 0) to_.fail("its last frame is not whole");
    if (json_) file_.write(count_ == 0 ? "[]\n" : "]\n");
    file_.commit();
  }

  [[nodiscard]] std::vector<std::string> notices() const override { return to_.notices(); }

 private:
  static constexpr std::size_t flush_bytes = 256 << 10;

  template <class T>
  std::string_view spell(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      if (json_ && !std::isfinite(value)) return "null";
      if (std::isnan(value)) return "nan";
    }
    return {digits_.data(), std::to_chars(digits_.data(), digits_.data() + digits_.size(), value).ptr};
  }

  void append(std::string_view number) {
    if (json_) {
      text_ += count_ == 0 ? "[" : count_ % frame_values_ == 0 ? ",\n" : ",";
      text_.append(boundaries(), '[');
    }
    text_ += number;
    ++count_;
    if (json_) {
      text_.append(boundaries(), ']');
    } else {
      text_ += count_ % frame_values_ == 0 ? '\n' : ',';
    }
  }

  /// How many nested arrays end, and begin, after `count_` values.
  [[nodiscard]] std::size_t boundaries() const {
    std::size_t depth = 0;
    while (depth < periods_.size() && count_ % periods_[depth] == 0) ++depth;
    return depth;
  }

  origin to_;
  converter converter_;
  sample_type type_;
  bool json_;
  output_file file_;
  std::vector<std::uint64_t> periods_;  // values in each nested array, innermost first
  std::uint64_t frame_values_ = 1;
  std::uint64_t count_ = 0;
  std::string text_;
  std::array<char, 32> digits_{};
};

}  // namespace

std::unique_ptr<writer> open_text_writer(const std::string& name, const stream_format& format, meaning stored,
                                         text_style style, const std::stop_token& stop) {
  return std::make_unique<text_writer>(name, format, stored, style, stop);
}

}  // namespace sluice::io::detail
