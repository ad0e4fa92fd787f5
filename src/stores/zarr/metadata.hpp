#pragma once

// What the JSON files of Zarr v2 and v3 say of an array.

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "codecs/encoders.hpp"
#include "sluice/io/stream_format.hpp"
#include "stores/chunk_reader.hpp"

namespace sluice::zarr::detail {

using namespace stores::detail;
using nlohmann::json;

inline constexpr std::size_t most_metadata_bytes = std::size_t{64} << 20U;

/// A shard holds smaller chunks or shards, and an index with the offset and the size of each.
struct shard_format {
  extents inner;  ///< The shape of each, along the array's axes.
  extents order;  ///< The array's axes, in the order of the index.
  std::uint64_t entries = 0;
  bool index_is_first = false;
  bool index_is_swapped = false;
  bool index_has_checksum = false;
};

struct array_metadata {
  io::sample_type type = io::sample_type::opaque;
  extents shape;        ///< Empty for a single value.
  chunk_format chunks;  ///< Those within the shards, if there are any.
  extents file_shape;   ///< Of what one file holds.
  std::vector<shard_format> shards;
  std::array<std::byte, 16> fill_value{};
  std::string key_prefix;
  char key_separator = '.';

  /// The name of a file within the array's folder.
  [[nodiscard]] std::string key_of(const coordinates& file) const;
};

/// It also takes the bare `NaN` and `Infinity` that Python writes, as texts. Throws `error` with `title`.
json parse_json(const std::string& title, std::string_view text);

/// The shape of an array of numbers, and nothing for any other node.
std::optional<extents> shape_of_numbers(const std::string& title, const json& node);

/// Throws `error` with `title` for what is damaged or not supported.
array_metadata read_metadata(const std::string& title, const json& node);

/// The text of `zarr.json` for an array whose keys are like `c.1.0`.
std::string write_metadata(const io::stream_format& stored, const extents& chunk, chunk_codec codec);

}  // namespace sluice::zarr::detail
