#pragma once

// Runs each decoder on one packet, with every buffer at its exact size, so that a sanitizer sees any stray access.

#include <optional>

#include "codecs/encode.hpp"
#include "codecs/layout.hpp"

namespace test {

struct stored_frame {
  byte_vector bytes;
  bool plain = false;
};

struct packet_case {
  sluice::stores::detail::frame_layout layout;
  std::vector<stored_frame> frames;
  std::uint32_t skip_bytes = 0;
  std::size_t bytes = 0;
  std::size_t misalignment = 0;  ///< Of the output.
};

struct outcome {
  byte_vector values;
  std::optional<std::uint64_t> damaged_frame;
};

enum class decoder : std::uint8_t {
  libraries,
  kernels_on_host,  ///< The kernels' code, with a loop over the lanes.
  kernels,
};

outcome decode_with(decoder which, const packet_case& given);
/// The same for the encoders. The values are whole frames.
std::vector<stored_frame> encode_with(decoder which, const sluice::stores::detail::frame_layout& layout,
                                      const byte_vector& values, std::size_t misalignment);

}  // namespace test
