// The libFuzzer target. Its input is four bytes that pick a layout and a stretch, and then a frame's blocks. The same
// bytes are also a buffer of Blosc after a sound header, and values for the encoder.

#include <algorithm>
#include <cstdlib>

#include "codecs/blosc_header.hpp"
#include "codecs/decoders.hpp"
#include "codecs/filters.hpp"

namespace {

using namespace sluice::stores::detail;

void try_filter(filter::kind what, const frame_layout& layout, const test::byte_vector& stored) {
  const filter applied{what, layout.value_bytes, layout.block_bytes};
  std::vector<std::byte> values(layout.bytes);
  buffer_pool scratch;
  try {
    undo_filters({&applied, 1}, 0, std::as_bytes(std::span(stored)), values, scratch);
  } catch (const damaged_chunk& damaged) {
    if (damaged.reason.empty()) std::abort();
  }
}

void compare_decoders(const test::packet_case& given) {
  const test::outcome own = decode_with(test::decoder::kernels_on_host, given);
  const test::outcome reference = decode_with(test::decoder::libraries, given);
  if (!own.damaged_frame && !reference.damaged_frame && own.values != reference.values) std::abort();
}

void try_encoder(const frame_layout& layout, std::span<const std::uint8_t> pattern) {
  test::byte_vector values(layout.bytes);
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = pattern[at % pattern.size()];
  const test::packet_case made{layout, encode_with(test::decoder::kernels_on_host, layout, values, 0), 0, layout.bytes};
  if (decode_with(test::decoder::libraries, made).values != values) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 4) return 0;
  const uint32_t value_bytes = 1U << data[0] % 5;
  const frame_layout layout{value_bytes, data[0] < 128 ? 0 : std::min(value_bytes, 8U) - 1,
                            1024 + data[1] * 3U * value_bytes, 128 * (1U + data[2] % 64)};
  test::byte_vector frame(frame_header_bytes + size - 4);
  for (unsigned byte = 0; byte < 4; ++byte) {
    frame[7 - byte] = layout.bytes >> 8 * byte;
    frame[11 - byte] = layout.block_bytes >> 8 * byte;
  }
  std::copy(data + 4, data + size, frame.begin() + frame_header_bytes);
  const uint32_t skip_bytes = data[3] < 128 ? 0 : data[3];
  test::packet_case given{layout, {{frame}}, skip_bytes, layout.bytes - 2 * skip_bytes, data[3] % 16U};

  compare_decoders(given);

  // Blosc's flags, its sizes of a value and a block, and the start of the first block are the input's too.
  given.layout.is_blosc = true;
  test::byte_vector& buffer = given.frames[0].bytes;
  buffer.insert(buffer.begin(), blosc_header::size - frame_header_bytes, 0);
  blosc_header::put(buffer.data(),
                    {value_bytes, 0, layout.bytes, std::min(layout.block_bytes + data[1] % 2, layout.bytes)},
                    buffer.size());
  buffer[2] = (data[1] & 0x17U) | blosc_header::lz4;
  if (data[3] % 4 == 0) buffer[3] = data[0];
  compare_decoders(given);
  if (data[2] >= 250) try_encoder({value_bytes, 0, 8192 + layout.bytes, 8192, data[2] % 2 == 0}, {data, size});

  // The host's filters, with and without a sound header.
  const test::byte_vector rest(data + 4, data + size);
  try_filter(static_cast<filter::kind>(data[3] % 13), layout, data[2] < 128 ? frame : rest);
  return 0;
}
