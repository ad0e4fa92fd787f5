#include "stores/hdf5/detector.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sluice/error.hpp"
#include "stores/hdf5/attributes.hpp"
#include "stores/hdf5/dataset.hpp"
#include "stores/hdf5/paths.hpp"

namespace sluice::hdf5::detail {
namespace {

std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// The groups in a group that have this name or this NeXus class.
std::vector<std::string> groups_in(file_set& files, const std::string& path, const std::string& name) {
  const std::optional<object> group = files.try_find(files.first(), path);
  if (!group || !group->is_group()) return {};
  const bool has_classes = text_attribute(*group, "NX_class").starts_with("NX");
  std::vector<std::string> found = has_classes ? members_of(*group, path) : std::vector{member_path(path, name)};
  std::erase_if(found, [&](const std::string& each) {
    const std::optional<object> member = files.try_find(files.first(), each);
    return !member || !member->is_group() ||
           (last_name(each) != name && text_attribute(*member, "NX_class") != "NX" + name);
  });
  return found;
}

/// NXmx has `pixel_mask` and any `pixel_mask_N` beside it. Dectris keeps its own in a subgroup.
std::vector<std::string> mask_paths(file_set& files, const std::string& group) {
  std::vector<std::string> paths = members_of(files.find(group).value(), group);
  std::erase_if(paths, [](const std::string& each) {
    const std::string name = last_name(each);
    return name != "pixel_mask" && name.substr(0, name.find_last_not_of("0123456789") + 1) != "pixel_mask_";
  });
  if (paths.empty()) paths.push_back(group + "/detectorSpecific/pixel_mask");
  return paths;
}

detector masks_in(file_set& files, const std::string& group, const extents& frame) {
  detector found;
  try {
    for (const std::string& path : mask_paths(files, group)) {
      const std::optional<object> mask = files.find(path);
      const extents shape = (mask ? shape_of(mask->id) : std::nullopt).value_or(extents());
      if (shape.size() < 2 || !std::ranges::equal(std::span(shape).last(2), frame)) continue;
      found.masks.push_back(path);
      if (product_of(shape) != product_of(frame)) fail(mask->title, "has a mask for each frame, which is not applied");
    }
  } catch (const error& unusable) {
    found.problem = unusable.what();
  }
  return found;
}

}  // namespace

std::optional<detector> find_detector(file_set& files, const std::string& path, const extents& shape) {
  if (shape.size() < 3) return std::nullopt;
  const std::string entry = path.substr(0, path.find('/', 1));
  std::vector<std::string> groups;
  for (const std::string& instrument : groups_in(files, entry, "instrument"))
    std::ranges::move(groups_in(files, instrument, "detector"), std::back_inserter(groups));
  if (groups.empty()) {
    return files.try_find(files.first(), entry + "/definition") ? std::optional(detector()) : std::nullopt;
  }
  // The frames lie in their detector's group, or in one of the same name.
  const auto own = std::ranges::find_if(
      groups, [&](const std::string& each) { return path.find("/" + last_name(each) + "/") != std::string::npos; });
  if (own != groups.end()) groups = {std::string(*own)};
  detector found;
  for (const std::string& group : groups) {
    detector next = masks_in(files, group, {shape.end() - 2, shape.end()});
    if (next.masks.empty() && next.problem.empty()) continue;
    if (!found.masks.empty() || !found.problem.empty())
      next.problem = files.title(path) + ": several detectors have masks that fit its frames";
    found = std::move(next);
  }
  return found;
}

}  // namespace sluice::hdf5::detail
