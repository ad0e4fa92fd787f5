#pragma once

// What the reader of each format offers to `open_reader`.

#include "io/bytes/layers.hpp"
#include "sluice/io/reader.hpp"

namespace sluice::io::detail {

/// For raw samples, WAV and SigMF. An array may have any shape.
inline constexpr std::size_t max_channels = 1 << 20;

inline constexpr std::string_view type_is_missing =
    "the type of its samples is unknown; give --type, such as f32, i16, cu8 or cf32";

struct samples {
  stream_format format;
  input_ptr bytes;
  bool is_flat = false;  // nothing says how many samples make an item
  bool is_raw = false;
  bool is_capture = false;
  std::vector<std::string> columns;
  std::vector<extent> lost;  // the bytes that only stand in for samples, in order
};

/// `(frames)` for one channel, otherwise `(frames, channels)`.
inline std::vector<std::uint64_t> shape_of(std::uint64_t frames, std::size_t channels) {
  if (channels == 1) return {frames};
  return {frames, channels};
}

inline std::size_t channels_of(const std::vector<std::uint64_t>& shape) {
  std::size_t channels = 1;
  for (std::size_t axis = 1; axis < shape.size(); ++axis) channels *= shape[axis];
  return channels == 0 ? 1 : channels;
}

/// Audio and radio recordings have a full scale of 1.
inline stream_format recording_of(sample_type type, std::size_t channels, std::optional<double> rate_hz) {
  return {.type = type,
          .channels = channels,
          .rate_hz = rate_hz,
          .scaled = !is_floating(type),
          .normalized = is_floating(type)};
}

/// Refuses options that no file could have.
void check_options(const origin& from, const read_options& options);
/// For a format that says for itself what the options would. With `skipped`, it has heeded `skip_bytes`.
void check_described(origin& from, const stream_format& format, const read_options& options, bool skipped = false);
/// Applies the options that hold for every format: `shape`, unless the samples are raw, `iq` and `rate_hz`.
void finish_format(origin& from, stream_format& format, const read_options& options, bool is_raw = false);

/// Makes `options.axis` the stream.
void move_axis_first(origin& from, samples& opened, const read_options& options);

/// Whether the caller can read a packet capture's bytes, and whether the options speak of one.
enum class captures { unknown, possible, expected };

/// Opens a name as `open_reader` describes it.
samples open_named(origin& from, const std::string& given, const read_options& options, captures packets);

/// What an input is called, and what it was taken out of. Each kind of wrapping is removed once.
struct input_name {
  std::string path;
  std::string member;  // what followed a colon
  bool in_archive = false;
  bool unpacked = false;
  captures packets = captures::unknown;
};

/// Finds out the format from the first bytes, the name and the options.
samples open_samples(const input_ptr& bytes, input_name name, const read_options& options);

/// What a file's name declares by convention.
struct convention {
  std::optional<sample_type> type;
  std::optional<double> rate_hz;
  std::optional<double> centre_hz;
  bool is_plain = true;  // the extension spells the type
};

convention convention_of(std::string_view path);

/// Whole frames of `format`, whose components are stored as `how` says. Fills in the shape if the length is known.
samples open_frames(const input_ptr& bytes, stream_format format, const encoding& how);

/// The options win over the name. One of the two must have a type.
samples open_raw(const input_ptr& bytes, const convention& named, const read_options& options);
samples open_npy(const input_ptr& bytes, const std::string& field);
samples open_wav(const input_ptr& bytes);
/// FLAC and compressed WAV, through libsndfile.
samples open_codec(const input_ptr& bytes);
/// Unless it is `named_as_text`, an input must show rows of numbers to pass as text.
samples open_csv(input_ptr bytes, const std::string& column, const read_options& options, bool named_as_text);

/// The type that an extension such as `.cs16` stands for by convention.
std::optional<sample_type> type_of_extension(std::string_view extension);

}  // namespace sluice::io::detail
