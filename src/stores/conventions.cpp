#include "stores/conventions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string.hpp>
#include <cfloat>
#include <cmath>

#include "stores/calibrated_values.hpp"
#include "stores/messages.hpp"
#include "stores/read_next.hpp"
#include "support/printable.hpp"

namespace sluice::stores::detail {
namespace {

bool fits_f32(element_type type) { return size_of(type) <= 2 || type == element_type::f32; }

/// JSON has no NaN and no infinity, so they are spelled out. xarray writes a float's 8 bytes in base64.
std::optional<double> number_in(const std::string& text) {
  if (text == "NaN") return NAN;
  if (text == "Infinity" || text == "-Infinity") return text[0] == '-' ? -INFINITY : INFINITY;
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11 || text.back() != '=') return std::nullopt;
  std::uint64_t bits = 0;
  for (const char digit : text.substr(0, 10)) bits = bits << 6U | digits.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4U | digits.find(text[10]) >> 2U));
}

/// Reads the attributes that say what an array's numbers stand for, as netCDF4 does.
class value_conventions {
 public:
  value_conventions(std::string title, const attributes& of, const io::stream_format& stored)
      : type(stored.type), title_(std::move(title)), of_(of), stored_type_(stored.type) {
    if (type == element_type::boolean) return;
    read_sign();
    how.from = component_of(type);
    is_narrow_ = fits_f32(how.from);
    read_scale();
    read_channel_factors(stored);
    read_marks();
    const bool is_scaled = how.factor != 1 || how.offset != 0 || !channel_factors.empty();
    if (is_complex(type) && (has_marks_ || how.offset != 0))
      refuse("is complex, and has an offset, a fill value or a valid range");
    if (has_marks_ && size_of(type) == 8 && !is_floating(type))
      refuse("has 64-bit integers with a fill value or a valid range, and no type holds both them and NaN");
    applies = is_scaled || has_marks_;
    if (!applies) return;
    if (stored.pixel_mask && !is_floating(type)) mark_missing(as_stored(-1, true).value_or(NAN));
    how.to = (is_scaled ? is_narrow_ : fits_f32(how.from)) ? element_type::f32 : element_type::f64;
    type = is_complex(type) ? sluice::detail::complex_of(how.to) : how.to;
  }

  element_type type;
  bool applies = false;
  calibration how;
  std::vector<double> channel_factors;
  std::vector<std::string> notices;

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    fail(title_, reason + "; --stored gives the values as they are stored");
  }

  void read_sign() {
    const std::optional<attribute> found = of_("_Unsigned");
    if (!found || found->texts.size() != 1 || !boost::iequals(found->texts[0], "true")) return;
    const std::string name(to_string(type));
    if (name.starts_with('i')) type = *sluice::detail::element_type_named("u" + name.substr(1));
  }

  std::optional<double> one_number(const std::string& name) {
    const std::optional<attribute> found = of_(name);
    if (!found) return std::nullopt;
    if (found->numbers.size() != 1 || !std::isfinite(found->numbers[0]))
      refuse(fmt::format("its attribute {} is not one finite number", name));
    is_narrow_ &= fits_f32(found->type);
    return found->numbers[0];
  }

  void read_scale() {
    std::optional<double> factor = one_number("scale_factor");
    std::optional<double> offset = one_number("add_offset");
    if (const std::optional<attribute> nwb = of_("conversion"); nwb && !nwb->numbers.empty()) {
      if (factor || offset) refuse("has both NWB's conversion and CF's scale_factor or add_offset");
      factor = one_number("conversion");
      offset = one_number("offset");
    }
    how.factor = factor.value_or(1);
    if (offset.value_or(0) != 0) how.offset = *offset;
  }

  void read_channel_factors(const io::stream_format& stored) {
    const std::optional<attribute> found = of_("channel_conversion");
    if (!found || std::ranges::all_of(found->numbers, [](double each) { return each == 1; })) return;
    const std::vector<std::uint64_t> shape = stored.shape.value_or(std::vector<std::uint64_t>());
    if (is_complex(type) || found->numbers.size() != (shape.size() > 1 ? shape[1] : 1))
      refuse("its channel_conversion does not have one factor for each channel");
    is_narrow_ &= fits_f32(found->type);
    for (const double each : found->numbers)
      channel_factors.insert(channel_factors.end(), stored.channels / found->numbers.size(), each);
  }

  /// The stored number that an attribute means, if there is one. With `wraps`, a negative one stands for its bits.
  [[nodiscard]] std::optional<double> as_stored(double number, bool wraps) const {
    if (is_floating(how.from)) {
      if (how.from == element_type::f64) return number;
      return std::abs(number) > FLT_MAX ? std::copysign(INFINITY, number) : static_cast<float>(number);
    }
    const double span = std::ldexp(1.0, 8 * static_cast<int>(size_of(how.from)));
    const double least = sluice::detail::is_unsigned(how.from) ? 0 : -span / 2;
    if (wraps && number < least && number >= -span / 2) number += span;
    // The highest integers of 64 bits round up to the end of their range.
    const bool fits = number >= least && number <= least + span - 1 && number == std::trunc(number);
    return fits ? std::optional(number) : std::nullopt;
  }

  /// Nothing unless the stored type holds them all, and there are `count` of them if that is given.
  std::vector<double> stored_numbers(const std::string& name, std::optional<std::size_t> count = {}) {
    std::optional<attribute> found = of_(name);
    if (!found) return {};
    for (const std::string& text : found->texts) {
      if (const std::optional<double> number = number_in(text)) found->numbers.push_back(*number);
    }
    std::vector<double> numbers;
    for (const double each : found->numbers) {
      if (const std::optional<double> same = as_stored(each, type != stored_type_)) numbers.push_back(*same);
    }
    const bool is_whole = numbers.size() == std::max(found->numbers.size(), found->texts.size());
    if (is_whole && numbers.size() == count.value_or(numbers.size())) return numbers;
    notices.push_back(printable(fmt::format("{}: its attribute {} does not fit its type, {}, and is not applied",
                                            title_, name, to_string(type))));
    return {};
  }

  void mark_missing(double number) {
    if (std::isnan(number) || std::ranges::count(how.missing, number) != 0) return;
    if (missing_count_ == calibration::most_missing)
      refuse(fmt::format("has over {} missing values", calibration::most_missing));
    how.missing[missing_count_++] = number;
  }

  void read_marks() {
    for (const char* const name : {"_FillValue", "missing_value"}) {
      for (const double each : stored_numbers(name)) mark_missing(each);
    }
    if (const std::vector<double> range = stored_numbers("valid_range", 2); !range.empty()) {
      how.least = range[0];
      how.most = range[1];
    } else {
      for (const double each : stored_numbers("valid_min", 1)) how.least = each;
      for (const double each : stored_numbers("valid_max", 1)) how.most = each;
    }
    has_marks_ = missing_count_ != 0 || how.least > -INFINITY || how.most < INFINITY;
  }

  std::string title_;
  const attributes& of_;
  element_type stored_type_;
  bool is_narrow_ = true;  // Whether NumPy would compute in float32.
  bool has_marks_ = false;
  std::size_t missing_count_ = 0;
};

/// Says so if another axis than the first is plainly time.
std::optional<std::string> misplaced_time(const attributes& of, const std::vector<std::uint64_t>& shape) {
  const std::vector<std::string> names = of("_ARRAY_DIMENSIONS").value_or(attribute()).texts;
  const auto time = std::ranges::find_if(names, [](const std::string& name) {
    std::vector<std::string> words;
    boost::split(words, boost::to_lower_copy(name), !boost::is_alpha());
    return boost::iequals(name, "t") || std::ranges::count(words, "time") + std::ranges::count(words, "times") != 0;
  });
  if (names.size() == shape.size() && time != names.end()) {
    if (time == names.begin()) return std::nullopt;
    return fmt::format("is read along its first axis, '{}'; --axis {} reads along '{}'", names.front(),
                       time - names.begin(), *time);
  }
  constexpr std::uint64_t plain_ratio = 16;
  if (shape.size() != 2 || shape[0] == 0 || !of("MATLAB_class")) return std::nullopt;
  if (shape[1] <= shape[0] * (shape[0] == 1 ? 1 : plain_ratio)) return std::nullopt;
  return fmt::format(
      "is read along its first axis, which is MATLAB's last and has a length of {}; --axis 1 reads "
      "down its {} rows",
      shape[0], shape[1]);
}

class conventional_reader final : public io::reader {
 public:
  conventional_reader(std::unique_ptr<io::reader> stored, const attributes& of, const io::read_options& options)
      : stored_(std::move(stored)), format_(stored_->format()) {
    const item_format given = stored_->carries();
    const std::string title = given.part.empty() ? given.name : given.name + ":/" + given.part;
    if (!options.stored) {
      value_conventions found(title, of, format_);
      if (!found.channel_factors.empty() && options.axis.value_or(0) != 0)
        fail(title, "has a channel_conversion, which needs its first axis as the stream; give --stored or no --axis");
      format_.type = found.type;
      notices_ = std::move(found.notices);
      if (found.applies) values_.emplace(*stored_, found.how, std::move(found.channel_factors));
    }
    if (const auto text = options.axis || !format_.shape ? std::nullopt : misplaced_time(of, *format_.shape))
      notices_.push_back(printable(title + ": " + *text));
    std::ranges::move(io::detail::apply_options(given.name, options, format_), std::back_inserter(notices_));
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }
  [[nodiscard]] item_format carries() const override {
    item_format described = format_.items();
    item_format given = stored_->carries();
    described.name = std::move(given.name);
    described.part = given.part + (values_ ? " as its attributes say" : "");
    if (values_) described.scale = scaling{};
    return described;
  }
  [[nodiscard]] std::vector<std::string> files() const override { return stored_->files(); }
  [[nodiscard]] std::vector<std::string> notices() const override {
    std::vector<std::string> all = notices_;
    std::ranges::move(stored_->notices(), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return values_ ? values_->size() : stored_->size();
  }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] stored_form* compressed_form() override { return values_ ? &*values_ : stored_->compressed_form(); }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    values_ ? read_bytes_at(*values_, size_of(component_of(format_.type)), offset, into)
            : stored_->read_at(offset, into);
  }

 private:
  std::unique_ptr<io::reader> stored_;
  io::stream_format format_;
  std::optional<calibrated_values> values_;
  std::vector<std::string> notices_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<io::reader> with_conventions(std::unique_ptr<io::reader> stored, const attributes& of,
                                             const io::read_options& options) {
  return std::make_unique<conventional_reader>(std::move(stored), of, options);
}

}  // namespace sluice::stores::detail
