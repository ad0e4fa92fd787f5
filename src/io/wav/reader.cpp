// WAV files whose samples have a fixed size are read here, in parallel or from a live pipe. libsndfile does neither,
// and says nothing of a cut-off; it gets the compressed ones.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "io/bytes/endian.hpp"
#include "io/bytes/loops.hpp"
#include "io/bytes/posix.hpp"
#include "io/convert.hpp"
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

struct stored_samples {
  sample_type type;
  encoding how;
};

/// For samples with nothing between them. Nothing if they need a codec.
std::optional<stored_samples> packed_encoding(const wav_header& header) {
  using enum sluice::element_type;
  const std::size_t bytes = (header.bits + 7) / 8;
  const auto plain = [&](sample_type type) { return stored_samples{type, in_byte_order(bytes, header.byte_order)}; };
  if (header.tag == wav_tag::mu_law && bytes == 1) return stored_samples{i16, companded(expand_mu_law)};
  if (header.tag == wav_tag::a_law && bytes == 1) return stored_samples{i16, companded(expand_a_law)};
  if (header.tag == wav_tag::ieee_float && (bytes == 4 || bytes == 8)) return plain(bytes == 4 ? f32 : f64);
  if (header.tag != wav_tag::pcm) return std::nullopt;
  if (bytes == 1 || bytes == 2) return plain(bytes == 1 ? u8 : i16);
  if (bytes == 4 || bytes == 8) return plain(bytes == 4 ? i32 : i64);
  if (bytes != 3) return std::nullopt;
  if (header.byte_order == std::endian::big)
    return {{i32, {3, 4, vectorised<left_justify_24_bits<std::endian::big>>()}}};
  return {{i32, {3, 4, vectorised<left_justify_24_bits<std::endian::little>>()}}};
}

/// Whether samples of 16 or 24 bits fill the low or the high bytes of four is not in the header, so the first ones
/// must tell. Nothing if they show neither.
std::optional<stored_samples> padded_encoding(input& bytes, const wav_header& header) {
  origin& from = bytes.from();
  const unsigned spare_bits = 32 - (header.bits + 7) / 8 * 8;
  const auto is_low = [=](std::uint32_t word) {
    return word >> (32 - spare_bits) == 0 || static_cast<std::int32_t>(word) >> (31 - spare_bits) == -1;
  };
  const std::size_t wanted = std::min<std::uint64_t>(header.data_bytes - 1, 0xffff) + 1;
  const std::string_view start = bytes.peek(header.data_offset + wanted).substr(header.data_offset);
  const auto all = [&](const auto& holds) {
    std::size_t at = 0;
    while (at + 4 <= start.size() && holds(load<std::uint32_t>(start, at, header.byte_order))) at += 4;
    return at + 4 > start.size();
  };
  encoding how = in_byte_order(4, header.byte_order);
  if (all(is_low)) {
    from.notice("its samples are taken from the low {} bytes of each 4", 4 - spare_bits / 8);
    how.decode = [=, &from, swap = how.decode](const std::byte* stored, std::byte* to, std::size_t count) {
      if (swap) swap(stored, to, count);
      for (auto* word = to; word != to + 4 * count; word += 4) {
        if (!is_low(element<std::uint32_t>(word, 0))) from.fail("its samples do not stay in the low bytes of each 4");
        const std::uint32_t justified = element<std::uint32_t>(word, 0) << spare_bits;
        std::memcpy(word, &justified, 4);
      }
    };
    return stored_samples{sample_type::i32, how};
  }
  const auto is_float = [](std::uint32_t word) {
    return word << 1 == 0 || std::abs(std::logb(std::bit_cast<float>(word))) <= 40;
  };
  if (header.bits == 24 && all(is_float)) {
    from.notice("is read as floating-point samples, which some editors label as 24 bits in 4 bytes");
    return {{sample_type::f32, how}};
  }
  if (all([&](std::uint32_t word) { return word << (32 - spare_bits) == 0; })) return {{sample_type::i32, how}};
  if (header.bits == 24) from.fail("its header gives 24 bits in 4 bytes, but its samples use all 32");
  return std::nullopt;
}

/// Nothing if the samples need a codec.
std::optional<stored_samples> encoding_of(input& bytes, const wav_header& header) {
  auto packed = packed_encoding(header);
  if (!packed) return std::nullopt;
  const std::size_t sample_bytes = packed->how.stored_bytes;
  if (header.frame_bytes == sample_bytes * header.channels) return packed;
  if (header.tag == wav_tag::pcm && sample_bytes > 1 && header.frame_bytes == 4 * header.channels && sample_bytes < 4) {
    if (auto padded = padded_encoding(bytes, header)) return padded;
  } else if (header.frame_bytes > sample_bytes * header.channels &&
             header.bytes_per_second == header.rate_hz * header.frame_bytes) {
    bytes.from().fail("has frames of {} bytes for {} of {} bits, and does not say where in them the samples lie",
                      header.frame_bytes, counted(header.channels, "channel"), header.bits);
  }
  bytes.from().notice("its block alignment of {} does not fit its samples, and is ignored", header.frame_bytes);
  return packed;
}

}  // namespace

samples open_wav(const input_ptr& bytes) {
  origin& from = bytes->from();
  const wav_header header = peek_wav_header(*bytes);
  const auto stored = encoding_of(*bytes, header);
  if (!stored) {
    const input_ptr file = with_random_access(bytes);
    const std::uint64_t found = *wav_data(file, header)->size();
    if (found > header.data_bytes)
      from.notice("only the first data chunk, of {}, is decoded", counted(header.data_bytes, "byte"));
    return open_codec(file);
  }
  stream_format format = recording_of(stored->type, header.channels, std::nullopt);
  format.centre_hz = header.centre_hz;
  if (header.rate_hz > 0) format.rate_hz = header.rate_hz;
  return open_frames(wav_data(bytes, header), format, stored->how);
}

}  // namespace sluice::io::detail
