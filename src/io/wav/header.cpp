#include "io/wav/header.hpp"

#include <algorithm>

#include "io/bytes/endian.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::size_t max_header_bytes = 64 << 20;
constexpr std::uint32_t see_elsewhere = 0xffffffff;

void read_format(std::string_view chunk, wav_header& header) {
  const auto word = [&](std::size_t at) { return load<std::uint16_t>(chunk, at, header.byte_order); };
  header.tag = static_cast<wav_tag>(word(0));
  header.channels = word(2);
  header.rate_hz = load<std::uint32_t>(chunk, 4, header.byte_order);
  header.bytes_per_second = load<std::uint32_t>(chunk, 8, header.byte_order);
  header.frame_bytes = word(12);
  header.bits = word(14);
  if (header.tag != wav_tag::extensible) return;
  // The sub-format is a GUID, which for the usual formats is their tag followed by a fixed tail.
  const bool usual = chunk.size() >= 40 && chunk.substr(32, 8) == std::string_view("\x80\0\0\xaa\0\x38\x9b\x71", 8);
  // Writers of RIFX disagree on whether the tag has two bytes or four.
  header.tag = usual ? static_cast<wav_tag>(word(24) | word(26)) : wav_tag::unknown;
}

/// Radio programs put the centre frequency after two times of 16 bytes, or into XML in UTF-16.
std::optional<double> centre_in_auxi(std::string chunk) {
  double centre_hz = load<std::uint32_t>(chunk, 32);
  if (chunk.starts_with('<') || chunk.starts_with("\xff\xfe")) {
    std::erase(chunk, '\0');
    const std::size_t quote = chunk.find('"', chunk.find("RadioCenterFreq="));
    centre_hz = quote == std::string::npos ? 0 : static_cast<double>(std::strtoull(&chunk[quote + 1], nullptr, 10));
  }
  return centre_hz > 0 ? std::optional(centre_hz) : std::nullopt;
}

std::string chunk(std::string_view id, const std::string& body) {
  return std::string(id) + bytes_of<std::uint32_t>(body.size()) + body;
}

}  // namespace

bool is_chunk_name(std::string_view bytes) {
  const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
  return bytes.size() >= 4 && bytes[0] != ' ' && std::ranges::all_of(bytes.substr(0, 4), is_printable);
}

std::size_t pad_bytes(std::uint64_t size, std::string_view after) {
  if (size % 2 == 0 || after.empty()) return 0;
  return !is_chunk_name(after) || after.substr(1, 4) == "data" || after.substr(1, 4) == "fmt " ? 1 : 0;
}

wav_header peek_wav_header(input& bytes) {
  const origin& from = bytes.from();
  const std::string start(bytes.peek_header(12));
  if (!start.ends_with("WAVE")) from.fail("is a RIFF file of the kind {}, not WAV", excerpt(start.substr(8)));
  wav_header header{.byte_order = start.starts_with("RIFX") ? std::endian::big : std::endian::little};
  header.file_bytes = std::uint64_t{8} + load<std::uint32_t>(start, 4, header.byte_order);
  std::optional<std::uint64_t> long_data_bytes;
  for (std::size_t at = start.size(), size = 0;; at += size) {
    if (at > max_header_bytes) from.fail("its header is damaged, or larger than 64 MiB");
    at += pad_bytes(size, bytes.peek_header(at + 8).substr(at));
    const std::string id(bytes.peek_header(at + 8).substr(at));
    size = load<std::uint32_t>(id, 4, header.byte_order);
    at += id.size();
    if (id.starts_with("data")) {
      header.data_offset = at;
      header.data_bytes = long_data_bytes.value_or(size);
      break;
    }
    const std::string_view body = bytes.peek_header(at + std::min<std::size_t>(size, 4096)).substr(at);
    if (id.starts_with("fmt ")) read_format(body, header);
    if (id.starts_with("auxi")) header.centre_hz = centre_in_auxi(std::string(body));
    if (id.starts_with("ds64") && !start.starts_with("RIF")) {
      header.file_bytes = 8 + load<std::uint64_t>(body, 0);
      long_data_bytes = load<std::uint64_t>(body, 8);
    }
  }
  if (header.channels == 0 || header.frame_bytes == 0) from.fail("has no usable format chunk before its samples");
  return header;
}

std::string make_wav_header(sample_type type, std::size_t channels, std::uint32_t rate_hz,
                            std::optional<std::uint64_t> data_bytes) {
  const auto short_size = [](std::uint64_t size) {
    return bytes_of<std::uint32_t>(std::min<std::uint64_t>(size, see_elsewhere));
  };
  const std::uint64_t frame_bytes = channels * size_of(type);
  const std::uint64_t bytes = data_bytes.value_or(see_elsewhere);
  const std::string format = bytes_of(is_floating(type) ? wav_tag::ieee_float : wav_tag::pcm) +
                             bytes_of<std::uint16_t>(channels) + bytes_of(rate_hz) + short_size(rate_hz * frame_bytes) +
                             bytes_of<std::uint16_t>(frame_bytes) + bytes_of<std::uint16_t>(8 * size_of(type));
  const std::string chunks = is_floating(type) ? chunk("fmt ", format + bytes_of<std::uint16_t>(0)) +
                                                     chunk("fact", short_size(bytes / frame_bytes))
                                               : chunk("fmt ", format);

  constexpr std::size_t ds64_bytes = 28;
  const std::uint64_t riff_bytes = 4 + 8 + ds64_bytes + chunks.size() + 8 + bytes + bytes % 2;
  if (!data_bytes || riff_bytes < see_elsewhere) {
    return "RIFF" + short_size(riff_bytes) + "WAVE" + chunk("JUNK", std::string(ds64_bytes, 0)) + chunks + "data" +
           short_size(bytes);
  }
  const std::string sizes =
      bytes_of(riff_bytes) + bytes_of(bytes) + bytes_of(bytes / frame_bytes) + bytes_of<std::uint32_t>(0);
  return "RF64" + bytes_of(see_elsewhere) + "WAVE" + chunk("ds64", sizes) + chunks + "data" + bytes_of(see_elsewhere);
}

}  // namespace sluice::io::detail
