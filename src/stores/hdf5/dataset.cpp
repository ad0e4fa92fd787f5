#include "stores/hdf5/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "stores/chunk_reader.hpp"

namespace sluice::hdf5::detail {
namespace {

using storage = dataset_facts::storage;
using library_coordinates = std::array<hsize_t, most_axes>;

library_coordinates for_library(const coordinates& given) {
  library_coordinates same{};
  std::ranges::copy(given, same.begin());
  return same;
}

struct stated_filter {
  stated_filter(hid_t creation, unsigned index)
      : id(H5Pget_filter2(creation, index, nullptr, &count, parameters.data(), name.size() - 1, name.data(), nullptr)) {
  }

  std::array<unsigned, 8> parameters{};
  std::size_t count = parameters.size();
  std::array<char, 64> name{};
  int id;
};

}  // namespace

std::optional<extents> shape_of(hid_t dataset) {
  const handle space(H5Dget_space(dataset));
  library_coordinates sizes{};
  const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL) return std::nullopt;
  return extents(sizes.begin(), sizes.begin() + rank);
}

dataset::dataset(file_set& files, const std::string& path) : files_(files), facts_{path, files.title(path)} {
  const library_lock lock;
  id_ = files.open(path);
  if (H5Iget_type(id_) != H5I_DATASET) fail(facts_.title, "is not a dataset");
  auto [file, file_name] = files.file_of(id_);
  file_ = std::move(file);
  if (file_name != std::filesystem::path(files.path()).filename()) facts_.title += " in " + file_name;
  read_description();

  const handle creation(checked(H5Dget_create_plist(id_), facts_.title));
  if (H5Pget_external_count(creation) > 0) {
    fail(facts_.title, "keeps its values in a raw file, which sluice does not follow; read that file with --type");
  }
  const H5D_layout_t layout = H5Pget_layout(creation);
  if (layout == H5D_CHUNKED) read_chunking(creation);
  if (layout == H5D_VIRTUAL) note_sources(creation);
  if (facts_.stored_as != storage::chunks && layout != H5D_VIRTUAL) check_stored_size(creation);
  if (layout != H5D_CONTIGUOUS || value_.converted || H5Dget_storage_size(id_) == 0) return;
  facts_.offset = H5Dget_offset(id_);
  facts_.stored_as = storage::contiguous;
}

void dataset::note_sources(hid_t creation) {
  std::size_t count = 0;
  checked(H5Pget_virtual_count(creation, &count), facts_.title);
  for (std::size_t index = 0; index < count; ++index) {
    std::string name(checked(H5Pget_virtual_filename(creation, index, nullptr, 0), facts_.title), '\0');
    H5Pget_virtual_filename(creation, index, name.data(), name.size() + 1);
    files_.note_source(id_, name);
  }
}

/// The library trusts the size that the type states, and reads past its buffers if the values are smaller.
void dataset::check_stored_size(hid_t creation) const {
  const std::size_t value_bytes = H5Tget_size(handle(H5Dget_type(id_)));
  const auto refuse = [&] {
    fail(facts_.title, fmt::format("is damaged: what it stores does not fit values of {} bytes", value_bytes));
  };
  if (H5Pget_layout(creation) != H5D_CHUNKED) {
    const std::uint64_t stored = H5Dget_storage_size(id_);
    if (stored != 0 && stored != product_of(facts_.shape) * value_bytes) refuse();
    return;
  }
  if (std::cmp_not_equal(facts_.filters.size(), H5Pget_nfilters(creation))) return;
  constexpr std::uint64_t most_tried = 4096;
  for (std::uint64_t chunk = 0; chunk < std::min(facts_.grid.chunks(), most_tried); ++chunk) {
    const library_coordinates origin = for_library(facts_.grid.box_of(chunk).start);
    if (!files_.locate(id_, origin.data())) continue;
    const std::optional<stored_chunk> found = find(chunk);
    const std::size_t chunk_bytes = facts_.grid.chunk_values() * value_bytes;
    if (found->bytes > most_filtered_bytes(chunk_bytes)) refuse();
    buffer_pool scratch;
    const buffer_pool::buffer stored = scratch.take(found->bytes);
    if (file_.read_at(found->offset, {stored.get(), found->bytes}) != 0) return;  // The first read says why.
    try {
      return undo_filters(facts_.filters, found->skipped_filters, {stored.get(), found->bytes},
                          {scratch.take(chunk_bytes).get(), chunk_bytes}, scratch);
    } catch (const damaged_chunk& damaged) {
      fail(facts_.title, name_chunk(facts_.grid, chunk) + " " + damaged.reason);
    }
  }
}

void dataset::read_description() {
  std::optional<value_type> numbers = value_type_of(handle(checked(H5Dget_type(id_), facts_.title)));
  if (!numbers) fail(facts_.title, "holds neither numbers nor complex numbers");
  value_ = std::move(*numbers);
  facts_.type = value_.type;
  facts_.swapped = value_.swapped;
  if (value_.rounded) files_.notice(files_.path(), "its values are rounded to 64-bit floating point");
  const std::optional<extents> shape = shape_of(id_);
  if (!shape) fail(facts_.title, "has no shape, and so no values");
  facts_.shape = *shape;
  check_shape(facts_.title, *shape);
}

void dataset::read_chunking(hid_t creation) {
  library_coordinates sizes{};
  const int rank = checked(H5Pget_chunk(creation, most_axes, sizes.data()), facts_.title);
  const extents chunk(sizes.begin(), sizes.begin() + rank);
  if (chunk.empty() || chunk.size() != facts_.shape.size() || std::ranges::count(chunk, 0) != 0) {
    fail(facts_.title, fmt::format("is damaged: chunks of {} do not fit its shape", to_string(chunk)));
  }
  facts_.grid = chunk_grid(facts_.shape, chunk);
  if (!has_at_most(chunk, 0, most_chunk_bytes / facts_.value_bytes())) {
    fail(facts_.title, fmt::format("has chunks of {}; the most is 1 GiB. h5repack can cut them", to_string(chunk)));
  }
  const bool is_filtered = checked(H5Pget_nfilters(creation), facts_.title) != 0;
  const std::size_t counted_bytes = std::max(facts_.chunk_bytes(), least_counted_bytes);
  if (is_filtered && facts_.grid.layer_chunks() > most_layer_bytes / counted_bytes) {
    fail(facts_.title, fmt::format("has chunks of {}, so that over 4 GiB must be decoded for one frame. h5repack can "
                                   "make them shorter on the first axis",
                                   to_string(chunk)));
  }
  unsigned options = 0;
  H5Pget_chunk_opts(creation, &options);
  facts_.filters_edge_chunks = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  if (read_filters(creation) && !value_.converted) {
    facts_.stored_as = storage::chunks;
    return;
  }
  require_filters(creation);
  if (!is_filtered) return;
  // The library's cache must hold the chunks that are in use, or it decodes them again for every read. Its size is
  // fixed by the first open.
  const std::size_t kept = 2 * facts_.grid.layer_chunks() + 2;
  const std::size_t stored_value_bytes = H5Tget_size(handle(H5Dget_type(id_)));
  const handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access, 4 * kept + 1,
                     std::min(kept * facts_.grid.chunk_values() * stored_value_bytes, 2 * most_layer_bytes), 1);
  id_ = handle();
  id_ = files_.open_dataset(facts_.path, access);
}

/// Returns whether sluice knows them all.
bool dataset::read_filters(hid_t creation) {
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    const stated_filter stated(creation, index);
    const std::optional<filter> known =
        known_filter(stated.id, std::span(stated.parameters).first(std::min(stated.count, stated.parameters.size())));
    if (!known) return false;
    facts_.filters.push_back(*known);
  }
  return true;
}

void dataset::require_filters(hid_t creation) const {
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    const stated_filter stated(creation, index);
    if (H5Zfilter_avail(stated.id) > 0) continue;
    const std::string_view name = stated.name.data();
    fail(facts_.title,
         fmt::format("needs filter {} ({}), which libhdf5 does not have; set HDF5_PLUGIN_PATH to its plug-in's folder",
                     stated.id, name.empty() ? "unnamed" : name.substr(0, name.find(';'))));
  }
}

/// Returns the library's reason if it fails.
std::optional<std::string> dataset::read_box(const box& wanted, std::byte* to) const {
  // The library leaves values alone that were never written and have no fill value.
  std::fill_n(to, wanted.values * facts_.value_bytes(), std::byte{});
  const library_coordinates size = for_library(wanted.size);
  const handle in_memory(H5Screate_simple(static_cast<int>(facts_.shape.size()), size.data(), nullptr));
  const handle in_file(H5Dget_space(id_));
  const bool selected =
      facts_.shape.empty() || H5Sselect_hyperslab(in_file, H5S_SELECT_SET, for_library(wanted.start).data(), nullptr,
                                                  size.data(), nullptr) >= 0;
  if (selected && H5Dread(id_, value_.in_memory, in_memory, in_file, H5P_DEFAULT, to) >= 0) return std::nullopt;
  return library_reason();
}

/// If the library can read a value of a chunk that it could not locate, the chunk was never written.
std::array<std::byte, 16> dataset::fill_value(std::uint64_t chunk) const {
  box one{.start = facts_.grid.box_of(chunk).start, .values = 1};
  one.size.fill(1);
  std::array<std::byte, 16> value{};
  const library_lock lock;
  if (const auto reason = read_box(one, value.data())) {
    fail(facts_.title, fmt::format("{} cannot be found: {}", name_chunk(facts_.grid, chunk), *reason));
  }
  return value;
}

std::optional<stored_chunk> dataset::find(std::uint64_t chunk) const {
  const box held = facts_.grid.box_of(chunk);
  const library_coordinates origin = for_library(held.start);
  const library_lock lock;
  std::optional<stored_chunk> found = files_.locate(id_, origin.data());
  if (!found) {
    (void)fill_value(chunk);
    files_.notice(facts_.title, "has chunks that were never written, which read as its fill value");
  } else if (!facts_.filters_edge_chunks && held.values != facts_.grid.chunk_values()) {
    found->skipped_filters = UINT32_MAX;
  }
  return found;
}

void dataset::read_stored(std::uint64_t chunk, const std::optional<stored_chunk>& found, std::size_t skip,
                          std::span<std::byte> into) const {
  if (!found)
    return repeat_value(std::span<const std::byte>(fill_value(chunk)).first(facts_.value_bytes()), skip, into);
  if (const int code = file_.read_at(found->offset + skip, into)) {
    fail(facts_.title, fmt::format("{} cannot be read: {}", name_chunk(facts_.grid, chunk), reason_for(code)));
  }
  files_.bytes_read += into.size();
}

void dataset::read_values(std::uint64_t first, std::span<std::byte> into) const {
  const auto refuse = [&](const std::string& reason) {
    const std::uint64_t frame = first / product_of(facts_.shape, 1);
    fail(facts_.title, fmt::format("cannot be read from frame {} on: {}", frame, reason));
  };
  if (facts_.stored_as == storage::contiguous) {
    if (const int code = file_.read_at(facts_.offset + first * facts_.value_bytes(), into)) refuse(reason_for(code));
    files_.bytes_read += into.size();
    return;
  }
  const library_lock lock;
  (void)files_.take_missing();
  std::byte* to = into.data();
  for_each_box(facts_.shape.empty() ? extents{1} : facts_.shape, first, into.size() / facts_.value_bytes(),
               [&](const box& wanted) {
                 if (const auto reason = read_box(wanted, to)) refuse(*reason);
                 to += wanted.values * facts_.value_bytes();
                 first += wanted.values;
               });
  for (const std::string& name : files_.take_missing()) {
    files_.notice(facts_.title, fmt::format("its source {} cannot be opened, and reads as the fill value", name));
  }
}

}  // namespace sluice::hdf5::detail
