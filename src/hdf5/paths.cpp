#include "hdf5/paths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "hdf5/dataset.hpp"
#include "support/text.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_links = 1'000'000;
constexpr std::size_t most_searched_arrays = 2000;
constexpr std::size_t most_listed = 12;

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

struct numbered {
  std::string stem;
  std::uint64_t number = 0;
};

std::optional<numbered> number_of(const std::string& path) {
  const std::size_t digits = path.find_last_not_of("0123456789") + 1;
  numbered parts{path.substr(0, digits)};
  if (std::from_chars(path.data() + digits, path.data() + path.size(), parts.number).ec != std::errc()) return {};
  return parts;
}

/// The group's one series of numbered arrays, if it has exactly one.
std::vector<std::string> find_series(file_set& files, const std::string& group) {
  const std::vector<link> members = links_in(files, group, depth::members);
  std::map<std::string, std::multimap<std::uint64_t, std::string>> series;
  for (const link& each : members) {
    if (const auto parts = number_of(each.path)) series[parts->stem].emplace(parts->number, each.path);
  }
  std::erase_if(series, [&](const auto& each) {
    return shape_of_numbers(files.open(each.second.begin()->second)).value_or(extents()).empty();
  });
  if (series.size() != 1) return {};

  std::vector<std::string> paths;
  std::uint64_t previous = 0;
  std::optional<std::uint64_t> step;
  for (const auto& [number, path] : series.begin()->second) {
    if (!paths.empty() && std::exchange(step, number - previous).value_or(number - previous) != *step) {
      files.notice(files.title(group), fmt::format("its datasets are numbered unevenly around {}", paths.back()));
    }
    paths.push_back(path);
    previous = number;
  }
  if (paths.size() < members.size()) {
    files.notice(files.title(group),
                 fmt::format("is read as its {}, without its {}", counted(paths.size(), "numbered dataset"),
                             counted(members.size() - paths.size(), "other member")));
  }
  return paths;
}

struct array {
  std::string path;
  std::optional<extents> shape;  // Nothing for a link to a file that is missing.
};

/// Single values count only where there is nothing else.
std::vector<array> find_arrays(file_set& files, const std::string& group) {
  std::vector<array> found;
  for (const link& each : links_in(files, group, depth::all)) {
    if (each.kind == H5L_TYPE_SOFT || found.size() > most_searched_arrays) continue;
    const handle object = files.try_open(each.path);
    if (object < 0) {
      found.push_back({each.path});
    } else if (const auto shape = shape_of_numbers(object)) {
      found.push_back({each.path, shape});
    }
  }
  const auto is_single = [](const array& each) { return each.shape && each.shape->empty(); };
  if (!std::ranges::all_of(found, is_single)) std::erase_if(found, is_single);
  return found;
}

/// The largest come first, and numbered ones are also offered together.
std::string list(std::vector<array> arrays) {
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const array& each) { return each.shape ? product_of(*each.shape) : UINT64_MAX; });
  std::string text;
  for (const array& each : std::span(arrays).first(std::min(arrays.size(), most_listed))) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", each.path.substr(0, 120),
                        each.shape ? to_string(*each.shape) : "(unreadable)");
  }
  if (arrays.size() > most_listed) text += " and smaller ones";
  const std::string& largest = arrays.front().path;
  if (!number_of(largest)) return text;
  const std::string group = largest.substr(0, std::max<std::size_t>(largest.rfind('/'), 1));
  return text + fmt::format("; '{}' joins its numbered datasets", group);
}

}  // namespace

std::vector<std::string> find_datasets(file_set& files, const std::string& path) {
  const library_lock lock;
  const std::string whole = path.starts_with('/') ? path : "/" + path;
  if (const handle object = files.try_open(whole); object < 0) {
    if (!files.take_missing().empty() || H5Lexists(files.open("/"), whole.c_str(), H5P_DEFAULT) > 0) return {whole};
    const std::vector<array> arrays = find_arrays(files, "/");
    fail(files.path(), fmt::format("has no '{}'{}", whole, arrays.empty() ? "" : "; it has " + list(arrays)));
  } else if (H5Iget_type(object) != H5I_GROUP) {
    return {whole};
  }
  if (auto series = path.empty() ? std::vector<std::string>() : find_series(files, whole); !series.empty()) {
    return series;
  }
  const std::vector<array> arrays = find_arrays(files, whole);
  const std::string title = path.empty() ? files.path() : files.title(whole);
  if (arrays.empty()) fail(title, "has no array of numbers");
  if (arrays.size() > 1) fail(title, "has several arrays; add :PATH to the file's name to pick one of " + list(arrays));
  return {arrays.front().path};
}

}  // namespace sluice::hdf5::detail
