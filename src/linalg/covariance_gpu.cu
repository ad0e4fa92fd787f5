#include <algorithm>

#include "linalg/moments.hpp"

namespace sluice::detail {
namespace {

constexpr unsigned block_threads = 256;
constexpr std::size_t centring_threads = std::size_t{1} << 18U;
constexpr unsigned centring_batch = 4;
/// The products of few columns would leave the GPU idle, so a chunk is cut into parts, whose products are then added.
constexpr std::size_t most_parts = 2048;
constexpr std::size_t least_part_rows = 512;
constexpr std::size_t most_part_products = std::size_t{1} << 21U;

/// How a chunk is cut, and where its pieces lie in the scratch memory. No size shrinks as the items grow.
struct covariance_layout {
  std::size_t columns;
  std::size_t parts;
  std::size_t part_rows;
  std::size_t lanes;  ///< So many threads share a column.
  std::size_t end = cublas_workspace_bytes;
  std::size_t own, ones, lane_sums, sums, part_products, centred;

  covariance_layout(std::size_t items, std::size_t its_columns)
      : columns(its_columns),
        parts(std::clamp<std::size_t>(std::min(items / least_part_rows, most_part_products / (columns * columns)), 1,
                                      most_parts)),
        part_rows(std::max<std::size_t>(divide_up(items, parts), 1)),
        lanes(std::max(parts, std::min(divide_up(items, centring_batch), divide_up(centring_threads, columns)))),
        own(take(moments::bytes(columns) / sizeof(double))),
        ones(take(lanes)),
        lane_sums(take(lanes * columns)),
        sums(take(columns)),
        part_products(take(parts > 1 ? parts * columns * columns : 0)),
        centred(take((items + parts) * columns)) {}

  std::size_t take(std::size_t doubles) { return std::exchange(end, end + divide_up(doubles, 32) * 256); }
};

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(std::size_t count, const __grid_constant__ Body body) {
  if (const std::size_t at = std::size_t{blockIdx.x} * block_threads + threadIdx.x; at < count) body(at);
}

template <class Body>
void for_each(const call& arguments, std::size_t count, const Body& body) {
  for_each_kernel<<<static_cast<unsigned>(divide_up(count, block_threads)), block_threads, 0, arguments.stream>>>(count,
                                                                                                                  body);
}

/// Rows that are absent, or that lie past the chunk's end, become zeros.
template <class Real>
void queue_moments(const covariance_layout& layout, const call& arguments) {
  auto* const scratch = static_cast<std::byte*>(arguments.scratch);
  const auto doubles = [&](std::size_t offset) { return reinterpret_cast<double*>(scratch + offset); };
  const auto* const values = static_cast<const Real*>(arguments.buffers[0]);
  const present_items present(arguments);
  const extent_ref in = arguments.in;
  const std::uint8_t* const absent = arguments.absent;
  const std::size_t columns = layout.columns;
  const std::size_t lanes = layout.lanes;
  const std::size_t rows = layout.parts * layout.part_rows;
  double* const centred = doubles(layout.centred);
  double* const lane_sums = doubles(layout.lane_sums);
  double* const ones = doubles(layout.ones);
  for_each(arguments, lanes * columns, [=] __device__(std::size_t thread) {
    const std::size_t items = in.get().count;
    const std::size_t column = thread % columns;
    const double origin = present.first < items ? values[present.first * columns + column] : 0;
    double sum = 0;
    for (std::size_t first = thread / columns; first < rows; first += centring_batch * lanes) {
      Real loaded[centring_batch];
#pragma unroll
      for (unsigned each = 0; each < centring_batch; ++each) {
        const std::size_t row = first + each * lanes;
        loaded[each] = row < items ? values[row * columns + column] : 0;
      }
#pragma unroll
      for (unsigned each = 0; each < centring_batch; ++each) {
        const std::size_t row = first + each * lanes;
        const double value = row < items && (absent == nullptr || absent[row] == 0) ? loaded[each] - origin : 0;
        if (row < rows) centred[row * columns + column] = value;
        sum += value;
      }
    }
    lane_sums[thread] = sum;
    if (thread < lanes) ones[thread] = 1;
  });

  const moments own(scratch + layout.own, columns);
  const auto add_rows = [&](std::size_t from, std::size_t count, std::size_t length, void* to) {
    multiply_on_gpu(arguments, {element_type::f64,
                                1,
                                length,
                                count,
                                {scratch + layout.ones, count},
                                {scratch + from, length},
                                static_cast<std::byte*>(to),
                                length});
  };
  const std::size_t part_values = layout.part_rows * columns;
  multiply_on_gpu(arguments,
                  {element_type::f64,
                   columns,
                   columns,
                   layout.part_rows,
                   {scratch + layout.centred, columns, true},
                   {scratch + layout.centred, columns},
                   layout.parts > 1 ? scratch + layout.part_products : reinterpret_cast<std::byte*>(own.products),
                   columns},
                  {layout.parts, part_values, part_values, columns * columns});
  if (layout.parts > 1) add_rows(layout.part_products, layout.parts, columns * columns, own.products);
  double* const sums = doubles(layout.sums);
  add_rows(layout.lane_sums, lanes, columns, sums);
  for_each(arguments, columns, [=] __device__(std::size_t column) {
    const auto count = static_cast<double>(in.get().count - present.absent);
    own.means[column] =
        count == 0 ? column_mean{} : column_mean{count, values[present.first * columns + column], sums[column] / count};
  });
}

void queue_merge(const covariance_form& form, const moments& own, const call& arguments) {
  const moments all(arguments.state, form.columns);
  for_each(arguments, form.columns * form.columns, [=] __device__(std::size_t at) {
    const std::size_t row = at / all.columns;
    if (row <= at % all.columns) all.merge_product(own, true, row, at % all.columns);
  });
  for_each(arguments, form.columns, [=] __device__(std::size_t column) { all.merge_mean(own, column); });
  if (arguments.out.known.count == 0) return;
  auto* const out = static_cast<double*>(arguments.buffers.back());
  for_each(arguments, form.variables() * form.variables(),
           [=] __device__(std::size_t at) { all.finish(form, at, out); });
}

}  // namespace

std::size_t covariance_gpu_bytes(std::size_t items, std::size_t columns) {
  return covariance_layout(items, columns).end;
}

entry covariance_on_gpu(const covariance_form& form) {
  return [form](const call& arguments) {
    const covariance_layout layout(arguments.in.known.count, form.columns);
    if (arguments.phase == 1) {
      return queue_merge(form, {static_cast<std::byte*>(arguments.scratch) + layout.own, form.columns}, arguments);
    }
    form.has_floats ? queue_moments<float>(layout, arguments) : queue_moments<double>(layout, arguments);
  };
}

}  // namespace sluice::detail
