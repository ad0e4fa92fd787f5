#pragma once

#include <deque>

#include "stores/chunk_reader.hpp"
#include "stores/hdf5/array.hpp"
#include "stores/hdf5/file_set.hpp"
#include "stores/hdf5/value_type.hpp"

namespace sluice::hdf5::detail {

using library_coordinates = std::array<hsize_t, most_axes>;

/// The shape of an open dataset, which is empty for a single value, or nothing if it has no values by its nature.
std::optional<extents> shape_of(hid_t dataset);

class dataset;

/// The datasets of one reader that were opened last. A master file can refer to more files than a process may have
/// open, and each open dataset may hold decoded chunks. Thread-safe.
class open_datasets {
 public:
  struct entry {
    std::shared_ptr<file> holder;
    handle id;
    std::optional<chunk_reader> chunks;
    std::optional<std::uint64_t> read_until;  ///< The set's count of decoded bytes, when it last added to that.
  };

  [[nodiscard]] std::shared_ptr<entry> find(const dataset& owner);
  void add(const dataset& owner, std::shared_ptr<entry> opened);
  /// Closes those that the stream has left far behind. They still hold the chunks of which only a part was wanted.
  void note_read(entry& from, std::size_t bytes);

  buffer_pool buffers;

 private:
  std::mutex mutex_;
  std::deque<std::pair<const dataset*, std::shared_ptr<entry>>> latest_;
  std::uint64_t read_bytes_ = 0;
};

/// A dataset that stores its own values. As a `frame_store` it gives its chunks.
class dataset final : public array, stores::frame_store {
 public:
  struct placement {
    int axis = 0;                   ///< To read as the first, if its chunks allow. Below 0 it counts from the last.
    std::uint64_t first_frame = 0;  ///< In the stream, for messages.
  };

  /// It needs the `library_lock`.
  dataset(file_set& files, open_datasets& opened, const object& stored, const value_request& wanted, placement where);

  void read_values(std::uint64_t first, std::span<std::byte> into) override;
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override;

 private:
  enum class storage : std::uint8_t {
    contiguous,
    chunks,
    library,  ///< Only the library can read it.
  };

  void read_contiguous(hid_t id, hid_t creation);
  void read_chunking(hid_t creation, int wanted_axis);
  void leave_to_library(hid_t creation);

  [[nodiscard]] std::uint64_t count() const override { return grid_.chunks(); }
  [[nodiscard]] place find(std::uint64_t chunk) override;
  void read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) override;
  [[nodiscard]] std::string name(std::uint64_t chunk) override;

  [[nodiscard]] std::shared_ptr<open_datasets::entry> open();
  void make_reader(std::optional<chunk_reader>& made);
  [[nodiscard]] std::optional<std::string> read_box(hid_t id, const box& wanted, std::byte* to) const;
  [[nodiscard]] std::vector<std::byte> fill_value(std::uint64_t chunk);
  void read_records(std::uint64_t first, std::span<std::byte> into);
  void read_samples_of_records(std::uint64_t first, std::span<std::byte> into);

  file_set& files_;
  open_datasets& opened_;
  std::filesystem::path file_path_;
  std::string path_;
  std::uint64_t first_frame_;
  value_type value_;
  chunk_format chunking_;  // Its shape counts records, and is set for any storage.
  storage stored_as_ = storage::library;
  std::uint64_t offset_ = 0;  // Of contiguous values in their file.
  chunk_grid grid_;
  bool filters_edge_chunks_ = true;
  handle access_;
  std::optional<chunk_reader> packer_;  // It decodes nothing, and so holds no memory.
};

}  // namespace sluice::hdf5::detail
