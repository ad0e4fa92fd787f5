// Writes an output in the format that its name picks, and in a type in which that format can hold the samples.

#include "sluice/io/writer.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cmath>

#include "io/bytes/packer.hpp"
#include "io/convert.hpp"
#include "io/formats.hpp"
#include "io/npy/header.hpp"
#include "io/sigmf.hpp"
#include "io/text.hpp"
#include "io/wav/header.hpp"
#include "sluice/detail/components.hpp"
#include "sluice/detail/decoding.hpp"
#include "sluice/io/output_file.hpp"
#include "support/byte_fields.hpp"
#include "support/extensions.hpp"

namespace sluice::io {
namespace detail {
namespace {

using enum sluice::element_type;

enum class text_style { none, csv, json_array };

/// How a format stores samples, and what it puts around them.
struct container {
  meaning stored;
  text_style text = text_style::none;
  bool watch_full_scale = false;
  bool rounds_unscaled = false;  // From floats to integers.
  bool pads_to_even_length = false;
  bool needs_whole_frames = true;
  bool may_round = false;  // Its name asks for the stored type.
  /// The header for so many bytes of samples, or for a number not known yet. Its length never changes.
  std::function<std::string(std::optional<std::uint64_t>)> header = [](auto) { return std::string(); };
  /// A header that is sent down a pipe cannot be corrected, so it must know the length or be able to leave it open.
  bool header_needs_length = false;
  /// A second file, which appears just after the first.
  std::string companion_name;
  std::string companion_text;
  std::vector<std::string> notices;
};

/// Spells one frame a line. I and Q are two columns of CSV, or an innermost pair in JSON.
class speller {
 public:
  speller(const stream_format& format, bool as_json) : json_(as_json) {
    if (is_complex(format.type)) periods_.push_back(frame_values_ = 2);
    for (std::size_t axis = format.shape->size(); axis > 1; --axis) {
      periods_.push_back(frame_values_ *= std::max<std::uint64_t>((*format.shape)[axis - 1], 1));
    }
  }

  template <class T>
  void append(std::string& text, T value) {
    if (json_) text.append(count_ == 0 ? "" : count_ % frame_values_ == 0 ? ",\n" : ",").append(boundaries(), '[');
    if (json_ ? !std::isfinite(value) : std::isnan(value)) {
      text += json_ ? "null" : "nan";
    } else {
      std::array<char, 32> digits;
      text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    }
    ++count_;
    text.append(json_ ? boundaries() : 1, json_ ? ']' : count_ % frame_values_ == 0 ? '\n' : ',');
  }

  void go_on_after(std::uint64_t values) { count_ = values; }

 private:
  /// How many nested arrays end, and begin, after `count_` values.
  [[nodiscard]] std::size_t boundaries() const {
    std::size_t depth = 0;
    while (depth < periods_.size() && count_ % periods_[depth] == 0) ++depth;
    return depth;
  }

  bool json_;
  std::vector<std::uint64_t> periods_;  // values in each nested array, innermost first
  std::uint64_t frame_values_ = 1;
  std::uint64_t count_ = 0;
};

/// Takes a format that has a shape, and the channels to match.
class file_writer final : public writer {
 public:
  file_writer(const std::string& name, const stream_format& format, container around, bool is_flat,
              const std::stop_token& stop)
      : to_(name),
        carries_(format.items()),
        around_(std::move(around)),
        given_{format.type, format.scaled},
        frame_bytes_(stored_bytes(format.frame_bytes())),
        packer_(packer_for(extension_of(name))),
        file_(name, stop) {
    carries_.name = name;
    if (is_flat && !around_.needs_whole_frames) carries_.dims.reset();
    const std::vector<std::uint64_t>& shape = *format.shape;
    if (shape.empty() || shape[0] != unknown_length) {
      promised_bytes_ = stored_bytes(size_of(format.type));
      for (const std::uint64_t length : shape) *promised_bytes_ *= length;
    }
    if (!promised_bytes_ && around_.header_needs_length && !file_.random_access()) {
      to_.refuse("is a pipe, but its header needs the length, which is not known yet; write a file, or raw samples");
    }
    // A compressed file's header can be corrected if it is a member of its own.
    has_header_ = !around_.header(promised_bytes_).empty();
    corrects_header_ = has_header_ && file_.random_access() && !(packer_ && promised_bytes_);
    const std::string header = corrects_header_ ? stored_header(promised_bytes_) : around_.header(promised_bytes_);
    header_bytes_ = corrects_header_ || !packer_ ? header.size() : 0;
    corrects_header_ ? file_.write(std::as_bytes(std::span(header)), stop)
                     : append(std::as_bytes(std::span(header)), stop);
    if (around_.text != text_style::none) speller_.emplace(format, around_.text == text_style::json_array);
    if (around_.text == text_style::json_array) append(std::as_bytes(std::span("[", 1)), stop);
    if (!around_.companion_name.empty()) companion_.emplace(around_.companion_name, stop).write(around_.companion_text);
    for (const std::string& text : around_.notices) to_.notice("{}", text);
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    for_each_block(bytes, [&](std::span<const std::byte> block) {
      appended_bytes_ += block.size();
      speller_ ? write_text(block, stop) : append(block, stop);
    });
  }

  [[nodiscard]] bool random_access() const override { return file_.random_access() && !is_recoded(); }

  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    if (is_recoded()) return writer::write_at(offset, bytes);
    offset = header_bytes_ + (converts() ? stored_bytes(offset) : offset);
    for_each_block(bytes, [&](std::span<const std::byte> block) {
      file_.write_at(offset, block);
      offset += block.size();
    });
  }

  std::optional<shared_output> share() override {
    return stores_as_given() ? std::optional(shared_output{file_.share(), header_bytes_}) : std::nullopt;
  }

  std::optional<std::uint64_t> use_partial_file(const std::string& path) override {
    return stores_as_given() && file_.use_partial_file(path) ? std::optional(header_bytes_) : std::nullopt;
  }

  void commit() override {
    const std::uint64_t bytes = is_recoded() ? appended_bytes_ : file_.size() - header_bytes_;
    if (around_.needs_whole_frames && bytes % frame_bytes_ != 0) {
      to_.fail("its last frame has {} of {}", bytes % frame_bytes_, counted(frame_bytes_, "byte"));
    }
    if (has_header_ && !corrects_header_ && promised_bytes_ && promised_bytes_ != bytes)
      to_.fail("its header promised {}, but {} followed", counted(*promised_bytes_, "byte"), bytes);
    if (has_fractions_ && !may_exceed_one_) {
      to_.fail("its samples all lie between -1 and 1, so rounding to {} would lose them; scale them, or write floats",
               name_of(around_.stored.type));
    }
    if (around_.pads_to_even_length && bytes % 2 != 0 && file_.random_access())
      packer_ ? append(std::array{std::byte{0}}, {}) : file_.write_at(file_.size(), std::array{std::byte{0}});
    if (around_.text == text_style::json_array) append(std::as_bytes(std::span("]\n", 2)), {});
    end_member();
    if (corrects_header_) {
      const std::string header = stored_header(bytes);
      file_.write_at(0, std::as_bytes(std::span(header)));
    }
    file_.commit();
    if (companion_) companion_->commit();
    if (clipped_ > 0)
      to_.notice("clipped {} that {} cannot hold", counted(clipped_, "value"), name_of(around_.stored.type));
    if (beyond_full_scale_ == 0) return;
    to_.notice("has {} beyond full scale (-1 to 1), stored unchanged; expect clipping in players and converters",
               counted(beyond_full_scale_, "value"));
  }

  [[nodiscard]] std::vector<std::string> notices() const override { return to_.notices(); }
  [[nodiscard]] item_format carries() const override { return carries_; }
  [[nodiscard]] std::vector<std::string> files() const override {
    std::vector<std::string> all = file_.files();
    if (companion_) std::ranges::move(companion_->files(), std::back_inserter(all));
    return all;
  }

  std::vector<std::byte> keep_for_checkpoint(std::uint64_t bytes) override {
    if (bytes != 0) end_member();
    const std::vector<std::byte> of_file = headed_output{file_, header_bytes_}.keep(
        is_recoded() && bytes != 0 ? file_.size() - header_bytes_ : stored_bytes(bytes));
    if (of_file.empty()) return {};
    sluice::detail::field_writer kept;
    kept.put_counted(of_file);
    for (const std::uint64_t number :
         {static_cast<std::uint64_t>(around_.stored.type), clipped_.load(), beyond_full_scale_.load()})
      kept.put_number(number);
    return std::move(kept.bytes);
  }

  void resume_after(std::uint64_t bytes, std::span<const std::byte> kept) override {
    may_exceed_one_ = bytes != 0;
    sluice::detail::field_reader fields(kept, "the checkpoint was taken with another kind of sink");
    const std::vector<std::byte> of_file = kept.empty() ? std::vector<std::byte>() : fields.take_counted();
    if (!headed_output{file_, header_bytes_}.take_up(of_file)) {
      headed_output{file_, header_bytes_}.require(stored_bytes(bytes));
      return;
    }
    if (fields.take_number() != static_cast<std::uint64_t>(around_.stored.type))
      to_.refuse("was begun with samples of another type");
    clipped_ = fields.take_number();
    beyond_full_scale_ = fields.take_number();
    appended_bytes_ = stored_bytes(bytes);
    if (packer_) packer_ = packer_for(extension_of(to_.name()));  // What it has gathered is in the file already.
    if (speller_) speller_->go_on_after(bytes / size_of(component_of(given_.type)));
  }

 private:
  [[nodiscard]] bool converts() const { return component_of(given_.type) != component_of(around_.stored.type); }
  /// The file's length does not follow from that of the samples.
  [[nodiscard]] bool is_recoded() const { return speller_ || packer_; }
  [[nodiscard]] bool stores_as_given() const { return random_access() && !converts() && !around_.watch_full_scale; }

  [[nodiscard]] std::uint64_t stored_bytes(std::uint64_t given_bytes) const {
    return given_bytes / size_of(component_of(given_.type)) * size_of(component_of(around_.stored.type));
  }

  [[nodiscard]] std::string stored_header(std::optional<std::uint64_t> bytes) const {
    return packer_ ? packer_->plain_member(around_.header(bytes)) : around_.header(bytes);
  }

  void append(std::span<const std::byte> bytes, const std::stop_token& stop) {
    packer_ ? packer_->add(bytes, [&](auto packed) { file_.write(packed, stop); }) : file_.write(bytes, stop);
  }

  void end_member() {
    if (packer_) packer_->end_member([&](auto packed) { file_.write(packed, {}); });
  }

  /// Calls `take` with `bytes` in the stored type, a block at a time. Any thread may call it.
  void for_each_block(std::span<const std::byte> bytes, const std::function<void(std::span<const std::byte>)>& take) {
    if (!converts() && !around_.watch_full_scale) return take(bytes);
    constexpr std::size_t step_bytes = 32 << 10;
    std::vector<double> values;
    std::vector<std::byte> stored;
    for (std::size_t at = 0; at < bytes.size(); at += step_bytes) {
      const auto block = bytes.subspan(at, std::min(step_bytes, bytes.size() - at));
      if (around_.watch_full_scale) {
        sluice::detail::decode_components(given_.type, given_.scale(), block, values);
        beyond_full_scale_ += std::ranges::count_if(values, [](double x) { return std::abs(x) > 1; });
      }
      if (around_.rounds_unscaled && !may_exceed_one_) {
        sluice::detail::decode_components(given_.type, given_.scale(), block, values);
        if (std::ranges::any_of(values, [](double x) { return std::abs(x) > 1; })) may_exceed_one_ = true;
        if (std::ranges::any_of(values, [](double x) { return x != 0 && std::abs(x) < 1; })) has_fractions_ = true;
      }
      const bool exactly = !around_.may_round && size_of(given_.type) == 8;
      const std::uint64_t changed = converts() ? encode(given_, block, around_.stored, exactly, stored) : 0;
      if (exactly && changed != 0)
        to_.fail("its format would round integers of over 53 bits; write npy, CSV or raw samples");
      if (changed != 0 && (!around_.stored.scaled || is_floating(around_.stored.type)))
        to_.fail("its samples have values that {} cannot hold; scale them, or write a wider type",
                 name_of(around_.stored.type));
      clipped_ += changed;
      take(converts() ? stored : block);
    }
  }

  void write_text(std::span<const std::byte> block, const std::stop_token& stop) {
    sluice::detail::with_component(around_.stored.type, [&]<class Component>(std::type_identity<Component>) {
      using T = std::conditional_t<std::is_arithmetic_v<Component>, Component, std::uint8_t>;  // Text holds no others.
      std::string text;
      for (std::size_t i = 0, count = block.size() / sizeof(T); i < count; text.clear()) {
        while (i < count && text.size() < (256 << 10)) speller_->append(text, element<T>(block.data(), i++));
        append(std::as_bytes(std::span(text)), stop);
      }
    });
  }

  origin to_;
  item_format carries_;
  container around_;
  meaning given_;
  std::atomic<std::uint64_t> clipped_ = 0;
  std::atomic<std::uint64_t> beyond_full_scale_ = 0;
  std::atomic<bool> may_exceed_one_ = false;
  std::atomic<bool> has_fractions_ = false;
  std::uint64_t frame_bytes_;
  std::optional<std::uint64_t> promised_bytes_;
  bool has_header_ = false;
  bool corrects_header_ = false;    // at `commit`
  std::uint64_t header_bytes_ = 0;  // in the file, unless it is compressed with the samples
  std::optional<speller> speller_;
  std::uint64_t appended_bytes_ = 0;  // of stored samples, before they are spelled or compressed
  std::unique_ptr<packer> packer_;
  output_file file_;
  std::optional<output_file> companion_;
};

/// float32 for scaled samples and for those that it holds exactly, otherwise float64.
meaning as_floating(const stream_format& format) {
  const bool narrow = format.scaled || size_of(component_of(format.type)) <= 2;
  if (is_complex(format.type)) return {narrow ? cf32 : cf64};
  return {narrow ? f32 : f64};
}

/// For formats whose numbers are taken as they are.
meaning as_plain(const stream_format& format) { return format.scaled ? as_floating(format) : meaning{format.type}; }

container npy_container(const stream_format& format) {
  const bool complex_integers = is_complex(format.type) && !is_floating(format.type);
  container around{.stored = complex_integers ? as_floating(format) : as_plain(format), .header_needs_length = true};
  around.header = [format, type = around.stored.type](std::optional<std::uint64_t> bytes) {
    std::vector<std::uint64_t> shape = *format.shape;
    const std::uint64_t frames = bytes.value_or(0) / (format.channels * size_of(type));
    const bool frames_are_empty = shape.size() > 1 && std::find(shape.begin() + 1, shape.end(), 0) != shape.end();
    if (shape.empty() && frames != 1) shape = {frames};
    if (!shape.empty() && (!frames_are_empty || shape[0] == unknown_length)) shape[0] = frames;
    return make_npy_header(type, shape);
  };
  return around;
}

container wav_container(const origin& to, const stream_format& format) {
  if (!format.rate_hz) to.refuse("a WAV file needs a sample rate; give --rate");
  const double rate_hz = std::round(*format.rate_hz);
  if (!(rate_hz >= 1 && rate_hz <= std::numeric_limits<std::int32_t>::max())) {
    to.refuse("a WAV file cannot have a rate of {} Hz; write SigMF", *format.rate_hz);
  }
  const sample_type component = component_of(format.type);
  const bool fits = format.type == u8 || component == i16 || component == i32 || component == f32 || component == f64;
  const meaning stored = fits ? meaning{format.type} : as_floating(format);
  const std::size_t channels = format.channels * (is_complex(format.type) ? 2 : 1);
  if (format.channels > std::numeric_limits<std::uint16_t>::max() / size_of(stored.type)) {
    to.refuse("a WAV file cannot have {} channels; write npy", channels);
  }
  container around{.stored = stored, .watch_full_scale = is_floating(stored.type), .pads_to_even_length = true};
  around.header = [=](std::optional<std::uint64_t> bytes) {
    return make_wav_header(component_of(stored.type), channels, static_cast<std::uint32_t>(rate_hz), bytes);
  };
  if (rate_hz != format.rate_hz) around.notices.push_back(fmt::format("its rate is rounded to {} Hz", rate_hz));
  return around;
}

container sigmf_container(const std::string& meta_name, const stream_format& format) {
  const bool fits = format.type != boolean && format.type != f16 && format.type != i64 && format.type != u64;
  const meaning stored = fits ? meaning{format.type} : as_floating(format);
  container around{
      .stored = stored, .companion_name = meta_name, .companion_text = make_sigmf_meta(stored.type, format)};
  if (!fits) around.notices.push_back("holds " + std::string(name_of(stored.type)) + ", as SigMF has no such type");
  return around;
}

/// An extension such as `.cs16` is a promise to whoever reads the file, so the samples are converted to keep it.
container raw_container(const origin& to, const std::string& extension, const stream_format& format) {
  container around{.stored = as_plain(format), .needs_whole_frames = false, .may_round = true};
  if (const auto type = type_of_extension(extension)) {
    const std::string stands_for = extension + " stands for " + std::string(name_of(*type));
    const bool unpaired = is_complex(*type) && !is_complex(format.type) && format.channels % 2 != 0;
    if (unpaired || (type != format.type && (type == boolean || type == f16))) {
      to.refuse("{}, but the samples are {}", stands_for, name_of(format.type));
    }
    around.stored = {*type, format.scaled || ((is_complex(*type) || format.normalized) && is_floating(format.type))};
    around.rounds_unscaled = is_floating(format.type) && !is_floating(*type) && !around.stored.scaled;
    const std::string change = around.rounds_unscaled ? "rounded to whole numbers without scaling" : "converted";
    if (type != format.type) around.notices.push_back("the samples are " + change + ", as " + stands_for);
  } else if (extension == ".zarr" || extension == ".h5" || extension == ".hdf5") {
    to.refuse(
        "sluice does not write {} files in this way; a store takes --compress in place of .gz or .zst, and needs "
        "sluice::create and a build with its libraries",
        extension);
  } else if (names_foreign_format(extension)) {
    to.refuse(
        "sluice does not write {} files; it writes .npy, .wav, .csv, .json, .sigmf-data and raw samples, each also as "
        ".gz or .zst, and .zarr and .h5",
        extension);
  }
  return around;
}

stream_format completed(const origin& to, stream_format format) {
  if (format.channels == 0 && !format.shape) to.refuse("needs at least one channel");
  if (!format.shape) format.shape = shape_of(unknown_length, format.channels);
  if (format.shape->size() > max_dimensions) to.refuse("cannot have {} dimensions", format.shape->size());
  format.channels = channels_of(*format.shape);
  format.scaled = format.scaled && scaling_of(format.type).full_scale != 1;
  return format;
}

}  // namespace
}  // namespace detail

std::optional<compression> parse_compression(std::string_view name) {
  const std::size_t index = std::ranges::find(compression_names, name) - compression_names.begin();
  return index < compression_names.size() ? std::optional(static_cast<compression>(index)) : std::nullopt;
}

std::unique_ptr<writer> open_writer(const std::string& name, const stream_format& given, const std::stop_token& stop) {
  using namespace detail;
  const origin to(name);
  const stream_format format = completed(to, given);
  const std::string inner = without_packed_suffix(name);
  const std::string extension = extension_of(inner);
  const auto open = [&](const std::string& path, container around) {
    return std::make_unique<file_writer>(path, format, std::move(around), !given.shape && given.channels == 1, stop);
  };
  if (extension == ".csv" || extension == ".json") {
    const meaning stored = format.type == f16 ? meaning{f32} : format.type == boolean ? meaning{u8} : as_plain(format);
    return open(name, {stored, extension == ".csv" ? text_style::csv : text_style::json_array});
  }
  if (extension == ".npy") return open(name, npy_container(format));
  if (extension == ".wav") return open(name, wav_container(to, format));
  const sigmf_pair pair = sigmf_pair_of(inner);
  if (inner == pair.data || name == pair.meta)
    return open(pair.data + name.substr(inner.size()), sigmf_container(pair.meta, format));
  if (inner == pair.meta) to.refuse("only the samples of a recording are compressed; name its .sigmf-data file");
  return open(name, raw_container(to, extension, format));
}

std::unique_ptr<writer> open_byte_writer(const std::string& name, const std::stop_token& stop) {
  const stream_format bytes{.type = sample_type::u8, .shape = std::vector{unknown_length}};
  return std::make_unique<detail::file_writer>(
      name, bytes, detail::container{.stored = {bytes.type}, .needs_whole_frames = false}, true, stop);
}

}  // namespace sluice::io
