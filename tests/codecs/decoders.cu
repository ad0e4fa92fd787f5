#include <cstring>
#include <memory>

#include "codecs/decode.hpp"
#include "codecs/decoders.hpp"
#include "codecs/team_decoder.hpp"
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

  unsigned* steps;
};

void play_kernels(const decode_job& job) {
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
  const buffer table(which, byte_vector(sizeof(uint32_t) * frames * table_words(given.layout.blocks()), unwritten));
  const buffer out(which, byte_vector(given.misalignment + given.bytes, unwritten));
  const buffer fault(which, byte_vector(16));
  const decode_job job{.layout = given.layout,
                       .frames = frames,
                       .packet = packet.as(),
                       .out = out.as() + given.misalignment,
                       .block_table = table.as<uint32_t>(),
                       .fault = {fault.as<unsigned long long>(), fault.as<uint32_t>() + 2}};
  if (which == decoder::liblz4) decode_on_cpu(job);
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

}  // namespace test
