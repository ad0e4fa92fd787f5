#include "stores/hdf5/metadata.hpp"

#include <algorithm>

#include "stores/hdf5/dataset.hpp"
#include "stores/hdf5/driver.hpp"

namespace sluice::hdf5::detail {
namespace {

/// The file as the library sees it.
struct planned_file {
  /// Grows the tail as needed. It is empty for what is no metadata.
  std::span<std::byte> at(std::uint64_t offset, std::size_t bytes) {
    if (offset + bytes <= head_bytes) return std::span(made.head).subspan(offset, bytes);
    if (offset < end_of_chunks) return {};
    made.tail.resize(std::max(made.tail.size(), offset - end_of_chunks + bytes));
    return std::span(made.tail).subspan(offset - end_of_chunks, bytes);
  }

  std::uint64_t end_of_chunks;
  metadata made{std::vector<std::byte>(head_bytes)};
  std::uint64_t next_chunk = 0;  // The offset of the one that the library is being told of.
};

/// The library gets the address of each chunk when it asks for room, and what it writes there is dropped.
struct planning_driver : driver<planned_file> {
  static haddr_t allocate(H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, hsize_t bytes) {
    haddr_t& end = static_cast<opened*>(base)->end_of_addresses;
    if (kind == H5FD_MEM_DRAW) return owner_of(base).next_chunk;
    return std::exchange(end, end == 0 ? owner_of(base).end_of_chunks : end + bytes);
  }

  static herr_t write(H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t offset, std::size_t bytes,
                      const void* from) noexcept try {
    if (kind == H5FD_MEM_DRAW) return offset == owner_of(base).next_chunk ? 0 : -1;
    const std::span<std::byte> to = owner_of(base).at(offset, bytes);
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.data());
    return to.size() == bytes ? 0 : -1;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static herr_t read(H5FD_t* base, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t offset, std::size_t bytes,
                     void* to) noexcept try {
    const std::span<const std::byte> from = owner_of(base).at(offset, bytes);
    std::ranges::copy(from, static_cast<std::byte*>(to));
    return from.size() == bytes ? 0 : -1;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static herr_t set_length(H5FD_t* base, hid_t /*transfer*/, hbool_t /*closing*/) noexcept try {
    planned_file& plan = owner_of(base);
    plan.made.tail.resize(std::max(static_cast<opened*>(base)->end_of_addresses, plan.end_of_chunks) -
                          plan.end_of_chunks);
    return 0;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static H5FD_class_t description() {
    H5FD_class_t made = driver::description();
    made.alloc = allocate;
    made.get_eof = made.get_eoa;
    made.read = read;
    made.write = write;
    made.truncate = set_length;
    return made;
  }
};

/// Booleans and complex numbers are stored as h5py does it.
handle stored_type(io::sample_type type) {
  handle number = native_type(io::component_of(type));
  if (type == io::sample_type::boolean) {
    handle flag(H5Tenum_create(number));
    for (const char value : {'\0', '\1'}) H5Tenum_insert(flag, value != 0 ? "TRUE" : "FALSE", &value);
    return flag;
  }
  if (!io::is_complex(type)) return number;
  handle pair(H5Tcreate(H5T_COMPOUND, io::size_of(type)));
  H5Tinsert(pair, "r", 0, number);
  H5Tinsert(pair, "i", io::size_of(type) / 2, number);
  return pair;
}

void state_filters(hid_t creation, chunk_codec codec, unsigned value_bytes) {
  constexpr H5Z_filter_t bitshuffle = 32008;
  constexpr H5Z_filter_t zstd = 32015;
  if (codec == chunk_codec::shuffled_zlib) {
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, gzip_level);
  } else if (codec == chunk_codec::zstd) {
    const unsigned level = zstd_level;
    H5Pset_filter(creation, zstd, H5Z_FLAG_OPTIONAL, 1, &level);
  } else if (codec == chunk_codec::bitshuffle_lz4) {
    // A version, the size of a value, the usual block, and LZ4. The plug-in, if there is one, adds the first three.
    const std::array parameters{0U, 4U, value_bytes, 0U, 2U};
    const std::span given = std::span(parameters).last(H5Zfilter_avail(bitshuffle) > 0 ? 2 : 5);
    H5Pset_filter(creation, bitshuffle, H5Z_FLAG_OPTIONAL, given.size(), given.data());
  }
}

void require_success(hid_t result, const std::string& title) {
  if (result < 0) fail(title, "cannot be written: " + library_reason());
}

void describe_dataset(hid_t file, const written_dataset& written, planned_file& plan, const std::string& title) {
  const auto rank = static_cast<int>(written.shape.size());
  library_coordinates shape{}, chunk{}, most{};
  std::ranges::copy(written.shape, shape.begin());
  std::ranges::copy(written.grid.chunk_shape(), chunk.begin());
  std::ranges::transform(shape, chunk, most.begin(), std::ranges::max);
  const handle creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_obj_track_times(creation, false);
  if (rank != 0) {
    H5Pset_chunk(creation, rank, chunk.data());
    state_filters(creation, written.codec, io::size_of(written.type));
  }
  const handle linking(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(linking, 1);
  const handle type = stored_type(written.type);
  const handle space(H5Screate_simple(rank, shape.data(), most.data()));
  const handle made(H5Dcreate2(file, written.path.c_str(), type, space, linking, creation, H5P_DEFAULT));
  require_success(made, title);
  const std::array<std::byte, 16> unread{};
  for (std::uint64_t number = 0; number < std::min<std::uint64_t>(written.grid.chunks(), written.chunks.size());
       ++number) {
    const auto [offset, bytes] = written.chunks[number];
    if (bytes == 0) continue;
    plan.next_chunk = offset;
    library_coordinates origin{};
    std::ranges::copy(written.grid.box_of(number).start, origin.begin());
    require_success(rank == 0 ? H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, unread.data())
                              : H5Dwrite_chunk(made, H5P_DEFAULT, 0, origin.data(), bytes, unread.data()),
                    title);
  }
}

}  // namespace

metadata metadata_for(const written_dataset& written, const std::string& title) {
  const library_lock lock;
  planned_file plan{written.end};
  const H5FD_class_t description = planning_driver::description();
  const handle registered(H5FDregister(&description));
  {
    const handle access = planning_driver::access_for(registered, plan);
    const handle file(H5Fcreate("planned", H5F_ACC_TRUNC, H5P_DEFAULT, access));
    require_success(file, title);
    describe_dataset(file, written, plan, title);
    require_success(H5Fflush(file, H5F_SCOPE_LOCAL), title);  // Closing it would not tell of a failure.
  }
  return std::move(plan.made);
}

}  // namespace sluice::hdf5::detail
