#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "stores/hdf5/library.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::hdf5::detail {

/// Where a chunk lies in its file.
struct stored_chunk {
  std::uint64_t offset = 0;
  std::size_t bytes = 0;
  std::uint32_t skipped_filters = 0;
};

/// A file and those that it links to, which the library reads through a file driver of sluice's own.
///
/// The driver is how the library tells where a chunk is: its own function for that walks the whole index for every
/// chunk before release 1.14, which takes minutes for 100,000 chunks. It also keeps links within the file's folder.
/// All but `notice`, `notices` and `bytes_read` need the `library_lock`. It outlives the handles that it gives.
class file_set {
 public:
  explicit file_set(std::string path);
  file_set(const file_set&) = delete;
  file_set& operator=(const file_set&) = delete;
  ~file_set();

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  /// How messages name an object.
  [[nodiscard]] std::string title(const std::string& object) const { return path_ + ":" + object; }
  /// A group or a dataset. The handle is negative if it cannot be opened.
  [[nodiscard]] handle try_open(const std::string& object);
  [[nodiscard]] handle open(const std::string& object);
  [[nodiscard]] handle open_dataset(const std::string& object, hid_t access) const;
  /// The file that holds an object.
  [[nodiscard]] std::pair<file_descriptor, std::string> file_of(hid_t object) const;
  /// Nothing for a chunk that was never written, or whose place cannot be read.
  [[nodiscard]] std::optional<stored_chunk> locate(hid_t dataset, const hsize_t* origin);
  /// The files that the library has looked for in vain since the last call.
  [[nodiscard]] std::vector<std::string> take_missing();

  /// Notes a file that a virtual dataset in the file of `object` will read.
  void note_source(hid_t object, const std::filesystem::path& name);
  /// The files that have been opened or noted so far. It takes the lock itself.
  [[nodiscard]] std::vector<std::string> paths() const;

  /// Each line is kept once.
  void notice(const std::string& about, const std::string& text);
  [[nodiscard]] std::vector<std::string> notices() const;

  /// Of the datasets' values, by the library and by those who read around it.
  std::atomic<std::uint64_t> bytes_read = 0;

 private:
  friend struct file_driver;

  std::string path_;
  std::vector<std::filesystem::path> folders_;  // As it was named, and with symbolic links followed.
  std::map<std::string, std::string> missing_;  // By the last part of their names.
  std::vector<std::string> paths_;
  stored_chunk probe_;  // A read to this address is only noted there.
  hid_t driver_ = -1;
  handle file_;

  mutable std::mutex notices_mutex_;
  std::vector<std::string> notices_;
};

}  // namespace sluice::hdf5::detail
