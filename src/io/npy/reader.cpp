#include <algorithm>
#include <cstring>

#include "io/bytes/loops.hpp"
#include "io/convert.hpp"
#include "io/formats.hpp"
#include "io/npy/fortran_order.hpp"
#include "io/npy/header.hpp"
#include "io/npy/zip.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// The part called `wanted`, or the only part if none is.
template <class Part>
const Part& pick(const origin& from, const std::vector<Part>& parts, const std::string& wanted, const char* noun) {
  if (parts.empty()) from.fail(std::string("has no ") + noun);
  if (wanted.empty() && parts.size() == 1) return parts[0];
  const auto found = std::ranges::find(parts, wanted, &Part::name);
  if (found != parts.end() && !wanted.empty()) return *found;
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Part& part : parts) names.push_back(part.name);
  if (!wanted.empty()) from.fail(std::string("has no ") + noun + " " + excerpt(wanted) + ", only " + listed(names));
  from.fail("has " + counted(parts.size(), noun) + "; add :NAME to pick one of " + listed(names));
}

encoding field_of_record(const npy_field& field, std::size_t record_bytes) {
  if (field.bytes == record_bytes || field.bytes == 0) return {};
  return {
      record_bytes, field.bytes,
      [record_bytes, offset = field.offset, bytes = field.bytes](const std::byte* from, std::byte* to, std::size_t n) {
        copy_strided(from + offset, record_bytes, to, bytes, n, bytes);
      }};
}

void narrow_long_doubles(const std::byte* from, std::byte* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(element<long double>(from, i));
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

}  // namespace

samples open_npy(std::unique_ptr<input> bytes, const std::string& field_name) {
  origin& from = bytes->from();
  const npy_header header = read_npy_header(*bytes);
  if (!header.is_record && !field_name.empty())
    from.refuse("has no fields, so " + excerpt(field_name) + " picks nothing");
  const npy_field& field = pick(from, header.fields, header.is_record ? field_name : "", "field");
  if (!field.stored) from.fail("holds " + field.descr + ", which is not a numeric type");

  bytes->limit(field.bytes == 0 ? 0 : header.data_bytes, [&from, promised = header.data_bytes](std::uint64_t found) {
    if (found < promised) {
      from.fail("is cut off: its header promises " + counted(promised, "byte") + " of data, but it has " +
                std::to_string(found));
    }
    if (found > promised) from.notice("left out " + counted(found - promised, "spare byte") + " after its array");
  });
  const bool transposed = header.fortran_order && header.data_bytes > 0 && field.bytes > 0 &&
                          std::ranges::count_if(header.shape, [](std::uint64_t length) { return length > 1; }) > 1;
  if (transposed) bytes = input::make_random_access(std::move(bytes));

  auto items = decoded(std::move(bytes), field_of_record(field, header.element_bytes));
  if (transposed) items = in_c_order(std::move(items), header.shape, field.bytes);
  if (field.long_double) {
    from.notice("its long doubles are rounded to 64 bits");
    items = decoded(std::move(items), in_byte_order(sizeof(long double), field.stored->byte_order));
    items = decoded(std::move(items), {sizeof(long double), sizeof(double), narrow_long_doubles});
  } else {
    items = decoded(std::move(items), encoding_of(*field.stored));
  }

  std::vector<std::uint64_t> shape = header.shape;
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  return {{.type = field.stored->type, .channels = channels_of(shape), .shape = shape}, std::move(items)};
}

samples open_npz(std::unique_ptr<input> bytes, const std::string& member, const std::string& field) {
  bytes = input::make_random_access(std::move(bytes));
  std::vector<zip_member> members = list_zip(*bytes);
  const auto without_extension = [](const std::string& name) {
    return name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name;
  };
  for (zip_member& each : members) each.name = without_extension(each.name);
  const bool exact = std::ranges::find(members, member, &zip_member::name) != members.end();
  const std::size_t colon = exact ? std::string::npos : member.find(':');
  const zip_member& chosen =
      pick(bytes->from(), members, exact ? member : without_extension(member.substr(0, colon)), "member");
  return open_npy(open_zip_member(std::move(bytes), chosen),
                  colon == std::string::npos ? field : member.substr(colon + 1));
}

}  // namespace sluice::io::detail
