#include "parts/formats.hpp"

namespace sluice::ready {

std::optional<std::uint64_t> length_of(const io::stream_format& format) {
  if (!format.shape) return std::nullopt;
  const std::uint64_t length = format.shape->empty() ? 1 : format.shape->front();
  return length == io::unknown_length ? std::nullopt : std::optional(length);
}

std::vector<std::uint64_t> shape_with_channels(std::vector<std::uint64_t> leading, const io::stream_format& format) {
  if (format.shape && format.shape->size() > 1) {
    leading.insert(leading.end(), format.shape->begin() + 1, format.shape->end());
  } else if (format.channels > 1) {
    leading.push_back(format.channels);
  }
  return leading;
}

io::stream_format resampled(const io::stream_format& input, const any_pipeline& through, io::sample_type type,
                            std::optional<double> rate_hz) {
  io::stream_format output{
      .type = type, .channels = input.channels, .rate_hz = rate_hz, .normalized = input.scaled || input.normalized};
  if (input.shape) {
    const std::optional<std::uint64_t> length = length_of(input);
    output.shape = shape_with_channels({length ? through.output_items(0, *length) : io::unknown_length}, input);
  }
  return output;
}

std::size_t elementwise_width(const io::stream_format& format) {
  constexpr std::size_t widest_item = 65536;  // A chunk holds whole items, and an array's rows may be of any size.
  return format.channels <= widest_item ? format.channels : 1;
}

}  // namespace sluice::ready
