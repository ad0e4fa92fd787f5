// The options that mean the same for every format.

#include <algorithm>
#include <cmath>

#include "io/bytes/posix.hpp"
#include "io/bytes/transposed.hpp"
#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

void pair_channels(const origin& from, stream_format& format) {
  const sample_type paired = sluice::detail::complex_of(format.type);
  if (paired == sample_type::opaque) from.refuse("--iq cannot pair samples of type {}", name_of(format.type));
  const std::size_t last = format.shape && format.shape->size() > 1 ? format.shape->back() : format.channels;
  if (last % 2 != 0 || last == 0) from.refuse("--iq needs pairs of channels, but it has {}", counted(last, "channel"));
  format.type = paired;
  format.channels = std::max<std::size_t>(format.channels / 2, 1);
  if (!format.shape) return;
  format.shape->back() /= 2;
  if (format.shape->back() == 1) format.shape->pop_back();
}

/// Channels in a row take any shape of as many values. An array of just that shape is one item.
void reshape_items(const origin& from, stream_format& format, const std::vector<std::uint64_t>& item) {
  std::vector<std::uint64_t> shape = format.shape.value_or(shape_of(unknown_length, format.channels));
  const std::vector own(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  const bool is_one_item = shape == item;
  if (is_one_item) shape.clear();
  shape.resize(1, 1);
  shape.insert(shape.end(), item.begin(), item.end());
  if (own != item && !is_one_item &&
      (own.size() > 1 || std::ranges::count(own, 0U) != 0 || channels_of(shape) != format.channels))
    from.refuse("has items of the shape {}, not the {} of --shape", spelled(own), spelled(item));
  format.channels = channels_of(shape);
  format.shape = std::move(shape);
}

}  // namespace

void check_options(const origin& from, const read_options& options) {
  if (options.start != 0 || options.end)
    from.refuse("open_reader gives all items; sluice::open takes a start and an end");
  if (options.channels && (*options.channels == 0 || *options.channels > max_channels)) {
    from.refuse("--channels must be from 1 to {}, not {}", max_channels, *options.channels);
  }
  if (options.rate_hz && !(*options.rate_hz > 0 && std::isfinite(*options.rate_hz))) {
    from.refuse("--rate must be above 0, not {}", *options.rate_hz);
  }
  std::uint64_t values = 1;
  for (const std::uint64_t length : options.shape) {
    if (length == 0 || length > INT32_MAX / values || options.shape.size() > dims::most) {
      from.refuse("--shape must have up to {} dimensions, and from 1 to {} values, not {}", dims::most, INT32_MAX,
                  spelled(options.shape));
    }
    values *= length;
  }
  if (!options.shape.empty() && options.channels.value_or(values) != values)
    from.refuse("--shape has {}, but --channels says {}", counted(values, "value"), *options.channels);
}

void check_described(origin& from, const stream_format& format, const read_options& options, bool skipped) {
  if (options.type && options.type->type != format.type) {
    from.notice("is read as its own type, {}; --type is for raw samples", name_of(format.type));
  }
  if (options.skip_bytes > 0 && !skipped) from.notice("has a header of its own, so --skip does not apply");
  if (options.channels && *options.channels != format.channels) {
    from.refuse("has {}, not the {} of --channels", counted(format.channels, "channel"), *options.channels);
  }
}

void finish_format(origin& from, stream_format& format, const read_options& options, bool is_raw) {
  if (!options.shape.empty() && !is_raw) reshape_items(from, format, options.shape);
  if (options.iq && !is_complex(format.type)) pair_channels(from, format);
  if (options.rate_hz && format.rate_hz && options.rate_hz != format.rate_hz) {
    from.notice("--rate replaces its own rate of {} Hz", *format.rate_hz);
  }
  if (options.rate_hz) format.rate_hz = options.rate_hz;
}

void move_axis_first(origin& from, samples& opened, const read_options& options) {
  stream_format& format = opened.format;
  std::vector<std::uint64_t> shape = format.shape.value_or(shape_of(unknown_length, format.channels));
  const std::size_t axis = stream_axis(from.name(), options, shape.size());
  if (axis == 0) return;
  if (!opened.lost.empty()) from.refuse("has lost samples, so --axis cannot be {}", *options.axis);
  const input_ptr stored = with_random_access(opened.bytes);
  if (shape[0] == unknown_length) shape[0] = *stored->size() / format.frame_bytes();
  opened.bytes = with_axis_first(stored, shape, axis, size_of(format.type));
  std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  format.channels = channels_of(shape);
  format.shape = std::move(shape);
  if (std::exchange(format.rate_hz, {}) && !options.rate_hz)
    from.notice("its rate is not that of --axis, and is left out");
}

std::size_t stream_axis(const std::string& name, const read_options& options, std::size_t rank) {
  const std::int64_t axes = std::max<std::size_t>(rank, 1);
  const std::int64_t axis = options.axis.value_or(0);
  if (axis < -axes || axis >= axes)
    origin(name).refuse("has {}, so --axis cannot be {}", counted(rank, "dimension"), axis);
  return axis < 0 ? axis + axes : axis;
}

std::vector<std::string> apply_options(const std::string& name, const read_options& options, stream_format& format) {
  origin from(name);
  check_options(from, options);
  check_described(from, format, options);
  finish_format(from, format, options);
  return from.notices();
}

}  // namespace sluice::io::detail
