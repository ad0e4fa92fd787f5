#pragma once

// Both need the `library_lock`.

#include "stores/hdf5/file_set.hpp"

namespace sluice::hdf5::detail {

/// The datasets that a path stands for, in the order of the stream: itself, a NeXus group's signal, the numbered ones
/// of a group, or the only array of numbers below it. Without a path the file must name its default, or have only one.
/// Otherwise the error lists them.
std::vector<std::string> find_datasets(file_set& files, const std::string& path);

/// The paths of a group's members, for a group that has this path.
std::vector<std::string> members_of(const object& group, const std::string& path);

}  // namespace sluice::hdf5::detail
