#include "stores/hdf5/selection.hpp"

#include <algorithm>

namespace sluice::hdf5::detail {

bool lies_within(const hyperslab& slab, const extents& shape) {
  return std::ranges::equal(slab, shape, [](const slab_axis& axis, std::uint64_t length) {
    if (axis.count == 0 || axis.block == 0) return true;
    if (axis.start > length || axis.block > length - axis.start) return false;
    return axis.count == 1 ||
           (axis.stride >= axis.block && axis.count - 1 <= (length - axis.start - axis.block) / axis.stride);
  });
}

selection::selection(const hyperslab& slab, const extents& shape) {
  const auto add = [this](repeat outer) {
    size_ *= outer.count;
    if (outer.count <= 1) return;
    if (repeats_.empty() && outer.step == run_values_) {
      run_values_ *= outer.count;
    } else {
      repeats_.push_back(outer);
      runs_ *= outer.count;
    }
  };
  std::uint64_t pitch = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; pitch *= shape[axis]) {
    first_ += slab[axis].start * pitch;
    add({slab[axis].block, pitch});
    add({slab[axis].count, slab[axis].stride * pitch});
  }
}

std::optional<selection> selection::of(std::span<const hyperslab> slabs, const extents& shape) {
  if (slabs.size() == 1) return selection(slabs.front(), shape);
  selection all(run{});
  for (const hyperslab& slab : slabs) {
    const selection one(slab, shape);
    if (one.runs() > most_listed_runs - all.listed_.size()) return std::nullopt;
    for (std::uint64_t ordinal = 0; ordinal < one.size(); ordinal += one.run_values_)
      all.listed_.push_back({0, one.run_at(ordinal)});
  }
  std::ranges::sort(all.listed_, {}, [](const listed_run& each) { return each.values.position; });
  for (listed_run& each : all.listed_) each.ordinal = std::exchange(all.size_, all.size_ + each.values.count);
  all.runs_ = all.listed_.size();
  return all;
}

selection::run selection::run_at(std::uint64_t ordinal) const {
  if (!listed_.empty()) {
    const listed_run& found = *std::prev(std::ranges::upper_bound(listed_, ordinal, {}, &listed_run::ordinal));
    return {found.values.position + ordinal - found.ordinal, found.values.count - (ordinal - found.ordinal)};
  }
  run found{first_ + ordinal % run_values_, run_values_ - ordinal % run_values_};
  ordinal /= run_values_;
  for (const repeat& each : repeats_) {
    found.position += ordinal % each.count * each.step;
    ordinal /= each.count;
  }
  return found;
}

std::uint64_t selection::count_before(std::uint64_t position) const {
  std::uint64_t least = 0;
  for (std::uint64_t most = size_; least < most;) {
    const std::uint64_t middle = least + (most - least) / 2;
    if (run_at(middle).position < position) {
      least = middle + 1;
    } else {
      most = middle;
    }
  }
  return least;
}

}  // namespace sluice::hdf5::detail
