#include "stores/chunk_grid.hpp"

#include <algorithm>
#include <cstring>

#include "codecs/value_size.hpp"

namespace sluice::stores::detail {
namespace {

/// Steps `index` through [first, end) on the leading `axes`, in C order. Returns false after the last.
bool advance(coordinates& index, const coordinates& first, const coordinates& end, std::size_t axes) {
  while (axes-- > 0) {
    if (++index[axes] < end[axes]) return true;
    index[axes] = first[axes];
  }
  return false;
}

}  // namespace

std::uint64_t product_of(const extents& sizes, std::size_t first_axis) {
  std::uint64_t product = 1;
  for (std::size_t axis = first_axis; axis < sizes.size(); ++axis) product *= sizes[axis];
  return product;
}

bool has_at_most(const extents& sizes, std::size_t first_axis, std::uint64_t most) {
  for (std::size_t axis = first_axis; axis < sizes.size(); ++axis) most /= std::max<std::uint64_t>(sizes[axis], 1);
  return most != 0;
}

void restore_axes(const extents& shape, const extents& order, std::size_t value_bytes, const std::byte* stored,
                  std::byte* to) {
  const std::size_t last = shape.size() - 1;
  coordinates strides{};
  coordinates end{};
  for (std::size_t axis = shape.size(), stride = value_bytes; axis-- > 0; stride *= shape[order[axis]]) {
    strides[order[axis]] = stride;
    end[axis] = shape[axis];
  }
  const auto gather = [&](auto size) {
    const coordinates origin{};
    coordinates index{};
    do {
      const std::byte* from = stored;
      for (std::size_t axis = 0; axis < last; ++axis) from += index[axis] * strides[axis];
      for (std::uint64_t at = 0; at < end[last]; ++at, to += size) std::memcpy(to, from + at * strides[last], size);
    } while (advance(index, origin, end, last));
  };
  is_value_size(value_bytes) ? with_value_size(value_bytes, gather) : gather(value_bytes);
}

void for_each_box(const extents& shape, std::uint64_t first, std::uint64_t count,
                  const std::function<void(const box&)>& take) {
  while (count != 0) {
    box next;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::uint64_t stride = product_of(shape, axis + 1);
      next.start[axis] = first / stride % shape[axis];
      next.size[axis] = next.values != 0 ? shape[axis] : 1;
      if (next.values != 0 || first % stride != 0 || count < stride) continue;
      next.size[axis] = std::min(count / stride, shape[axis] - next.start[axis]);
      next.values = next.size[axis] * stride;
    }
    take(next);
    first += next.values;
    count -= next.values;
  }
}

chunk_grid::chunk_grid(extents shape, extents chunk) : shape_(std::move(shape)), chunk_(std::move(chunk)) {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    counts_.push_back((shape_[axis] + chunk_[axis] - 1) / chunk_[axis]);
  }
}

bool chunk_grid::is_sequence() const {
  std::size_t axis = 0;
  while (axis + 1 < chunk_.size() && chunk_[axis] == 1) ++axis;
  const auto inner = static_cast<std::ptrdiff_t>(axis + 1);
  return (axis == 0 || shape_[axis] % chunk_[axis] == 0) &&
         std::equal(chunk_.begin() + inner, chunk_.end(), shape_.begin() + inner);
}

box chunk_grid::box_of(std::uint64_t chunk) const {
  box found{.values = 1};
  for (std::size_t axis = shape_.size(); axis-- > 0; chunk /= counts_[axis]) {
    found.start[axis] = chunk % counts_[axis] * chunk_[axis];
    found.size[axis] = std::min(chunk_[axis], shape_[axis] - found.start[axis]);
    found.values *= found.size[axis];
  }
  return found;
}

chunk_part chunk_grid::part_of(const box& wanted, const coordinates& index) const {
  chunk_part part{.values = 1};
  std::uint64_t array_span = 0;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::uint64_t origin = index[axis] * chunk_[axis];
    const std::uint64_t start = std::max(origin, wanted.start[axis]);
    part.size[axis] = std::min(origin + chunk_[axis], wanted.start[axis] + wanted.size[axis]) - start;
    part.chunk = part.chunk * counts_[axis] + index[axis];
    part.values *= part.size[axis];
    part.in_chunk = part.in_chunk * chunk_[axis] + start - origin;
    part.in_array = part.in_array * shape_[axis] + start;
    part.chunk_span = part.chunk_span * chunk_[axis] + part.size[axis] - 1;
    array_span = array_span * shape_[axis] + part.size[axis] - 1;
  }
  ++part.chunk_span;
  part.is_one_run = part.chunk_span == part.values && array_span + 1 == part.values;
  return part;
}

void chunk_grid::for_each_part(std::uint64_t first, std::uint64_t count,
                               const std::function<void(const chunk_part&)>& take) const {
  for_each_box(shape_, first, count, [&](const box& wanted) {
    coordinates begin{};
    coordinates end{};
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      begin[axis] = wanted.start[axis] / chunk_[axis];
      end[axis] = (wanted.start[axis] + wanted.size[axis] - 1) / chunk_[axis] + 1;
    }
    coordinates index = begin;
    do {
      take(part_of(wanted, index));
    } while (advance(index, begin, end, shape_.size()));
  });
}

void chunk_grid::copy(const chunk_part& part, std::size_t value_bytes, const std::byte* from_chunk,
                      std::byte* to_array) const {
  // A run takes in the last axes as long as they are whole on both sides.
  std::size_t outer = shape_.size() - 1;
  while (outer > 0 && part.size[outer] == chunk_[outer] && part.size[outer] == shape_[outer]) --outer;
  const std::size_t run_bytes = part.size[outer] * product_of(shape_, outer + 1) * value_bytes;
  const std::size_t chunk_step = product_of(chunk_, outer) * value_bytes;
  const std::size_t array_step = product_of(shape_, outer) * value_bytes;
  const coordinates origin{};
  coordinates index{};
  do {
    std::uint64_t in_chunk = 0;
    std::uint64_t in_array = 0;
    for (std::size_t axis = 0; axis < outer; ++axis) {
      in_chunk = in_chunk * chunk_[axis] + index[axis];
      in_array = in_array * shape_[axis] + index[axis];
    }
    std::memcpy(to_array + in_array * array_step, from_chunk + in_chunk * chunk_step, run_bytes);
  } while (advance(index, origin, part.size, outer));
}

}  // namespace sluice::stores::detail
