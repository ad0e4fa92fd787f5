#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "codecs/encoders.hpp"
#include "codecs/unshuffle.hpp"

namespace sluice::stores::detail {
namespace {

/// With enough room, a library fails only for lack of memory.
template <class Size>
std::size_t written(Size bytes) {
  if (bytes <= 0) throw std::bad_alloc();
  return static_cast<std::size_t>(bytes);
}

std::size_t deflate_with(decltype(libdeflate_gzip_compress)* wrap, std::span<const std::byte> values,
                         std::span<std::byte> room) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
      libdeflate_alloc_compressor(gzip_level), libdeflate_free_compressor);
  return written(deflater ? wrap(deflater.get(), values.data(), values.size(), room.data(), room.size()) : 0);
}

std::size_t bitshuffle_with_lz4(unsigned value_bytes, std::span<const std::byte> values, std::span<std::byte> room) {
  const frame_layout layout{value_bytes, 0, static_cast<uint32_t>(values.size()), usual_block_bytes};
  auto* const frame = reinterpret_cast<uint8_t*>(room.data());
  layout.put_header(frame);
  std::size_t at = frame_header_bytes;
  std::array<std::byte, usual_block_bytes> planes;
  for (uint32_t block = 0; block < layout.blocks(); ++block) {
    const uint32_t bytes = layout.bytes_of(block);
    shuffle_bits(values.subspan(std::size_t{block} * usual_block_bytes, bytes), value_bytes, planes.data());
    const std::size_t length = written(LZ4_compress_default(reinterpret_cast<const char*>(planes.data()),
                                                            reinterpret_cast<char*>(frame + at + block_header_bytes),
                                                            bytes, LZ4_COMPRESSBOUND(usual_block_bytes)));
    put_big_endian_32(frame + at, length);
    at += block_header_bytes + length;
  }
  std::ranges::copy(values.last(layout.tail_bytes()), room.data() + at);
  return at + layout.tail_bytes();
}

}  // namespace

std::span<const std::byte> encode_chunk(chunk_codec codec, unsigned value_bytes, std::span<const std::byte> values,
                                        std::span<std::byte> room, buffer_pool& scratch) {
  switch (codec) {
    case chunk_codec::none: return values;
    case chunk_codec::blosc_lz4:
      return room.first(written(blosc_compress_ctx(blosc_level, BLOSC_BITSHUFFLE, value_bytes, values.size(),
                                                   values.data(), room.data(), room.size(), "lz4", 0, 1)));
    case chunk_codec::bitshuffle_lz4: return room.first(bitshuffle_with_lz4(value_bytes, values, room));
    case chunk_codec::zstd: {
      const std::size_t bytes = ZSTD_compress(room.data(), room.size(), values.data(), values.size(), zstd_level);
      return room.first(written(ZSTD_isError(bytes) == 0 ? bytes : 0));
    }
    case chunk_codec::gzip: return room.first(deflate_with(libdeflate_gzip_compress, values, room));
    case chunk_codec::shuffled_zlib: break;
  }
  const buffer_pool::buffer planes = scratch.take(values.size());
  shuffle_bytes(values, value_bytes, planes.get());
  return room.first(deflate_with(libdeflate_zlib_compress, {planes.get(), values.size()}, room));
}

void encode_on_cpu(const encode_job& job) {
  buffer_pool scratch;
  const std::size_t stride = most_encoded_bytes(job.frame_bytes);
  for (std::size_t frame = 0; frame < job.frames; ++frame) {
    const std::span values(job.values + frame * job.frame_bytes, job.frame_bytes);
    const std::span room(job.encoded + frame * stride, stride);
    job.sizes[frame] =
        encode_chunk(job.codec, job.value_bytes, std::as_bytes(values), std::as_writable_bytes(room), scratch).size();
  }
}

}  // namespace sluice::stores::detail
