#pragma once

#include <optional>

#include "sluice/io/sample_type.hpp"
#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// How a dataset's values become samples.
struct value_type {
  io::sample_type type = io::sample_type::u8;
  handle in_memory;        ///< What to ask the library for.
  bool converted = false;  ///< The stored bytes are not such samples, so only the library can read them.
  bool swapped = false;    ///< What is read has the other byte order.
  bool rounded = false;    ///< The conversion loses digits.
};

/// Nothing unless the type is a number or a complex number. It needs the `library_lock`.
std::optional<value_type> value_type_of(hid_t stored);

}  // namespace sluice::hdf5::detail
