#include <array>

#include "io/formats.hpp"

namespace sluice::io::detail {

std::optional<sample_type> type_of_extension(std::string_view extension) {
  using enum sample_type;
  // Those of SoX, GNU Radio, UHD, inspectrum and Universal Radio Hacker.
  static constexpr auto aliases = std::to_array<std::pair<std::string_view, sample_type>>({
      {".s8", i8},
      {".s16", i16},
      {".s32", i32},
      {".s64", i64},
      {".cs8", ci8},
      {".cs16", ci16},
      {".cs32", ci32},
      {".sc8", ci8},
      {".sc16", ci16},
      {".sc32", ci32},
      {".uc8", cu8},
      {".fc32", cf32},
      {".fc64", cf64},
      {".cfile", cf32},
      {".complex", cf32},
      {".complex16u", cu8},
      {".complex16s", ci8},
      {".complex32s", ci16},
  });
  for (const auto& [alias, type] : aliases) {
    if (alias == extension) return type;
  }
  const auto stored = extension.empty() ? std::nullopt : parse_type(extension.substr(1));
  if (!stored || stored->byte_order != std::endian::little) return std::nullopt;
  return stored->type;
}

samples open_frames(std::unique_ptr<input> bytes, stream_format format, const encoding& how) {
  const std::size_t stored_frame_bytes = format.frame_bytes() / how.delivered_bytes * how.stored_bytes;
  if (const auto size = bytes->size()) format.shape = shape_of(*size / stored_frame_bytes, format.channels);
  return {std::move(format), decoded(whole_frames(std::move(bytes), stored_frame_bytes), how)};
}

samples open_raw(std::unique_ptr<input> bytes, stored_type stored, const read_options& options) {
  const bool paired = options.iq && !is_complex(stored.type);
  const stream_format format{.type = stored.type,
                             .channels = options.channels.value_or(paired ? 2 : 1),
                             .scaled = (paired || is_complex(stored.type)) && !is_floating(stored.type)};
  bytes->skip(options.skip_bytes);
  return open_frames(std::move(bytes), format, encoding_of(stored));
}

}  // namespace sluice::io::detail
