#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "sluice/io/sample_type.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io {

/// Stands for the leading dimension of a stream whose length is not known yet.
inline constexpr std::uint64_t unknown_length = std::numeric_limits<std::uint64_t>::max();

/// What a stream of bytes means: items of `channels` interleaved samples, in native byte order and C order.
struct stream_format {
  sample_type type = sample_type::f32;
  /// Samples in an item, at least 1: the product of all dimensions but the first.
  std::size_t channels = 1;
  /// The NumPy shape, which is empty for a 0-d array. Without one, the stream is `(items)` or `(items, channels)`
  /// and its length shows only at its end, as it does if the shape starts with `unknown_length`. A writer takes the
  /// channels from the shape where there is one.
  std::optional<std::vector<std::uint64_t>> shape;
  std::optional<double> rate_hz;
  std::optional<double> centre_hz;
  /// True if the samples are integers that stand for fractions of full scale, as `scaling_of(type)` says.
  bool scaled = false;
  /// True if they are floating-point numbers whose full scale is 1, so that integers made from them must be scaled.
  bool normalized = false;
  /// Set for a detector's frames, which are the last two axes. An integer pixel that is all ones then has no value.
  /// This reads which pixels the file rejects in every frame, and gives nothing if it has no mask.
  std::function<std::vector<bool>()> pixel_mask;

  [[nodiscard]] std::size_t frame_bytes() const { return channels * size_of(type); }
  /// What the samples stand for. The identity unless they are `scaled`.
  [[nodiscard]] scaling scale() const { return scaled ? scaling_of(type) : scaling{}; }
  /// The same stream, as a source or a sink describes it to a run.
  [[nodiscard]] item_format items() const;
};

}  // namespace sluice::io
