#include <cstring>
#include <memory>

#include "codecs/blosc_decoder.hpp"
#include "codecs/decode.hpp"
#include "codecs/decoders.hpp"
#include "codecs/team_decoder.hpp"
#include "codecs/team_encoder.hpp"
#include "codecs/value_size.hpp"
#include "sluice/error.hpp"

namespace test {
namespace {

using namespace sluice::stores::detail;

/// Memory that the decoder in question can reach, with a copy of `initial`.
class buffer {
 public:
  buffer(decoder which, const byte_vector& initial) : bytes_(initial.size()), on_gpu_(which == decoder::kernels) {
#ifdef __CUDACC__
    if (on_gpu_) check(cudaMalloc(&data_, bytes_));
#endif
    if (!on_gpu_) data_ = ::operator new(bytes_);
    copy(data_, initial.data());
  }
  buffer(const buffer&) = delete;
  buffer& operator=(const buffer&) = delete;
  ~buffer() {
#ifdef __CUDACC__
    if (on_gpu_) cudaFree(data_);
#endif
    if (!on_gpu_) ::operator delete(data_);
  }

  template <class T = uint8_t>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data_);
  }
  [[nodiscard]] byte_vector content() const {
    byte_vector bytes(bytes_);
    copy(bytes.data(), data_);
    return bytes;
  }

 private:
#ifdef __CUDACC__
  static void check(cudaError_t status) {
    if (status != cudaSuccess) throw sluice::error(cudaGetErrorString(status));
  }
#endif
  void copy(void* to, const void* from) const {
#ifdef __CUDACC__
    if (on_gpu_) return check(cudaGetLastError()), check(cudaMemcpy(to, from, bytes_, cudaMemcpyDefault));
#endif
    std::memcpy(to, from, bytes_);
  }

  void* data_ = nullptr;
  std::size_t bytes_;
  bool on_gpu_;
};

/// The lanes go up and down by turns, so that a result that depends on their order is wrong.
template <uint32_t Lanes>
struct loop_team {
  static constexpr uint32_t lanes = Lanes;

  template <class Body>
  SLUICE_FN void each(Body body) const {
    const bool upwards = ++*steps % 3 == 0;
    for (uint32_t lane = 0; lane < lanes; ++lane) body(upwards ? lane : lanes - 1 - lane);
  }
  [[nodiscard]] SLUICE_FN bool leads() const { return true; }

  template <class Value>
  SLUICE_FN uint32_t least(Value value) const {
    uint32_t found = UINT32_MAX;
    each([&](uint32_t lane) { found = lesser(found, value(lane)); });
    return found;
  }
  template <class Value>
  SLUICE_FN uint32_t sum(Value value) const {
    uint32_t found = 0;
    each([&](uint32_t lane) { found += value(lane); });
    return found;
  }
  template <class Make, class Use>
  SLUICE_FN void scan(Make make, Use use) const {
    for (uint32_t lane = 0, total = 0; lane < lanes; ++lane) {
      const auto made = make(lane);
      use(lane, made, total += made.bytes);
    }
  }

  unsigned* steps;
};

void play_blosc_kernels(const decode_job& job) {
  const buffer room(decoder::kernels_on_host, byte_vector(sizeof(stream_room), 255));
  unsigned steps = 0;
  for (uint32_t frame = 0; frame < job.frames; ++frame) {
    for (uint32_t warp = 0; warp < 3; ++warp) {
      const damage found = decode_streams(loop_team<warp_lanes>{&steps}, job, frame, warp, 3, *room.as<stream_room>());
      if (found != damage::none) job.raise(frame, found);
    }
    for (uint32_t thread = 0; thread < 3; ++thread) {
      with_value_size(job.layout.value_bytes, [&](auto size) { unshuffle_groups<size()>(job, frame, thread, 3); });
    }
  }
}

void play_kernels(const encode_job& job) {
  const buffer room(decoder::kernels_on_host, byte_vector(sizeof(encoder_room), 255));
  unsigned steps = 0;
  const loop_team<warp_lanes> team{&steps};
  for (uint32_t frame = 0; frame < job.frames; ++frame) {
    for (uint32_t block = 0; block < job.blocks(); ++block) {
      with_value_size(job.value_bytes,
                      [&](auto size) { encode_block<size()>(team, job, frame, block, *room.as<encoder_room>()); });
    }
    for (uint32_t block = job.blocks(); block-- > 0;) place_block(team, job, frame, block);
  }
}

void play_kernels(const decode_job& job) {
  if (job.layout.is_blosc) return play_blosc_kernels(job);
  constexpr uint32_t tile_bytes = 512;
  const buffer tile(decoder::kernels_on_host, byte_vector(tile_bytes));
  const buffer room(decoder::kernels_on_host, byte_vector(room_bytes(job.layout.block_bytes), 255));
  unsigned steps = 0;
  for (uint32_t frame = 0; frame < job.frames; ++frame) {
    find_blocks(loop_team<8>{&steps}, job, frame, tile.as(), tile_bytes);
    for (uint32_t block = 0; block < job.layout.blocks(); ++block) {
      with_value_size(job.layout.value_bytes, [&](auto size) {
        decode_block<size()>(loop_team<warp_lanes>{&steps}, job, frame, block, room.as());
      });
    }
  }
}

byte_vector packet_of(const packet_case& given) {
  const std::size_t table_bytes = given.frames.size() * sizeof(packet_entry);
  byte_vector packet(table_bytes);
  packet_entry entry{.skip_bytes = given.skip_bytes};
  for (std::size_t frame = 0; frame < given.frames.size(); ++frame) {
    const byte_vector& bytes = given.frames[frame].bytes;
    entry.offset = packet.size() - table_bytes;
    entry.bytes = static_cast<uint32_t>(bytes.size());
    entry.plain = given.frames[frame].plain ? 1 : 0;
    entry.wanted_bytes =
        static_cast<uint32_t>(std::min<uint64_t>(given.layout.bytes - entry.skip_bytes, given.bytes - entry.position));
    std::memcpy(&packet[frame * sizeof entry], &entry, sizeof entry);
    packet.insert(packet.end(), bytes.begin(), bytes.end());
    entry = {.position = entry.position + entry.wanted_bytes};
  }
  packet.resize((packet.size() + 15) / 16 * 16);
  return packet;
}

}  // namespace

outcome decode_with(decoder which, const packet_case& given) {
  constexpr uint8_t unwritten = 0xA5;
  const auto frames = static_cast<uint32_t>(given.frames.size());
  const buffer packet(which, packet_of(given));
  const buffer scratch(which, byte_vector(std::size_t{frames} * given.layout.scratch_bytes(), unwritten));
  const buffer out(which, byte_vector(given.misalignment + given.bytes, unwritten));
  const buffer fault(which, byte_vector(16));
  const decode_job job{.layout = given.layout,
                       .frames = frames,
                       .packet = packet.as(),
                       .out = out.as() + given.misalignment,
                       .scratch = scratch.as(),
                       .fault = {fault.as<unsigned long long>(), fault.as<uint32_t>() + 2}};
  if (which == decoder::libraries) decode_on_cpu(job);
  if (which == decoder::kernels_on_host) play_kernels(job);
  if (which == decoder::kernels) decode_on_gpu(job, nullptr);

  outcome result{out.content()};
  for (std::size_t at = 0; at < given.misalignment; ++at) {
    if (result.values[at] != unwritten) throw sluice::error("the decoder wrote before its output");
  }
  result.values.erase(result.values.begin(), result.values.begin() + static_cast<std::ptrdiff_t>(given.misalignment));
  uint64_t word = 0;
  std::memcpy(&word, fault.content().data(), sizeof word);
  if (word != 0) result.damaged_frame = ~word >> sluice::detail::fault_flag::code_bits;
  return result;
}

std::vector<stored_frame> encode_with(decoder which, const frame_layout& layout, const byte_vector& values,
                                      std::size_t misalignment) {
  encode_job job{layout.is_blosc ? chunk_codec::blosc_lz4 : chunk_codec::bitshuffle_lz4, layout.value_bytes,
                 layout.bytes, static_cast<uint32_t>(values.size() / layout.bytes)};
  const std::size_t stride = most_encoded_bytes(layout.bytes);
  byte_vector moved((misalignment + values.size() + 3) / 4 * 4);
  std::memcpy(&moved[misalignment], values.data(), values.size());
  const buffer in(which, moved);
  const buffer out(which, byte_vector(job.frames * stride));
  const buffer sizes(which, byte_vector(job.frames * sizeof(uint32_t)));
  const buffer cells(which, byte_vector(std::size_t{job.frames} * job.blocks() * encode_job::cell_bytes));
  job.values = in.as() + misalignment;
  job.encoded = out.as();
  job.sizes = sizes.as<uint32_t>();
  job.cells = cells.as();
  if (which == decoder::libraries) encode_on_cpu(job);
  if (which == decoder::kernels_on_host) play_kernels(job);
  if (which == decoder::kernels) encode_on_gpu(job, nullptr);

  std::vector<stored_frame> frames(job.frames);
  const byte_vector all = out.content();
  for (std::size_t frame = 0; frame < frames.size(); ++frame) {
    const uint8_t* const first = &all[frame * stride];
    frames[frame].bytes.assign(first, first + little_endian_32(&sizes.content()[4 * frame]));
  }
  return frames;
}

}  // namespace test
