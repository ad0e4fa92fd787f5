#include "stores/hdf5/file_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5::detail {

namespace fs = std::filesystem;

namespace {

constexpr unsigned most_links_followed = 16;

/// Absolute, and without symbolic links but for the file's own name.
fs::path in_real_folder(const fs::path& path) {
  std::error_code failure;
  const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), failure);
  return failure ? fs::absolute(path) : folder / path.filename();
}

/// A file that is there counts, whether or not it can be read.
bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

/// Where the library looks for a file that `holder` refers to, but for the working folder.
std::vector<fs::path> folders_for(const fs::path& holder, file_set::reference kind) {
  const char* const prefixes = std::getenv(kind == file_set::reference::link ? "HDF5_EXT_PREFIX" : "HDF5_VDS_PREFIX");
  constexpr std::string_view origin = "${ORIGIN}";
  std::vector<fs::path> folders;
  std::istringstream list(prefixes != nullptr ? prefixes : "");
  for (std::string each; std::getline(list, each, ':');) {
    if (each.starts_with(origin)) each.replace(0, origin.size(), holder.parent_path().string() + "/");
    if (!each.empty()) folders.emplace_back(each);
  }
  std::error_code ignored;
  folders.insert(folders.end(), {holder.parent_path(), fs::canonical(holder, ignored).parent_path()});
  return folders;
}

}  // namespace

std::string member_path(const std::string& group, const std::string& name) {
  return name.starts_with('/') ? name : group.ends_with('/') ? group + name : group + "/" + name;
}

file_set::file_set(std::string name) : name_(std::move(name)) {
  first_ = open_file(in_real_folder(name_), name_ + ":");
}

std::shared_ptr<file> file_set::open_file(const fs::path& path, const std::string& title) {
  const auto known = known_.find(path);
  std::shared_ptr<file> opened = known != known_.end() ? known->second.opened.lock() : nullptr;
  if (!opened) opened = std::make_shared<file>(path, title, bytes_read);
  const auto stamp = [](const struct stat& of) {
    return std::tuple(of.st_ino, of.st_size, of.st_mtim.tv_sec, of.st_mtim.tv_nsec);
  };
  if (known == known_.end()) {
    paths_.push_back(path);
  } else if (stamp(known->second.status) != stamp(opened->status())) {
    throw error(printable(title + " has changed since it was opened"));
  }
  known_[path] = {opened, opened->status()};
  return latest_ = opened;
}

std::shared_ptr<file> file_set::find_file(const file& holder, const fs::path& name, reference kind,
                                          const std::string& title) {
  const std::string refers =
      fmt::format("{} {}", kind == reference::link ? "links to" : "has the source", name.string());
  const auto open = [&](const fs::path& path) {
    return open_file(in_real_folder(path), fmt::format("{}: {}, which", title, refers));
  };
  if (name.is_absolute() && is_there(name)) return open(name);
  for (const fs::path& folder : folders_for(holder.path(), kind)) {
    const fs::path path = folder / (name.is_absolute() ? name.filename() : name);
    if (!is_there(path)) continue;
    if (name.is_relative()) return open(path);
    std::error_code ignored;
    if (fs::equivalent(path, holder.path(), ignored)) continue;
    notice(name_, fmt::format("the files that it names in {} are not there, so those of the same names in {} are read",
                              name.parent_path().string(), folder.string()));
    return open(path);
  }
  // In the working folder, a bare name may well be that of another run's file.
  return name.has_parent_path() && is_there(name) ? open(name) : nullptr;
}

object file_set::follow(const object& group, const std::string& name, const H5L_info_t& link, unsigned& links_left) {
  const std::string& title = group.title;
  if (link.type == H5L_TYPE_HARD) {
    handle id(checked(H5Oopen(group.id, name.c_str(), H5P_DEFAULT), title));
    return {group.holder, member_path(group.path, name), title, std::move(id)};
  }
  if (links_left-- == 0) fail(title, fmt::format("leads through over {} links", most_links_followed));
  std::string value(link.u.val_size, '\0');
  checked(H5Lget_val(group.id, name.c_str(), value.data(), value.size(), H5P_DEFAULT), title);
  std::shared_ptr<file> holder = group.holder;
  const char* file_name = "";
  const char* path = value.c_str();
  if (link.type != H5L_TYPE_SOFT) {
    checked(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file_name, &path), title);
    holder = find_file(*holder, file_name, reference::link, title);
    if (!holder) fail(title, fmt::format("links to {}, which is missing", file_name));
  }
  std::optional<object> found =
      walk(holder, member_path(link.type == H5L_TYPE_SOFT ? group.path : "/", path), title, links_left);
  if (!found)
    fail(title, fmt::format("links to {}{}{}, which is missing", file_name, *file_name != 0 ? ":" : "", path));
  return std::move(*found);
}

std::optional<object> file_set::walk(const std::shared_ptr<file>& in, const std::string& path, const std::string& title,
                                     unsigned& links_left) {
  std::optional<object> at = object{in, "/", title, handle(checked(H5Oopen(in->id(), "/", H5P_DEFAULT), title))};
  std::istringstream names(path);
  for (std::string name; std::getline(names, name, '/');) {
    if (name.empty() || name == ".") continue;
    if (!at->is_group() || checked(H5Lexists(at->id, name.c_str(), H5P_DEFAULT), title) == 0) return std::nullopt;
    H5L_info_t link{};
    checked(H5Lget_info(at->id, name.c_str(), &link, H5P_DEFAULT), title);
    at.emplace(follow(*at, name, link, links_left));  // An assignment would close the file before its object.
  }
  return at;
}

std::optional<object> file_set::find(const std::shared_ptr<file>& in, const std::string& path,
                                     const std::string& title) {
  unsigned links_left = most_links_followed;
  return walk(in, path, title, links_left);
}

std::optional<object> file_set::try_find(const std::shared_ptr<file>& in, const std::string& path) {
  try {
    return find(in, path, title(path));
  } catch (const error&) {
    return std::nullopt;
  }
}

void file_set::notice(const std::string& about, const std::string& text) {
  constexpr std::size_t most_notices = 32;
  const std::string line = printable(about + ": " + text);
  const std::lock_guard lock(notices_mutex_);
  if (notices_.size() < most_notices && std::ranges::count(notices_, line) == 0) notices_.push_back(line);
}

std::vector<std::string> file_set::notices() const {
  const std::lock_guard lock(notices_mutex_);
  return notices_;
}

}  // namespace sluice::hdf5::detail
