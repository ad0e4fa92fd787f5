#include <blosc.h>
#include <fmt/core.h>
#include <lz4.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "codecs/decode.hpp"
#include "codecs/unshuffle.hpp"

namespace sluice::stores::detail {

bool decode_lz4_block(std::span<const std::byte> block, std::span<std::byte> planes) {
  if (block.size() > LZ4_MAX_INPUT_SIZE) return false;
  const auto bytes = static_cast<int>(planes.size());
  return LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(planes.data()),
                             static_cast<int>(block.size()), bytes) == bytes;
}

damage decode_blocks(const frame_layout& layout, std::span<const std::byte> stored, std::span<std::byte> into,
                     const block_decoder& decode) {
  const auto numbers = [&] { return reinterpret_cast<const uint8_t*>(stored.data()); };
  if (const damage found = layout.check_header(numbers(), stored.size()); found != damage::none) return found;
  stored = stored.subspan(frame_header_bytes);
  const auto planes = std::make_unique_for_overwrite<std::byte[]>(layout.bytes_of(0));
  for (uint32_t block = 0, blocks = layout.blocks(); block < blocks; ++block) {
    if (stored.size() < block_header_bytes) return damage::cut_off;
    const uint32_t length = big_endian_32(numbers());
    stored = stored.subspan(block_header_bytes);
    if (length > stored.size()) return damage::cut_off;
    const uint32_t bytes = layout.bytes_of(block);
    if (!decode(stored.first(length), {planes.get(), bytes})) return damage::block;
    unshuffle_bits(planes.get(), layout.value_bytes, into.first(bytes));
    stored = stored.subspan(length);
    into = into.subspan(bytes);
  }
  if (stored.size() < into.size()) return damage::cut_off;
  std::ranges::copy(stored.first(into.size()), into.begin());
  return damage::none;
}

damage decode_blosc(std::span<const std::byte> stored, std::span<std::byte> into) {
  if (stored.size() < BLOSC_MIN_HEADER_LENGTH) return damage::cut_off;
  const uint32_t stated_bytes = little_endian_32(reinterpret_cast<const uint8_t*>(stored.data()) + 12);
  if (stated_bytes > stored.size()) return damage::cut_off;
  std::size_t bytes = 0;
  if (blosc_cbuffer_validate(stored.data(), stated_bytes, &bytes) != 0) return damage::header;
  if (bytes != into.size()) return damage::frame_size;
  return std::cmp_equal(blosc_decompress_ctx(stored.data(), into.data(), bytes, 1), bytes) ? damage::none
                                                                                           : damage::block;
}

damage decode_frame(const frame_layout& layout, std::span<const std::byte> stored, bool plain,
                    std::span<std::byte> into) {
  if (plain && stored.size() < into.size()) return damage::cut_off;
  if (plain) {
    std::ranges::copy(stored.first(into.size()), into.begin());
  } else {
    const damage found =
        layout.is_blosc ? decode_blosc(stored, into) : decode_blocks(layout, stored, into, decode_lz4_block);
    if (found != damage::none) return found;
  }
  reverse_bytes(into, layout.byte_flip + 1);
  return damage::none;
}

void decode_on_cpu(const decode_job& job) {
  const auto whole = std::make_unique_for_overwrite<std::byte[]>(job.layout.bytes);
  for (uint32_t frame = 0; frame < job.frames; ++frame) {
    const packet_entry entry = job.entry(frame);
    const damage found = decode_frame(job.layout, std::as_bytes(std::span(job.stored(entry), entry.bytes)),
                                      entry.plain != 0, {whole.get(), job.layout.bytes});
    if (found != damage::none) return job.raise(frame, found);
    std::memcpy(job.target(entry).out, whole.get() + entry.skip_bytes, entry.wanted_bytes);
  }
}

std::string describe(damage found, const frame_layout& layout) {
  switch (found) {
    case damage::cut_off: return "is damaged: its blocks reach past its end";
    case damage::frame_size: return fmt::format("is damaged: its header does not state its {} bytes", layout.bytes);
    case damage::block_size:
      return fmt::format("is damaged: its header does not state blocks of {} bytes", layout.block_bytes);
    case damage::header: return "is damaged: its header is not that of Blosc 1";
    case damage::compressor:
      return "is damaged, or has another compressor than the other chunks, which only the CPU reads";
    default: return "is damaged: one of its blocks cannot be decoded";
  }
}

}  // namespace sluice::stores::detail
