#include "stores/hdf5/virtual_dataset.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stores/hdf5/dataset.hpp"

namespace sluice::hdf5::detail {
namespace {

constexpr std::size_t most_mappings = 1'000'000;
/// How far past a missing source of a numbered pattern to look for a later one.
constexpr std::uint64_t numbers_tried = 100;

/// Hyperslabs, or nothing for all of an array.
using stated_selection = std::optional<std::vector<hyperslab>>;

/// The axis along which a selection goes on for as long as there is data.
std::optional<std::size_t> unlimited_axis(const stated_selection& slabs) {
  if (!slabs || slabs->size() != 1) return std::nullopt;
  const auto found = std::ranges::find_if(
      slabs->front(), [](const slab_axis& axis) { return axis.count == H5S_UNLIMITED || axis.block == H5S_UNLIMITED; });
  return found != slabs->front().end() ? std::optional<std::size_t>(found - slabs->front().begin()) : std::nullopt;
}

/// How many indices an unlimited axis selects below `length`.
std::uint64_t indices_below(const slab_axis& axis, std::uint64_t length) {
  const std::uint64_t room = length - std::min(length, axis.start);
  if (axis.block == H5S_UNLIMITED) return room;
  return room / axis.stride * axis.block + std::min(room % axis.stride, axis.block);
}

/// The first `count` indices of an unlimited axis.
std::vector<hyperslab> first_indices(const hyperslab& slab, std::size_t along, std::uint64_t count) {
  const slab_axis& axis = slab[along];
  std::vector<hyperslab> slabs;
  const auto add = [&](slab_axis part) { slabs.emplace_back(slab)[along] = part; };
  const std::uint64_t blocks = axis.block == axis.stride ? 0 : count / axis.block;
  if (blocks != 0) add({axis.start, axis.stride, blocks, axis.block});
  if (count != blocks * axis.block) add({axis.start + blocks * axis.stride, 1, 1, count - blocks * axis.block});
  return slabs;
}

/// Puts a block's number for each `%b`.
std::string with_number(const std::string& pattern, std::uint64_t number) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escape = pattern[at] == '%' && at + 1 < pattern.size();
    name += is_escape && pattern[++at] == 'b' ? std::to_string(number) : pattern.substr(at, 1);
  }
  return name;
}

class virtual_layout {
 public:
  virtual_layout(file_set& files, const object& stored, const value_type& value, const source_opener& open_source)
      : files_(files), stored_(stored), value_(value), open_source_(open_source) {
    const std::optional<extents> own = shape_of(stored.id);
    if (!own) refuse("has no shape, and so no values");
    shape = *own;
    const handle creation(checked(H5Dget_create_plist(stored.id), stored.title));
    std::size_t count = 0;
    checked(H5Pget_virtual_count(creation, &count), stored.title);
    for (std::size_t index = 0; index < count; ++index) read_entry(creation, index);
    for (const growing& each : growing_) {
      if (indices_below(each.axis, shape[each.along]) > each.indices) refuse(each.if_short);
    }
    shape.insert(shape.end(), value.axes.begin(), value.axes.end());
    if (!has_at_most(shape, 0, most_values))
      refuse(fmt::format("has the shape {}; the most is 2^56 values", to_string(shape)));
    for (entry& each : entries_) add_mapping(each);

    std::vector<std::byte> record(value.record_bytes);
    H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
    checked(H5Pfill_value_defined(creation, &state), stored.title);
    if (state == H5D_FILL_VALUE_USER_DEFINED)
      checked(H5Pget_fill_value(creation, value.record, record.data()), stored.title);
    fill.resize(value.sample_bytes());
    value.unpack(record.data(), fill, stored.title);
    fill.resize(io::size_of(value.type));
  }

  extents shape;
  std::vector<mapping> mappings;
  std::vector<std::byte> fill;

 private:
  struct entry {
    std::shared_ptr<array> source;
    stated_selection from;
    stated_selection to;
  };
  /// An unlimited mapping, whose source must reach as far as any other's.
  struct growing {
    std::size_t along;
    slab_axis axis;
    std::uint64_t indices;
    std::string if_short;
  };
  struct source_name {
    std::string file;
    std::string path;

    [[nodiscard]] source_name numbered(std::uint64_t number) const {
      return {with_number(file, number), with_number(path, number)};
    }
    [[nodiscard]] std::string spelled() const { return (file == "." ? "" : file + ":") + member_path("/", path); }
  };

  [[noreturn]] void refuse(const std::string& reason) const { fail(stored_.title, reason); }

  [[nodiscard]] stated_selection read_selection(hid_t space) const {
    const H5S_sel_type kind = checked(H5Sget_select_type(space), stored_.title);
    if (kind == H5S_SEL_ALL) return std::nullopt;
    std::vector<hyperslab> slabs;
    if (kind == H5S_SEL_NONE) return slabs;
    const std::size_t rank = checked(H5Sget_simple_extent_ndims(space), stored_.title);
    if (checked(H5Sis_regular_hyperslab(space), stored_.title) > 0) {
      library_coordinates start{}, stride{}, count{}, block{};
      checked(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()), stored_.title);
      hyperslab& slab = slabs.emplace_back();
      for (std::size_t axis = 0; axis < rank; ++axis) {
        if (stride[axis] == 0 || block[axis] == 0) refuse("is damaged: a selection has a stride or a block of 0");
        slab.push_back({start[axis], stride[axis], count[axis], block[axis]});
      }
      return slabs;
    }
    const std::size_t blocks = checked(H5Sget_select_hyper_nblocks(space), stored_.title);
    if (blocks > selection::most_listed_runs) refuse_irregular();
    // The library gives as many axes as the selection was stored with, which in a damaged file is not the rank.
    std::vector<hsize_t> corners(2 * most_axes, H5S_UNLIMITED);
    checked(H5Sget_select_hyper_blocklist(space, 0, 1, corners.data()), stored_.title);
    std::erase(corners, H5S_UNLIMITED);
    if (corners.size() != 2 * rank) refuse("is damaged: a selection does not fit its shape");
    corners.resize(2 * rank * blocks);
    checked(H5Sget_select_hyper_blocklist(space, 0, blocks, corners.data()), stored_.title);
    for (std::size_t first = 0; first < corners.size(); first += 2 * rank) {
      hyperslab& slab = slabs.emplace_back();
      for (std::size_t at = first; at < first + rank; ++at)
        slab.push_back({.start = corners[at], .block = corners[at + rank] - corners[at] + 1});
    }
    return slabs;
  }

  [[noreturn]] void refuse_irregular() const {
    refuse(fmt::format("has irregular selections of over {} runs", selection::most_listed_runs));
  }

  /// Null if there is no such file or dataset.
  std::shared_ptr<array> find_source(const source_name& name) {
    std::shared_ptr<array>& known = sources_[{name.file, name.path}];
    if (known) return known;
    const std::shared_ptr<file> holder =
        name.file == "." ? stored_.holder
                         : files_.find_file(*stored_.holder, name.file, file_set::reference::source, stored_.title);
    std::optional<object> found =
        holder ? files_.find(holder, name.path, stored_.title + ", source " + name.spelled()) : std::nullopt;
    return known = found ? open_source_(std::move(*found), value_.type) : nullptr;
  }

  void add_entry(entry next) {
    if (entries_.size() == most_mappings) refuse("has over a million mappings");
    entries_.push_back(std::move(next));
  }

  /// Notes that an unlimited axis has data for so many of its indices, and gives those.
  std::vector<hyperslab> grow(const hyperslab& slab, std::size_t along, std::uint64_t indices, std::string if_short) {
    if (slab.size() != shape.size()) refuse("is damaged: a selection does not fit its shape");
    std::vector<hyperslab> slabs = first_indices(slab, along, indices);
    for (const hyperslab& each : slabs) {
      const slab_axis& axis = each[along];
      shape[along] = std::max(shape[along], axis.start + (axis.count - 1) * axis.stride + axis.block);
    }
    growing_.push_back({along, slab[along], indices, std::move(if_short)});
    return slabs;
  }

  /// Each block of the unlimited axis has a source of its own.
  void read_numbered(const source_name& pattern, const stated_selection& from, const hyperslab& to, std::size_t along) {
    std::uint64_t count = 0;
    while (std::shared_ptr<array> source = find_source(pattern.numbered(count))) {
      hyperslab block = to;
      block[along] = {.start = to[along].start + count++ * to[along].stride, .block = to[along].block};
      add_entry({std::move(source), from, std::vector<hyperslab>{block}});
    }
    const std::string missing = fmt::format("its source {} is missing", pattern.numbered(count).spelled());
    for (std::uint64_t later = count + 1; later <= count + numbers_tried; ++later) {
      if (count == 0 || find_source(pattern.numbered(later))) refuse(missing);
    }
    grow(to, along, count * to[along].block, missing);
  }

  void read_entry(hid_t creation, std::size_t index) {
    const auto text_of = [&](auto get) {
      std::string text(checked(get(creation, index, nullptr, 0), stored_.title), '\0');
      get(creation, index, text.data(), text.size() + 1);
      return text;
    };
    const source_name pattern{text_of(H5Pget_virtual_filename), text_of(H5Pget_virtual_dsetname)};
    entry next{.to = read_selection(handle(checked(H5Pget_virtual_vspace(creation, index), stored_.title)))};
    if (next.to && next.to->empty()) return;
    next.from = read_selection(handle(checked(H5Pget_virtual_srcspace(creation, index), stored_.title)));
    const std::optional<std::size_t> along = unlimited_axis(next.to);
    const std::optional<std::size_t> source_along = unlimited_axis(next.from);
    if (along && !source_along) return read_numbered(pattern, next.from, next.to->front(), *along);
    const source_name name = pattern.numbered(0);
    next.source = find_source(name);
    if (!next.source) refuse(fmt::format("its source {} is missing", name.spelled()));
    if (along && *source_along < next.source->shape.size()) {
      const std::uint64_t indices = indices_below(next.from->front()[*source_along], next.source->shape[*source_along]);
      next.from = first_indices(next.from->front(), *source_along, indices);
      next.to = grow(next.to->front(), *along, indices,
                     fmt::format("its source {} ends before the others, with the shape {}", name.spelled(),
                                 to_string(next.source->shape)));
    }
    add_entry(std::move(next));
  }

  /// Nothing if it does not lie within the shape.
  [[nodiscard]] std::optional<selection> select(stated_selection& slabs, const extents& within) {
    if (!slabs) return selection({0, product_of(within)});
    for (hyperslab& slab : *slabs) {
      for (const std::uint64_t length : value_.axes) slab.push_back({.block = length});
      if (!lies_within(slab, within)) return std::nullopt;
    }
    std::optional<selection> made = selection::of(*slabs, within);
    if (made && slabs->size() > 1) irregular_runs_ += made->runs();
    if (!made || irregular_runs_ > selection::most_listed_runs) refuse_irregular();
    return made;
  }

  void add_mapping(entry& stated) {
    std::optional<selection> to = select(stated.to, shape);
    if (!to) refuse("is damaged: a selection does not fit its shape");
    std::optional<selection> from = select(stated.from, stated.source->shape);
    if (!from || from->size() != to->size()) {
      fail(stated.source->title, fmt::format("has the shape {}, which does not fit the {} values that are taken of it",
                                             to_string(stated.source->shape), to->size()));
    }
    mappings.push_back({std::move(stated.source), std::move(*from), std::move(*to)});
  }

  file_set& files_;
  const object& stored_;
  const value_type& value_;
  const source_opener& open_source_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<array>> sources_;
  std::vector<entry> entries_;
  std::vector<growing> growing_;
  std::uint64_t irregular_runs_ = 0;
};

}  // namespace

std::shared_ptr<array> open_virtual(file_set& files, const object& stored, const value_request& wanted,
                                    const source_opener& open_source, const buffer_pool& buffers) {
  const value_type value = value_type_of(handle(checked(H5Dget_type(stored.id), stored.title)), wanted, stored.title);
  virtual_layout found(files, stored, value, open_source);
  std::uint64_t unfilled = product_of(found.shape);
  for (const mapping& each : found.mappings) unfilled -= std::min(unfilled, each.to.size());
  if (unfilled != 0) files.notice(stored.title, "has parts without a source, which read as its fill value");
  return std::make_shared<mapped_array>(stored.title, std::move(found.shape), value.type, std::move(found.mappings),
                                        std::move(found.fill), buffers);
}

}  // namespace sluice::hdf5::detail
