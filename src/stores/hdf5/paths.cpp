#include "stores/hdf5/paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stores/groups.hpp"
#include "stores/hdf5/dataset.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_links = 1'000'000;

struct link {
  std::string path;
  H5L_type_t kind = H5L_TYPE_HARD;
};

enum class depth : bool { members, all };

std::vector<link> links_in(file_set& files, const std::string& group, depth how_far) {
  std::vector<link> found;
  const auto note = [](hid_t, const char* name, const H5L_info_t* about, void* list) noexcept -> herr_t {
    auto& links = *static_cast<std::vector<link>*>(list);
    links.push_back({name, about->type});
    return links.size() > most_links ? 1 : 0;
  };
  const handle id = files.open(group);
  checked(how_far == depth::all ? H5Lvisit(id, H5_INDEX_NAME, H5_ITER_INC, note, &found)
                                : H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &found),
          files.title(group));
  if (found.size() > most_links) fail(files.title(group), "has over a million members; give a dataset's path");
  for (link& each : found) each.path.insert(0, group.ends_with('/') ? group : group + "/");
  return found;
}

/// Nothing unless it is a dataset of numbers.
std::optional<extents> shape_of_numbers(hid_t object) {
  if (H5Iget_type(object) != H5I_DATASET || !value_type_of(handle(H5Dget_type(object)))) return std::nullopt;
  return shape_of(object);
}

std::vector<std::string> find_series(file_set& files, const std::string& group) {
  std::vector<std::string> members;
  for (link& each : links_in(files, group, depth::members)) members.push_back(std::move(each.path));
  return numbered_series(
      members, [&](const std::string& path) { return shape_of_numbers(files.open(path)); },
      [&](const std::string& text) { files.notice(files.title(group), text); });
}

std::vector<found_array> find_arrays(file_set& files, const std::string& group) {
  std::vector<found_array> found;
  for (const link& each : links_in(files, group, depth::all)) {
    if (each.kind == H5L_TYPE_SOFT || found.size() > most_searched_arrays) continue;
    const handle object = files.try_open(each.path);
    if (object < 0) {
      found.push_back({each.path});
    } else if (const auto shape = shape_of_numbers(object)) {
      found.push_back({each.path, shape});
    }
  }
  return found;
}

}  // namespace

std::vector<std::string> find_datasets(file_set& files, const std::string& path) {
  const library_lock lock;
  const std::string whole = path.starts_with('/') ? path : "/" + path;
  if (const handle object = files.try_open(whole); object < 0) {
    if (!files.take_missing().empty() || H5Lexists(files.open("/"), whole.c_str(), H5P_DEFAULT) > 0) return {whole};
    fail_to_find(files.path(), whole, find_arrays(files, "/"));
  } else if (H5Iget_type(object) != H5I_GROUP) {
    return {whole};
  }
  if (auto series = path.empty() ? std::vector<std::string>() : find_series(files, whole); !series.empty()) {
    return series;
  }
  return {only_array(path.empty() ? files.path() : files.title(whole), find_arrays(files, whole))};
}

}  // namespace sluice::hdf5::detail
