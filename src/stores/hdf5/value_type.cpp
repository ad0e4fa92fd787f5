#include "stores/hdf5/value_type.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace sluice::hdf5::detail {
namespace {

using enum sluice::element_type;

handle native_type(io::sample_type type) {
  const std::array integers{H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
                            H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64};
  if (!io::is_floating(type)) return handle(H5Tcopy(integers.at(static_cast<int>(type) - static_cast<int>(u8))));
  handle made(H5Tcopy(type == f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT));
  if (type == f16) {
    H5Tset_fields(made, 15, 10, 5, 0, 10);
    H5Tset_size(made, 2);
    H5Tset_ebias(made, 15);
  }
  return made;
}

value_type converted_to(io::sample_type type, hid_t stored) {
  return {type, native_type(type), true, false, type == f64 && H5Tget_precision(stored) > 53};
}

/// The stored bytes themselves if they are of that type in either byte order, and else a conversion to `otherwise`.
value_type as(io::sample_type type, hid_t stored, io::sample_type otherwise) {
  const handle standard = native_type(type);
  const bool swapped = H5Tget_order(standard) != H5Tget_order(stored);
  if (swapped) H5Tset_order(standard, H5Tget_order(stored));
  if (H5Tequal(standard, stored) <= 0) return converted_to(otherwise, stored);
  return {type, handle(H5Tcopy(stored)), false, swapped};
}

std::optional<value_type> real_type(hid_t stored) {
  const std::size_t bytes = H5Tget_size(stored);
  const io::sample_type unsigned_type = bytes == 1 ? u8 : bytes == 2 ? u16 : bytes <= 4 ? u32 : u64;
  const io::sample_type signed_type = bytes == 1 ? i8 : bytes == 2 ? i16 : bytes <= 4 ? i32 : i64;
  switch (H5Tget_class(stored)) {
    case H5T_INTEGER: {
      if (bytes > 8) return std::nullopt;
      const io::sample_type type = H5Tget_sign(stored) == H5T_SGN_NONE ? unsigned_type : signed_type;
      return as(type, stored, type);
    }
    case H5T_BITFIELD:
      if (bytes != io::size_of(unsigned_type) || H5Tget_precision(stored) != 8 * bytes) return std::nullopt;
      return value_type{unsigned_type, handle(H5Tcopy(stored)), false,
                        H5Tget_order(stored) != H5Tget_order(H5T_NATIVE_INT)};
    case H5T_FLOAT:
      if (bytes > 16) return std::nullopt;
      return as(bytes == 2 ? f16 : bytes <= 4 ? f32 : f64, stored, bytes <= 4 ? f32 : f64);
    default: return std::nullopt;
  }
}

std::string member_name(hid_t of, unsigned index) {
  char* const text = H5Tget_member_name(of, index);
  std::string name = text != nullptr ? text : "";
  H5free_memory(text);
  return name;
}

std::optional<value_type> enumerated_type(hid_t stored) {
  std::optional<value_type> found = real_type(handle(H5Tget_super(stored)));
  if (!found || found->converted) return found;
  found->in_memory = handle(H5Tcopy(stored));
  const bool is_flag = io::size_of(found->type) == 1 && H5Tget_nmembers(stored) == 2;
  if (is_flag && member_name(stored, 0) == "FALSE" && member_name(stored, 1) == "TRUE") found->type = boolean;
  return found;
}

/// Whether a name is `word` or its start, in any letter case.
bool abbreviates(std::string name, std::string_view word) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return !name.empty() && word.starts_with(name);
}

/// Two members such as `r` and `i`, `re` and `im`, or `real` and `imag`.
std::optional<value_type> complex_type(hid_t stored) {
  if (H5Tget_nmembers(stored) != 2) return std::nullopt;
  const unsigned real = abbreviates(member_name(stored, 0), "real") ? 0 : 1;
  const std::array names{member_name(stored, real), member_name(stored, 1 - real)};
  const handle part(H5Tget_member_type(stored, real));
  std::optional<value_type> found = real_type(part);
  if (!found || !abbreviates(names[0], "real") || !abbreviates(names[1], "imaginary") ||
      H5Tequal(part, handle(H5Tget_member_type(stored, 1 - real))) <= 0) {
    return std::nullopt;
  }
  if (sluice::detail::complex_of(found->type) == opaque) found = converted_to(found->type == f16 ? f32 : f64, part);
  const std::size_t part_bytes = io::size_of(found->type);
  const bool is_packed = H5Tget_size(stored) == 2 * part_bytes && H5Tget_member_offset(stored, real) == 0 &&
                         H5Tget_member_offset(stored, 1 - real) == part_bytes;
  found->converted |= !is_packed;
  handle pair(H5Tcreate(H5T_COMPOUND, 2 * part_bytes));
  for (const unsigned index : {0U, 1U}) H5Tinsert(pair, names.at(index).c_str(), index * part_bytes, found->in_memory);
  found->in_memory = std::move(pair);
  found->type = sluice::detail::complex_of(found->type);
  return found;
}

}  // namespace

std::optional<value_type> value_type_of(hid_t stored) {
  switch (H5Tget_class(stored)) {
    case H5T_ENUM: return enumerated_type(stored);
    case H5T_COMPOUND: return complex_type(stored);
    default: return real_type(stored);
  }
}

}  // namespace sluice::hdf5::detail
