// Overlap-save in one kernel. A team loads a row, transforms it twice and stores its outputs.
#include <bit>

#include "fft/overlap_save.hpp"
#include "fft/tuning.hpp"
#include "sluice/detail/row_signal.hpp"

namespace sluice::fft::detail {
namespace {

using sluice::detail::point;

constexpr unsigned aligned_items = 32;

template <class T, class Tap>
struct chunk_rows {
  using Out = filtered_t<T, Tap>;
  static constexpr unsigned stretches = is_complex<Out> ? 1 : 2;

  const T* samples;
  const Tap* taps;
  const point* spectrum;
  Out* out;
  std::ptrdiff_t items;
  std::ptrdiff_t earliest;   ///< Zeros stand for the items before it.
  unsigned skew;             ///< Stretches start so many items early, so that they are aligned in a whole array.
  std::size_t first_output;  ///< The item that gives it.
  std::size_t rows;
  sluice::detail::divider64 columns;
  sluice::detail::divider64 decimation;
  unsigned points;
  unsigned history;
  unsigned overlap;  ///< The history, rounded up so that stretches stay aligned.

  [[nodiscard]] SLUICE_FN unsigned hop() const { return points - overlap; }
};

/// A row's points from `first` up to `end`.
struct point_range {
  unsigned first;
  unsigned end;

  [[nodiscard]] __device__ bool has(unsigned at) const { return at >= first && at < end; }
};

/// Calls `body(each, is_in_range, offset)` for a thread's points. In most rows the offsets differ by constants.
template <class Team, class Body>
__device__ __forceinline__ void for_points_in(const Team& team, point_range range, unsigned columns, const Body& body) {
  if (columns == 1 && range.end == team.points()) {
    const int lacking = static_cast<int>(range.first) - static_cast<int>(team.thread());
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) {
      const auto step = static_cast<int>(each * team.threads());
      body(each, step >= lacking, std::ptrdiff_t{team.thread()} + step);
    }
    return;
  }
#pragma unroll
  for (unsigned each = 0; each < 16; ++each) {
    const unsigned at = team.thread() + each * team.threads();
    body(each, range.has(at), std::ptrdiff_t{at} * columns);
  }
}

/// Of the team's threads together.
template <class Team>
__device__ point_range widest_range(const Team& team, point_range own) {
  auto* const all = static_cast<point_range*>(team.room());
  team.wait();
  if (team.thread() == 0) *all = own;
  team.wait();
  atomicMin(&all->first, own.first);
  atomicMax(&all->end, own.end);
  team.wait();
  return *all;
}

template <class T, class Tap, unsigned Points>
SLUICE_DETAIL_TRANSFORM_KERNEL(Points)
convolve_rows_kernel(const __grid_constant__ chunk_rows<T, Tap> work) {
  using Out = filtered_t<T, Tap>;
  constexpr unsigned stretches = chunk_rows<T, Tap>::stretches;
  const sluice::detail::transform_team<Points> team(Points);
  const unsigned columns = work.columns.divisor();
  const auto point_of = [&](unsigned each) { return team.thread() + each * team.threads(); };
  const auto point_at = [](std::ptrdiff_t item, std::ptrdiff_t start) {
    return static_cast<unsigned>(max(0L, min(item - start, std::ptrdiff_t{Points})));
  };
  team.for_own_rows(work.rows, [&](sluice::detail::team_row row) {
    const std::size_t block = columns == 1 ? row.index : work.columns.quotient(row.index);
    const auto column = static_cast<unsigned>(row.index - block * columns);
    // The item of each stretch's first point, and those of its points that are within the chunk or its history.
    std::ptrdiff_t starts[stretches];
    point_range known[stretches];
    T loaded[stretches][16];
#pragma unroll
    for (unsigned stretch = 0; stretch < stretches; ++stretch) {
      starts[stretch] = (block * stretches + stretch) * work.hop() - work.overlap - work.skew;
      known[stretch] = {max(work.overlap - work.history, point_at(work.earliest, starts[stretch])),
                        point_at(work.items, starts[stretch])};
      const T* const samples = work.samples + starts[stretch] * columns + column;
      for_points_in(team, known[stretch], columns, [&](unsigned each, bool is_known, std::ptrdiff_t offset) {
        loaded[stretch][each] = is_known ? samples[offset] : T{};
      });
    }

    if (columns == 1 && row.to_next != 0) {
      const std::ptrdiff_t next = starts[0] + row.to_next * stretches * work.hop() + work.overlap;
      team.prefetch(work.samples + next, min(std::ptrdiff_t{stretches * work.hop()}, work.items - next));
    }

    bool has_outliers = false;
#pragma unroll
    for (unsigned each = 0; each < 16 * stretches; ++each) has_outliers |= is_outlier(loaded[each / 16][each % 16]);
    point_range outliers{Points, 0};
    if (team.any(has_outliers)) {
#pragma unroll
      for (unsigned each = 0; each < 16 * stretches; ++each) {
        if (!is_outlier(loaded[each / 16][each % 16])) continue;
        loaded[each / 16][each % 16] = T{};
        outliers = {min(outliers.first, point_of(each % 16)), max(outliers.end, point_of(each % 16) + 1)};
      }
      outliers = widest_range(team, outliers);
    }

    point values[16];
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) {
      if constexpr (stretches == 2) {
        values[each] = {loaded[0][each], loaded[1][each]};
      } else {
        values[each] = loaded[0][each];
      }
    }
    team.transform(values);
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) {
      values[each] =
          conj(sluice::detail::product_of(values[each], (work.spectrum + team.thread())[each * team.threads()]));
    }
    team.transform(values);

#pragma unroll
    for (unsigned stretch = 0; stretch < stretches; ++stretch) {
      const point_range given{max(work.overlap, point_at(0, starts[stretch])), known[stretch].end};
      if (outliers.end == 0 && work.decimation.divisor() == 1) {
        Out* const out = work.out + starts[stretch] * columns + column;
        for_points_in(team, given, columns, [&](unsigned each, bool is_given, std::ptrdiff_t offset) {
          if (is_given) out[offset] = output_from<Out>(values[each], stretch);
        });
        continue;
      }
      // The rest takes a loop, so each thread first puts its values where it can index them.
      auto* const own = static_cast<point*>(team.room());
      team.wait();
#pragma unroll
      for (unsigned each = 0; each < 16; ++each) own[point_of(each)] = values[each];
#pragma unroll 1
      for (unsigned at = team.thread(); at < given.end; at += team.threads()) {
        const std::ptrdiff_t item = starts[stretch] + at - static_cast<std::ptrdiff_t>(work.first_output);
        if (at < given.first || item < 0 || work.decimation.remainder(item) != 0) continue;
        Out total = output_from<Out>(own[at], stretch);
        if (outliers.end != 0) {
          total = with_outliers(total, work.samples + starts[stretch] * columns + column, columns, work.taps,
                                max(at - work.history, max(outliers.first, known[stretch].first)),
                                min(at + 1, outliers.end), at);
        }
        work.out[work.decimation.quotient(item) * columns + column] = total;
      }
    }
  });
}

/// Each length has a kernel of its own, in which the offsets of loads and stores are constants.
constexpr unsigned kernel_for(std::size_t points) { return std::countr_zero(points / shortest_fused_block); }
constexpr unsigned all_lengths = (2U << kernel_for(sluice::detail::block_fft_tuning::most_points)) - 1;

template <class T, class Tap>
struct convolve_rows_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    return &convolve_rows_kernel<T, Tap, (shortest_fused_block << Which)>;
  }
};

template <class T, class Tap>
class block_convolution {
 public:
  explicit block_convolution(const block_layout& layout) : layout_(layout) {}

  [[nodiscard]] device_code code() const {
    if constexpr (std::is_same_v<real_t<T>, float>) {
      return {[layout = layout_, kernels = SLUICE_DETAIL_KERNELS(all_lengths, convolve_rows_kernels<T, Tap>)](
                  const call& arguments) { launch(layout, *kernels, arguments); }};
    } else {
      return {};
    }
  }

 private:
  static void launch(const block_layout& layout, const sluice::detail::kernel_set& kernels, const call& arguments) {
    using namespace sluice::detail;
    const extent items = arguments.in.known;
    chunk_rows<T, Tap> work{
        .samples = static_cast<const T*>(arguments.buffers[samples_operand]),
        .taps = static_cast<const Tap*>(arguments.buffers[taps_operand]),
        .spectrum = static_cast<const point*>(arguments.buffers[layout.spectrum_operand]),
        .out = static_cast<filtered_t<T, Tap>*>(arguments.buffers.back()),
        .items = static_cast<std::ptrdiff_t>(items.count),
        .earliest =
            -static_cast<std::ptrdiff_t>(std::min(layout.taps - 1, layout.has_edge ? SIZE_MAX : items.position)),
        .skew = static_cast<unsigned>(items.position % aligned_items),
        .first_output = arguments.out.known.position * layout.decimation - items.position,
        .columns = divider64(layout.columns),
        .decimation = divider64(layout.decimation),
        .points = static_cast<unsigned>(layout.points),
        .history = static_cast<unsigned>(layout.taps - 1),
        .overlap = static_cast<unsigned>(divide_up(layout.taps - 1, aligned_items) * aligned_items)};
    work.rows = divide_up(items.count + work.skew, std::size_t{work.stretches} * work.hop()) * layout.columns;
    const transform_block block{work.points};
    kernels.launch(arguments, kernel_for(layout.points),
                   {block.blocks_for(work.rows, arguments.gpu.multiprocessors), block.threads(), block.shared_bytes()},
                   {&work});
  }

  block_layout layout_;
};

}  // namespace

device_code block_convolution_on_gpu(const filter_definition& filter, const block_layout& layout) {
  return code_for<block_convolution>(filter, layout);
}

}  // namespace sluice::fft::detail
