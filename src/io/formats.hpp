#pragma once

// What the reader of each format offers to `open_reader`.

#include <memory>
#include <string>
#include <string_view>

#include "io/bytes/input.hpp"
#include "io/bytes/layers.hpp"
#include "sluice/io/reader.hpp"

namespace sluice::io::detail {

/// For raw samples, WAV and SigMF. An array may have any shape.
inline constexpr std::size_t max_channels = 1 << 20;

inline constexpr const char* type_is_missing =
    "the type of its samples is unknown; give --type, such as f32, i16, cu8 or cf32";

struct samples {
  stream_format format;
  std::unique_ptr<source> bytes;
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

/// Opens `name` as `open_reader` describes it.
samples open_named(origin& from, const std::string& name, const read_options& options);

/// Finds out the format from the first bytes, the extension and the options. `member` is what followed a colon.
samples open_samples(std::unique_ptr<input> bytes, const std::string& extension, const std::string& member,
                     const read_options& options);

/// Whole frames of `format`, whose components are stored as `how` says. Fills in the shape if the length is known.
samples open_frames(std::unique_ptr<input> bytes, stream_format format, const encoding& how);

samples open_raw(std::unique_ptr<input> bytes, stored_type stored, const read_options& options);
samples open_npy(std::unique_ptr<input> bytes, const std::string& field);
samples open_npz(std::unique_ptr<input> bytes, const std::string& member, const std::string& field);
samples open_wav(std::unique_ptr<input> bytes);
/// FLAC and compressed WAV, through libsndfile.
samples open_codec(std::unique_ptr<input> bytes);
/// Unless it is `named_as_text`, an input must show rows of numbers to pass as text.
samples open_csv(std::unique_ptr<input> bytes, const std::string& column, const read_options& options,
                 bool named_as_text);

/// The type that an extension such as `.cs16` stands for by convention.
std::optional<sample_type> type_of_extension(std::string_view extension);

}  // namespace sluice::io::detail
