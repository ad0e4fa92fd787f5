#include "stores/hdf5/dataset.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codecs/unshuffle.hpp"
#include "stores/read_next.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_open_datasets = 64;
constexpr std::uint64_t far_behind_bytes = std::uint64_t{256} << 20U;
constexpr std::uint64_t never_written = UINT64_MAX;
constexpr std::size_t unpacked_bytes = std::size_t{1} << 20U;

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

/// Nothing unless sluice knows them all.
std::optional<std::vector<filter>> known_filters(hid_t creation) {
  std::vector<filter> filters;
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    const stated_filter stated(creation, index);
    const std::optional<filter> known =
        known_filter(stated.id, std::span(stated.parameters).first(std::min(stated.count, stated.parameters.size())));
    if (!known) return std::nullopt;
    filters.push_back(*known);
  }
  return filters;
}

}  // namespace

std::optional<extents> shape_of(hid_t dataset) {
  const handle space(H5Dget_space(dataset));
  library_coordinates sizes{};
  const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL) return std::nullopt;
  return extents(sizes.begin(), sizes.begin() + rank);
}

std::shared_ptr<open_datasets::entry> open_datasets::find(const dataset& owner) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(latest_, &owner, [](const auto& each) { return each.first; });
  return found != latest_.end() ? found->second : nullptr;
}

void open_datasets::add(const dataset& owner, std::shared_ptr<entry> opened) {
  const std::lock_guard lock(mutex_);
  if (latest_.size() == most_open_datasets) latest_.pop_back();
  latest_.emplace_front(&owner, std::move(opened));
}

void open_datasets::note_read(entry& from, std::size_t bytes) {
  std::shared_ptr<entry> left;  // Closing it takes the library's lock, which comes before this one.
  const std::lock_guard lock(mutex_);
  from.read_until = read_bytes_ += bytes;
  const auto behind = std::ranges::find_if(latest_, [&](const auto& each) {
    return read_bytes_ - each.second->read_until.value_or(read_bytes_) > far_behind_bytes;
  });
  if (behind == latest_.end()) return;
  left = std::move(behind->second);
  latest_.erase(behind);
}

dataset::dataset(file_set& files, open_datasets& opened, const object& stored, const value_request& wanted,
                 placement where)
    : files_(files),
      opened_(opened),
      file_path_(stored.holder->path()),
      path_(stored.path),
      first_frame_(where.first_frame) {
  title = stored.title;
  value_ = value_type_of(handle(checked(H5Dget_type(stored.id), title)), wanted, title);
  type = value_.type;
  if (value_.rounded) files_.notice(title, "its values are rounded to 64-bit floating point");
  const std::optional<extents> own = shape_of(stored.id);
  if (!own) fail(title, "has no shape, and so no values");
  shape = *own;
  chunking_ = {.shape = shape, .value_bytes = value_.record_bytes, .swapped_bytes = value_.swapped_bytes()};
  shape.insert(shape.end(), value_.axes.begin(), value_.axes.end());
  if (!has_at_most(shape, 0, most_values) || !has_at_most(*own, 0, UINT64_MAX / 2 / value_.record_bytes))
    fail(title, fmt::format("has the shape {}; the most is 2^56 values", to_string(shape)));

  const handle creation(checked(H5Dget_create_plist(stored.id), title));
  if (H5Pget_external_count(creation) > 0)
    fail(title, "keeps its values in a raw file, which sluice does not follow; read that file with --type");
  H5Pget_layout(creation) == H5D_CHUNKED ? read_chunking(creation, where.axis) : read_contiguous(stored.id, creation);
}

void dataset::read_contiguous(hid_t id, hid_t creation) {
  const std::uint64_t stored = H5Dget_storage_size(id);
  const std::uint64_t records = product_of(chunking_.shape);
  if (stored == 0 && records != 0) files_.notice(title, "was never written, and reads as its fill value");
  if (stored == 0 || !value_.is_as_stored) return;
  // The library trusts the size that the type states, and reads past its buffers if the values are smaller.
  if (stored != records * value_.record_bytes)
    fail(title, fmt::format("is damaged: what it stores does not fit values of {} bytes", value_.record_bytes));
  if (H5Pget_layout(creation) != H5D_CONTIGUOUS) return;
  offset_ = H5Dget_offset(id);
  stored_as_ = storage::contiguous;
}

void dataset::read_chunking(hid_t creation, int wanted_axis) {
  library_coordinates sizes{};
  const int rank = checked(H5Pget_chunk(creation, most_axes, sizes.data()), title);
  chunking_.chunk.assign(sizes.begin(), sizes.begin() + rank);
  unsigned options = 0;
  H5Pget_chunk_opts(creation, &options);
  filters_edge_chunks_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  const std::optional<std::vector<filter>> filters = known_filters(creation);
  const bool is_ours = filters && value_.is_as_stored;
  // The limits are the same for chunks that the library decodes.
  chunking_.filters = filters.value_or(std::vector<filter>(1));
  const auto axis = static_cast<std::size_t>(wanted_axis < 0 ? wanted_axis + std::ssize(shape) : wanted_axis);
  if (is_ours && axis < chunking_.shape.size()) first_axis = chunking_.axis = axis;
  make_reader(packer_);
  grid_ = chunk_grid(chunking_.shape, chunking_.chunk);
  if (!is_ours) return leave_to_library(creation);
  stored_as_ = storage::chunks;
  std::ranges::copy(packer_->shape(), shape.begin());
  if (value_.is_plain() && value_.axes.empty()) frames = packer_->frames();
}

void dataset::leave_to_library(hid_t creation) {
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    const stated_filter stated(creation, index);
    if (H5Zfilter_avail(stated.id) > 0) continue;
    const std::string_view name = stated.name.data();
    fail(title,
         fmt::format("needs filter {} ({}), which libhdf5 does not have; set HDF5_PLUGIN_PATH to its plug-in's folder",
                     stated.id, name.empty() ? "unnamed" : name.substr(0, name.find(';'))));
  }
  if (chunking_.filters.empty()) return;
  // The library's cache must hold the chunks that are in use, or it decodes them again for every read.
  const std::size_t kept = 2 * grid_.layer_chunks() + 2;
  const std::size_t bytes = value_.is_as_stored ? kept * grid_.chunk_values() * value_.record_bytes : SIZE_MAX;
  access_ = handle(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access_, 4 * kept + 1, std::min(bytes, 2 * most_layer_bytes), 1);
}

void dataset::make_reader(std::optional<chunk_reader>& made) {
  const std::shared_ptr<frame_store> borrowed(std::shared_ptr<void>(), static_cast<frame_store*>(this));
  made.emplace(borrowed, chunking_, title, "h5repack can give it other chunks", opened_.buffers);
}

std::shared_ptr<open_datasets::entry> dataset::open() {
  if (auto found = opened_.find(*this)) return found;
  const library_lock lock;
  if (auto found = opened_.find(*this)) return found;
  auto made = std::make_shared<open_datasets::entry>();
  made->holder = files_.open_file(file_path_, title + ":");
  made->id = handle(checked(H5Dopen2(made->holder->id(), path_.c_str(), std::max<hid_t>(access_, H5P_DEFAULT)), title));
  if (!chunking_.chunk.empty()) make_reader(made->chunks);
  opened_.add(*this, made);
  return made;
}

/// Returns the library's reason if it fails.
std::optional<std::string> dataset::read_box(hid_t id, const box& wanted, std::byte* to) const {
  // The library leaves values alone that were never written and have no fill value.
  std::fill_n(to, wanted.values * value_.record_bytes, std::byte{});
  const library_coordinates size = for_library(wanted.size);
  const handle in_memory(H5Screate_simple(static_cast<int>(chunking_.shape.size()), size.data(), nullptr));
  const handle in_file(H5Dget_space(id));
  const bool selected =
      chunking_.shape.empty() || H5Sselect_hyperslab(in_file, H5S_SELECT_SET, for_library(wanted.start).data(), nullptr,
                                                     size.data(), nullptr) >= 0;
  if (selected && H5Dread(id, value_.record, in_memory, in_file, H5P_DEFAULT, to) >= 0) return std::nullopt;
  return library_reason();
}

/// If the library can read a value of a chunk that it could not locate, the chunk was never written.
std::vector<std::byte> dataset::fill_value(std::uint64_t chunk) {
  box one{.start = grid_.box_of(chunk).start, .values = 1};
  one.size.fill(1);
  std::vector<std::byte> value(value_.record_bytes);
  const library_lock lock;
  if (const auto reason = read_box(open()->id, one, value.data()))
    fail(title, fmt::format("{} cannot be found: {}", name_chunk(grid_, chunk, first_frame_), *reason));
  return value;
}

dataset::place dataset::find(std::uint64_t chunk) {
  const box held = grid_.box_of(chunk);
  const library_coordinates origin = for_library(held.start);
  const library_lock lock;
  const std::shared_ptr<open_datasets::entry> opened = open();
  std::optional<place> found = opened->holder->locate(opened->id, origin.data());
  if (!found) {
    (void)fill_value(chunk);
    files_.notice(title, "has chunks that were never written, which read as its fill value");
    return {never_written, grid_.chunk_values() * value_.record_bytes, true};
  }
  const std::uint64_t all_filters = (std::uint64_t{1} << chunking_.filters.size()) - 1;
  found->plain = (found->skipped_filters & all_filters) == all_filters ||
                 (!filters_edge_chunks_ && held.values != grid_.chunk_values());
  return *found;
}

void dataset::read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) {
  if (found.offset == never_written) return repeat_value(fill_value(chunk), skip, into);
  if (const int code = open()->holder->read_at(found.offset + skip, into))
    fail(title, fmt::format("{} cannot be read: {}", name_chunk(grid_, chunk, first_frame_), reason_for(code)));
}

std::string dataset::name(std::uint64_t chunk) { return title + ": " + name_chunk(grid_, chunk, first_frame_); }

/// Plain records come in native byte order.
void dataset::read_records(std::uint64_t first, std::span<std::byte> into) {
  const std::shared_ptr<open_datasets::entry> opened = open();
  if (stored_as_ == storage::chunks) {
    opened_.note_read(*opened, into.size());
    return opened->chunks->read_values(first, into);
  }
  const auto refuse = [&](const std::string& reason) {
    fail(title, fmt::format("cannot be read from frame {} on: {}", first / product_of(chunking_.shape, 1), reason));
  };
  if (stored_as_ == storage::contiguous) {
    if (const int code = opened->holder->read_at(offset_ + first * value_.record_bytes, into)) refuse(reason_for(code));
  } else {
    const library_lock lock;
    std::byte* to = into.data();
    for_each_box(chunking_.shape.empty() ? extents{1} : chunking_.shape, first, into.size() / value_.record_bytes,
                 [&](const box& wanted) {
                   if (const auto reason = read_box(opened->id, wanted, to)) refuse(*reason);
                   to += wanted.values * value_.record_bytes;
                   first += wanted.values;
                 });
  }
  reverse_bytes(into, chunking_.swapped_bytes);
}

void dataset::read_samples_of_records(std::uint64_t first, std::span<std::byte> into) {
  if (value_.is_plain()) return read_records(first, into);
  const std::size_t most = std::max<std::size_t>(unpacked_bytes / value_.record_bytes, 1);
  const buffer_pool::buffer records = opened_.buffers.take(most * value_.record_bytes);
  while (!into.empty()) {
    const std::size_t count = std::min(most, into.size() / value_.sample_bytes());
    read_records(first, {records.get(), count * value_.record_bytes});
    value_.unpack(records.get(), into.first(count * value_.sample_bytes()), title);
    into = into.subspan(count * value_.sample_bytes());
    first += count;
  }
}

void dataset::read_values(std::uint64_t first, std::span<std::byte> into) {
  struct {
    dataset& whole;
    void read_values(std::uint64_t record, std::span<std::byte> to) const { whole.read_samples_of_records(record, to); }
  } records{*this};
  read_bytes_at(records, value_.sample_bytes(), first * io::size_of(type), into);
}

std::unique_ptr<packet> dataset::pack(std::uint64_t offset, std::size_t bytes) { return packer_->pack(offset, bytes); }

}  // namespace sluice::hdf5::detail
