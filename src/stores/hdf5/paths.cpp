#include "stores/hdf5/paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sluice/error.hpp"
#include "stores/groups.hpp"
#include "stores/hdf5/attributes.hpp"
#include "stores/hdf5/dataset.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_links = 1'000'000;
constexpr unsigned most_defaults = 16;

struct link {
  std::string path;
  H5L_type_t kind = H5L_TYPE_HARD;
};

enum class depth : bool { members, all };

std::vector<link> links_in(const object& group, const std::string& path, depth how_far) {
  std::vector<link> found;
  const auto note = [](hid_t, const char* name, const H5L_info_t* about, void* list) noexcept -> herr_t {
    auto& links = *static_cast<std::vector<link>*>(list);
    links.push_back({name, about->type});
    return links.size() > most_links ? 1 : 0;
  };
  checked(how_far == depth::all ? H5Lvisit(group.id, H5_INDEX_NAME, H5_ITER_INC, note, &found)
                                : H5Literate(group.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &found),
          group.title);
  if (found.size() > most_links) fail(group.title, "has over a million members; give a dataset's path");
  for (link& each : found) each.path = member_path(path, each.path);
  return found;
}

/// Nothing unless it is a dataset of numbers.
std::optional<extents> shape_of_numbers(const std::optional<object>& found) {
  if (!found || H5Iget_type(found->id) != H5I_DATASET || !has_numbers(handle(H5Dget_type(found->id)))) return {};
  return shape_of(found->id);
}

std::vector<found_array> find_arrays(file_set& files, const object& group, const std::string& path) {
  std::vector<found_array> found;
  std::vector<found_array> variables;  // Without the coordinates of netCDF's axes.
  for (const link& each : links_in(group, path, depth::all)) {
    // MATLAB keeps the contents of cells there.
    if (each.kind == H5L_TYPE_SOFT || each.path.starts_with("/#refs#/") || found.size() > most_searched_arrays)
      continue;
    if (const std::optional<object> member = files.try_find(files.first(), each.path); !member) {
      found.push_back({each.path});
      variables.push_back(found.back());
    } else if (const auto shape = shape_of_numbers(member)) {
      found.push_back({each.path, shape});
      if (!shape->empty() && text_attribute(*member, "CLASS") != "DIMENSION_SCALE") variables.push_back(found.back());
    }
  }
  return variables.size() == 1 ? variables : found;
}

/// The member that a NeXus group calls its signal or its default. Dectris names a signal that it does not write.
std::optional<std::string> named_member(file_set& files, const object& group, const std::string& path) {
  for (const char* const role : {"signal", "default"}) {
    const std::string name = text_attribute(group, role);
    if (!name.empty() && files.find(member_path(path, name))) return member_path(path, name);
  }
  return std::nullopt;
}

/// Whether another member's name differs from this one's only in the number at its end.
bool has_numbered_sibling(const object& group, const std::string& path, const std::string& member) {
  const auto stem_of = [](const std::string& name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); };
  const std::string stem = stem_of(member);
  return stem != member && std::ranges::any_of(members_of(group, path), [&](const std::string& each) {
           return each != member && each != stem && stem_of(each) == stem;
         });
}

/// Before 2014, NeXus marked the signal itself.
std::optional<std::string> marked_signal(file_set& files, const object& group, std::span<const std::string> members) {
  if (text_attribute(group, "NX_class") != "NXdata") return std::nullopt;
  std::vector<std::string> marked;
  std::ranges::copy_if(members, std::back_inserter(marked), [&](const std::string& each) {
    const std::optional<object> member = files.try_find(files.first(), each);
    const attribute mark = (member ? read_attribute(*member, "signal") : std::nullopt).value_or(attribute());
    return mark.numbers == std::vector{1.0} || mark.texts == std::vector<std::string>{"1"};
  });
  return marked.size() == 1 ? std::optional(marked.front()) : std::nullopt;
}

std::vector<std::string> datasets_at(file_set& files, const std::string& path, unsigned defaults_left) {
  const std::string whole = member_path("/", path);
  const std::optional<object> found = files.find(whole);
  if (!found) fail_to_find(files.name(), whole, find_arrays(files, files.find("/").value(), "/"));
  if (!found->is_group()) return {whole};
  if (const std::optional<std::string> named = named_member(files, *found, whole)) {
    if (defaults_left == 0) fail(found->title, "its defaults lead in a circle");
    if (has_numbered_sibling(*found, whole, *named))
      files.notice(found->title,
                   fmt::format("is read as {}, which it names, without the others of that series", *named));
    return datasets_at(files, *named, defaults_left - 1);
  }
  if (path.empty()) return {only_array(files.name(), find_arrays(files, *found, whole))};
  const std::vector<std::string> members = members_of(*found, whole);
  std::vector<std::string> series = numbered_series(
      found->title, members, [&](const std::string& each) { return shape_of_numbers(files.find(each)); },
      [&](const std::string& text) { files.notice(found->title, text); });
  if (!series.empty()) return series;
  if (const std::optional<std::string> signal = marked_signal(files, *found, members)) return {*signal};
  return {only_array(found->title, find_arrays(files, *found, whole))};
}

}  // namespace

std::vector<std::string> members_of(const object& group, const std::string& path) {
  std::vector<std::string> members;
  for (link& each : links_in(group, path, depth::members)) members.push_back(std::move(each.path));
  return members;
}

std::vector<std::string> find_datasets(file_set& files, const std::string& path) {
  return datasets_at(files, path, most_defaults);
}

}  // namespace sluice::hdf5::detail
