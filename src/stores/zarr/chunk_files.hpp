#pragma once

#include <atomic>
#include <map>

#include "stores/zarr/metadata.hpp"

namespace sluice::zarr::detail {

/// Says where the chunks of an array in a folder lie: each in a file, or in a shard. It keeps no file open.
class chunk_files final : public stores::frame_store {
 public:
  /// `folder` is absolute.
  chunk_files(std::string title, std::string folder, array_metadata array);

  [[nodiscard]] std::uint64_t count() const override { return grid_.chunks(); }
  [[nodiscard]] place find(std::uint64_t chunk) override;
  void read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) override;
  [[nodiscard]] std::string name(std::uint64_t chunk) override;

  [[nodiscard]] std::string path_of(std::uint64_t chunk) const { return folder_ + "/" + key_of(chunk); }

  std::atomic<std::uint64_t> bytes_read = 0;
  std::atomic<bool> lacks_chunks = false;

 private:
  using shard_index = std::shared_ptr<const std::vector<std::uint64_t>>;

  [[nodiscard]] std::string key_of(std::uint64_t chunk) const;
  [[noreturn]] void refuse(std::uint64_t chunk, const std::string& reason);
  [[nodiscard]] std::optional<place> find_file(std::uint64_t chunk);
  [[nodiscard]] shard_index index_of(std::uint64_t chunk, const shard_format& format, const place& shard);

  std::string title_;
  std::string folder_;
  array_metadata array_;
  chunk_grid grid_;

  std::mutex mutex_;  // Guards the two below.
  std::map<std::tuple<std::string, const shard_format*, std::uint64_t>, shard_index> indexes_;
  std::size_t index_bytes_ = 0;
};

}  // namespace sluice::zarr::detail
