#pragma once

// A chain of stages around transforms, as the parameter of the one kernel that runs them all. Each link gives rows,
// which are the last axis of its stage's items, and holds the link before it. rows.cuh computes them.

#include "sluice/kernels/block_fft.hpp"
#include "sluice/kernels/reader.hpp"

namespace sluice::detail {

/// Before a chain's first link.
struct alignas(16) no_rows {
  static constexpr row_layout layout = row_layout::none;
};

/// Where a chunk's frames lie among its samples.
struct frame_places {
  std::ptrdiff_t first;
  std::ptrdiff_t step;
  const float* weights;  ///< A taper or a filter bank's taps, or null.
  std::uint32_t pieces;  ///< A row is the sum of so many consecutive frames.
};

/// Each channel of each frame.
template <class Evaluator>
struct alignas(16) framed_rows {
  static constexpr row_layout layout = row_layout::none;

  frame_places frames;
  reader<Evaluator> from;
};

/// A signal that the link `Rows` can give. Its `data` is null if the kernel is to compute that link.
template <class Leaf, class Rows>
struct linked_leaf : Leaf {
  using rows = Rows;
};

/// An expression. Its `layout` is that of the latest transform before it.
template <class Earlier, class Evaluator>
struct alignas(16) mapped_rows {
  static constexpr row_layout layout = Earlier::layout;

  Earlier earlier;
  reader<Evaluator> from;
};

template <class Earlier, class T>
using same_rows = mapped_rows<Earlier, linked_leaf<plain_leaf<T>, Earlier>>;

template <row_layout Layout>
using row_number = std::conditional_t<Layout == row_layout::real, float, complex<float>>;

template <class Earlier, transform_kind Kind>
struct transformed_rows {
  static constexpr row_layout layout = layout_after(Kind);

  same_rows<Earlier, row_number<layout_before(Kind)>> from;
};

/// The values of each row that a chain's last expression keeps.
struct row_crop {
  unsigned first = 0;
  unsigned count = 0;

  [[nodiscard]] SLUICE_FN bool has(unsigned place) const { return place - first < count; }
};

template <class Rows>
struct row_source {
  Rows rows;
  unsigned points;
  row_crop crop;
};

enum class fold_direction : std::uint8_t { along_stream, over_bins, over_cropped_bins };

/// The places in a list of kernels for rows. That for folds also has `reduce_totals`.
enum row_kernel : unsigned { usual_rows, longest_rows };

/// Whether a reduction can join a kernel. One over the bins passes its values through the team's room.
constexpr bool folds_in_team(row_layout layout, bool over_bins, std::size_t value_bytes, std::size_t total_bytes) {
  return layout != row_layout::none && total_bytes <= block_fft_tuning::most_total_bytes &&
         (!over_bins || value_bytes * (layout == row_layout::real ? 2 : 1) <= sizeof(complex<float>));
}

}  // namespace sluice::detail
