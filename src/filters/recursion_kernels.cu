// A recursive pass on a GPU. A block is one warp, and each thread holds a tile's rows in registers.
#include "filters/recursion.hpp"

namespace sluice::detail {

#ifdef __CUDACC__
namespace {

constexpr unsigned warp_threads = 32;
constexpr int tile_rows = recursion::tile_rows;
constexpr int part_rows = 16;  // More doubles than these would not stay in registers.
/// With fewer columns, neighbouring threads would not fill a sector of memory, so tiles pass through shared memory.
constexpr std::size_t fewest_direct_columns = 8;
constexpr std::size_t staging_values = warp_threads * (tile_rows + 1);
constexpr unsigned most_shared_order = 128;

__host__ __device__ bool is_staged(const recursion& pass) { return pass.columns < fewest_direct_columns; }

/// A warp that stages takes whole segments.
__host__ __device__ unsigned threads_of_warp(const recursion& pass) {
  return is_staged(pass) ? warp_threads - warp_threads % static_cast<unsigned>(pass.columns) : warp_threads;
}

__host__ __device__ std::size_t shared_state_numbers(const recursion& pass) {
  return pass.order() <= most_shared_order ? pass.order() * warp_threads : 0;
}

extern __shared__ double recursion_memory[];

__device__ thread_state own_state(const recursion& pass, std::size_t thread) {
  return shared_state_numbers(pass) != 0 ? thread_state{recursion_memory + threadIdx.x, warp_threads}
                                         : pass.state_in(pass.states, thread);
}

__device__ int clamped(std::int64_t value, int most) {
  return value < 0 ? 0 : value > most ? most : static_cast<int>(value);
}

/// Hides a value from the compiler, which would otherwise keep all 32 addresses that follow from it in registers.
__device__ int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class T>
__device__ T* opaque(T* address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// With few columns, the tile of one segment is `columns` lines of 32 values, and a whole warp moves each line. As a
/// kernel's parameter, these places cost no instructions.
struct line_places {
  int in_array[warp_threads] = {};  ///< From the warp's first value, in the direction of the pass.
  int in_shared[warp_threads] = {};
  int farthest = 0;  ///< The start of the last line, counted forwards.

  /// The lines that are left over repeat the first.
  explicit line_places(const recursion& pass) {
    for (unsigned line = 0; is_staged(pass) && line < threads_of_warp(pass); ++line) {
      const std::size_t part = line % pass.columns;
      const auto first = static_cast<int>(((line - part) << pass.segment_bits) + part * tile_rows);
      in_array[line] = static_cast<int>(pass.direction) * first;
      // A row of padding after each segment gives each thread a bank of its own.
      in_shared[line] = static_cast<int>(line * tile_rows + line - part);
      farthest = first;
    }
  }
};

/// Moves the tiles of a warp that has few columns.
template <class T>
struct staged_tiles {
  const recursion& pass;
  const line_places& lines;
  std::int64_t first_row;
  std::int64_t end_row;
  int own_start;  ///< Where this thread's rows start in shared memory. It is negative if the thread has none.

  __device__ T* shared() const { return reinterpret_cast<T*>(recursion_memory + shared_state_numbers(pass)); }
  __device__ int columns() const { return static_cast<int>(pass.columns); }
  /// This thread's value in the first line.
  __device__ std::ptrdiff_t place_of(std::int64_t row) const {
    return pass.direction * (row * columns() + threadIdx.x);
  }
  __device__ int values_before(std::int64_t row, std::int64_t offset) const {
    return clamped((row - first_row - offset) * columns() - threadIdx.x, INT_MAX);
  }
  /// Calls `move(line)` for this thread's values from `begin` to `end`. Most tiles lie between the two whole.
  template <class Move>
  __device__ void for_lines(int begin, int end, const Move& move) const {
    if (begin == 0 && end > lines.farthest) {
#pragma unroll
      for (int line = 0; line < warp_threads; ++line) move(line);
      return;
    }
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) {
      if (const int at = ::abs(lines.in_array[line]); at >= begin && at < end) move(line);
    }
  }

  __device__ void load(std::int64_t offset, T (&values)[tile_rows]) const {
    const T* const from = opaque(static_cast<const T*>(pass.in) + place_of(first_row + offset));
    for_lines(0, values_before(end_row, offset), [&](int line) { values[line] = from[lines.in_array[line]]; });
    __syncwarp();
    T* const lane = shared() + opaque(static_cast<int>(threadIdx.x));
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) lane[lines.in_shared[line]] = values[line];
    __syncwarp();
    const T* const own = shared() + max(own_start, 0);
    const int step = opaque(columns());
#pragma unroll
    for (int row = 0; row < tile_rows; ++row) values[row] = own[row * step];
  }

  __device__ void store(std::int64_t offset, T (&values)[tile_rows]) const {
    __syncwarp();
    if (own_start >= 0) {
      T* const own = shared() + own_start;
      const int step = opaque(columns());
#pragma unroll
      for (int row = 0; row < tile_rows; ++row) own[row * step] = values[row];
    }
    __syncwarp();
    const T* const lane = shared() + opaque(static_cast<int>(threadIdx.x));
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) values[line] = lane[lines.in_shared[line]];
    T* const to = opaque(static_cast<T*>(pass.out) + place_of(first_row + offset - pass.skipped_rows));
    for_lines(values_before(pass.skipped_rows, offset), values_before(end_row, offset),
              [&](int line) { to[lines.in_array[line]] = values[line]; });
  }
};

/// Moves the tiles of a thread whose neighbours have the next columns.
template <class T>
struct direct_tiles {
  const recursion& pass;
  std::int64_t first_row;
  std::int64_t end_row;
  std::size_t column;

  __device__ std::ptrdiff_t place_of(std::int64_t row) const {
    return pass.direction * (row * static_cast<std::ptrdiff_t>(pass.columns) + static_cast<std::ptrdiff_t>(column));
  }

  __device__ void load(std::int64_t offset, T (&values)[tile_rows]) const {
    const T* from = static_cast<const T*>(pass.in) + place_of(first_row + offset);
    const std::ptrdiff_t step = opaque(static_cast<int>(pass.direction)) * static_cast<std::ptrdiff_t>(pass.columns);
    const int end = clamped(end_row - first_row - offset, tile_rows);
#pragma unroll
    for (int row = 0; row < tile_rows; ++row, from += step) values[row] = row < end ? *from : 0;
  }

  __device__ void store(std::int64_t offset, const T (&values)[tile_rows]) const {
    T* to = static_cast<T*>(pass.out) + place_of(first_row + offset - pass.skipped_rows);
    const std::ptrdiff_t step = opaque(static_cast<int>(pass.direction)) * static_cast<std::ptrdiff_t>(pass.columns);
    const int begin = clamped(pass.skipped_rows - first_row - offset, tile_rows);
    const int end = clamped(end_row - first_row - offset, tile_rows);
#pragma unroll
    for (int row = 0; row < tile_rows; ++row, to += step) {
      if (row >= begin && row < end) *to = values[row];
    }
  }
};

/// Filters the first `rows` of a tile, a part at a time. The part that the pass ends in leaves the state as it was.
template <class T>
__device__ void filter_tile(const recursion& pass, thread_state state, int rows, T (&values)[tile_rows]) {
#pragma unroll
  for (int start = 0; start < tile_rows; start += part_rows) {
    if (start >= rows) return;
    double part[part_rows];
#pragma unroll
    for (int row = 0; row < part_rows; ++row) part[row] = values[start + row];
    unsigned index = 0;
#pragma unroll 1
    do {
      const biquad section = pass.sections[index];
      double first = state[2 * index];
      double second = state[2 * index + 1];
#pragma unroll
      for (double& value : part) advance_section(section, value, first, second);
      if (start + part_rows > rows) continue;
      state[2 * index] = first;
      state[2 * index + 1] = second;
    } while (++index < pass.section_count);
#pragma unroll
    for (int row = 0; row < part_rows; ++row) values[start + row] = static_cast<T>(part[row]);
  }
}

/// Takes a state through the rows after the last whole part.
template <class T>
__device__ void finish_last_part(const recursion& pass, thread_state state, std::size_t column) {
  for (std::int64_t row = pass.rows / part_rows * part_rows; row < pass.rows; ++row) {
    double value = static_cast<const T*>(pass.in)[row * pass.columns + column];
#pragma unroll 1
    for (unsigned index = 0; index < pass.section_count; ++index) {
      advance_section(pass.sections[index], value, state[2 * index], state[2 * index + 1]);
    }
  }
}

template <class T, bool IsStaged>
__global__ void __launch_bounds__(warp_threads, 16)
    recursion_kernel(const __grid_constant__ recursion pass, const __grid_constant__ line_places lines,
                     bool finds_shares) {
  const std::size_t first_thread = std::size_t{blockIdx.x} * threads_of_warp(pass);
  const std::size_t thread = first_thread + threadIdx.x;
  const bool is_used = threadIdx.x < threads_of_warp(pass) && thread < pass.threads();
  const thread_state state = own_state(pass, thread);
  if (is_used) pass.begin<T>(finds_shares, thread, state);

  const std::int64_t end_row = pass.end_row(finds_shares);
  const std::int64_t warps_row = pass.first_row(first_thread / pass.columns);
  const std::int64_t own_row = is_used ? pass.first_row(thread / pass.columns) : end_row;
  const auto tiles = [&] {
    if constexpr (IsStaged) {
      const auto column = static_cast<int>(thread % pass.columns);
      const int own_start = (static_cast<int>(threadIdx.x) - column) * (tile_rows + 1) + column;
      return staged_tiles<T>{pass, lines, warps_row, end_row, is_used ? own_start : -1};
    } else {
      return direct_tiles<T>{pass, own_row, end_row, thread % pass.columns};
    }
  }();
  const std::int64_t end_offset = least_of(pass.segment_rows(), end_row - warps_row);
  for (std::int64_t offset = pass.first_offset(finds_shares); offset < end_offset; offset += tile_rows) {
    T values[tile_rows] = {};
    tiles.load(offset, values);
    filter_tile(pass, state, clamped(end_row - own_row - offset, tile_rows), values);
    if (!finds_shares) tiles.store(offset, values);
  }
  if (!is_used) return;
  if (!finds_shares && pass.steady == nullptr && thread + pass.columns >= pass.threads()) {
    finish_last_part<T>(pass, state, thread % pass.columns);
  }
  pass.end(finds_shares, thread, state);
}

__global__ void add_shares_kernel(const __grid_constant__ recursion pass) {
  const std::size_t thread = std::size_t{blockIdx.x} * warp_threads + threadIdx.x;
  if (thread >= pass.threads()) return;
  const thread_state sum = own_state(pass, thread);
  pass.add_shares(thread, sum);
  pass.copy(sum, pass.state_in(pass.summed_shares, thread));
}

__global__ void conclude_recursion_kernel(const __grid_constant__ recursion pass) {
  const std::size_t thread = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread < pass.threads()) pass.has_doubles ? pass.conclude<double>(thread) : pass.conclude<float>(thread);
}

unsigned blocks_of(const recursion& pass, std::size_t threads) {
  return static_cast<unsigned>(divide_up(pass.threads(), threads));
}

template <class T>
void launch_recursion(const recursion& pass, bool finds_shares, cuda_stream stream) {
  const std::size_t bytes =
      shared_state_numbers(pass) * sizeof(double) + (is_staged(pass) ? staging_values * sizeof(T) : 0);
  const auto kernel = is_staged(pass) ? recursion_kernel<T, true> : recursion_kernel<T, false>;
  kernel<<<blocks_of(pass, threads_of_warp(pass)), warp_threads, bytes, stream>>>(pass, line_places(pass),
                                                                                  finds_shares);
}

void find_shares_on_gpu(const recursion& pass, const call& arguments) {
  (pass.has_doubles ? launch_recursion<double> : launch_recursion<float>)(pass, true, arguments.stream);
}

void recur_on_gpu(recursion pass, const call& arguments) {
  for (; pass.needs_round(); pass.end_round()) {
    add_shares_kernel<<<blocks_of(pass, warp_threads), warp_threads, shared_state_numbers(pass) * sizeof(double),
                        arguments.stream>>>(pass);
  }
  (pass.has_doubles ? launch_recursion<double> : launch_recursion<float>)(pass, false, arguments.stream);
  if (pass.steady == nullptr) conclude_recursion_kernel<<<blocks_of(pass, 256), 256, 0, arguments.stream>>>(pass);
}

}  // namespace

recursion_code gpu_recursion() { return {find_shares_on_gpu, recur_on_gpu}; }
#else
recursion_code gpu_recursion() { return {}; }
#endif

}  // namespace sluice::detail
