#include "stores/hdf5/value_type.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>

#include "codecs/unshuffle.hpp"
#include "sluice/detail/cpu_loops.hpp"
#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5::detail {
namespace {

using enum sluice::element_type;

constexpr std::size_t most_record_bytes = std::size_t{1} << 28U;

std::string member_name(hid_t of, unsigned index) {
  char* const text = H5Tget_member_name(of, index);
  std::string name = text != nullptr ? text : "";
  H5free_memory(text);
  return name;
}

unsigned members_of(hid_t type) { return H5Tget_class(type) == H5T_COMPOUND ? std::max(H5Tget_nmembers(type), 0) : 0; }

/// Whether the bytes are such samples, in either byte order.
bool is_stored_as(io::sample_type type, hid_t stored) {
  if (H5Tget_class(stored) == H5T_BITFIELD) return H5Tget_size(stored) == io::size_of(type) && !io::is_floating(type);
  const handle standard = native_type(type);
  H5Tset_order(standard, H5Tget_order(stored));
  return H5Tequal(standard, stored) > 0;
}

/// The type that holds a real number best.
std::optional<io::sample_type> real_type(hid_t stored) {
  const std::size_t bytes = H5Tget_size(stored);
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind != H5T_INTEGER && kind != H5T_BITFIELD && kind != H5T_FLOAT) return std::nullopt;
  if (bytes > (kind == H5T_FLOAT ? 16 : 8) || H5Tget_offset(stored) + H5Tget_precision(stored) > 8 * bytes) return {};
  if (kind == H5T_FLOAT) return is_stored_as(f16, stored) ? f16 : bytes <= 4 ? f32 : f64;
  const io::sample_type unsigned_type = bytes == 1 ? u8 : bytes == 2 ? u16 : bytes <= 4 ? u32 : u64;
  const io::sample_type signed_type = bytes == 1 ? i8 : bytes == 2 ? i16 : bytes <= 4 ? i32 : i64;
  if (kind == H5T_INTEGER) return H5Tget_sign(stored) == H5T_SGN_NONE ? unsigned_type : signed_type;
  return H5Tget_precision(stored) == 8 * io::size_of(unsigned_type) ? std::optional(unsigned_type) : std::nullopt;
}

/// Such as `r` and `i`, `Re` and `Im`, `x_real` and `x_imag`, or `I` and `Q`.
bool are_real_and_imaginary(std::string first, std::string second) {
  boost::to_lower(first);
  boost::to_lower(second);
  if (first == "i" && second == "q") return true;
  const auto starts = [](std::string_view word, const std::string& name) {
    return !name.empty() && word.starts_with(name);
  };
  if (starts("real", first) && starts("imaginary", second)) return true;
  using words = std::pair<std::string_view, std::string_view>;
  for (const auto& [real, imaginary] : {words{"real", "imaginary"}, {"real", "imag"}, {"re", "im"}}) {
    for (std::size_t at = first.find(real); at != std::string::npos; at = first.find(real, at + 1)) {
      if (std::string(first).replace(at, real.size(), imaginary) == second) return true;
    }
  }
  return false;
}

/// Each of these adds what lies at `offset` of a record to `found`, and returns whether that is numbers.
bool add_real(value_type& found, hid_t stored, std::size_t offset) {
  const bool is_enum = H5Tget_class(stored) == H5T_ENUM;
  handle number(is_enum ? H5Tget_super(stored) : H5Tcopy(stored));
  const std::optional<io::sample_type> type = real_type(number);
  if (!type) return false;
  const bool is_flag = is_enum && io::size_of(*type) == 1 && H5Tget_nmembers(stored) == 2 &&
                       member_name(stored, 0) == "FALSE" && member_name(stored, 1) == "TRUE";
  found.type = is_flag ? boolean : *type;
  found.parts.push_back({offset, H5Tget_size(number), std::move(number)});
  return true;
}

bool add_complex(value_type& found, hid_t real, std::size_t real_offset, hid_t imaginary, std::size_t other_offset) {
  if (!add_real(found, real, real_offset)) return false;
  const io::sample_type first = found.type;
  if (!add_real(found, imaginary, other_offset)) return false;
  const io::sample_type same = first == found.type ? sluice::detail::complex_of(first) : opaque;
  found.type = same != opaque ? same : first == f16 && found.type == f16 ? cf32 : cf64;
  return true;
}

bool add_numbers(value_type& found, hid_t stored, std::size_t offset) {
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_ARRAY) {
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const int rank = H5Tget_array_dims2(stored, sizes.data());
    const handle element(H5Tget_super(stored));
    // The samples of an array of arrays must be evenly spaced.
    if (rank < 0 || (!found.axes.empty() && found.step_bytes != H5Tget_size(stored))) return false;
    found.axes.insert(found.axes.end(), sizes.begin(), sizes.begin() + rank);
    found.step_bytes = H5Tget_size(element);
    return add_numbers(found, element, offset);
  }
#if H5_VERSION_GE(2, 0, 0)
  if (kind == H5T_COMPLEX) {
    const handle half(H5Tget_super(stored));
    return add_complex(found, half, offset, half, offset + H5Tget_size(half));
  }
#endif
  if (kind != H5T_COMPOUND) return add_real(found, stored, offset);
  const auto type_of = [&](unsigned member) { return handle(H5Tget_member_type(stored, member)); };
  const auto offset_of = [&](unsigned member) { return offset + H5Tget_member_offset(stored, member); };
  if (members_of(stored) == 1) return add_numbers(found, type_of(0), offset_of(0));
  for (unsigned real = 0; members_of(stored) == 2 && real < 2; ++real) {
    if (!are_real_and_imaginary(member_name(stored, real), member_name(stored, 1 - real))) continue;
    return add_complex(found, type_of(real), offset_of(real), type_of(1 - real), offset_of(1 - real));
  }
  return false;
}

bool is_numbers(hid_t stored) {
  value_type found;
  return add_numbers(found, stored, 0);
}

/// Strings of any length and references have another size in a file than in memory.
bool is_same_in_file(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) return is_same_in_file(handle(H5Tget_super(type)));
  for (unsigned member = 0; member < members_of(type); ++member) {
    if (!is_same_in_file(handle(H5Tget_member_type(type, member)))) return false;
  }
  return kind != H5T_VLEN && kind != H5T_REFERENCE && (kind != H5T_STRING || H5Tis_variable_str(type) == 0);
}

std::vector<std::string> fields_of_numbers(hid_t stored) {
  std::vector<std::string> names;
  for (unsigned member = 0; member < members_of(stored); ++member) {
    if (is_numbers(handle(H5Tget_member_type(stored, member)))) names.push_back(member_name(stored, member));
  }
  return names;
}

[[noreturn]] void refuse_field(hid_t stored, const std::string& title, const std::string& reason) {
  const std::vector<std::string> names = fields_of_numbers(stored);
  if (names.empty()) fail(title, "holds neither numbers nor complex numbers");
  throw usage_error(
      printable(fmt::format("{}: {}; give --column with one of '{}'", title, reason, fmt::join(names, "', '")), 2000));
}

unsigned find_field(hid_t stored, const std::string& field, const std::string& title) {
  if (H5Tget_class(stored) != H5T_COMPOUND) {
    throw usage_error(printable(title + ": has no fields, so --column does not apply; :PATH picks a dataset"));
  }
  if (const int named = H5Tget_member_index(stored, field.c_str()); named >= 0) return named;
  for (unsigned member = 0; member < members_of(stored); ++member) {
    if (std::to_string(member + 1) == field) return member;
  }
  refuse_field(stored, title, fmt::format("has no field '{}'", field));
}

value_type numbers_in(hid_t stored, const std::string& field, const std::string& title) {
  value_type found{.record = handle(H5Tcopy(stored)), .is_as_stored = is_same_in_file(stored)};
  if (field.empty()) {
    if (!add_numbers(found, stored, 0)) refuse_field(stored, title, "holds records");
    return found;
  }
  const unsigned member = find_field(stored, field, title);
  const handle type(H5Tget_member_type(stored, member));
  if (!add_numbers(found, type, found.is_as_stored ? H5Tget_member_offset(stored, member) : 0))
    refuse_field(stored, title, fmt::format("its field '{}' holds no numbers", field));
  if (found.is_as_stored) return found;
  found.record = handle(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)));
  checked(H5Tinsert(found.record, member_name(stored, member).c_str(), 0, type), title);
  return found;
}

}  // namespace

handle native_type(io::sample_type type) {
  const std::array integers{H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT8,   H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
                            H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64};
  if (!io::is_floating(type)) return handle(H5Tcopy(integers.at(static_cast<int>(type) - static_cast<int>(boolean))));
  handle made(H5Tcopy(type == f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT));
  if (type == f16) {
    H5Tset_fields(made, 15, 10, 5, 0, 10);
    H5Tset_size(made, 2);
    H5Tset_ebias(made, 15);
  }
  return made;
}

bool has_numbers(hid_t stored) { return is_numbers(stored) || !fields_of_numbers(stored).empty(); }

value_type value_type_of(hid_t stored, const value_request& wanted, const std::string& title) {
  value_type found = numbers_in(stored, wanted.field, title);
  if (wanted.type && io::is_complex(*wanted.type) != io::is_complex(found.type))
    fail(title, fmt::format("holds {}, where {} is needed", io::name_of(found.type), io::name_of(*wanted.type)));
  found.type = wanted.type.value_or(found.type);
  found.record_bytes = H5Tget_size(found.record);
  if (found.axes.empty()) found.step_bytes = found.record_bytes;
  if (found.record_bytes > most_record_bytes || !has_at_most(found.axes, 0, most_record_bytes))
    fail(title, "has records of over 256 MiB");
  const io::sample_type component = io::component_of(found.type);
  for (value_type::part& each : found.parts) {
    const std::uint64_t count = product_of(found.axes);
    if (count == 0 || each.offset + (count - 1) * found.step_bytes + each.bytes > found.record_bytes)
      fail(title, "is damaged: its numbers do not fit its records");
    each.converted =
        !is_stored_as(component == boolean && H5Tget_sign(each.stored) == H5T_SGN_NONE ? u8 : component, each.stored);
    each.swapped = !each.converted && each.bytes > 1 && H5Tget_order(each.stored) != H5Tget_order(H5T_NATIVE_INT);
    found.rounded |=
        each.converted && component == f64 && H5Tget_precision(each.stored) > 53 && !is_stored_as(f64, each.stored);
  }
  return found;
}

bool value_type::is_plain() const {
  const part& last = parts.back();
  return record_bytes == sample_bytes() && step_bytes == io::size_of(type) && !parts[0].converted && !last.converted &&
         parts[0].offset == 0 && last.offset + last.bytes == step_bytes && parts[0].swapped == last.swapped;
}

void value_type::unpack(const std::byte* records, std::span<std::byte> samples, const std::string& title) const {
  using sluice::detail::strided_copy;
  const std::size_t value_bytes = io::size_of(type);
  const std::size_t part_bytes = value_bytes / parts.size();
  const std::size_t count = samples.size() / value_bytes;
  const std::size_t in_record = product_of(axes);
  std::vector<std::byte> room;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const part& each = parts[index];
    const bool is_direct = parts.size() == 1 && !each.converted;
    if (!is_direct) room.resize(count * std::max(each.bytes, part_bytes));
    const std::span<std::byte> numbers = is_direct ? samples : room;
    const strided_copy gather(each.bytes, in_record * each.bytes, record_bytes);
    for (std::size_t at = 0; at < in_record; ++at)
      gather(&numbers[at * each.bytes], records + each.offset + at * step_bytes, count / in_record);
    if (each.swapped) reverse_bytes(numbers.first(count * each.bytes), each.bytes);
    if (each.converted) {
      const library_lock lock;
      const handle wanted = native_type(io::component_of(type));
      checked(H5Tconvert(each.stored, wanted, count, numbers.data(), nullptr, H5P_DEFAULT), title);
    }
    if (!is_direct) strided_copy(part_bytes, value_bytes, part_bytes)(&samples[index * part_bytes], room.data(), count);
  }
}

}  // namespace sluice::hdf5::detail
