#pragma once

#include <functional>

#include "stores/hdf5/file_set.hpp"
#include "stores/hdf5/mapped_array.hpp"
#include "stores/hdf5/value_type.hpp"

namespace sluice::hdf5::detail {

using source_opener = std::function<std::shared_ptr<array>(object source, io::sample_type as)>;

/// Finds the sources of a virtual dataset itself, since the library takes the fill value for one that it cannot read.
/// Throws `error` if one is missing or too short. It needs the `library_lock`.
std::shared_ptr<array> open_virtual(file_set& files, const object& stored, const value_request& wanted,
                                    const source_opener& open_source, const buffer_pool& buffers);

}  // namespace sluice::hdf5::detail
