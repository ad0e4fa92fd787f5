#pragma once

// All need the `library_lock`.

#include "stores/conventions.hpp"
#include "stores/hdf5/file_set.hpp"

namespace sluice::hdf5::detail {

/// One that holds neither numbers nor text is empty. Throws `error` if it cannot be read.
std::optional<attribute> read_attribute(const object& of, const std::string& name);
/// Its one text, or an empty string.
std::string text_attribute(const object& of, const std::string& name);

/// The names of a dataset's axes, as netCDF-4, dimension labels or PRODML give them, if it has any.
std::vector<std::string> axis_names(const object& dataset);

}  // namespace sluice::hdf5::detail
