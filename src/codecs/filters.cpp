#include "codecs/filters.hpp"

#include <fmt/core.h>
#include <libdeflate.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "codecs/blosc_header.hpp"
#include "codecs/decode.hpp"
#include "codecs/unshuffle.hpp"
#include "codecs/value_size.hpp"

namespace sluice::stores::detail {
namespace {

using input = std::span<const std::byte>;
using output = std::span<std::byte>;

void require(bool sound, const char* otherwise) {
  if (!sound) throw damaged_chunk{fmt::format("is damaged: {}", otherwise)};
}

const uint8_t* numbers(input bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

/// The start of `room`, for a filter that knows what it will write.
output reserve(output room, uint64_t bytes) {
  require(bytes <= room.size(), "it decodes to more bytes than it should have");
  return room.first(bytes);
}

template <class Context, class Free>
auto owning(Context* made, Free free) {
  if (made == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Context, Free>(made, free);
}

output undo_deflate(decltype(libdeflate_zlib_decompress)* inflate, input stored, output room) {
  const auto inflater = owning(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t bytes = 0;
  require(inflate(inflater.get(), stored.data(), stored.size(), room.data(), room.size(), &bytes) == LIBDEFLATE_SUCCESS,
          "its gzip data cannot be decoded");
  return room.first(bytes);
}

output undo_zstd(input stored, output room) {
  const std::size_t bytes = ZSTD_decompress(room.data(), room.size(), stored.data(), stored.size());
  require(ZSTD_isError(bytes) == 0, "its zstd data cannot be decoded");
  return room.first(bytes);
}

output undo_lzf(input stored, output room) {
  const unsigned bytes = stored.empty() ? 0 : lzf_decompress(stored.data(), stored.size(), room.data(), room.size());
  require(bytes != 0, "its LZF data cannot be decoded");
  return room.first(bytes);
}

output undo_blosc(input stored, output room) {
  require(stored.size() >= blosc_header::size, "its header is cut off");
  room = reserve(room, little_endian_32(numbers(stored) + 4));
  if (const damage found = decode_blosc(stored, room); found != damage::none) throw damaged_chunk{describe(found, {})};
  return room;
}

output undo_sized_lz4(input stored, output room) {
  require(stored.size() >= sizeof(uint32_t), "its header is cut off");
  room = reserve(room, little_endian_32(numbers(stored)));
  require(decode_lz4_block(stored.subspan(sizeof(uint32_t)), room), "its LZ4 data cannot be decoded");
  return room;
}

/// It has bitshuffle's header and lengths. A block that would not shrink is stored as it is.
output undo_lz4(input stored, output room) {
  require(stored.size() >= frame_header_bytes, "its header is cut off");
  const output whole = reserve(room, big_endian_64(numbers(stored)));
  const std::size_t block_bytes = big_endian_32(numbers(stored) + 8);
  require(block_bytes != 0, "its header states empty blocks");
  stored = stored.subspan(frame_header_bytes);
  for (std::size_t at = 0; at < whole.size(); at += block_bytes) {
    require(stored.size() >= block_header_bytes && big_endian_32(numbers(stored)) <= stored.size() - block_header_bytes,
            "its blocks reach past its end");
    const input block = stored.subspan(block_header_bytes, big_endian_32(numbers(stored)));
    const output part = whole.subspan(at, std::min(block_bytes, whole.size() - at));
    if (block.size() == part.size()) {
      std::ranges::copy(block, part.begin());
    } else {
      require(decode_lz4_block(block, part), "one of its blocks cannot be decoded");
    }
    stored = stored.subspan(block_header_bytes + block.size());
  }
  return whole;
}

output undo_plain_bitshuffle(const filter& applied, input stored, output room) {
  const output whole = reserve(room, stored.size());
  const frame_layout layout{applied.value_bytes, 0, static_cast<uint32_t>(whole.size()), applied.block_bytes};
  for (uint32_t block = 0; block < layout.blocks(); ++block) {
    const std::size_t at = std::size_t{block} * layout.block_bytes;
    unshuffle_bits(stored.data() + at, layout.value_bytes, whole.subspan(at, layout.bytes_of(block)));
  }
  std::ranges::copy(stored.last(layout.tail_bytes()), whole.last(layout.tail_bytes()).begin());
  return whole;
}

output undo_bitshuffle(const filter& applied, input stored, output room) {
  require(stored.size() >= frame_header_bytes, "its header is cut off");
  const output whole = reserve(room, big_endian_64(numbers(stored)));
  const frame_layout layout{applied.value_bytes, 0, static_cast<uint32_t>(whole.size()),
                            big_endian_32(numbers(stored) + 8)};
  require(is_block_size(layout.block_bytes, layout.value_bytes), "its header states an impossible block size");
  block_decoder decode = decode_lz4_block;
  if (applied.what == filter::kind::bitshuffle_zstd) {
    decode = [context = std::shared_ptr(owning(ZSTD_createDCtx(), ZSTD_freeDCtx))](input block, output planes) {
      return ZSTD_decompressDCtx(context.get(), planes.data(), planes.size(), block.data(), block.size()) ==
             planes.size();
    };
  }
  const damage found = decode_blocks(layout, stored, whole, decode);
  if (found != damage::none) throw damaged_chunk{describe(found, layout)};
  return whole;
}

/// HDF5's variant: of big-endian words, with 65,535 for a sum that is a multiple of it. No library offers it alone.
uint32_t fletcher32(input bytes) {
  constexpr std::size_t most_unreduced_bytes = 1 << 16;
  const auto reduced = [](uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  const uint8_t* const data = numbers(bytes);
  uint64_t low = 0;
  uint64_t high = 0;
  for (std::size_t at = 0; at < bytes.size(); low = reduced(low), high = reduced(high)) {
    const std::size_t end = std::min(bytes.size(), at + most_unreduced_bytes);
    for (; at + 1 < end; at += 2) high += low += uint32_t{data[at]} << 8U | data[at + 1];
    if (at < end) high += low += uint32_t{data[at++]} << 8U;
  }
  return static_cast<uint32_t>(high << 16U | low);
}

input undo_checksum(filter::kind what, input stored) {
  require(stored.size() >= sizeof(uint32_t), "its checksum is cut off");
  const input data = stored.first(stored.size() - sizeof(uint32_t));
  const uint32_t stated = little_endian_32(numbers(stored) + data.size());
  if (what == filter::kind::crc32c) {
    require(stated == crc32c(data), "its checksum is wrong");
    return data;
  }
  const uint32_t sum = fletcher32(data);
  const uint32_t as_before_1_6_3 = (sum & 0x00FF00FFU) << 8U | (sum >> 8U & 0x00FF00FFU);
  require(stated == sum || stated == as_before_1_6_3, "its checksum is wrong");
  return data;
}

input undo(const filter& applied, input stored, output room) {
  switch (applied.what) {
    case filter::kind::zlib: return undo_deflate(libdeflate_zlib_decompress, stored, room);
    case filter::kind::gzip: return undo_deflate(libdeflate_gzip_decompress, stored, room);
    case filter::kind::lzf: return undo_lzf(stored, room);
    case filter::kind::blosc: return undo_blosc(stored, room);
    case filter::kind::sized_lz4: return undo_sized_lz4(stored, room);
    case filter::kind::zstd: return undo_zstd(stored, room);
    case filter::kind::lz4: return undo_lz4(stored, room);
    case filter::kind::crc32c:
    case filter::kind::fletcher32: return undo_checksum(applied.what, stored);
    case filter::kind::bitshuffle: return undo_plain_bitshuffle(applied, stored, room);
    case filter::kind::bitshuffle_lz4:
    case filter::kind::bitshuffle_zstd: return undo_bitshuffle(applied, stored, room);
    case filter::kind::shuffle: break;
  }
  room = reserve(room, stored.size());
  unshuffle_bytes(stored.data(), applied.value_bytes, room);
  return room;
}

std::optional<filter> known_bitshuffle(std::span<const unsigned> parameters) {
  // Two version numbers, the size of a value, the values in a block, and the compression.
  const auto parameter = [&](std::size_t index) { return index < parameters.size() ? parameters[index] : 0; };
  const uint64_t block_bytes = parameter(3) == 0 ? usual_block_bytes : uint64_t{parameter(3)} * parameter(2);
  if (!is_value_size(parameter(2)) || !is_block_size(block_bytes, parameter(2))) return std::nullopt;
  const auto with = [&](filter::kind what) { return filter{what, parameter(2), static_cast<uint32_t>(block_bytes)}; };
  switch (parameter(4)) {
    case 0: return with(filter::kind::bitshuffle);
    case 2: return with(filter::kind::bitshuffle_lz4);
    case 3: return with(filter::kind::bitshuffle_zstd);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<filter> known_filter(int id, std::span<const unsigned> parameters) {
  switch (id) {
    case 1: return filter{filter::kind::zlib};
    case 2:
      if (parameters.empty() || parameters[0] == 0) return std::nullopt;
      return filter{filter::kind::shuffle, parameters[0]};
    case 3: return filter{filter::kind::fletcher32};
    case 32000: return filter{filter::kind::lzf};
    case 32001: return filter{filter::kind::blosc};
    case 32004: return filter{filter::kind::lz4};
    case 32008: return known_bitshuffle(parameters);
    case 32015: return filter{filter::kind::zstd};
    default: return std::nullopt;
  }
}

uint32_t crc32c(input bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> sum;
  sum.process_bytes(bytes.data(), bytes.size());
  return sum.checksum();
}

void undo_filters(std::span<const filter> filters, uint32_t skipped, input stored, output into, buffer_pool& scratch) {
  buffer_pool::buffer holder;
  for (std::size_t index = filters.size(); index-- > 0;) {
    if ((skipped >> index & 1U) != 0) continue;
    const bool is_last = (~skipped & ((1U << index) - 1)) == 0;
    if (is_last || filters[index].what == filter::kind::fletcher32 || filters[index].what == filter::kind::crc32c) {
      stored = undo(filters[index], stored, into);
      continue;
    }
    const std::size_t room = most_filtered_bytes(into.size());
    buffer_pool::buffer next = scratch.take(room);
    stored = undo(filters[index], stored, {next.get(), room});
    holder = std::move(next);
  }
  if (stored.size() != into.size()) {
    throw damaged_chunk{fmt::format("is damaged: it has {} bytes instead of {}", stored.size(), into.size())};
  }
  if (stored.data() != into.data()) std::ranges::copy(stored, into.begin());
}

}  // namespace sluice::stores::detail
