#include "stores/hdf5/file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "sluice/error.hpp"
#include "stores/hdf5/driver.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5::detail {

struct reading_driver : driver<file> {
  static H5FD_t* open_once(const char* name, unsigned flags, hid_t access, haddr_t most) noexcept {
    return std::exchange(owner_in(access).is_given_to_library_, true) ? nullptr : open(name, flags, access, most);
  }

  static herr_t read(H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t offset, std::size_t bytes, void* to) {
    file& from = owner_of(base);
    if (to == &from.probe_) {
      from.probe_ = {offset, bytes};
      return 0;
    }
    if (kind == H5FD_MEM_DRAW) from.bytes_read_ += bytes;
    // Past the end there are zeros, which the library counts on when it looks for the file's start.
    const auto size = static_cast<haddr_t>(from.status_.st_size);
    const std::span into(static_cast<std::byte*>(to), bytes);
    const std::size_t held = std::min<haddr_t>(bytes, size - std::min(size, offset));
    std::ranges::fill(into.subspan(held), std::byte{});
    return from.descriptor_.read_at(offset, into.first(held)) == 0 ? 0 : -1;
  }

  /// The library calls it unless locks are turned off, and heeds a writer's marks in the file only if it exists.
  /// The lock is not kept, so that a reader that is left open keeps nobody from writing the file anew.
  static herr_t find_no_writer(H5FD_t* base, hbool_t /*to_write*/) {
    const int number = owner_of(base).descriptor_.get();
    if (::flock(number, LOCK_SH | LOCK_NB) == 0) return ::flock(number, LOCK_UN);
    if (errno != EWOULDBLOCK) return 0;
    H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_VFL, H5E_CANTLOCK, "it is open for writing");
    return -1;
  }

  static H5FD_class_t description() {
    H5FD_class_t made = driver::description();
    made.open = open_once;
    made.get_eof = [](const H5FD_t* base, H5FD_mem_t) { return static_cast<haddr_t>(owner_of(base).status_.st_size); };
    made.read = read;
    made.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
    made.lock = find_no_writer;
    return made;
  }
};

file::file(std::filesystem::path path, const std::string& title, std::atomic<std::uint64_t>& bytes_read)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),  // A FIFO would wait for a writer.
      bytes_read_(bytes_read) {
  const auto refuse = [&](const std::string& reason) { throw error(printable(title + " " + reason, 2000)); };
  if (!descriptor_ || ::fstat(descriptor_.get(), &status_) != 0) refuse("cannot be opened: " + reason_for(errno));
  if (!S_ISREG(status_.st_mode)) refuse("is not a regular file");
  const library_lock lock;
  const H5FD_class_t description = reading_driver::description();
  driver_ = handle(H5FDregister(&description));
  const handle access = reading_driver::access_for(driver_, *this);
  id_ = handle(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access));
  if (id_ < 0) refuse("cannot be read as HDF5: " + library_reason());
}

int file::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  bytes_read_ += into.size();
  return descriptor_.read_at(offset, into);
}

/// A driver without features gets the caller's own buffer, so nothing is ever written there.
std::optional<stores::frame_store::place> file::locate(hid_t dataset, const hsize_t* origin) {
  std::uint32_t skipped = 0;
  probe_ = {};
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = SIZE_MAX;
  if (H5Dread_chunk2(dataset, H5P_DEFAULT, origin, &skipped, &probe_, &room) < 0) return std::nullopt;
#else
  if (H5Dread_chunk(dataset, H5P_DEFAULT, origin, &skipped, &probe_) < 0) return std::nullopt;
#endif
  probe_.skipped_filters = skipped;
  return probe_;
}

}  // namespace sluice::hdf5::detail
