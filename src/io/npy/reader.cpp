#include <algorithm>
#include <cstring>

#include "io/bytes/loops.hpp"
#include "io/bytes/posix.hpp"
#include "io/bytes/transposed.hpp"
#include "io/convert.hpp"
#include "io/formats.hpp"
#include "io/npy/header.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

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

samples open_npy(const input_ptr& bytes, const std::string& field_name) {
  origin& from = bytes->from();
  const npy_header header = read_npy_header(*bytes);
  if (!header.is_record && !field_name.empty()) from.refuse("has no fields, so {} picks nothing", excerpt(field_name));
  std::vector<std::string> names(header.fields.size());
  std::ranges::transform(header.fields, names.begin(), &npy_field::name);
  const npy_field& field = header.fields[pick(from, names, field_name, "field")];
  if (!field.stored) from.fail("holds {}, which is not a numeric type", field.descr);

  input_ptr items = limited(
      bytes, field.bytes == 0 ? 0 : header.data_bytes, [&from, promised = header.data_bytes](std::uint64_t found) {
        if (found < promised)
          from.fail("is cut off: its header promises {} of data, but it has {}", counted(promised, "byte"), found);
        if (found > promised) from.notice("left out {} after its array", counted(found - promised, "spare byte"));
      });
  const bool transposed = header.fortran_order && header.data_bytes > 0 && field.bytes > 0 &&
                          std::ranges::count_if(header.shape, [](std::uint64_t length) { return length > 1; }) > 1;
  if (transposed) items = with_random_access(items);

  items = decoded(items, field_of_record(field, header.element_bytes));
  if (transposed) items = in_c_order(items, header.shape, field.bytes);
  if (field.long_double) {
    from.notice("its long doubles are rounded to 64 bits");
    items = decoded(items, in_byte_order(sizeof(long double), field.stored->byte_order));
    items = decoded(items, {sizeof(long double), sizeof(double), narrow_long_doubles});
  } else {
    items = decoded(items, encoding_of(*field.stored));
  }

  std::vector<std::uint64_t> shape = header.shape;
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  return {{.type = field.stored->type, .channels = channels_of(shape), .shape = shape}, items};
}

}  // namespace sluice::io::detail
