#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sluice/io/sample_type.hpp"
#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// How a dataset's elements, here called records, become samples. Any thread may use it.
struct value_type {
  /// A real sample, or one half of a complex one.
  struct part {
    std::size_t offset = 0;  ///< In a record, of the first.
    std::size_t bytes = 0;
    handle stored;
    bool converted = false;  ///< It is no component of `type` in either byte order.
    bool swapped = false;
  };

  io::sample_type type = io::sample_type::u8;
  std::vector<part> parts;
  extents axes;                ///< Of the array of samples in each record, if it is one.
  std::size_t step_bytes = 0;  ///< From one sample of that array to the next.
  handle record;               ///< What to ask the library for.
  std::size_t record_bytes = 0;
  bool is_as_stored = true;  ///< The file holds just such records. Otherwise only the library can read them.
  bool rounded = false;      ///< The conversion loses digits.

  /// Of the samples of one record.
  [[nodiscard]] std::size_t sample_bytes() const { return product_of(axes) * io::size_of(type); }
  /// Whether the records are the samples, but for their byte order.
  [[nodiscard]] bool is_plain() const;
  /// For those: the size of the numbers whose bytes must be reversed, or 1.
  [[nodiscard]] unsigned swapped_bytes() const { return is_plain() && parts[0].swapped ? parts[0].bytes : 1; }
  /// Fills `samples`, in native byte order. Throws `error` about `title` if the library cannot convert them.
  void unpack(const std::byte* records, std::span<std::byte> samples, const std::string& title) const;
};

/// What a reader wants of a dataset.
struct value_request {
  std::string field;                    ///< Of a compound type: a name, or a number from 1.
  std::optional<io::sample_type> type;  ///< To convert to, as a virtual dataset does with its sources.
};

/// Whether it is a number, a complex number, an array of them, or a record with such a field.
/// This and the next need the `library_lock`.
bool has_numbers(hid_t stored);
/// Throws `error` about `title` if it has none, and `usage_error` if the field is at fault.
value_type value_type_of(hid_t stored, const value_request& wanted, const std::string& title);

/// The type in memory of a real sample.
handle native_type(io::sample_type type);

}  // namespace sluice::hdf5::detail
