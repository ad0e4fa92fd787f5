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

/// Moves the tiles of a warp that has few columns. The tile of one segment is `columns` lines of 32 values, and
/// each line is one access of the whole warp.
template <class T>
class staged_tiles {
 public:
  __device__ staged_tiles(const recursion& pass, std::int64_t first_row, std::int64_t end_row)
      : pass_(pass),
        first_row_(first_row),
        end_row_(end_row),
        columns_(static_cast<int>(pass.columns)),
        lines_(reinterpret_cast<T*>(recursion_memory + shared_state_numbers(pass))) {
    const bool is_used = threadIdx.x < threads_of_warp(pass);
    const int lane = is_used ? static_cast<int>(threadIdx.x) : 0;
    column_ = lane % columns_;
    own_lines_ = lines_ + (lane - column_) * (tile_rows + 1);
    line_offset_ = is_used ? ((lane - column_) << pass.segment_bits) + column_ * tile_rows : far;
  }

  __device__ void load(std::int64_t offset, T (&values)[tile_rows]) const {
    const T* const from = opaque(static_cast<const T*>(pass_.in) + pass_.direction * (first_row_ + offset) * columns_);
    const int end = values_before(end_row_, offset);
    const auto direction = static_cast<int>(pass_.direction);
    const int columns = opaque(columns_);
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) {
      const int at = place_in(line);
      values[line] = at < end ? from[direction * at] : 0;
    }
    __syncwarp();
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) lines_[line * (tile_rows + 1) + threadIdx.x] = values[line];
    __syncwarp();
#pragma unroll
    for (int row = 0; row < tile_rows; ++row) values[row] = own(row * columns);
  }

  __device__ void store(std::int64_t offset, const T (&values)[tile_rows]) const {
    __syncwarp();
    if (line_offset_ != far) {
      const int columns = opaque(columns_);
#pragma unroll
      for (int row = 0; row < tile_rows; ++row) own(row * columns) = values[row];
    }
    __syncwarp();
    T* const to =
        opaque(static_cast<T*>(pass_.out) + pass_.direction * (first_row_ + offset - pass_.skipped_rows) * columns_);
    const int begin = values_before(pass_.skipped_rows, offset);
    const int end = values_before(end_row_, offset);
    const auto direction = static_cast<int>(pass_.direction);
#pragma unroll
    for (int line = 0; line < warp_threads; ++line) {
      const int at = place_in(line);
      const T value = lines_[line * (tile_rows + 1) + threadIdx.x];
      if (at >= begin && at < end) to[direction * at] = value;
    }
  }

 private:
  static constexpr int far = 1 << 30;

  __device__ int place_in(int line) const {
    return __shfl_sync(~0U, line_offset_, line) + static_cast<int>(threadIdx.x);
  }
  __device__ int values_before(std::int64_t row, std::int64_t offset) const {
    return clamped((row - first_row_ - offset) * columns_, far);
  }
  __device__ T& own(int row_start) const {
    const auto at = static_cast<unsigned>(row_start + column_);
    return own_lines_[at + at / tile_rows];
  }

  const recursion& pass_;
  std::int64_t first_row_;
  std::int64_t end_row_;
  int columns_;
  T* lines_;
  T* own_lines_;
  int column_;
  int line_offset_;  // Of the line that has this thread's number, from the warp's first value.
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
    recursion_kernel(const __grid_constant__ recursion pass, bool finds_shares) {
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
      return staged_tiles<T>(pass, warps_row, end_row);
    } else {
      return direct_tiles<T>{pass, own_row, end_row, thread % pass.columns};
    }
  }();
  const std::int64_t end_offset = least_of(pass.segment_rows(), end_row - warps_row);
  for (std::int64_t offset = pass.first_offset(finds_shares); offset < end_offset; offset += tile_rows) {
    T values[tile_rows];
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
  kernel<<<blocks_of(pass, threads_of_warp(pass)), warp_threads, bytes, stream>>>(pass, finds_shares);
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
