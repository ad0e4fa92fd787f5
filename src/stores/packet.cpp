#include "stores/packet.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "codecs/blosc_header.hpp"
#include "codecs/decode.hpp"
#include "codecs/value_size.hpp"
#include "support/printable.hpp"

namespace sluice::stores::detail {
namespace {

class frame_packet final : public packet {
 public:
  frame_packet(std::shared_ptr<frame_store> stored, const frame_layout& layout, uint64_t offset, std::size_t bytes)
      : layout_(layout) {
    for (const uint64_t end = offset + bytes; offset < end; offset += entries_.back().wanted_bytes) {
      const uint64_t frame = offset / layout.bytes;
      const auto skip_bytes = static_cast<uint32_t>(offset % layout.bytes);
      const frame_store::place found = stored->find(frame);
      // A sound frame has only padding beyond `most_stored_bytes`.
      add({stored.get(), frame, found},
          {.bytes = static_cast<uint32_t>(std::min(found.bytes, layout.most_stored_bytes())),
           .plain = found.plain ? 1U : 0U,
           .skip_bytes = skip_bytes,
           .wanted_bytes = static_cast<uint32_t>(std::min<uint64_t>(layout.bytes - skip_bytes, end - offset))});
    }
    held_.push_back(std::move(stored));
  }

  void append(std::unique_ptr<packet> next) override {
    const auto* const more = dynamic_cast<const frame_packet*>(next.get());
    if (more == nullptr || more->layout_ != layout_) throw error("the parts of an input no longer have the same codec");
    for (std::size_t index = 0; index < more->entries_.size(); ++index)
      add(more->frames_[index], more->entries_[index]);
    held_.insert(held_.end(), more->held_.begin(), more->held_.end());
  }

  void hold(std::shared_ptr<const void> needed) override { held_.push_back(std::move(needed)); }

  [[nodiscard]] std::size_t size() const override { return entries_.size() * sizeof(packet_entry) + stored_bytes_; }

  void read_at(std::size_t offset, std::span<std::byte> into) const override {
    const auto table = std::as_bytes(std::span(entries_));
    while (!into.empty()) {
      std::size_t count = 0;
      if (offset < table.size()) {
        count = std::min(into.size(), table.size() - offset);
        std::ranges::copy(table.subspan(offset, count), into.begin());
      } else {
        const std::size_t in_frames = offset - table.size();
        const auto entry = std::ranges::upper_bound(entries_, in_frames, {}, &packet_entry::offset) - 1;
        const stored_frame& frame = frames_[entry - entries_.begin()];
        count = std::min(into.size(), entry->offset + entry->bytes - in_frames);
        frame.store->read(frame.number, frame.found, in_frames - entry->offset, into.first(count));
      }
      offset += count;
      into = into.subspan(count);
    }
  }

  void decode(const sluice::detail::call& with, bool on_gpu) const override {
    const decode_job job{.layout = layout_,
                         .frames = static_cast<uint32_t>(entries_.size()),
                         .packet = static_cast<const uint8_t*>(with.buffers[0]),
                         .out = static_cast<uint8_t*>(with.buffers[1]),
                         .scratch = static_cast<uint8_t*>(with.scratch),
                         .fault = with.fault};
    if (job.frames != 0) on_gpu ? decode_on_gpu(job, with.stream) : decode_on_cpu(job);
  }

  [[nodiscard]] std::string describe_fault(uint64_t frame, unsigned code) const override {
    const stored_frame& damaged = frames_.at(frame);
    return printable(damaged.store->name(damaged.number) + " " + describe(static_cast<damage>(code), layout_));
  }

 private:
  struct stored_frame {
    frame_store* store = nullptr;
    uint64_t number = 0;
    frame_store::place found;
  };

  void add(const stored_frame& frame, packet_entry entry) {
    entry.offset = std::exchange(stored_bytes_, stored_bytes_ + entry.bytes);
    entry.position = std::exchange(decoded_bytes_, decoded_bytes_ + entry.wanted_bytes);
    frames_.push_back(frame);
    entries_.push_back(entry);
  }

  frame_layout layout_;
  std::vector<std::shared_ptr<const void>> held_;
  std::vector<stored_frame> frames_;
  std::vector<packet_entry> entries_;
  std::size_t stored_bytes_ = 0;
  std::size_t decoded_bytes_ = 0;
};

/// Calls `look` for up to 16 frames that are spread over the store.
void sample_frames(frame_store& stored, const std::function<void(uint64_t, const frame_store::place&)>& look) {
  const uint64_t samples = std::min<uint64_t>(stored.count(), 16);
  for (uint64_t sample = 0; sample < samples; ++sample) {
    const uint64_t frame = sample + 1 == samples ? stored.count() - 1 : stored.count() / samples * sample;
    try {
      look(frame, stored.find(frame));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run fails when it comes to that frame.
    }
  }
}

/// Rounded down to a power of two, so that similar data shares a plan and its memory.
std::size_t sample_ratio(const frame_layout& layout, frame_store& stored) {
  constexpr std::size_t highest = 64;
  std::size_t decoded_bytes = 0;
  std::size_t bytes = 1;
  sample_frames(stored, [&](uint64_t, const frame_store::place& found) {
    decoded_bytes += layout.bytes;
    bytes += std::min<std::size_t>(found.bytes, layout.bytes);
  });
  return std::clamp<std::size_t>(std::bit_floor(decoded_bytes / bytes), 1, highest);
}

std::optional<frame_layout> blosc_layout(frame_layout layout, frame_store& stored) {
  layout.is_blosc = true;
  bool are_all_lz4 = true;
  sample_frames(stored, [&](uint64_t frame, const frame_store::place& found) {
    if (!are_all_lz4 || found.plain || found.bytes < blosc_header::size) return;
    std::array<uint8_t, blosc_header::size> bytes{};
    stored.read(frame, found, 0, std::as_writable_bytes(std::span(bytes)));
    const blosc_header header(bytes.data(), found.bytes, layout.bytes);
    if (header.found != damage::none && header.found != damage::compressor) return;
    are_all_lz4 = (header.flags & blosc_header::compressor) == blosc_header::lz4;
    layout.block_bytes = header.block_bytes;
    if (layout.byte_flip == 0 && is_value_size(header.value_bytes)) layout.value_bytes = header.value_bytes;
  });
  return are_all_lz4 && layout.block_bytes != 0 ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<frame_layout> layout_for_device(frame_layout values, const filter& only, frame_store& stored) {
  if (!is_value_size(values.value_bytes)) return std::nullopt;
  if (only.what == filter::kind::blosc) return blosc_layout(values, stored);
  if (only.what != filter::kind::bitshuffle_lz4 || only.value_bytes != values.value_bytes) return std::nullopt;
  values.block_bytes = only.block_bytes;
  // A detector writes its chunks past the filter, whose parameters may then say something else.
  if (const frame_store::place first = stored.find(0); !first.plain && first.bytes >= frame_header_bytes) {
    std::array<uint8_t, frame_header_bytes> header{};
    stored.read(0, first, 0, std::as_writable_bytes(std::span(header)));
    values.block_bytes = big_endian_32(header.data() + 8);
  }
  return is_block_size(values.block_bytes, values.value_bytes) ? std::optional(values) : std::nullopt;
}

std::optional<frame_sizes> sizes_of(const frame_layout& layout, frame_store* stored) {
  constexpr std::size_t presumed_ratio = 4;
  if (!suits_gpu(layout)) return std::nullopt;
  return frame_sizes{
      .decoded_bytes = layout.bytes,
      .most_packed_bytes = (sizeof(packet_entry) + layout.most_stored_bytes() + 15) / 16 * 16,
      .usual_packed_bytes = layout.bytes / (stored != nullptr ? sample_ratio(layout, *stored) : presumed_ratio),
      .scratch_bytes = layout.scratch_bytes(),
      .codec = uint64_t{layout.block_bytes} << 32U | layout.value_bytes << 16U | layout.byte_flip << 8U |
               uint32_t{layout.is_blosc}};
}

std::unique_ptr<packet> pack_frames(std::shared_ptr<frame_store> stored, const frame_layout& layout, uint64_t offset,
                                    std::size_t bytes) {
  return std::make_unique<frame_packet>(std::move(stored), layout, offset, bytes);
}

}  // namespace sluice::stores::detail
