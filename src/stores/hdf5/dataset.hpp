#pragma once

#include <span>

#include "codecs/filters.hpp"
#include "stores/chunk_grid.hpp"
#include "stores/hdf5/file_set.hpp"
#include "stores/hdf5/value_type.hpp"

namespace sluice::hdf5::detail {

/// What there is to know of a dataset while it is closed.
struct dataset_facts {
  enum class storage : std::uint8_t {
    contiguous,
    chunks,
    library,  ///< Only the library can read it.
  };

  std::string path;
  std::string title;  ///< For messages.
  extents shape;
  io::sample_type type = io::sample_type::u8;
  bool swapped = false;
  dataset_facts::storage stored_as = storage::library;
  std::uint64_t offset = 0;  ///< Of contiguous values in their file.
  chunk_grid grid;
  std::vector<filter> filters;
  bool filters_edge_chunks = true;

  [[nodiscard]] std::size_t value_bytes() const { return io::size_of(type); }
  [[nodiscard]] std::size_t chunk_bytes() const { return grid.chunk_values() * value_bytes(); }
  /// The size of the numbers whose bytes must be reversed, or 1.
  [[nodiscard]] unsigned swapped_bytes() const { return swapped ? io::size_of(io::component_of(type)) : 1; }
  bool operator==(const dataset_facts&) const = default;
};

/// The shape of an open dataset, which is empty for a single value, or nothing if it has no values by its nature.
std::optional<extents> shape_of(hid_t dataset);

/// An open dataset of numbers. Any number of threads may read it, and get the values in their stored byte order.
class dataset {
 public:
  dataset(file_set& files, const std::string& path);

  [[nodiscard]] const dataset_facts& facts() const noexcept { return facts_; }

  /// Nothing if the chunk was never written.
  [[nodiscard]] std::optional<stored_chunk> find(std::uint64_t chunk) const;
  /// Bytes of a chunk as it is stored, after the first `skip`. One that was never written has the fill value.
  void read_stored(std::uint64_t chunk, const std::optional<stored_chunk>& found, std::size_t skip,
                   std::span<std::byte> into) const;
  /// For contiguous storage, and for the library's.
  void read_values(std::uint64_t first, std::span<std::byte> into) const;

 private:
  void read_description();
  void note_sources(hid_t creation);
  void check_stored_size(hid_t creation) const;
  void read_chunking(hid_t creation);
  bool read_filters(hid_t creation);
  void require_filters(hid_t creation) const;
  [[nodiscard]] std::optional<std::string> read_box(const box& wanted, std::byte* to) const;
  [[nodiscard]] std::array<std::byte, 16> fill_value(std::uint64_t chunk) const;

  file_set& files_;
  handle id_;
  file_descriptor file_;
  value_type value_;
  dataset_facts facts_;
};

}  // namespace sluice::hdf5::detail
