#include "stores/tiled_packet.hpp"

#include "codecs/value_size.hpp"

namespace sluice::stores::detail {
namespace {

/// Each slot has room for a few layers, as they are stored, as tiles and in order.
constexpr std::size_t most_device_layer_bytes = std::size_t{256} << 20U;

void gather_on_cpu(const tile_job& job) {
  with_value_size(job.word_bytes(), [&](auto size) {
    for (uint64_t index = 0; index < job.bytes / size(); ++index) job.gather<size()>(index);
  });
}

/// Decodes whole chunks to the start of the scratch memory, and gathers the stretch from there.
class tiled_packet final : public packet {
 public:
  tiled_packet(std::unique_ptr<packet> chunks, const tile_job& stretch, std::size_t tiled_bytes)
      : chunks_(std::move(chunks)), parts_{{stretch, tiled_bytes}} {}

  void append(std::unique_ptr<packet> next) override {
    auto* const more = dynamic_cast<tiled_packet*>(next.get());
    if (more == nullptr) throw error("the parts of an input no longer have the same chunks");
    chunks_->append(std::move(more->chunks_));
    parts_.insert(parts_.end(), more->parts_.begin(), more->parts_.end());
  }

  void hold(std::shared_ptr<const void> needed) override { chunks_->hold(std::move(needed)); }
  [[nodiscard]] std::size_t size() const override { return chunks_->size(); }
  void read_at(std::size_t offset, std::span<std::byte> into) const override { chunks_->read_at(offset, into); }
  [[nodiscard]] std::string describe_fault(uint64_t frame, unsigned code) const override {
    return chunks_->describe_fault(frame, code);
  }

  void decode(const sluice::detail::call& with, bool on_gpu) const override {
    auto* tiles = static_cast<uint8_t*>(with.scratch);
    auto* out = static_cast<uint8_t*>(with.buffers[1]);
    std::size_t tiled_bytes = 0;
    for (const part& each : parts_) tiled_bytes += each.tiled_bytes;
    sluice::detail::call inner = with;
    inner.buffers[1] = tiles;
    inner.scratch = tiles + (tiled_bytes + 15) / 16 * 16;
    chunks_->decode(inner, on_gpu);
    for (part each : parts_) {
      each.job.tiles = std::exchange(tiles, tiles + each.tiled_bytes);
      each.job.out = std::exchange(out, out + each.job.bytes);
      if (each.job.bytes != 0) on_gpu ? gather_on_gpu(each.job, with.stream) : gather_on_cpu(each.job);
    }
  }

 private:
  struct part {
    tile_job job;
    std::size_t tiled_bytes = 0;
  };

  std::unique_ptr<packet> chunks_;
  std::vector<part> parts_;
};

}  // namespace

std::optional<tile_layout> tiles_of(const chunk_grid& grid, const extents& order, std::size_t value_bytes) {
  const extents& chunk = grid.chunk_shape();
  const std::size_t chunk_bytes = grid.chunk_values() * value_bytes;
  if (chunk.size() >= tile_layout::most_axes || grid.layer_chunks() > most_device_layer_bytes / chunk_bytes) return {};
  tile_layout tiles{.rank = static_cast<uint32_t>(chunk.size()),
                    .layer_bytes = static_cast<uint32_t>(chunk[0] * product_of(grid.shape(), 1) * value_bytes),
                    .tiled_bytes = static_cast<uint32_t>(grid.layer_chunks() * chunk_bytes)};
  for (std::size_t stored = chunk.size(), stride = value_bytes; stored-- > 0;) {
    const std::size_t axis = order.empty() ? stored : order[stored];
    tiles.axes[axis] = {static_cast<uint32_t>(axis == 0 ? chunk[0] : grid.shape()[axis]),
                        static_cast<uint32_t>(chunk[axis]), static_cast<uint32_t>(stride),
                        static_cast<uint32_t>(product_of(grid.counts(), axis + 1) * chunk_bytes)};
    stride *= chunk[axis];
  }
  // In C order the bytes of a row stay together, and otherwise only those of a value.
  tile_layout::axis& last = tiles.axes[order.empty() ? tiles.rank - 1 : tiles.rank++];
  last.length *= value_bytes;
  last.tile_length *= value_bytes;
  last.stride = 1;
  return tiles;
}

frame_sizes sizes_of(const tile_layout& tiles, const frame_sizes& chunk) {
  const std::size_t chunks = tiles.tiled_bytes / chunk.decoded_bytes;
  return {.decoded_bytes = tiles.layer_bytes,
          .most_packed_bytes = chunks * chunk.most_packed_bytes,
          .usual_packed_bytes = chunks * chunk.usual_packed_bytes,
          .scratch_bytes = (tiles.tiled_bytes + chunks * chunk.scratch_bytes + 31) / 16 * 16,
          .codec = chunk.codec | 2U};
}

std::unique_ptr<packet> pack_layers(std::shared_ptr<frame_store> stored, const frame_layout& chunks,
                                    const tile_layout& tiles, uint64_t offset, std::size_t bytes) {
  const uint64_t skip_bytes = offset % tiles.layer_bytes;
  const std::size_t tiled_bytes =
      bytes == 0 ? 0 : ((skip_bytes + bytes - 1) / tiles.layer_bytes + 1) * tiles.tiled_bytes;
  return std::make_unique<tiled_packet>(
      pack_frames(std::move(stored), chunks, offset / tiles.layer_bytes * tiles.tiled_bytes, tiled_bytes),
      tile_job{.layout = tiles, .skip_bytes = skip_bytes, .bytes = bytes}, tiled_bytes);
}

}  // namespace sluice::stores::detail
