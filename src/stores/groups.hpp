#pragma once

// Which arrays of a store a name stands for. Paths start with a slash.

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "stores/chunk_grid.hpp"

namespace sluice::stores::detail {

/// A search may end once it has found more.
inline constexpr std::size_t most_searched_arrays = 2000;

struct array_name {
  std::string file;
  std::string path;  ///< As it was given, and empty if none was.
};

/// Splits `file:path`. A file whose own name has a colon comes first.
array_name split_name(const std::string& name);

struct found_array {
  std::string path;
  std::optional<extents> shape;  ///< Nothing if it cannot be read.
};

/// The one series of numbered arrays among a group's members, if there is exactly one. `shape_at` gives nothing for
/// what is no array of numbers. Throws `error` about `title` if one of the series is missing.
std::vector<std::string> numbered_series(const std::string& title, std::span<const std::string> members,
                                         const std::function<std::optional<extents>(const std::string&)>& shape_at,
                                         const std::function<void(const std::string&)>& notice);

/// The path of the only one, or an error that lists them. Single values count only where there is nothing else.
std::string only_array(const std::string& title, std::vector<found_array> arrays);

/// Says that the store has no such path, and what it has.
[[noreturn]] void fail_to_find(const std::string& title, const std::string& path, std::vector<found_array> arrays);

}  // namespace sluice::stores::detail
