// Picks the format of an output, and the type in which that format can hold the samples.

#include "sluice/io/writer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/formats.hpp"
#include "io/npy/header.hpp"
#include "io/sigmf.hpp"
#include "io/text.hpp"
#include "io/wav/header.hpp"
#include "io/writers.hpp"

namespace sluice::io {
namespace detail {
namespace {

using enum sample_type;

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
    to.refuse("a WAV file cannot have a rate of " + decimal(*format.rate_hz) + " Hz; write SigMF");
  }
  const sample_type component = component_of(format.type);
  const bool fits = format.type == u8 || component == i16 || component == i32 || component == f32 || component == f64;
  const meaning stored = fits ? meaning{format.type} : as_floating(format);
  const std::size_t channels = format.channels * (is_complex(format.type) ? 2 : 1);
  if (format.channels > std::numeric_limits<std::uint16_t>::max() / size_of(stored.type)) {
    to.refuse("a WAV file cannot have " + counted(channels, "channel") + "; write npy");
  }
  container around{.stored = stored, .watch_full_scale = is_floating(stored.type), .pads_to_even_length = true};
  around.header = [=](std::optional<std::uint64_t> bytes) {
    return make_wav_header(component_of(stored.type), channels, static_cast<std::uint32_t>(rate_hz), bytes);
  };
  if (rate_hz != format.rate_hz) around.notices.push_back("its rate is rounded to " + decimal(rate_hz) + " Hz");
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

constexpr std::array foreign_extensions{".npz", ".flac",  ".txt", ".tsv", ".png",
                                        ".svg", ".sigmf", ".mp3", ".ogg", ".h5"};

/// An extension such as `.cs16` is a promise to whoever reads the file, so the samples are converted to keep it.
container raw_container(const origin& to, const std::string& extension, const stream_format& format) {
  container around{.stored = as_plain(format), .needs_whole_frames = false};
  if (const auto type = type_of_extension(extension)) {
    const std::string stands_for = extension + " stands for " + std::string(name_of(*type));
    const bool unpaired = is_complex(*type) && !is_complex(format.type) && format.channels % 2 != 0;
    if (unpaired || (type != format.type && (type == boolean || type == f16))) {
      to.refuse(stands_for + ", but the samples are " + std::string(name_of(format.type)));
    }
    around.stored = {*type, format.scaled || ((is_complex(*type) || format.normalized) && is_floating(format.type))};
    const bool rounded = is_floating(format.type) && !is_floating(*type) && !around.stored.scaled;
    const std::string change = rounded ? "rounded to whole numbers without scaling" : "converted";
    if (type != format.type) around.notices.push_back("the samples are " + change + ", as " + stands_for);
  } else if (std::ranges::count(foreign_extensions, extension) != 0) {
    around.notices.push_back("holds raw " + std::string(name_of(around.stored.type)) +
                             " samples; the other formats are .npy, .wav, .csv, .json and .sigmf-data");
  }
  return around;
}

stream_format completed(const origin& to, stream_format format) {
  if (format.channels == 0 && !format.shape) to.refuse("needs at least one channel");
  if (!format.shape) format.shape = shape_of(unknown_length, format.channels);
  if (format.shape->size() > max_dimensions) to.refuse("cannot have " + counted(format.shape->size(), "dimension"));
  format.channels = channels_of(*format.shape);
  format.scaled = format.scaled && scaling_of(format.type).full_scale != 1;
  return format;
}

}  // namespace
}  // namespace detail

std::unique_ptr<writer> open_writer(const std::string& name, const stream_format& given, const std::stop_token& stop) {
  using namespace detail;
  const origin to(name);
  const stream_format format = completed(to, given);
  const std::string extension = extension_of(name);
  if (extension == ".csv" || extension == ".json") {
    const meaning stored = format.type == f16 ? meaning{f32} : format.type == boolean ? meaning{u8} : as_plain(format);
    return open_text_writer(name, format, stored, extension == ".csv" ? text_style::csv : text_style::json, stop);
  }
  if (extension == ".npy") return open_binary_writer(name, format, npy_container(format), stop);
  if (extension == ".wav") return open_binary_writer(name, format, wav_container(to, format), stop);
  if (const sigmf_pair pair = sigmf_pair_of(name); name == pair.data || name == pair.meta) {
    return open_binary_writer(pair.data, format, sigmf_container(pair.meta, format), stop);
  }
  return open_binary_writer(name, format, raw_container(to, extension, format), stop);
}

}  // namespace sluice::io
