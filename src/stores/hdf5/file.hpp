#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <optional>

#include "sluice/stores/frames.hpp"
#include "stores/hdf5/library.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::hdf5::detail {

/// One open file, which the library reads through a file driver of sluice's own.
///
/// The driver is how the library tells where a chunk is: its own function for that walks the whole index for every
/// chunk before release 1.14, which takes minutes for 100,000 chunks. It also keeps the library from opening other
/// files, since the library passes over those that it cannot read. A file outlives the handles of its objects.
class file {
 public:
  /// Throws `error`, whose text starts with `title`. What the library reads of datasets is added to `bytes_read`.
  file(std::filesystem::path path, const std::string& title, std::atomic<std::uint64_t>& bytes_read);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] const struct stat& status() const noexcept { return status_; }
  [[nodiscard]] hid_t id() const noexcept { return id_; }

  /// Any thread may call it. Returns 0 or an `errno`.
  [[nodiscard]] int read_at(std::uint64_t offset, std::span<std::byte> into) const;
  /// Nothing for a chunk that was never written, or whose place cannot be read. It needs the `library_lock`.
  [[nodiscard]] std::optional<stores::frame_store::place> locate(hid_t dataset, const hsize_t* origin);

 private:
  friend struct reading_driver;

  std::filesystem::path path_;
  file_descriptor descriptor_;
  struct stat status_{};
  std::atomic<std::uint64_t>& bytes_read_;
  stores::frame_store::place probe_;  // A read to this address is only noted there.
  bool is_given_to_library_ = false;
  handle driver_;
  handle id_;
};

}  // namespace sluice::hdf5::detail
