#pragma once

#include <deque>

#include "codecs/layout.hpp"
#include "sluice/hdf5/frames.hpp"
#include "stores/chunk_cache.hpp"
#include "stores/hdf5/dataset.hpp"

namespace sluice::hdf5::detail {

/// One dataset or more, joined along their first axis. Their chunks are numbered through, and as a `frame_store` it
/// gives each chunk as a frame. Thread-safe.
class series final : public frame_store {
 public:
  series(file_set& files, const std::vector<std::string>& paths);

  [[nodiscard]] const extents& shape() const noexcept { return shape_; }
  [[nodiscard]] io::sample_type type() const noexcept { return members_.front().facts.type; }
  /// Whole values, in native byte order.
  void read_values(std::uint64_t first, std::span<std::byte> into);

  /// Set if the stream is a sequence of chunks that are all alike, with bitshuffle and LZ4 as their only filter.
  [[nodiscard]] const std::optional<frame_layout>& frames() const noexcept { return frames_; }
  [[nodiscard]] std::uint64_t count() const override { return chunks_; }
  [[nodiscard]] place find(std::uint64_t chunk) override;
  void read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) override;
  [[nodiscard]] std::string name(std::uint64_t chunk) override;

 private:
  struct member {
    dataset_facts facts;
    std::uint64_t first_frame = 0;
    std::uint64_t first_value = 0;
    std::uint64_t first_chunk = 0;
  };

  void append(const dataset& next);
  [[nodiscard]] const member& member_with(std::uint64_t member::* first, std::uint64_t position) const;
  [[nodiscard]] std::shared_ptr<const dataset> open(const member& which);
  void decode(const member& of, std::uint64_t chunk, std::span<std::byte> into);
  void read_unfiltered(const member& of, const chunk_part& part, std::byte* to);
  void read_chunks(const member& of, std::uint64_t first, std::span<std::byte> into);

  file_set& files_;
  std::vector<member> members_;
  extents shape_;
  std::uint64_t values_ = 0;
  std::uint64_t chunks_ = 0;
  std::optional<frame_layout> frames_;
  buffer_pool buffers_;
  std::optional<chunk_cache> cache_;

  std::mutex open_mutex_;  // Guards the one below.
  std::deque<std::pair<const member*, std::shared_ptr<const dataset>>> open_;
};

}  // namespace sluice::hdf5::detail
