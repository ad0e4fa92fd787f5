#include "stores/hdf5/array_set.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stores/hdf5/attributes.hpp"
#include "stores/hdf5/virtual_dataset.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr unsigned most_virtual_depth = 8;

/// MATLAB stores the dimensions of an empty array in place of its values. This gives the type of one.
std::optional<io::sample_type> type_if_empty(const object& stored) {
  if (read_attribute(stored, "MATLAB_empty").value_or(attribute()).numbers != std::vector{1.0}) return std::nullopt;
  const std::string name = text_attribute(stored, "MATLAB_class");
  if (name == "single" || name == "logical") return name == "single" ? io::sample_type::f32 : io::sample_type::u8;
  const std::size_t bits = name.find("int");
  const auto integer = bits == std::string::npos ? std::nullopt : io::parse_type(name[0] + name.substr(bits + 3));
  return integer ? integer->type : io::sample_type::f64;
}

}  // namespace

object array_set::dataset_at(const std::string& path) {
  std::optional<object> found = files.find(path);
  if (!found || H5Iget_type(found->id) != H5I_DATASET) fail(files.title(path), "is not a dataset");
  if (found->holder != files.first()) found->title += " in " + found->holder->path().filename().string();
  return std::move(*found);
}

std::shared_ptr<array> array_set::open_one(const object& stored, const value_request& wanted, dataset::placement where,
                                           unsigned depth) {
  if (H5Iget_type(stored.id) != H5I_DATASET) fail(stored.title, "is not a dataset");
  if (const std::optional<io::sample_type> type = type_if_empty(stored)) {
    return std::make_shared<mapped_array>(stored.title, extents{0}, *type, std::vector<mapping>(),
                                          std::vector<std::byte>(io::size_of(*type)), opened_.buffers);
  }
  if (read_attribute(stored, "MATLAB_object_decode")) {
    fail(stored.title, fmt::format("is a MATLAB {}, whose numbers are not its values; save it as a numeric array",
                                   text_attribute(stored, "MATLAB_class")));
  }
  if (H5Pget_layout(handle(checked(H5Dget_create_plist(stored.id), stored.title))) != H5D_VIRTUAL)
    return std::make_shared<dataset>(files, opened_, stored, wanted, where);
  if (depth == most_virtual_depth) fail(stored.title, fmt::format("lies under {} virtual datasets", depth));
  const auto open_source = [&](const object& source, io::sample_type as) {
    std::shared_ptr<array>& known = sources_[{source.holder->path(), source.path, as}];
    if (!known) known = open_one(source, {wanted.field, as}, {}, depth + 1);
    return known;
  };
  return open_virtual(files, stored, wanted, open_source, opened_.buffers);
}

std::shared_ptr<array> array_set::open(const std::vector<std::string>& paths, const std::string& field, int axis) {
  if (paths.size() == 1) return open_one(dataset_at(paths.front()), {field}, {.axis = axis}, 0);
  std::vector<mapping> members;
  extents shape;
  for (const std::string& path : paths) {
    const std::shared_ptr<array> next =
        open_one(dataset_at(path), {field}, {.first_frame = members.empty() ? 0 : shape.front()}, 0);
    const array& first = members.empty() ? *next : *members.front().source;
    if (next->type != first.type || next->shape.empty() || next->shape.size() != first.shape.size() ||
        !std::equal(first.shape.begin() + 1, first.shape.end(), next->shape.begin() + 1)) {
      fail(next->title,
           fmt::format("has {} of {}, which cannot follow the {} of {} in {}", to_string(next->shape),
                       io::name_of(next->type), to_string(first.shape), io::name_of(first.type), paths.front()));
    }
    const std::uint64_t count = product_of(next->shape);
    const std::uint64_t earlier_frames = members.empty() ? 0 : shape.front();
    members.push_back({next, selection({0, count}), selection({earlier_frames * product_of(first.shape, 1), count})});
    shape = next->shape;
    shape.front() += earlier_frames;
    if (!has_at_most(shape, 0, most_values)) fail(next->title, "takes the stream past 2^56 values");
  }
  const array& first = *members.front().source;
  return std::make_shared<mapped_array>(first.title, shape, first.type, std::move(members),
                                        std::vector<std::byte>(io::size_of(first.type)), opened_.buffers);
}

}  // namespace sluice::hdf5::detail
