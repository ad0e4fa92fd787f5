// The libFuzzer target. Its input is four bytes that pick a layout and a stretch, and then a frame's blocks.

#include <algorithm>
#include <cstdlib>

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
  const test::packet_case given{layout, {{frame}}, skip_bytes, layout.bytes - 2 * skip_bytes, data[3] % 16U};

  const test::outcome own = decode_with(test::decoder::kernels_on_host, given);
  const test::outcome reference = decode_with(test::decoder::liblz4, given);
  if (!own.damaged_frame && !reference.damaged_frame && own.values != reference.values) std::abort();

  // The host's filters, with and without a sound header.
  const test::byte_vector rest(data + 4, data + size);
  try_filter(static_cast<filter::kind>(data[3] % 13), layout, data[2] < 128 ? frame : rest);
  return 0;
}
