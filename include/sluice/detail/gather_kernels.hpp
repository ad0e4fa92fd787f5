#pragma once

// The code of a gather on each device. A Body has `Out operator()(gather_index, item, first, pitch, checks)`, where
// `first` points to that item of the first operand, and `bind(buffers)` for its other operands.

#include <memory>

#include "sluice/detail/gather_plan.hpp"
#include "sluice/flow/expression.hpp"

namespace sluice::detail {

/// Calls `loop(checks)` with a constant.
template <class Loop>
void checked_or_vectorised(const call& arguments, const Loop& loop) {
  if (arguments.checks_reads) return loop(std::true_type());
  vectorised([&] { loop(std::false_type()); });
}

/// Room for values of any type, which start unset.
template <class T>
std::unique_ptr<pack<T, 1>[]> unset_values(std::size_t count) {
  return std::unique_ptr<pack<T, 1>[]>(new pack<T, 1>[count]);
}

/// Calls `work(begin, end, values, item)` on all of a chunk's outputs, where `values` points to that item of the first
/// operand, and the others that those outputs read lie around it.
template <class Evaluator, class Work>
void for_each_tile_on_cpu(const call& arguments, const gather_chunk& chunk, const reader<Evaluator>& from,
                          const Work& work) {
  using T = typename Evaluator::value_type;
  const gather_plan& plan = chunk.plan;
  const std::size_t outputs = chunk.out.get().count;
  const std::size_t by_values = 1 + (1U << 14U) / plan.out_width.divisor();
  if constexpr (reader<Evaluator>::stored) {
    spread_over(arguments, outputs, by_values,
                [&](std::size_t begin, std::size_t end) { work(begin, end, from.data(), 0); });
  } else {
    spread_over(arguments, outputs, plan.most_tile_items, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t item = chunk.item_of(begin) + plan.range.first;
      const std::ptrdiff_t first = item * from.width();
      const std::ptrdiff_t last = (chunk.item_of(end - 1) + plan.range.last + 1) * from.width();
      const auto room = unset_values<T>(last - first);
      T* const tile = room[0].values;
      from.copy_or_zero(first, last - first, tile);
      work(begin, end, tile, item);
    });
  }
}

/// For outputs of one value that start a fixed number of items apart.
template <class Out, class T, class Body>
void gather_along_outputs(const gather_chunk& chunk, const Body body, bool checks, std::int64_t begin, std::int64_t end,
                          const T* values, std::int64_t first_item, Out* __restrict out) {
  const int pitch = chunk.plan.in_axes.values[0];
  const std::int64_t start = chunk.item_of(begin);
  const auto hop = static_cast<std::int64_t>(chunk.plan.rate.in);
  gather_index index = chunk.index_of(begin, start, 0);
  for (std::int64_t each = 0; each < end - begin; ++each, ++index.position) {
    const std::int64_t item = start + each * hop;
    out[begin + each] = body(index, item, values + (item - first_item) * pitch, pitch, checks);
  }
}

/// One row along the output's last axis. The loop vectorises only if the compiler knows which axis that is, so the
/// usual ones are given as `Axis`, and the others as `dims::most`.
template <unsigned Axis, class Out, class T, class Body>
void gather_row(const Body body, bool checks, const gather_index start, unsigned last_axis, int length,
                std::int64_t item, const T* values, int pitch, Out* __restrict row) {
  for (int each = 0; each < length; ++each) {
    gather_index index = start;
    index.column += each;
    for (unsigned axis = 0; axis < dims::most; ++axis) {
      if (axis == (Axis < dims::most ? Axis : last_axis)) index.coordinates[axis] = each;
    }
    row[each] = body(index, item, values, pitch, checks);
  }
}

template <class Out, class T, class Body>
void gather_on_cpu(const call& arguments, const gather_chunk& chunk, const Body& body, std::int64_t begin,
                   std::int64_t end, const T* values, std::int64_t first_item, Out* out) {
  const gather_plan& plan = chunk.plan;
  const int pitch = plan.in_axes.values[0];
  const std::uint32_t width = plan.out_width.divisor();
  const unsigned last_axis = plan.out_rank == 0 ? 0 : plan.out_rank - 1;
  const auto length = static_cast<int>(plan.out_sizes[last_axis].divisor());
  const auto by_rows = [&]<unsigned Axis>(std::integral_constant<unsigned, Axis>, bool checks) {
    for (std::int64_t output = begin; output < end; ++output) {
      const std::int64_t item = chunk.item_of(output);
      for (std::uint32_t column = 0; column < width; column += length) {
        gather_row<Axis>(body, checks, chunk.index_of(output, item, column), last_axis, length, item,
                         values + (item - first_item) * pitch, pitch, out + output * width + column);
      }
    }
  };
  if (arguments.checks_reads || last_axis > 2) {
    return by_rows(std::integral_constant<unsigned, dims::most>(), arguments.checks_reads);
  }
  vectorised([&] {
    if (width == 1 && plan.rate.out == 1 && !plan.shortens) {
      gather_along_outputs(chunk, body, false, begin, end, values, first_item, out);
    } else if (last_axis == 0) {
      by_rows(std::integral_constant<unsigned, 0>(), false);
    } else if (last_axis == 1) {
      by_rows(std::integral_constant<unsigned, 1>(), false);
    } else {
      by_rows(std::integral_constant<unsigned, 2>(), false);
    }
  });
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
/// The block computes `items` items from `first_item` on. Returns where the first one lies, once all are there.
template <class Evaluator, class T>
__device__ const T* fill_tile(const reader<Evaluator>& from, const gather_plan& plan, std::int64_t first_item,
                              int items, T* room) {
  constexpr int count = map_values<Evaluator>;
  const std::ptrdiff_t first = first_item * from.width();
  const int size = items * static_cast<int>(from.width());
  const int padding = static_cast<int>(plan.pitch - from.width());
  const auto slot = [&](int at) { return at + padding * static_cast<int>(plan.in_width.quotient(at)); };
  const std::ptrdiff_t stream_begin = from.stream_begin();
  const std::ptrdiff_t stream_end = from.stream_end();
  // Packs are aligned in the chunk, and in the tile as well.
  const int early = static_cast<int>(first & (count - 1));
  T* const tile = room + early;
  for (int at = static_cast<int>(threadIdx.x) * count - early; at < size; at += block_threads * count) {
    if (at >= 0 && at + count <= size && first + at >= stream_begin && first + at + count <= stream_end) {
      const auto values = from.template load<count>(first + at);
      if (padding == 0) {
        values.store(tile + at);
      } else {
        SLUICE_UNROLL
        for (int each = 0; each < count; ++each) tile[slot(at + each)] = values[each];
      }
    } else {
      SLUICE_KEEP_LOOP
      for (int each = at < 0 ? 0 : at; each < at + count && each < size; ++each) {
        tile[slot(each)] = from.or_zero(first + each);
      }
    }
  }
  __syncthreads();
  return tile;
}

/// The blocks of one row of the grid share a tile's outputs.
template <unsigned Items, class Evaluator, class Body, class Out>
__global__ void __launch_bounds__(block_threads)
    tiled_gather_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ gather_chunk chunk,
                        const __grid_constant__ Body body, unsigned tile_items, Out* out, end_flag flag) {
  using T = typename Evaluator::value_type;
  extern __shared__ uint4 shared_words[];
  const gather_plan& plan = chunk.plan;
  const std::uint32_t width = plan.out_columns.divisor();
  const auto pitch = static_cast<int>(plan.pitch);
  const auto outputs = static_cast<std::int64_t>(chunk.out.get().count);
  for (std::int64_t begin = std::int64_t{blockIdx.x} * tile_items; begin < outputs;
       begin += std::int64_t{gridDim.x} * tile_items) {
    const auto count = static_cast<std::uint32_t>(outputs - begin < tile_items ? outputs - begin : tile_items);
    const std::int64_t first_item = chunk.item_of(begin) + plan.range.first;
    const auto items = static_cast<int>(chunk.item_of(begin + count - 1) + plan.range.last + 1 - first_item);
    const T* const tile = fill_tile(from, plan, first_item, items, reinterpret_cast<T*>(shared_words));
    const std::uint32_t rows = (count + Items - 1) / Items;
    for (std::uint32_t at = blockIdx.y * block_threads + threadIdx.x; at < rows * width;
         at += gridDim.y * block_threads) {
      const std::uint32_t row = plan.out_columns.quotient(at);
      const std::uint32_t column = at - row * width;
      pack<Out, Items> results;
      SLUICE_UNROLL
      for (unsigned each = 0; each < Items; ++each) {
        // Past the tile's end it computes the last output again, since a branch would keep the calls apart.
        const std::int64_t output = begin + (row + each * rows < count ? row + each * rows : count - 1);
        const std::int64_t item = chunk.item_of(output);
        results[each] = body(chunk.index_of(output, item, column), item,
                             tile + static_cast<int>(item - first_item) * pitch, pitch, false);
      }
      SLUICE_UNROLL
      for (unsigned each = 0; each < Items; ++each) {
        if (row + each * rows < count) out[(begin + row + each * rows) * width + column] = results[each];
      }
    }
    __syncthreads();
  }
  raise_flag(flag);
}

template <class T, class Body, class Out>
__global__ void __launch_bounds__(block_threads)
    gather_kernel(const T* __restrict__ values, const __grid_constant__ gather_chunk chunk,
                  const __grid_constant__ Body body, Out* __restrict__ out, end_flag flag) {
  const divider64& width = chunk.plan.out_width;
  const int pitch = chunk.plan.in_axes.values[0];
  const std::uint64_t size = chunk.out.get().count * width.divisor();
  for (std::uint64_t at = blockIdx.x * block_threads + threadIdx.x; at < size; at += gridDim.x * block_threads) {
    const auto output = static_cast<std::int64_t>(width.quotient(at));
    const std::int64_t item = chunk.item_of(output);
    out[at] = body(chunk.index_of(output, item, width.remainder(at)), item, values + item * pitch, pitch, false);
  }
  raise_flag(flag);
}

template <unsigned Items, class Evaluator, class Body, class Out>
void gather_on_gpu(const call& arguments, const gather_chunk& chunk, const reader<Evaluator>& from, const Body& body,
                   Out* out) {
  const std::size_t outputs = chunk.out.known.count;
  if constexpr (reader<Evaluator>::stored) {
    if (chunk.plan.most_tile_items == 0) {
      const unsigned blocks = blocks_for(outputs * chunk.plan.out_width.divisor(), block_threads);
      gather_kernel<<<blocks, block_threads, 0, arguments.stream>>>(from.data(), chunk, body, out, arguments.flag);
      return;
    }
  }
  const gather_plan::launch cut = chunk.plan.launch_for(outputs);
  tiled_gather_kernel<Items>
      <<<dim3(cut.tiles, cut.blocks_per_tile), block_threads, cut.shared_bytes, arguments.stream>>>(
          from, chunk, body, cut.tile_items, out, arguments.flag);
}
#endif

/// Connects a stage that has its output, its rate and its reach. Its first operand becomes a kernel of its own unless
/// tiles pay. `Body` also has `items_per_thread`, `rows`, and `on_cpu`, which does a tile's outputs.
template <class Out, class Body, signal_like X>
signal<Out> connect_gather(stage made, const X& values, const std::vector<operand>& others, const Body& body) {
  using T = typename X::value_type;
  const auto in = fuse_input_across_chunks(values);
  const gather_plan plan(made, in.template port_of_type<T>(), made.outputs[0].dims, Body::rows);
  if constexpr (!decltype(in.unbound)::stored) {
    if (plan.most_tile_items == 0) return connect_gather<Out>(std::move(made), signal<T>(values), others, body);
  }
  std::vector<operand> operands;
  const auto bind = in.add_to(made, operands);
  const auto bind_body = [body, skipped = operands.size()](const call& arguments) {
    Body bound = body;
    bound.bind(arguments.buffers.data() + skipped);
    return bound;
  };
  operands.insert(operands.end(), others.begin(), others.end());
  made.cpu = [=](const call& arguments) {
    const gather_chunk chunk(plan, arguments);
    const Body bound = bind_body(arguments);
    auto* const out = static_cast<Out*>(arguments.buffers.back());
    for_each_tile_on_cpu(arguments, chunk, bind(arguments),
                         [&](std::int64_t begin, std::int64_t end, const T* tile, std::int64_t item) {
                           bound.on_cpu(arguments, chunk, begin, end, tile, item, out);
                         });
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    gather_on_gpu<Body::items_per_thread>(arguments, {plan, arguments}, bind(arguments), bind_body(arguments),
                                          static_cast<Out*>(arguments.buffers.back()));
  };
  made.launches.raises_flag = true;
#endif
  return signal<Out>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
