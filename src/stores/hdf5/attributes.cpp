#include "stores/hdf5/attributes.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "stores/hdf5/value_type.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_attribute_bytes = std::size_t{1} << 20U;

struct open_attribute {
  open_attribute(const object& of, const std::string& name)
      : title(of.title + ": its attribute " + name),
        id(checked(H5Aopen(of.id, name.c_str(), H5P_DEFAULT), title)),
        type(checked(H5Aget_type(id), title)),
        count(checked(H5Sget_simple_extent_npoints(handle(H5Aget_space(id))), title)) {
    if (count > most_attribute_bytes / std::max<std::size_t>(H5Tget_size(type), 1)) count = 0;
  }

  template <class T>
  [[nodiscard]] std::vector<T> read(hid_t as, std::size_t each = 1) const {
    std::vector<T> values(count * each);
    if (count != 0) checked(H5Aread(id, as, values.data()), title);
    return values;
  }

  std::string title;
  handle id;
  handle type;
  std::size_t count;
};

std::vector<std::string> read_texts(const open_attribute& from) {
  std::vector<std::string> texts;
  if (H5Tis_variable_str(from.type) > 0) {
    for (char* const each : from.read<char*>(from.type)) {
      texts.emplace_back(each != nullptr ? each : "");
      H5free_memory(each);
    }
    return texts;
  }
  const std::size_t bytes = H5Tget_size(from.type);
  const std::vector<char> all = from.read<char>(from.type, bytes);
  for (const char* next = all.data(); next != all.data() + all.size(); next += bytes)
    texts.push_back(boost::trim_right_copy(std::string(next, std::find(next, next + bytes, '\0'))));
  return texts;
}

/// netCDF-4 attaches a dataset to each axis, and names it after the axis.
std::vector<std::string> names_of_scales(const object& dataset) {
  const open_attribute list(dataset, "DIMENSION_LIST");
  const handle references(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<hvl_t> scales(list.count);
  if (scales.empty() || H5Aread(list.id, references, scales.data()) < 0) return {};
  std::vector<std::string> names;
  for (const hvl_t& each : scales) {
    std::array<char, 1024> path{};
    if (each.len != 0) H5Rget_name(dataset.id, H5R_OBJECT, each.p, path.data(), path.size());
    names.push_back(std::filesystem::path(path.data()).filename());
    H5free_memory(each.p);
  }
  return names;
}

}  // namespace

std::optional<attribute> read_attribute(const object& of, const std::string& name) {
  if (checked(H5Aexists(of.id, name.c_str()), of.title) == 0) return std::nullopt;
  const open_attribute found(of, name);
  const H5T_class_t kind = H5Tget_class(found.type);
  if (kind == H5T_STRING) return attribute{.texts = read_texts(found)};
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return attribute();
  return attribute{value_type_of(found.type, {}, found.title).type, found.read<double>(H5T_NATIVE_DOUBLE)};
}

std::string text_attribute(const object& of, const std::string& name) {
  const std::optional<attribute> found = read_attribute(of, name);
  return found && found->texts.size() == 1 ? found->texts.front() : "";
}

std::vector<std::string> axis_names(const object& dataset) {
  for (const char* const name : {"DIMENSION_LABELS", "Dimensions", "_ARRAY_DIMENSIONS"}) {
    std::vector<std::string> names = read_attribute(dataset, name).value_or(attribute()).texts;
    if (names.size() == 1)
      boost::split(names, std::string(names.front()), boost::is_any_of(", "), boost::token_compress_on);
    if (!names.empty()) return names;
  }
  return H5Aexists(dataset.id, "DIMENSION_LIST") > 0 ? names_of_scales(dataset) : std::vector<std::string>();
}

}  // namespace sluice::hdf5::detail
