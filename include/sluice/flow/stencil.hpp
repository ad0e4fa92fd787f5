#pragma once

// A function of each value's neighbours within its item. The values around a tile of the item, edges and all, are
// computed once into shared memory or the CPU's cache, so an expression before it fuses, and the function reads plain
// memory.

#include "sluice/detail/gather_kernels.hpp"
#include "sluice/detail/stencil_plan.hpp"

namespace sluice {
namespace detail {

template <class Evaluator, class T>
void fill_stencil_row(const reader<Evaluator>& from, const stencil_plan& plan, std::ptrdiff_t start, int first_output,
                      T* row) {
  const stencil_axis& along = plan.axes[2];
  const std::int64_t first = std::int64_t{first_output} - along.margin;
  const std::int64_t end = first + along.held.divisor();
  const std::int64_t inner_first = first < 0 ? 0 : first;
  const std::int64_t inner_end = end < along.size ? end : along.size;
  const auto beyond = [&](std::int64_t begin, std::int64_t stop) {
    for (std::int64_t index = begin; index < stop; ++index) {
      const int column = start < 0 ? -1 : along.resolve(index, plan.rule);
      row[index - first] = column < 0 ? zero_value<T>() : from[start + column];
    }
  };
  if (start < 0) return beyond(first, end);
  beyond(first, inner_first);
  from.copy(start + inner_first, inner_end - inner_first, row + (inner_first - first));
  beyond(inner_end, end < inner_end + along.after ? end : inner_end + along.after);
}

template <class Evaluator, class F, class Out>
void stencil_on_cpu(const call& arguments, const reader<Evaluator>& from, const stencil_plan& plan,
                    const stencil_reach& reach, const F& function, Out* out) {
  using T = typename Evaluator::value_type;
  const std::uint64_t items = from.chunk.items.get().count;
  const auto do_volume = [&](const stencil_plan::corner& first, int volume, T* tile) {
    for (int plane = 0; plane < static_cast<int>(plan.axes[0].held.divisor()); ++plane) {
      for (int row = 0; row < static_cast<int>(plan.axes[1].held.divisor()); ++row) {
        fill_stencil_row(from, plan, plan.held_row_start(first, volume, plane, row), first.index[2],
                         tile + plane * plan.axes[0].step + row * plan.axes[1].step);
      }
    }
    for (int plane = 0; plane < plan.outputs_along(first, 0); ++plane) {
      for (int row = 0; row < plan.outputs_along(first, 1); ++row) {
        const std::ptrdiff_t start =
            plan.row_start(first.volume + volume, first.index[0] + plane, first.index[1] + row);
        const T* const centre = tile + plan.centre(0, plane, row, 0);
        fill_values(arguments, out + start + first.index[2], plan.outputs_along(first, 2),
                    [function, reach, centre](int each, bool checks) {
                      return function(neighbours<T>(centre + each, reach, checks));
                    });
      }
    }
  };
  spread_over(arguments, plan.tiles(items), 4, [&](std::size_t begin, std::size_t end) {
    const auto room = unset_values<T>(plan.volume_step);
    for (std::size_t tile = begin; tile < end; ++tile) {
      const stencil_plan::corner first = plan.corner_of(tile);
      const std::uint64_t left = items * plan.volumes_per_item - first.volume;
      for (unsigned volume = 0; volume < plan.tile_volumes && volume < left; ++volume)
        do_volume(first, volume, room[0].values);
    }
  });
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
template <class Evaluator, class T>
__device__ void fill_stencil_tile(const reader<Evaluator>& from, const stencil_plan& plan,
                                  const stencil_plan::corner& first, std::int64_t volumes, T* tile) {
  constexpr int count = map_values<Evaluator>;
  const stencil_axis& along = plan.axes[2];
  for (std::uint32_t at = threadIdx.x; at * count < plan.tile_values; at += block_threads) {
    const std::uint32_t row = along.held.quotient(at);
    const std::uint32_t plane = plan.axes[1].held.quotient(row);
    const std::uint32_t volume = plan.axes[0].held.quotient(plane);
    if (first.volume + volume >= volumes) break;
    const std::ptrdiff_t start =
        plan.held_row_start(first, volume, plan.axes[0].held.remainder(plane), plan.axes[1].held.remainder(row));
    const std::int64_t column = std::int64_t{first.index[2]} - along.margin + along.held.remainder(at) * count;
    if (start >= 0 && column >= 0 && column + count <= along.size) {
      from.template load<count>(start + column).store(tile + at * count);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (int each = 0; each < count; ++each) {
        if (column + each < -along.before || column + each >= std::int64_t{along.size} + along.after) continue;
        const int own = start < 0 ? -1 : along.resolve(column + each, plan.rule);
        tile[at * count + each] = own < 0 ? zero_value<T>() : from[start + own];
      }
    }
  }
  __syncthreads();
}

/// A thread takes a strip: one column of each `Row`.
template <class Evaluator, class F, class Out, int... Row>
__global__ void __launch_bounds__(block_threads)
    stencil_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ stencil_plan plan,
                   const __grid_constant__ stencil_reach reach, const __grid_constant__ F function, Out* out,
                   end_flag flag, std::integer_sequence<int, Row...>) {
  using T = typename Evaluator::value_type;
  extern __shared__ uint4 shared_words[];
  T* const tile = reinterpret_cast<T*>(shared_words);
  const std::uint64_t items = from.chunk.items.get().count;
  const auto volumes = static_cast<std::int64_t>(items * plan.volumes_per_item);
  for (std::uint64_t index = blockIdx.x; index < plan.tiles(items); index += gridDim.x) {
    const stencil_plan::corner first = plan.corner_of(index);
    fill_stencil_tile(from, plan, first, volumes, tile);
    for (std::uint32_t at = threadIdx.x; at < plan.tile_strips; at += block_threads) {
      const std::uint32_t strip_row = plan.axes[2].outputs.quotient(at);
      const std::uint32_t planes = plan.strips_per_column.quotient(strip_row);
      const auto volume = static_cast<int>(plan.axes[0].outputs.quotient(planes));
      const auto plane = static_cast<int>(plan.axes[0].outputs.remainder(planes));
      const auto row = static_cast<int>(plan.strips_per_column.remainder(strip_row) * stencil_strip_rows);
      const auto column = static_cast<int>(plan.axes[2].outputs.remainder(at));
      if (first.volume + volume >= volumes || plane >= plan.outputs_along(first, 0) ||
          column >= plan.outputs_along(first, 2))
        continue;
      const int rows = plan.outputs_along(first, 1) - row;
      if (rows <= 0) continue;
      const T* const centre = tile + plan.centre(volume, plane, row, column);
      Out* const to = out + plan.row_start(first.volume + volume, first.index[0] + plane, first.index[1] + row) +
                      first.index[2] + column;
      const auto store = [&](int each, const Out& result) { to[each * plan.axes[2].size] = result; };
      if (rows >= stencil_strip_rows) {
        // No store lies between the calls, so the compiler can share what they read and work out for the same rows.
        store_results(store, function(neighbours<T>(centre, reach, false, Row))...);
      } else {
        SLUICE_DETAIL_KEEP_LOOP
        for (int each = 0; each < rows; ++each) store(each, function(neighbours<T>(centre, reach, false, each)));
      }
    }
    __syncthreads();
  }
  raise_flag(flag);
}
#endif

template <class F, class X>
auto make_stencil(const dims& sizes, const F& function, const X& values, sluice::edge rule) {
  using T = typename X::value_type;
  using Out = std::remove_cvref_t<std::invoke_result_t<const F&, neighbours<T>>>;
  const auto in = fuse_input(values);
  const port given = in.template port_of_type<T>();
  stage made{.name = "stencil",
             .outputs = {in.template port_of_type<Out>()},
             .launches = {.capturable = true, .takes_records = true},
             .settings = digest_of(function).add(sizes).add({static_cast<std::uint64_t>(rule)})};
  std::vector<operand> operands;
  const auto bind = in.add_to(made, operands);
  // It is made for any compiler, so that all refuse the same stencils.
  [[maybe_unused]] const stencil_plan for_gpu(sizes, given, rule,
                                              {map_values<evaluator_for<X>>, 128, 4096, 48U << 10U});
  const stencil_plan for_cpu(sizes, given, rule, {1, 1024, 1U << 15U, 256U << 10U});
  made.cpu = [=, reach = reach_of(for_cpu, sizes)](const call& arguments) {
    stencil_on_cpu(arguments, bind(arguments), for_cpu, reach, function, static_cast<Out*>(arguments.buffers.back()));
  };
#ifdef __CUDACC__
  made.cuda = [=, reach = reach_of(for_gpu, sizes)](const call& arguments) {
    const unsigned blocks = blocks_for(for_gpu.tiles(arguments.in.known.count), 1);
    stencil_kernel<<<blocks, block_threads, for_gpu.tile_values * sizeof(T), arguments.stream>>>(
        bind(arguments), for_gpu, reach, function, static_cast<Out*>(arguments.buffers.back()), arguments.flag,
        std::make_integer_sequence<int, stencil_strip_rows>());
  };
  made.launches.raises_flag = true;
#endif
  return signal<Out>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies `function(neighbours<T>)` to each value. `sizes` are those of the stencil along the last one, two or three
/// axes of the item.
template <class F, detail::signal_like X>
auto stencil(const dims& sizes, F function, const X& values, edge rule = edge::nearest) {
  constexpr bool fits = detail::gives_value<F, neighbours<typename X::value_type>>;
  static_assert(
      fits,
      "sluice: a stencil's function takes a sluice::neighbours<T> of the signal's type, as const, and gives a value");
  if constexpr (fits) {
    return detail::make_stencil(sizes, function, values, rule);
  } else {
    return detail::stand_in<detail::meant_result_t<F, X>>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
