#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/io/stream_format.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::ready {

/// The number of frames, if the format tells it.
std::optional<std::uint64_t> length_of(const io::stream_format& format);

/// Throws `error` if the input is shorter than one frame of a transform.
void require_one_frame(std::uint64_t input_items, std::size_t frame_items);

/// `leading`, and then the dimensions that the format's channels have.
std::vector<std::uint64_t> shape_with_channels(std::vector<std::uint64_t> leading, const io::stream_format& format);

/// The format of a pipeline's output, if it keeps the input's channels and has `rate_hz` frames a second.
io::stream_format resampled(const io::stream_format& input, const any_pipeline& through, io::sample_type type,
                            std::optional<double> rate_hz);

/// Samples in an item, for a pipeline that treats them all alike.
std::size_t elementwise_width(const io::stream_format& format);

}  // namespace sluice::ready
