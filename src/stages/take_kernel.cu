#include <algorithm>

#include "sluice/kernels/divider.hpp"
#include "sluice/kernels/tuning.hpp"
#include "stages/take.hpp"

namespace sluice::detail {

#ifdef __CUDACC__
namespace {

constexpr unsigned rows_per_thread = 8;
constexpr unsigned most_sources = 64;  ///< Of one launch.

/// Its sizes count words.
struct take_launch {
  take_chunk chunk;
  std::size_t rows_per_item;
  divider64 item_rows;  ///< The rows of a table, and those that share their indices.
  divider64 row_words;  ///< That this launch writes.
  divider32 place_words;
  std::size_t out_row_words;
  unsigned source_count;
  std::uint32_t ends[most_sources];  ///< The place after each source's last.
  take_source sources[most_sources];
};

/// A thread copies the same word of several rows, so it finds its source and a fixed index once.
template <class Word>
__global__ void __launch_bounds__(block_threads) take_kernel(const __grid_constant__ take_launch launch) {
  const take_chunk& chunk = launch.chunk;
  const std::size_t rows = chunk.items.get().count * launch.rows_per_item;
  const std::size_t stride = divide_up(rows, rows_per_thread);
  for (std::size_t thread = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
       thread < stride * launch.row_words.divisor(); thread += std::size_t{gridDim.x} * block_threads) {
    const std::size_t first_row = launch.row_words.quotient(thread);
    const std::uint32_t column = launch.row_words.remainder(thread);
    const std::uint32_t place = launch.place_words.quotient(column);
    // Loads past the end repeat the last row, since a branch round each would make it wait for the one before.
    const auto row = [&](unsigned each) { return least_of(first_row + each * stride, rows - 1); };

    unsigned which = 0;
    for (unsigned last = launch.source_count - 1; which < last;) {
      const unsigned middle = (which + last) / 2;
      place < launch.ends[middle] ? last = middle : which = middle + 1;
    }
    const take_source source = launch.sources[which];
    std::uint32_t from[rows_per_thread];
    from[0] = place - (launch.ends[which] - source.places);
    if (chunk.indices.values != nullptr) {
      chunk.indices.visit([&](const auto* indices) {
        if (!chunk.indices.vary) return void(from[0] = place_of(indices[place], source.places));
#pragma unroll
        for (unsigned each = 0; each < rows_per_thread; ++each) {
          from[each] = place_of(indices[launch.item_rows.quotient(row(each)) * chunk.places + place], source.places);
        }
      });
    }
    std::uint32_t highest = 0;
#pragma unroll
    for (unsigned each = 0; each < rows_per_thread; ++each) {
      if (!chunk.indices.vary) from[each] = from[0];
      highest = max(highest, from[each]);
    }
    if (highest >= source.places) {
#pragma unroll
      for (unsigned each = 0; each < rows_per_thread; ++each) {
        if (from[each] < source.places) continue;
        chunk.report_index(row(each) / launch.rows_per_item);
        from[each] = 0;
      }
    }

    const Word* const values = reinterpret_cast<const Word*>(source.values) + launch.place_words.remainder(column);
    Word loaded[rows_per_thread];
#pragma unroll
    for (unsigned each = 0; each < rows_per_thread; ++each) {
      const std::size_t own_row = source.is_table ? launch.item_rows.remainder(row(each)) : row(each);
      loaded[each] = values[(own_row * source.places + from[each]) * launch.place_words.divisor()];
    }
#pragma unroll
    for (unsigned each = 0; each < rows_per_thread; ++each) {
      const std::size_t own_row = first_row + each * stride;
      if (own_row < rows) reinterpret_cast<Word*>(chunk.out)[own_row * launch.out_row_words + column] = loaded[each];
    }
  }
}

void queue_take(const take_chunk& chunk, std::span<const take_source> sources, cuda_stream stream) {
  std::size_t all_bits = 16 | chunk.place_bytes | reinterpret_cast<std::uintptr_t>(chunk.out);
  for (const take_source& each : sources) all_bits |= reinterpret_cast<std::uintptr_t>(each.values);
  const std::size_t word = all_bits & -all_bits;
  const std::size_t place_words = chunk.place_bytes / word;
  const auto kernel = word == 1   ? take_kernel<std::uint8_t>
                      : word == 2 ? take_kernel<std::uint16_t>
                      : word == 4 ? take_kernel<std::uint32_t>
                      : word == 8 ? take_kernel<uint2>
                                  : take_kernel<uint4>;

  take_launch launch{chunk, chunk.item_rows,        divider64(chunk.item_rows),
                     {},    divider32(place_words), chunk.places * place_words};
  if (chunk.indices.vary && sources[0].is_table && chunk.item_rows == 1) {  // Each index is a row of its own.
    launch.rows_per_item = std::exchange(launch.chunk.places, 1);
    launch.out_row_words = place_words;
  }
  for (; !sources.empty(); sources = sources.subspan(launch.source_count)) {
    launch.source_count = static_cast<unsigned>(std::min<std::size_t>(sources.size(), most_sources));
    std::uint32_t end = 0;
    for (unsigned each = 0; each < launch.source_count; ++each) {
      launch.sources[each] = sources[each];
      launch.ends[each] = end += sources[each].places;
    }
    const std::size_t row_words = (chunk.indices.values != nullptr ? launch.chunk.places : end) * place_words;
    launch.row_words = divider64(row_words);
    const std::size_t threads = divide_up(chunk.items.known.count * launch.rows_per_item, rows_per_thread) * row_words;
    const auto blocks = std::clamp<std::size_t>(divide_up(threads, block_threads), 1, std::size_t{1} << 20U);
    kernel<<<static_cast<unsigned>(blocks), block_threads, 0, stream>>>(launch);
    launch.chunk.out += row_words * word;
  }
}

}  // namespace

void (*const take_on_gpu)(const take_chunk&, std::span<const take_source>, cuda_stream) = queue_take;
#else
void (*const take_on_gpu)(const take_chunk&, std::span<const take_source>, cuda_stream) = nullptr;
#endif

}  // namespace sluice::detail
