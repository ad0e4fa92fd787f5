#pragma once

#include "stores/hdf5/file_set.hpp"

namespace sluice::hdf5::detail {

/// The datasets that a path stands for, in the order of the stream: itself, the numbered ones of a group, or the only
/// array of numbers below it. Without a path there must be only one in the file. Otherwise the error lists them.
std::vector<std::string> find_datasets(file_set& files, const std::string& path);

}  // namespace sluice::hdf5::detail
