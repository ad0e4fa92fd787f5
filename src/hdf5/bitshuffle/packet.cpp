#include "hdf5/bitshuffle/packet.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "hdf5/bitshuffle/decode.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5::detail {
namespace {

class frame_packet final : public packet {
 public:
  frame_packet(std::shared_ptr<frame_store> stored, const frame_layout& layout, uint64_t offset, std::size_t bytes)
      : stored_(std::move(stored)),
        job_{.layout = layout,
             .skip_bytes = static_cast<uint32_t>(offset % layout.bytes),
             .first_frame = offset / layout.bytes,
             .bytes = bytes} {
    job_.frames = bytes == 0 ? 0 : static_cast<uint32_t>((job_.skip_bytes + bytes - 1) / layout.bytes + 1);
    size_ = job_.frames * sizeof(packet_entry);
    for (uint32_t frame = 0; frame < job_.frames; ++frame) {
      const frame_store::place& found = places_.emplace_back(stored_->find(job_.first_frame + frame));
      // A sound frame has only padding beyond that.
      const auto sent = static_cast<uint32_t>(std::min(found.bytes, layout.most_stored_bytes()));
      entries_.push_back({size_, sent, found.plain ? 1U : 0U});
      size_ += sent;
    }
  }

  [[nodiscard]] std::size_t size() const override { return size_; }

  void read_at(std::size_t offset, std::span<std::byte> into) const override {
    const auto table = std::as_bytes(std::span(entries_));
    while (!into.empty()) {
      std::size_t count = 0;
      if (offset < table.size()) {
        count = std::min(into.size(), table.size() - offset);
        std::ranges::copy(table.subspan(offset, count), into.begin());
      } else {
        const std::size_t frame =
            std::ranges::upper_bound(entries_, offset, {}, &packet_entry::offset) - entries_.begin() - 1;
        const std::size_t skip = offset - entries_[frame].offset;
        count = std::min(into.size(), entries_[frame].bytes - skip);
        stored_->read(job_.first_frame + frame, places_[frame], skip, into.first(count));
      }
      offset += count;
      into = into.subspan(count);
    }
  }

  void decode(const sluice::detail::call& with, bool on_gpu) const override {
    decode_job job = job_;
    job.packet = static_cast<const uint8_t*>(with.buffers[0]);
    job.out = static_cast<uint8_t*>(with.buffers[1]);
    job.block_table = static_cast<uint32_t*>(with.scratch);
    job.fault = with.fault;
    on_gpu ? decode_on_gpu(job, with.stream) : decode_on_cpu(job);
  }

  [[nodiscard]] std::string describe_fault(uint64_t frame, unsigned code) const override {
    return printable(stored_->name(frame) + " " + describe(static_cast<damage>(code), job_.layout));
  }

 private:
  std::shared_ptr<frame_store> stored_;
  decode_job job_;
  std::vector<frame_store::place> places_;
  std::vector<packet_entry> entries_;
  std::size_t size_ = 0;
};

/// Rounded down to a power of two, so that similar data shares a plan and its memory.
std::size_t sample_ratio(const frame_layout& layout, frame_store& stored) {
  constexpr std::size_t highest = 64;
  const uint64_t samples = std::min<uint64_t>(stored.count(), 16);
  std::size_t bytes = 1;
  for (uint64_t sample = 0; sample < samples; ++sample) {
    try {
      bytes += std::min<std::size_t>(stored.find(stored.count() / samples * sample).bytes, layout.bytes);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run fails when it comes to that frame.
    }
  }
  return std::clamp<std::size_t>(std::bit_floor(samples * layout.bytes / bytes), 1, highest);
}

}  // namespace

std::optional<frame_sizes> sizes_of(const frame_layout& layout, frame_store* stored) {
  constexpr std::size_t presumed_ratio = 4;
  if (!suits_gpu(layout)) return std::nullopt;
  return frame_sizes{
      .decoded_bytes = layout.bytes,
      .most_packed_bytes = (sizeof(packet_entry) + layout.most_stored_bytes() + 15) / 16 * 16,
      .usual_packed_bytes = layout.bytes / (stored != nullptr ? sample_ratio(layout, *stored) : presumed_ratio),
      .scratch_bytes = table_words(layout.blocks()) * sizeof(uint32_t)};
}

std::unique_ptr<const packet> pack_frames(std::shared_ptr<frame_store> stored, const frame_layout& layout,
                                          uint64_t offset, std::size_t bytes) {
  return std::make_unique<frame_packet>(std::move(stored), layout, offset, bytes);
}

}  // namespace sluice::hdf5::detail
