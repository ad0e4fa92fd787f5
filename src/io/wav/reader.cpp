// WAV files whose samples have a fixed size are read here, in parallel or from a live pipe. libsndfile does neither,
// and says nothing of a cut-off; it gets the compressed ones.

#include <algorithm>
#include <array>
#include <cstring>

#include "io/bytes/loops.hpp"
#include "io/formats.hpp"
#include "io/text.hpp"
#include "io/wav/header.hpp"

namespace sluice::io::detail {
namespace {

// ITU-T G.711.

constexpr std::int16_t expand_mu_law(std::uint8_t code) {
  code ^= 0xff;
  const int magnitude = ((((code & 0x0f) << 3) + 0x84) << (code >> 4 & 7)) - 0x84;
  return static_cast<std::int16_t>((code & 0x80) != 0 ? -magnitude : magnitude);
}

constexpr std::int16_t expand_a_law(std::uint8_t code) {
  code ^= 0x55;
  const int segment = code >> 4 & 7;
  const int step = ((code & 0x0f) << 4) + 8;
  const int magnitude = segment == 0 ? step : (step + 0x100) << (segment - 1);
  return static_cast<std::int16_t>((code & 0x80) != 0 ? magnitude : -magnitude);
}

encoding companded(std::int16_t (*expand)(std::uint8_t)) {
  std::array<std::int16_t, 256> table{};
  for (std::size_t code = 0; code < table.size(); ++code) table[code] = expand(code);
  return {1, 2, [table](const std::byte* from, std::byte* to, std::size_t count) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < count; ++i) std::memcpy(to + 2 * i, &table[std::to_integer<int>(from[i])], 2);
          }};
}

template <std::endian Order>
void left_justify_24_bits(const std::byte* __restrict from, std::byte* __restrict to, std::size_t count) {
  constexpr int low = Order == std::endian::little ? 0 : 2;
  for (std::size_t i = 0; i < count; ++i) {
    to[4 * i] = std::byte{0};
    to[4 * i + 1] = from[3 * i + low];
    to[4 * i + 2] = from[3 * i + 1];
    to[4 * i + 3] = from[3 * i + 2 - low];
  }
}

/// Nothing if the samples need a codec.
std::optional<std::pair<sample_type, encoding>> fixed_encoding(const wav_header& header) {
  using enum sample_type;
  const std::size_t bytes = (header.bits + 7) / 8;
  if (header.frame_bytes != bytes * header.channels) return std::nullopt;
  const auto plain = [&](sample_type type) { return std::pair(type, in_byte_order(bytes, header.byte_order)); };
  if (header.tag == wav_tag::mu_law && bytes == 1) return std::pair(i16, companded(expand_mu_law));
  if (header.tag == wav_tag::a_law && bytes == 1) return std::pair(i16, companded(expand_a_law));
  if (header.tag == wav_tag::ieee_float && (bytes == 4 || bytes == 8)) return plain(bytes == 4 ? f32 : f64);
  if (header.tag != wav_tag::pcm) return std::nullopt;
  switch (bytes) {
    case 1: return plain(u8);
    case 2: return plain(i16);
    case 3:
      return std::pair(i32, encoding{3, 4,
                                     header.byte_order == std::endian::big
                                         ? vectorised<left_justify_24_bits<std::endian::big>>()
                                         : vectorised<left_justify_24_bits<std::endian::little>>()});
    case 4: return plain(i32);
    case 8: return plain(i64);
    default: return std::nullopt;
  }
}

/// The bytes after the samples that the header accounts for: a pad byte and more chunks.
std::uint64_t bytes_after_data(const wav_header& header) {
  const std::uint64_t end = header.data_offset + header.data_bytes;
  return std::max(header.file_bytes > end ? header.file_bytes - end : 0, header.data_bytes % 2);
}

/// True if the size is one of those that programs write when they cannot know it.
bool size_is_open(const wav_header& header, input& data) {
  const std::uint64_t claimed = header.data_bytes;
  const std::uint64_t after = bytes_after_data(header);
  const bool chunks_follow = after > 1 && after < 0x7fff0000;
  if (claimed == 0) {
    return !chunks_follow || !std::ranges::all_of(data.peek(4), [](char c) { return c >= ' ' && c <= 'z'; });
  }
  if (chunks_follow || data.size() == claimed + after) return false;
  const auto just_below = [&](std::uint64_t round) { return claimed <= round && round - claimed <= 0x11000; };
  return just_below(0x80000000) || just_below(0xffffffff) || claimed >= 0x7fffffffffff0000;
}

void report_mismatch(origin& from, const wav_header& header, std::uint64_t available) {
  if (available < header.data_bytes) {
    from.notice("is cut off: its header promises " + counted(header.data_bytes, "byte") + " of samples, but it has " +
                std::to_string(available));
  } else if (available - header.data_bytes > bytes_after_data(header)) {
    from.notice("left out " + counted(available - header.data_bytes - bytes_after_data(header), "spare byte") +
                " beyond the length in its header");
  }
}

/// Ends `data` where the samples end, and reports a length that the header does not account for.
void limit_to_samples(input& data, wav_header header) {
  origin& from = data.from();
  const auto available = data.size();
  if (size_is_open(header, data)) {
    if (available > 0) from.notice("its header gives no usable length, so it is read to its end");
    return;
  }
  // Some programs write plain RIFF past 4 GiB and let the sizes wrap.
  const std::uint64_t wrapped = available > header.data_bytes ? (*available - header.data_bytes) >> 32 << 32 : 0;
  if (wrapped > 0 && header.file_bytes >> 32 == 0) {
    header.data_bytes += wrapped;
    header.file_bytes += wrapped;
    from.notice("is longer than a RIFF header can say, and is read past the length there");
  }
  data.limit(header.data_bytes, [&from, header](std::uint64_t found) { report_mismatch(from, header, found); });
}

}  // namespace

samples open_wav(std::unique_ptr<input> bytes) {
  origin& from = bytes->from();
  const wav_header header = peek_wav_header(*bytes);
  const auto fixed = fixed_encoding(header);
  if (!fixed) {
    bytes = input::make_random_access(std::move(bytes));
    if (header.data_bytes == 0 || !size_is_open(header, *bytes)) {
      report_mismatch(from, header, *bytes->size() - header.data_offset);
    }
    return open_codec(std::move(bytes));
  }

  bytes->skip(header.data_offset);
  limit_to_samples(*bytes, header);
  stream_format format{.type = fixed->first,
                       .channels = header.channels,
                       .scaled = !is_floating(fixed->first),
                       .normalized = is_floating(fixed->first)};
  if (header.rate_hz > 0) format.rate_hz = header.rate_hz;
  return open_frames(std::move(bytes), format, fixed->second);
}

}  // namespace sluice::io::detail
