#pragma once

#include "stores/hdf5/file_set.hpp"

namespace sluice::hdf5::detail {

/// What a NeXus or Dectris master file says of the detector that took some frames.
struct detector {
  std::vector<std::string> masks;  ///< The paths of those that fit the frames.
  std::string problem;             ///< Why it is not known which pixels are rejected, if it is not.
};

/// Nothing unless the dataset at `path`, which has this shape, is frames in such a file. It needs the `library_lock`.
std::optional<detector> find_detector(file_set& files, const std::string& path, const extents& shape);

}  // namespace sluice::hdf5::detail
