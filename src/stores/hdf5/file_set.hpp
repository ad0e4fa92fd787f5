#pragma once

#include <map>
#include <memory>
#include <vector>

#include "stores/hdf5/file.hpp"

namespace sluice::hdf5::detail {

/// An open group or dataset.
struct object {
  std::shared_ptr<file> holder;
  std::string path;   ///< Within the holder, along hard links.
  std::string title;  ///< For messages.
  handle id;

  [[nodiscard]] bool is_group() const { return H5Iget_type(id) == H5I_GROUP; }
};

/// A file and those that it refers to. Each is open while one of its objects is.
/// All but `notice`, `notices` and `bytes_read` need the `library_lock`. It outlives the objects that it gives.
class file_set {
 public:
  enum class reference : std::uint8_t { link, source };

  explicit file_set(std::string name);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// How messages name an object.
  [[nodiscard]] std::string title(const std::string& path) const { return name_ + ":" + path; }

  /// Follows soft and external links. Gives nothing if there is no such name, and throws `error` if a link is broken.
  [[nodiscard]] std::optional<object> find(const std::string& path) { return find(first_, path, title(path)); }
  [[nodiscard]] std::optional<object> find(const std::shared_ptr<file>& in, const std::string& path,
                                           const std::string& title);
  /// Gives nothing for a broken link too.
  [[nodiscard]] std::optional<object> try_find(const std::shared_ptr<file>& in, const std::string& path);
  [[nodiscard]] const std::shared_ptr<file>& first() const noexcept { return first_; }

  /// The file that `holder` calls `name`, or null if there is none. Throws `error` if it cannot be read.
  [[nodiscard]] std::shared_ptr<file> find_file(const file& holder, const std::filesystem::path& name, reference kind,
                                                const std::string& title);
  /// Throws `error`, whose text starts with `title`, if it cannot be read or has changed since it was first opened.
  [[nodiscard]] std::shared_ptr<file> open_file(const std::filesystem::path& path, const std::string& title);

  /// The files that have been opened so far.
  [[nodiscard]] const std::vector<std::string>& paths() const noexcept { return paths_; }

  /// Each line is kept once.
  void notice(const std::string& about, const std::string& text);
  [[nodiscard]] std::vector<std::string> notices() const;

  /// Of the datasets' values, by the library and by those who read around it.
  std::atomic<std::uint64_t> bytes_read = 0;

 private:
  struct known_file {
    std::weak_ptr<file> opened;
    struct stat status{};
  };

  std::optional<object> walk(const std::shared_ptr<file>& in, const std::string& path, const std::string& title,
                             unsigned& links_left);
  object follow(const object& group, const std::string& name, const H5L_info_t& link, unsigned& links_left);

  std::string name_;
  std::map<std::filesystem::path, known_file> known_;
  std::vector<std::string> paths_;
  std::shared_ptr<file> latest_;  // It is often needed again at once.
  std::shared_ptr<file> first_;

  mutable std::mutex notices_mutex_;
  std::vector<std::string> notices_;
};

/// The path of a group's member.
std::string member_path(const std::string& group, const std::string& name);

}  // namespace sluice::hdf5::detail
