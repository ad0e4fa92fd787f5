// Overlap-save on a GPU, a batch of rows at a time. Each kernel has `blockIdx.y` for the row.
#include <algorithm>

#include "fft/cufft_plans.hpp"
#include "fft/overlap_save.hpp"
#include "fft/tuning.hpp"

namespace sluice::fft::detail {
namespace {

constexpr unsigned row_threads = 256;
/// Each thread has this many loads in flight.
constexpr unsigned thread_points = 4;

/// The points of a row between which its outliers lie. Both count so that `atomicMax` widens it, and zeros mean none.
struct outlier_range {
  unsigned first_from_end;
  unsigned end;
};

template <class T, class Tap>
struct batch {
  block_layout layout;
  const T* samples;
  const Tap* taps;
  filtered_t<T, Tap>* out;
  std::uint64_t chunk_position;
  extent outputs;
  std::uint64_t first_block;  ///< Of the chunk.
  std::size_t first_row;      ///< Counted from that block's first.
  std::size_t last_row;       ///< Of the chunk. It is repeated to fill a batch.
  complex<real_t<T>>* rows;
  outlier_range* outliers;  ///< For each row of the chunk.

  [[nodiscard]] __device__ std::size_t row() const { return min(first_row + blockIdx.y, last_row); }
  [[nodiscard]] __device__ std::uint64_t block() const { return first_block + row() / layout.columns; }
  [[nodiscard]] __device__ std::size_t column() const { return row() % layout.columns; }
  [[nodiscard]] __device__ auto* points() const { return rows + blockIdx.y * layout.points; }
  /// The sample of the row's first point.
  [[nodiscard]] __device__ const T* first_sample() const {
    return samples + (layout.first_point(block()) - chunk_position) * layout.columns + column();
  }
};

__device__ std::size_t point_of_thread(unsigned each) {
  return (std::size_t{blockIdx.x} * thread_points + each) * row_threads + threadIdx.x;
}

template <class T, class Tap>
__global__ void __launch_bounds__(row_threads) gather_kernel(batch<T, Tap> work) {
  constexpr unsigned stretches = is_complex<filtered_t<T, Tap>> ? 1 : 2;
  const block_layout& layout = work.layout;
  const T* const samples = work.first_sample();
  T values[thread_points][stretches];
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    const std::size_t point = min(point_of_thread(each), layout.points - 1);
    for (unsigned stretch = 0; stretch < stretches; ++stretch) {
      values[each][stretch] = samples[(point + stretch * layout.hop()) * layout.columns];
    }
  }
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    const std::size_t point = point_of_thread(each);
    if (point >= layout.points) return;
    for (T& value : values[each]) {
      if (!is_outlier(value)) continue;
      value = T{};
      atomicMax(&work.outliers[work.row()].first_from_end, static_cast<unsigned>(layout.points - point));
      atomicMax(&work.outliers[work.row()].end, static_cast<unsigned>(point + 1));
    }
    if constexpr (stretches == 2) {
      work.points()[point] = {values[each][0], values[each][1]};
    } else {
      work.points()[point] = values[each][0];
    }
  }
}

template <class Real>
__global__ void __launch_bounds__(row_threads)
    multiply_kernel(complex<Real>* rows, const complex<Real>* spectrum, std::size_t points) {
  complex<Real>* const row = rows + blockIdx.y * points;
  complex<Real> products[thread_points];
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    if (const std::size_t at = point_of_thread(each); at < points) products[each] = row[at] * spectrum[at];
  }
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    if (const std::size_t at = point_of_thread(each); at < points) row[at] = conj(products[each]);
  }
}

/// `blockIdx.z` is the stretch.
template <class T, class Tap>
__global__ void __launch_bounds__(row_threads) scatter_kernel(batch<T, Tap> work) {
  using Out = filtered_t<T, Tap>;
  const block_layout& layout = work.layout;
  const std::uint64_t first_item = work.block() * layout.block_items() + blockIdx.z * layout.hop();
  const extent outputs = layout.outputs_in(first_item, layout.hop(), work.outputs);
  const auto point_of = [&](std::size_t at) {
    return (outputs.position + at) * layout.decimation - first_item + layout.taps - 1;
  };
  const outlier_range outliers = work.outliers[work.row()];
  Out totals[thread_points];
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    const std::size_t at = point_of_thread(each);
    if (at < outputs.count) totals[each] = output_from<Out>(work.points()[point_of(at)], blockIdx.z);
  }
  Out* const out = work.out + (outputs.position - work.outputs.position) * layout.columns + work.column();
#pragma unroll
  for (unsigned each = 0; each < thread_points; ++each) {
    const std::size_t at = point_of_thread(each);
    if (at >= outputs.count) return;
    if (outliers.end != 0) {
      const std::size_t point = point_of(at);
      totals[each] =
          with_outliers(totals[each], work.first_sample() + blockIdx.z * layout.hop() * layout.columns, layout.columns,
                        work.taps, max(point + 1 - layout.taps, layout.points - outliers.first_from_end),
                        min(point + 1, std::size_t{outliers.end}), point);
    }
    out[at * layout.columns] = totals[each];
  }
}

template <class T, class Tap>
class gpu_convolution {
 public:
  explicit gpu_convolution(const block_layout& layout)
      : layout_(layout),
        planner_(std::make_shared<cufft_planner>(transform{kind::forward_complex, layout.points, sizeof(real_t<T>)})) {}

  /// The scratch memory holds a batch, cuFFT's work area, and at its end each row's outliers.
  [[nodiscard]] device_code code() const {
    return {*this, [*this](std::size_t items) { return planner_->plans(batch_rows(items)); },
            [*this](std::size_t items) {
              return batch_bytes(batch_rows(items)) + planner_->work_bytes(batch_rows(items)) +
                     chunk_rows(items) * sizeof(outlier_range);
            },
            load_cufft};
  }

  void operator()(const call& arguments) const {
    auto& plans = *static_cast<cufft_plans*>(arguments.resource);
    auto* const scratch = static_cast<std::byte*>(arguments.scratch);
    const extent outputs = arguments.out.known;
    const std::uint64_t first_block = layout_.block_of(outputs.position);
    const std::size_t rows = (layout_.block_of(outputs.end() - 1) + 1 - first_block) * layout_.columns;
    batch<T, Tap> work{.layout = layout_,
                       .samples = static_cast<const T*>(arguments.buffers[samples_operand]),
                       .taps = static_cast<const Tap*>(arguments.buffers[taps_operand]),
                       .out = static_cast<filtered_t<T, Tap>*>(arguments.buffers.back()),
                       .chunk_position = arguments.in.known.position,
                       .outputs = outputs,
                       .first_block = first_block,
                       .last_row = rows - 1,
                       .rows = reinterpret_cast<pair*>(scratch),
                       .outliers = reinterpret_cast<outlier_range*>(scratch + arguments.scratch_bytes) - rows};
    const auto* const spectrum = static_cast<const pair*>(arguments.buffers[layout_.spectrum_operand]);
    void* const work_area = scratch + batch_bytes(plans.most_rows());
    cudaStream_t stream = arguments.stream;
    check(cudaMemsetAsync(work.outliers, 0, rows * sizeof(outlier_range), stream), "clear scratch memory");
    for (; work.first_row < rows; work.first_row += plans.most_rows()) {
      const std::size_t used = std::min(rows - work.first_row, plans.most_rows());
      const std::size_t count = plans.padded_rows(used);
      const dim3 grid(blocks_for(layout_.points), count);
      const dim3 output_grid(blocks_for(layout_.hop() / layout_.decimation + 1), used, layout_.stretches);
      gather_kernel<<<grid, row_threads, 0, stream>>>(work);
      plans.execute(count, work.rows, work.rows, work_area, stream);
      multiply_kernel<<<grid, row_threads, 0, stream>>>(work.rows, spectrum, layout_.points);
      plans.execute(count, work.rows, work.rows, work_area, stream);
      scatter_kernel<<<output_grid, row_threads, 0, stream>>>(work);
    }
  }

 private:
  using pair = complex<real_t<T>>;

  static unsigned blocks_for(std::size_t points) { return (points - 1) / (row_threads * thread_points) + 1; }

  [[nodiscard]] std::size_t chunk_rows(std::size_t items) const {
    return (items / layout_.block_items() + 2) * layout_.columns;
  }
  /// An even share of a full chunk, so that its last batch needs little padding.
  [[nodiscard]] std::size_t batch_rows(std::size_t items) const {
    constexpr std::size_t tallest_grid = 65535;
    const std::size_t most = std::min(convolve_batch_bytes / batch_bytes(1) + 1, tallest_grid);
    const std::size_t batches = (chunk_rows(items) - 1) / most + 1;
    return (chunk_rows(items) - 1) / batches + 1;
  }
  [[nodiscard]] std::size_t batch_bytes(std::size_t rows) const {
    return aligned_bytes(rows * layout_.points * sizeof(pair));
  }

  block_layout layout_;
  std::shared_ptr<cufft_planner> planner_;
};

}  // namespace

device_code overlap_save_on_gpu(const filter_definition& filter, const block_layout& layout) {
  return code_for<gpu_convolution>(filter, layout);
}

}  // namespace sluice::fft::detail
