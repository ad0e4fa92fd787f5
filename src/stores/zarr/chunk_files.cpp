#include "stores/zarr/chunk_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "codecs/unshuffle.hpp"
#include "stores/messages.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::zarr::detail {
namespace {

/// As an offset, in a shard's index too.
constexpr std::uint64_t absent = UINT64_MAX;
constexpr std::size_t most_kept_index_bytes = std::size_t{16} << 20U;
constexpr std::size_t least_counted_index_bytes = 4096;

}  // namespace

chunk_files::chunk_files(std::string title, std::string folder, array_metadata array)
    : title_(std::move(title)),
      folder_(std::move(folder)),
      array_(std::move(array)),
      grid_(array_.chunks.shape, array_.chunks.chunk) {}

std::string chunk_files::key_of(std::uint64_t chunk) const {
  coordinates file = grid_.box_of(chunk).start;
  for (std::size_t axis = 0; axis < array_.file_shape.size(); ++axis) file[axis] /= array_.file_shape[axis];
  return array_.key_of(file);
}

std::string chunk_files::name(std::uint64_t chunk) {
  return fmt::format("{}: {}, in the file {},", title_, name_chunk(grid_, chunk), key_of(chunk));
}

void chunk_files::refuse(std::uint64_t chunk, const std::string& reason) {
  fail(title_, name(chunk).substr(title_.size() + 2) + " " + reason);
}

std::optional<chunk_files::place> chunk_files::find_file(std::uint64_t chunk) {
  std::string path = path_of(chunk);
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) refuse(chunk, "cannot be read: it is not a regular file");
    return place{.bytes = static_cast<std::size_t>(status.st_size)};
  }
  if (errno != ENOENT) refuse(chunk, "cannot be read: " + reason_for(errno));
  // A chunk is not absent if it lies behind a link that leads nowhere, or if the whole array has gone.
  while (::lstat(path.c_str(), &status) != 0) {
    if (path.size() <= folder_.size()) refuse(chunk, "cannot be read: the array's folder has gone");
    path.resize(path.rfind('/'));
  }
  if (S_ISLNK(status.st_mode) && ::stat(path.c_str(), &status) != 0) {
    refuse(chunk, "cannot be read: it lies behind a link to something that is missing");
  }
  return std::nullopt;
}

chunk_files::shard_index chunk_files::index_of(std::uint64_t chunk, const shard_format& format, const place& shard) {
  const std::tuple key(key_of(chunk), &format, shard.offset);
  if (const std::lock_guard lock(mutex_); indexes_.contains(key)) return indexes_.at(key);

  const std::size_t entry_bytes = 2 * sizeof(std::uint64_t) * format.entries;
  const std::size_t bytes = entry_bytes + (format.index_has_checksum ? sizeof(std::uint32_t) : 0);
  if (shard.bytes < bytes) refuse(chunk, "is damaged: its shard is too short for an index");
  std::vector<std::uint64_t> numbers(2 * format.entries + 1);
  const std::span stored = std::as_writable_bytes(std::span(numbers));
  read(chunk, shard, format.index_is_first ? 0 : shard.bytes - bytes, stored.first(bytes));
  if (format.index_has_checksum && numbers.back() != crc32c(stored.first(entry_bytes))) {
    refuse(chunk, "is damaged: the checksum of its shard's index is wrong");
  }
  if (format.index_is_swapped) reverse_bytes(stored, sizeof(std::uint64_t));

  const std::lock_guard lock(mutex_);
  if (index_bytes_ > most_kept_index_bytes) {
    indexes_.clear();
    index_bytes_ = 0;
  }
  index_bytes_ += std::max(bytes, least_counted_index_bytes);
  return indexes_[key] = std::make_shared<const std::vector<std::uint64_t>>(std::move(numbers));
}

chunk_files::place chunk_files::find(std::uint64_t chunk) {
  std::optional<place> found = find_file(chunk);
  const coordinates start = grid_.box_of(chunk).start;
  const extents* outer = &array_.file_shape;
  for (const shard_format& shard : array_.shards) {
    if (!found) break;
    std::uint64_t entry = 0;
    for (const std::uint64_t axis : shard.order) {
      entry = entry * ((*outer)[axis] / shard.inner[axis]) + start[axis] % (*outer)[axis] / shard.inner[axis];
    }
    const shard_index index = index_of(chunk, shard, *found);
    const std::uint64_t offset = (*index)[2 * entry];
    const std::uint64_t bytes = (*index)[2 * entry + 1];
    if (offset == absent && bytes == absent) {
      found.reset();
    } else if (offset > found->bytes || bytes > found->bytes - offset) {
      refuse(chunk, "is damaged: it reaches past the end of its shard");
    } else {
      found = place{found->offset + offset, bytes};
    }
    outer = &shard.inner;
  }
  if (found) return *found;
  lacks_chunks = true;
  return {absent, grid_.chunk_values() * array_.chunks.value_bytes, true};
}

void chunk_files::read(std::uint64_t chunk, const place& found, std::size_t skip, std::span<std::byte> into) {
  if (found.offset == absent) {
    std::array<std::byte, 16> stored = array_.fill_value;
    reverse_bytes(stored, array_.chunks.swapped_bytes);
    return repeat_value(std::span(stored).first(array_.chunks.value_bytes), skip, into);
  }
  const file_descriptor file(::open(path_of(chunk).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (const int code = file ? file.read_at(found.offset + skip, into) : errno) {
    refuse(chunk, "cannot be read: " + reason_for(code));
  }
  bytes_read += into.size();
}

}  // namespace sluice::zarr::detail
