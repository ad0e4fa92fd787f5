#include <array>
#include <charconv>
#include <cmath>

#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// Takes `_NUMBER` and its `unit` from the end of `stem`. `exponent` scales it exactly, as in "e6".
std::optional<double> take_number(std::string_view& stem, std::string_view unit, const char* exponent = "") {
  if (!stem.ends_with(unit)) return std::nullopt;
  const std::size_t start = stem.rfind('_') + 1;
  const std::string digits = std::string(stem.substr(start, stem.size() - start - unit.size())) + exponent;
  stem = stem.substr(0, std::max<std::size_t>(start, 1) - 1);
  double value = 0;
  const char* const end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  return *end == 0 && value >= 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<sample_type> type_of_extension(std::string_view extension) {
  using enum sluice::element_type;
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

convention convention_of(std::string_view path) {
  const std::string extension = extension_of(path);
  std::string_view stem = path.substr(0, path.size() - extension.size()).substr(path.rfind('/') + 1);
  // gqrx_DATE_TIME_FREQUENCY_RATE_fc.raw, and rtl_433's NAME_433.92M_250k.cu8.
  const bool from_gqrx = stem.starts_with("gqrx_") && stem.ends_with("_fc") && extension == ".raw";
  if (from_gqrx) stem.remove_suffix(3);
  const auto rate_hz = from_gqrx ? take_number(stem, "") : take_number(stem, "k", "e3");
  const auto centre_hz = from_gqrx ? take_number(stem, "") : take_number(stem, "M", "e6");
  convention named{.type = type_of_extension(extension)};
  // PortaPack's extensions are not kept for outputs, as NumPy means complex floats by them.
  if (from_gqrx || extension == ".c16" || extension == ".c8") {
    named = {.type = from_gqrx             ? sample_type::cf32
                     : extension == ".c16" ? sample_type::ci16
                                           : sample_type::ci8,
             .is_plain = false};
  }
  return rate_hz > 0 && centre_hz ? convention{named.type, rate_hz, centre_hz, named.is_plain} : named;
}

samples open_frames(const input_ptr& bytes, stream_format format, const encoding& how) {
  const std::size_t stored_frame_bytes = format.frame_bytes() / how.delivered_bytes * how.stored_bytes;
  if (const auto size = bytes->size()) format.shape = shape_of(*size / stored_frame_bytes, format.channels);
  return {std::move(format), decoded(whole_frames(bytes, stored_frame_bytes), how)};
}

samples open_raw(const input_ptr& bytes, const convention& named, const read_options& options) {
  origin& from = bytes->from();
  const stored_type stored = options.type ? *options.type : stored_type{*named.type};
  if (named.type && named.type != stored.type) {
    from.notice("is read as --type says, though its name stands for {}", name_of(*named.type));
  } else if (!options.type && !named.is_plain) {
    from.notice("is read as {}, which its name stands for; --type would replace that", name_of(stored.type));
  }
  if (named.rate_hz)
    from.notice("its name gives a rate of {} Hz and a centre of {} Hz", *named.rate_hz, *named.centre_hz);
  const bool paired = options.iq && !is_complex(stored.type);
  std::vector<std::uint64_t> shape = options.shape;
  shape.insert(shape.begin(), unknown_length);
  const stream_format format{
      .type = stored.type,
      .channels = shape.size() > 1 ? channels_of(shape) : options.channels.value_or(paired ? 2 : 1),
      .rate_hz = named.rate_hz,
      .centre_hz = named.centre_hz,
      .scaled = (paired || is_complex(stored.type)) && !is_floating(stored.type)};
  bytes->skip(options.skip_bytes);
  samples opened = open_frames(bytes, format, encoding_of(stored));
  if (shape.size() > 1) {
    if (opened.format.shape) shape[0] = opened.format.shape->front();
    opened.format.shape = std::move(shape);
  }
  opened.is_flat = !options.channels && options.shape.empty();
  opened.is_raw = true;
  move_axis_first(from, opened, options);
  return opened;
}

}  // namespace sluice::io::detail
