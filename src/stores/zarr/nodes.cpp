#include "stores/zarr/nodes.hpp"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "stores/messages.hpp"
#include "support/printable.hpp"
#include "support/stored_file.hpp"

namespace sluice::zarr::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_members = 1'000'000;

class store_search {
 public:
  explicit store_search(std::string store) : store_(std::move(store)) {}

  [[nodiscard]] bool is_group(const std::string& path) const {
    const node_place node(store_, path);
    const fs::path file = metadata_file(node.folder);
    if (file.filename() != "zarr.json") return file.filename() != ".zarray";
    return load_json(node.title, file)["node_type"] == "group";
  }

  [[nodiscard]] std::optional<extents> shape_at(const std::string& path) const {
    const node_place node(store_, path);
    const fs::path file = metadata_file(node.folder);
    return file.empty() ? std::nullopt : shape_of_numbers(node.title, load_json(node.title, file));
  }

  /// A link that leads nowhere counts, since it may stand for an array.
  [[nodiscard]] std::vector<std::string> members_of(const std::string& group) const {
    const node_place node(store_, group);
    std::vector<std::string> found;
    std::error_code failure;
    std::error_code ignored;
    for (fs::directory_iterator next(node.folder, failure), end; next != end; next.increment(failure)) {
      if (!next->is_directory(ignored) && next->exists(ignored)) continue;
      if (found.size() == most_members) fail(node.title, "has over a million members; give an array's path");
      found.push_back((group == "/" ? group : group + "/") + next->path().filename().string());
    }
    if (failure) fail(node.title, "cannot be read: " + failure.message());
    std::ranges::sort(found);
    return found;
  }

  std::vector<found_array> arrays_under(const std::string& group) {
    std::vector<found_array> found;
    if (is_group(group)) search(group, found);
    return found;
  }

 private:
  void search(const std::string& group, std::vector<found_array>& found) {
    if (!visited_.insert(fs::canonical(node_place(store_, group).folder)).second) return;
    for (const std::string& path : members_of(group)) {
      if (found.size() > most_searched_arrays) return;
      if (metadata_file(node_place(store_, path).folder).empty()) continue;
      try {
        if (is_group(path)) search(path, found);
        if (const std::optional<extents> shape = shape_at(path)) found.push_back({path, shape});
      } catch (const error&) {
        found.push_back({path});
      }
    }
  }

  std::string store_;
  std::set<fs::path> visited_;  // Links may go round in a circle.
};

}  // namespace

fs::path metadata_file(const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (fs::exists(fs::symlink_status(folder / name, ignored))) return folder / name;
  }
  return {};
}

json load_json(const std::string& title, const fs::path& file) {
  const stored_file opened(file, O_RDONLY | O_NONBLOCK);
  if (opened.size() > most_metadata_bytes) fail(title, "has over 64 MiB of metadata in " + file.filename().string());
  std::string text(opened.size(), '\0');
  opened.read_at(0, std::as_writable_bytes(std::span(text)));
  return parse_json(title + " (" + file.filename().string() + ")", text);
}

node_place::node_place(const std::string& store, const std::string& path)
    : folder(fs::absolute(store).string() + (path == "/" ? "" : path)),
      title(path == "/" ? store : store + ":" + path) {}

std::vector<std::string> find_arrays(const array_name& name, std::vector<std::string>& notices) {
  std::string path = fs::path("/" + name.path).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  while (path.starts_with("//")) path.erase(0, 1);
  store_search store(name.file);
  const node_place node(name.file, path);
  std::error_code failure;
  if (!fs::is_directory(name.file, failure))
    fail(name.file, failure ? "cannot open: " + failure.message() : "is not a folder");
  if (!fs::is_directory(node.folder, failure)) fail_to_find(name.file, path, store.arrays_under("/"));
  if (metadata_file(node.folder).empty()) fail(node.title, "is no Zarr store: it has no zarr.json, .zarray or .zgroup");
  if (!store.is_group(path)) return {path};
  if (!name.path.empty()) {
    std::vector<std::string> series = numbered_series(
        node.title, store.members_of(path), [&](const std::string& member) { return store.shape_at(member); },
        [&](const std::string& text) { notices.push_back(printable(node.title + ": " + text)); });
    if (!series.empty()) return series;
  }
  return {only_array(node.title, store.arrays_under(path))};
}

}  // namespace sluice::zarr::detail
