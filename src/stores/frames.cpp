#include "sluice/stores/frames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "codecs/decode.hpp"
#include "stores/chunk_cache.hpp"
#include "stores/packet.hpp"
#include "stores/read_next.hpp"
#include "support/printable.hpp"

namespace sluice::stores {
namespace detail {
namespace {

frame_layout layout_of(const frame_format& format) {
  const std::size_t value_bytes = io::size_of(format.type.type);
  const std::size_t most_values = most_chunk_bytes / value_bytes;
  if (format.values == 0 || format.values > most_values) {
    throw usage_error(fmt::format("a frame must have 1 to {} values, not {}", most_values, format.values));
  }
  if (format.block_values % 8 != 0 || format.block_values > most_values) {
    throw usage_error(fmt::format("a block must have a multiple of 8 values, and at most {}, not {}", most_values,
                                  format.block_values));
  }
  const bool is_native = format.type.byte_order == std::endian::native;
  return {static_cast<uint32_t>(value_bytes),
          static_cast<uint32_t>(is_native ? 0 : io::size_of(io::component_of(format.type.type)) - 1),
          static_cast<uint32_t>(format.values * value_bytes),
          format.block_values == 0 ? usual_block_bytes : static_cast<uint32_t>(format.block_values * value_bytes),
          format.codec == frame_codec::blosc_lz4};
}

/// Counts what is read from the user's store.
class counting_store final : public frame_store {
 public:
  explicit counting_store(frame_store& inner) : inner_(inner) {}

  [[nodiscard]] uint64_t count() const override { return inner_.count(); }
  [[nodiscard]] place find(uint64_t frame) override { return inner_.find(frame); }
  void read(uint64_t frame, const place& found, std::size_t skip, std::span<std::byte> into) override {
    inner_.read(frame, found, skip, into);
    bytes_read += into.size();
  }
  [[nodiscard]] std::string name(uint64_t frame) override { return inner_.name(frame); }

  std::atomic<uint64_t> bytes_read = 0;

 private:
  frame_store& inner_;
};

class stored_source final : public source, stored_form {
 public:
  stored_source(frame_store& stored, const frame_format& format)
      : stored_(std::make_shared<counting_store>(stored)),
        type_(format.type.type),
        layout_(layout_of(format)),
        cache_(stored.count(), layout_.bytes, 1, [this](uint64_t frame) {
          chunk_cache::decoded whole{buffers_.take(layout_.bytes), layout_.bytes};
          decode(frame, {whole.data.get(), layout_.bytes});
          return whole;
        }) {
    if (__builtin_mul_overflow(stored.count(), layout_.bytes, &size_)) {
      throw usage_error(fmt::format("{} frames of {} bytes are too many to count", stored.count(), layout_.bytes));
    }
  }

  [[nodiscard]] std::optional<uint64_t> size() const override { return size_; }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] item_format carries() const override { return {.type = type_}; }
  [[nodiscard]] stored_form* compressed_form() override { return this; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    return read_next(*this, position_, into);
  }

  void read_at(uint64_t offset, std::span<std::byte> into) override {
    if (offset > size_ || into.size() > size_ - offset) throw usage_error("a read goes beyond the last frame");
    for (const std::size_t read_bytes = into.size(); !into.empty();) {
      const std::size_t skip = offset % layout_.bytes;
      const std::size_t count = std::min(into.size(), layout_.bytes - skip);
      if (count == layout_.bytes) {
        decode(offset / layout_.bytes, into.first(count));
      } else {
        std::copy_n(cache_.take(offset / layout_.bytes, count, read_bytes).get() + skip, count, into.begin());
      }
      offset += count;
      into = into.subspan(count);
    }
  }

 private:
  [[nodiscard]] uint64_t bytes_read() const override { return stored_->bytes_read; }
  [[nodiscard]] std::optional<frame_sizes> frames() const override { return sizes_of(layout_, stored_.get()); }
  [[nodiscard]] std::unique_ptr<packet> pack(uint64_t offset, std::size_t bytes) override {
    return pack_frames(stored_, layout_, offset, bytes);
  }

  void decode(uint64_t frame, std::span<std::byte> into) {
    const frame_store::place found = stored_->find(frame);
    const std::size_t bytes = std::min(found.bytes, layout_.most_stored_bytes());
    const buffer_pool::buffer packed = buffers_.take(bytes);
    stored_->read(frame, found, 0, {packed.get(), bytes});
    const damage met = decode_frame(layout_, {packed.get(), bytes}, found.plain, into);
    if (met != damage::none) throw error(printable(stored_->name(frame) + " " + describe(met, layout_)));
  }

  std::shared_ptr<counting_store> stored_;
  element_type type_;
  frame_layout layout_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  buffer_pool buffers_;
  chunk_cache cache_;
};

/// The latest frames of a feed. A copy shares their bytes.
class received_frames final : public frame_store {
 public:
  struct received {
    buffer_pool::buffer data;
    std::size_t bytes = 0;
  };

  [[nodiscard]] uint64_t count() const override { return first_ + kept.size(); }
  [[nodiscard]] place find(uint64_t frame) override { return {.bytes = kept[frame - first_].bytes}; }
  void read(uint64_t frame, const place&, std::size_t skip, std::span<std::byte> into) override {
    std::copy_n(kept[frame - first_].data.get() + skip, into.size(), into.begin());
  }

  void forget_before(uint64_t frame) {
    for (; first_ < frame; ++first_) kept.pop_front();
  }

  std::deque<received> kept;

 private:
  uint64_t first_ = 0;
};

class feed_source final : public source, stored_form {
 public:
  feed_source(frame_feed& arriving, const frame_format& format)
      : arriving_(arriving), type_(format.type.type), layout_(layout_of(format)) {}

  [[nodiscard]] item_format carries() const override { return {.type = type_}; }
  [[nodiscard]] stored_form* compressed_form() override { return this; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    const std::optional<std::size_t> count = keep_next(into.size(), deadline, stop);
    if (count.value_or(0) == 0) return count;
    const uint64_t frame = frames_.count() - 1;
    frames_.forget_before(frame);
    if (decoded_frame_ != frame) {
      decoded_.resize(layout_.bytes);
      const auto& [data, bytes] = frames_.kept.back();
      const damage met = decode_frame(layout_, {data.get(), bytes}, false, decoded_);
      if (met != damage::none) throw error(frames_.name(frame) + " " + describe(met, layout_));
      decoded_frame_ = frame;
    }
    std::copy_n(decoded_.data() + (position_ - *count) % layout_.bytes, *count, into.begin());
    return count;
  }

 private:
  [[nodiscard]] uint64_t bytes_read() const override { return bytes_read_; }
  [[nodiscard]] std::optional<frame_sizes> frames() const override { return sizes_of(layout_, nullptr); }
  [[nodiscard]] uint64_t position() const override { return position_; }

  std::optional<std::size_t> keep_next(std::size_t most_bytes, time_point deadline,
                                       const std::stop_token& stop) override {
    if (position_ == frames_.count() * layout_.bytes) {
      const std::size_t room = layout_.most_stored_bytes();
      if (!gathering_) gathering_ = buffers_.take(room);
      const std::optional<std::size_t> bytes = arriving_.receive({gathering_.get(), room}, deadline, stop);
      if (bytes.value_or(0) == 0) return bytes;
      if (*bytes > room) {
        throw error(
            fmt::format("frame {} has {} bytes, but a sound one has at most {}", frames_.count(), *bytes, room));
      }
      frames_.kept.push_back({std::move(gathering_), *bytes});
      bytes_read_ += *bytes;
    }
    const std::size_t count = std::min<uint64_t>(most_bytes, frames_.count() * layout_.bytes - position_);
    position_ += count;
    return count;
  }

  [[nodiscard]] std::unique_ptr<packet> pack(uint64_t offset, std::size_t bytes) override {
    frames_.forget_before(offset / layout_.bytes);
    return pack_frames(std::make_shared<received_frames>(frames_), layout_, offset, bytes);
  }

  frame_feed& arriving_;
  element_type type_;
  frame_layout layout_;
  buffer_pool buffers_;
  buffer_pool::buffer gathering_;
  received_frames frames_;
  uint64_t position_ = 0;
  std::atomic<uint64_t> bytes_read_ = 0;
  std::vector<std::byte> decoded_;
  std::optional<uint64_t> decoded_frame_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<source> open_frames(frame_store& stored, const frame_format& format) {
  return std::make_unique<detail::stored_source>(stored, format);
}

std::unique_ptr<source> open_frames(frame_feed& arriving, const frame_format& format) {
  return std::make_unique<detail::feed_source>(arriving, format);
}

}  // namespace sluice::stores
