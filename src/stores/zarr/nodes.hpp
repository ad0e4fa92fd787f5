#pragma once

// The arrays and groups of a store in a folder.

#include <filesystem>
#include <functional>

#include "stores/groups.hpp"
#include "stores/zarr/metadata.hpp"

namespace sluice::zarr::detail {

/// The file that describes the array or group in a folder, or an empty path.
std::filesystem::path metadata_file(const std::filesystem::path& folder);

json load_json(const std::string& title, const std::filesystem::path& file);

/// The folder of the node at a path in a store, and what messages call it.
struct node_place {
  node_place(const std::string& store, const std::string& path);

  std::filesystem::path folder;
  std::string title;
};

/// The paths of the arrays that a name stands for, in their order.
std::vector<std::string> find_arrays(const array_name& name, std::vector<std::string>& notices);

}  // namespace sluice::zarr::detail
