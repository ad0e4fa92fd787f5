#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "io/bytes/input.hpp"
#include "sluice/io/sample_type.hpp"

namespace sluice::io::detail {

enum class wav_tag : std::uint16_t { unknown = 0, pcm = 1, ieee_float = 3, a_law = 6, mu_law = 7, extensible = 0xfffe };

struct wav_header {
  std::endian byte_order = std::endian::little;
  wav_tag tag = wav_tag::unknown;  // that of the sub-format, in an extensible file
  std::size_t channels = 0;
  std::uint32_t rate_hz = 0;
  std::uint32_t bytes_per_second = 0;
  std::optional<double> centre_hz;
  std::size_t frame_bytes = 0;
  std::size_t bits = 0;
  std::uint64_t data_offset = 0;
  // What the header claims, which may be anything.
  std::uint64_t data_bytes = 0;
  std::uint64_t file_bytes = 0;
};

/// True if `bytes` start with four printable characters.
bool is_chunk_name(std::string_view bytes);

/// A chunk of odd `size` is followed by a pad byte, which some writers leave out. The bytes `after` it tell.
std::size_t pad_bytes(std::uint64_t size, std::string_view after);

/// Walks the chunks up to the samples, without skipping them.
wav_header peek_wav_header(input& bytes);

/// The contents of all data chunks, with a notice of whatever else could be samples. Random access is kept.
input_ptr wav_data(const input_ptr& bytes, const wav_header& header);

/// RIFF, or RF64 past 4 GiB, at the same length. Without `data_bytes` it says to read to the end.
std::string make_wav_header(sample_type type, std::size_t channels, std::uint32_t rate_hz,
                            std::optional<std::uint64_t> data_bytes);

}  // namespace sluice::io::detail
