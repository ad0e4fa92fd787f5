#pragma once

// Cuts a stream into chunks and compresses them. A format only says where each chunk goes.

#include <map>
#include <mutex>

#include "codecs/encoders.hpp"
#include "sluice/io/writer.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "stores/chunk_grid.hpp"

namespace sluice::stores::detail {

/// The stream is its chunks one after another. Whichever thread completes a chunk compresses it, so only those that are
/// partly written take memory. Each byte can be written once, and what never is, is zero.
class chunk_writer : public io::writer, encoded_form {
 public:
  void write(std::span<const std::byte> bytes, const std::stop_token& stop) final;
  [[nodiscard]] bool random_access() const final { return true; }
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) final;
  [[nodiscard]] item_format carries() const final { return carries_; }
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }
  [[nodiscard]] encoded_form* device_encoding() final;

  std::vector<std::byte> keep_for_checkpoint(std::uint64_t bytes) final;
  void resume_after(std::uint64_t bytes, std::span<const std::byte> kept) final;
  [[nodiscard]] std::vector<std::byte> leave() final;
  void take_over(std::span<const std::byte> left) final;
  void commit() final;

 protected:
  chunk_writer(const std::string& name, const io::stream_format& format, chunk_codec codec);

  /// As it is stored. Scaled and complex integers become floating-point numbers.
  [[nodiscard]] io::sample_type type() const noexcept { return type_; }
  /// It has one axis for a single value.
  [[nodiscard]] const extents& chunk_shape() const noexcept { return chunk_shape_; }
  /// The grid of an array of so many items.
  [[nodiscard]] chunk_grid grid_of(std::uint64_t items) const;
  [[nodiscard]] chunk_codec codec() const noexcept { return codec_; }
  /// Throws `usage_error` with the output's name.
  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  /// Stores a whole chunk, of which the last is padded. Several threads call it at once, in any order.
  virtual void put(std::uint64_t chunk, std::span<const std::byte> stored) = 0;
  /// The array is complete. Its shape is empty for a single value.
  virtual void finish(const extents& shape) = 0;
  /// The first `chunks` must outlast a crash. No `put` is under way.
  virtual std::vector<std::byte> keep(std::uint64_t chunks) = 0;
  /// Goes on with those, or refuses.
  virtual void resume(std::uint64_t chunks, std::span<const std::byte> kept) = 0;

  struct partial {
    buffer_pool::buffer data;
    std::size_t filled_bytes = 0;
  };
  using partials = std::map<std::uint64_t, partial>;

  [[nodiscard]] frame_encoder encoder() const final;
  void write_encoded(std::uint64_t chunk, std::size_t stored_bytes, std::size_t skip,
                     std::span<const std::byte> piece) final;

  [[nodiscard]] std::uint64_t stored_bytes(std::uint64_t given_bytes) const;
  [[nodiscard]] std::vector<std::byte> description() const;
  void note_written(std::uint64_t first, std::uint64_t end);
  void store(std::uint64_t offset, std::span<const std::byte> bytes);
  buffer_pool::buffer gather(partials& among, std::uint64_t chunk, std::size_t whole_bytes, std::size_t skip,
                             std::span<const std::byte> piece);
  void encode(std::uint64_t chunk, const std::byte* values);

  item_format carries_;
  io::sample_type type_;
  extents shape_;  // Its first axis may be `unknown_length`.
  bool is_single_value_;
  chunk_codec codec_;
  extents chunk_shape_;
  std::size_t chunk_bytes_;
  buffer_pool buffers_;
  std::uint64_t appended_bytes_ = 0;
  bool is_committed_ = false;

  std::mutex mutex_;                                // Guards the rest.
  std::map<std::uint64_t, std::uint64_t> written_;  // The stretches of stored bytes, from their starts to their ends.
  partials values_;
  partials encoded_;
};

}  // namespace sluice::stores::detail
