#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/bytes/input.hpp"
#include "sluice/io/sample_type.hpp"

namespace sluice::io::detail {

inline constexpr std::size_t max_dimensions = 64;

/// A field of a record, or the whole element of a plain array.
struct npy_field {
  std::string name;  // `outer.inner` in a nested record
  std::string descr;
  std::optional<stored_type> stored;  // nothing for text, dates and the like
  bool long_double = false;           // `stored` then gives the type that it is narrowed to
  std::vector<std::uint64_t> shape;   // of the field within one record
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct npy_header {
  std::vector<npy_field> fields;
  bool is_record = false;
  std::uint64_t element_bytes = 0;
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;
  std::uint64_t data_bytes = 0;
};

/// Reads and skips the header, whose magic has been checked.
npy_header read_npy_header(input& bytes);

/// Its length is the same for any leading dimension.
std::string make_npy_header(sample_type type, const std::vector<std::uint64_t>& shape);

}  // namespace sluice::io::detail
