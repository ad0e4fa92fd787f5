#pragma once

// A thread, a warp or a block takes each output, as its values are few or many. Long windows that slide share
// one sort among many outputs.

#include "sluice/kernels/quantile_plan.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/warp.cuh"

namespace sluice::detail {

/// The keys of one output.
template <class Evaluator>
class window_keys {
 public:
  using value_type = typename Evaluator::value_type;
  using key = rank_key<value_type>;

  __device__ window_keys(const reader<Evaluator>& from, const quantile_plan& plan, std::uint64_t output)
      : window_keys(from, plan, output, plan.size) {}

  /// It goes on for so many rows. Its keys start with the first that the stream has.
  __device__ window_keys(const reader<Evaluator>& from, const quantile_plan& plan, std::uint64_t output, unsigned rows)
      : from_(from), plan_(plan) {
    const std::int64_t own = plan.first_row_of(output);
    const std::int64_t begin = own < plan.begin_row ? plan.begin_row : own;
    const std::int64_t end = least_of<std::int64_t>(own + rows, plan.end_row);
    before_stream = static_cast<unsigned>(begin - own);
    first_ = begin * plan.columns.divisor() + plan.columns.remainder(output);
    stored_ = static_cast<unsigned>(end - begin);
    size_ = plan.pads ? rows : stored_;
    absent_ = plan.absent == nullptr ? nullptr : plan.absent + (begin - plan.begin_row);
  }

  [[nodiscard]] __device__ unsigned size() const { return size_; }

  /// Any index will do. No branch guards the load, so that those of an unrolled loop are in flight together.
  __device__ key operator[](unsigned index) const {
    const unsigned row = least_of(index, stored_ - 1);
    const key own = key_in(row);
    if (index >= stored_) return index < size_ ? 0 : last_key<key>;
    return absent_ != nullptr && absent_[row] != 0 ? last_key<key> : own;
  }

  /// Takes the keys from `first` on, `step` apart. Usually only the last needs any check.
  template <unsigned Slots>
  __device__ void load(unsigned first, unsigned step, key (&keys)[Slots]) const {
    if (absent_ == nullptr && stored_ >= (Slots - 1) * step) {
#pragma unroll
      for (unsigned slot = 0; slot + 1 < Slots; ++slot) keys[slot] = key_in(first + slot * step);
    } else {
#pragma unroll
      for (unsigned slot = 0; slot + 1 < Slots; ++slot) keys[slot] = (*this)[first + slot * step];
    }
    keys[Slots - 1] = (*this)[first + (Slots - 1) * step];
  }

  /// How many of the keys stand for numbers.
  template <class Team, class Each>
  [[nodiscard]] __device__ unsigned count(const Team& team, const Each& each) const {
    return std::is_integral_v<value_type> ? size_ : count_up_to(team, each, last_number_key<value_type>);
  }

  /// `select(rank)` gives the `ranked_keys`.
  template <class Out, class Select>
  [[nodiscard]] __device__ Out quantile(unsigned count, const Select& select) const {
    if (!plan_.rule.gives_number(count, size_)) return static_cast<Out>(value_of_key<value_type>(last_key<key>));
    const quantile_place place = plan_.place_among(count);
    return plan_.rule.template result<Out, value_type>(select(place.rank), place.fraction);
  }

  unsigned before_stream;  ///< The rows that it left out.

 private:
  [[nodiscard]] __device__ key key_in(unsigned row) const {
    return key_of_value(from_[first_ + static_cast<std::ptrdiff_t>(std::size_t{row} * plan_.columns.divisor())]);
  }

  const reader<Evaluator>& from_;
  const quantile_plan& plan_;
  std::ptrdiff_t first_;
  unsigned stored_;
  unsigned size_;
  const std::uint8_t* absent_;
};

struct warp_of_threads {
  __device__ static unsigned sum(unsigned own) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(whole_warp, own);
#else
    for (unsigned mask = 1; mask < warp_threads; mask *= 2) own += __shfl_xor_sync(whole_warp, own, mask);
    return own;
#endif
  }

  template <class Distance>
  __device__ static Distance least(Distance own) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof own == 4) own = __reduce_min_sync(whole_warp, own);
    constexpr unsigned first_mask = sizeof own == 4 ? warp_threads : 1;
#else
    constexpr unsigned first_mask = 1;
#endif
    for (unsigned mask = first_mask; mask < warp_threads; mask *= 2)
      own = least_of(own, from_lane(own, own_lane() ^ mask));
    return own;
  }
};

/// The shared memory of a block that works on one set of keys.
struct block_room {
  static constexpr unsigned bins = warp_threads * warp_threads;

  std::uint64_t of_warps[warp_threads];
  unsigned counts[bins];
};

struct block_of_threads {
  block_room& room;

  /// Each lane gets what the warp of its number gave.
  template <class Word>
  __device__ Word from_warps(Word own, Word otherwise) const {
    __syncthreads();
    if (own_lane() == 0) room.of_warps[own_warp()] = own;
    __syncthreads();
    return own_lane() < blockDim.x / warp_threads ? static_cast<Word>(room.of_warps[own_lane()]) : otherwise;
  }
  __device__ unsigned sum(unsigned own) const {
    return warp_of_threads::sum(from_warps(warp_of_threads::sum(own), 0U));
  }
  template <class Distance>
  __device__ Distance least(Distance own) const {
    return warp_of_threads::least(from_warps(warp_of_threads::least(own), ~Distance{}));
  }
};

/// Each lane has a count. This gives the first lane with which they pass `rank`, and takes those before it off that.
__device__ inline unsigned lane_of_rank(unsigned own, unsigned& rank) {
  const auto so_far = static_cast<unsigned>(total_up_to_lane(addition(), std::uint64_t{own}));
  const unsigned lane = __ffs(__ballot_sync(whole_warp, so_far > rank)) - 1;
  rank -= from_lane(so_far - own, lane);
  return lane;
}

/// A block reads its keys again for each count, so it counts into many bins at once.
template <class Each, class Key>
__device__ void narrow_range(const block_of_threads& team, const Each& each, unsigned rank, key_range<Key>& range) {
  using distance = typename key_range<Key>::distance;
  unsigned* const counts = team.room.counts;
  while (!range.is_settled()) {
    const distance span = range.between(range.low, range.high);
    unsigned shift = 0;
    while (span >> shift >= block_room::bins) ++shift;
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < block_room::bins; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    each([&](Key key) {
      if (const distance above = range.between(range.low, key); above <= span) atomicAdd(counts + (above >> shift), 1U);
    });
    __syncthreads();
    // Every warp finds the bin for itself. Each lane starts in another bank.
    unsigned own = 0;
    for (unsigned step = 0; step < warp_threads; ++step) {
      own += counts[own_lane() * warp_threads + (own_lane() + step) % warp_threads];
    }
    unsigned bin = lane_of_rank(own, rank) * warp_threads;
    bin += lane_of_rank(counts[bin + own_lane()], rank);
    const distance first = distance{bin} << shift;
    const distance last = least_of<distance>(first + ((distance{1} << shift) - 1), span);
    range = {range.moved(range.low, first), range.moved(range.low, last), counts[bin] == rank + 1};
  }
}

/// So many `Threads` share an output, and each of them keeps `Slots` of its keys in registers.
template <class Evaluator, class Out, unsigned Threads, unsigned Slots>
__global__ void __launch_bounds__(quantile_threads)
    register_quantile_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ quantile_plan plan,
                             Out* out) {
  using T = typename Evaluator::value_type;
  constexpr std::uint64_t teams = quantile_threads / Threads;
  const std::uint64_t outputs = plan.outputs();
  for (auto output = blockIdx.x * teams + threadIdx.x / Threads; output < outputs; output += gridDim.x * teams) {
    const window_keys<Evaluator> window(from, plan, output);
    rank_key<T> keys[Slots];
    window.load(threadIdx.x % Threads, Threads, keys);
    const auto each = [&](const auto& take) {
#pragma unroll
      for (unsigned slot = 0; slot < Slots; ++slot) take(keys[slot]);
    };
    const std::conditional_t<Threads == 1, lone_thread, warp_of_threads> team{};
    const Out result = window.template quantile<Out>(window.count(team, each), [&](unsigned rank) {
      if constexpr (Threads == 1) {
        return select_by_sorting(keys, rank);
      } else {
        return select_by_counting(team, each, rank, last_number_key<T>);
      }
    });
    if (threadIdx.x % Threads == 0) out[output] = result;
  }
}

template <class Evaluator, class Out>
__global__ void __launch_bounds__(most_quantile_threads)
    block_quantile_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ quantile_plan plan,
                          Out* out) {
  using T = typename Evaluator::value_type;
  constexpr unsigned batch = 8;
  __shared__ block_room room;
  const block_of_threads team{room};
  const std::uint64_t outputs = plan.outputs();
  for (std::uint64_t output = blockIdx.x; output < outputs; output += gridDim.x) {
    const window_keys<Evaluator> window(from, plan, output);
    const auto each = [&](const auto& take) {
      for (unsigned first = threadIdx.x; first < window.size(); first += batch * blockDim.x) {
        rank_key<T> keys[batch];
#pragma unroll
        for (unsigned slot = 0; slot < batch; ++slot) keys[slot] = window[first + slot * blockDim.x];
#pragma unroll
        for (unsigned slot = 0; slot < batch; ++slot) take(keys[slot]);
      }
    };
    const Out result = window.template quantile<Out>(window.count(team, each), [&](unsigned rank) {
      return select_by_counting(team, each, rank, last_number_key<T>);
    });
    if (threadIdx.x == 0) out[output] = result;
  }
}

/// A bitonic sort in shared memory, which moves each key's row with it. `count` is a power of two.
template <class Key>
__device__ void sort_tile(Key* keys, std::uint16_t* rows, unsigned count) {
  for (unsigned run = 2; run <= count; run *= 2) {
    for (unsigned distance = run / 2; distance != 0; distance /= 2) {
      __syncthreads();
      for (unsigned pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const unsigned at = 2 * pair - (pair & (distance - 1));
        const Key earlier = keys[at];
        const Key later = keys[at + distance];
        if ((later < earlier) != ((at & run) == 0)) continue;
        keys[at] = later;
        keys[at + distance] = earlier;
        const std::uint16_t row = rows[at];
        rows[at] = rows[at + distance];
        rows[at + distance] = row;
      }
    }
  }
  __syncthreads();
}

/// The windows of a warp's lanes over a sorted tile. Each starts a row after that of the lane before.
struct sliding_windows {
  static constexpr unsigned nowhere = 0xFFFF;  ///< The row and the place of what is no number.

  const std::uint16_t* rows;    ///< For each place in the sorted order.
  const std::uint16_t* places;  ///< For each row.
  unsigned tile_rows;
  unsigned size;
  unsigned first;  ///< The first lane's first row.

  [[nodiscard]] __device__ unsigned place_of(unsigned row) const { return row < tile_rows ? places[row] : nowhere; }

  /// How many more of its keys lie before a place for this lane than for the first. Only a few rows differ.
  [[nodiscard]] __device__ unsigned gain_before(unsigned place) const {
    const unsigned earlier_lanes = (1U << own_lane()) - 1;
    return __popc(__ballot_sync(whole_warp, place_of(first + own_lane() + size) < place) & earlier_lanes) -
           __popc(__ballot_sync(whole_warp, place_of(first + own_lane()) < place) & earlier_lanes);
  }

  [[nodiscard]] __device__ unsigned count() const {
    unsigned own = 0;
    for (unsigned row = own_lane(); row < size; row += warp_threads) own += places[first + row] != nowhere ? 1 : 0;
    return warp_of_threads::sum(own) + gain_before(nowhere);
  }

  /// The first place from this one on whose key is in the lane's window, or else the last of all.
  [[nodiscard]] __device__ unsigned next_place(unsigned place) const {
    while (place < tile_rows && rows[place] - (first + own_lane()) >= size) ++place;
    return least_of(place, tile_rows - 1);
  }

  /// The warp takes long steps together, and then each lane goes on alone.
  [[nodiscard]] __device__ unsigned place_of_rank(unsigned rank) const {
    unsigned place = 0;
    unsigned before = 0;
    for (unsigned next = warp_threads, for_first_lane = 0; next < tile_rows; next += warp_threads) {
      for_first_lane += __popc(__ballot_sync(whole_warp, rows[next - warp_threads + own_lane()] - first < size));
      const unsigned own = for_first_lane + gain_before(next);
      if (own <= rank) {
        place = next;
        before = own;
      }
      if (__all_sync(whole_warp, own > rank)) break;
    }
    for (place = next_place(place); before < rank; ++before) place = next_place(place + 1);
    return place;
  }
};

/// A block sorts `tile_rows` of one column, and takes all the windows that lie within them.
template <class Evaluator, class Out>
__global__ void __launch_bounds__(most_quantile_threads)
    sliding_quantile_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ quantile_plan plan,
                            Out* out, unsigned tile_rows) {
  using key = rank_key<typename Evaluator::value_type>;
  extern __shared__ uint4 shared_words[];
  key* const keys = reinterpret_cast<key*>(shared_words);
  auto* const rows = reinterpret_cast<std::uint16_t*>(keys + tile_rows);
  auto* const places = reinterpret_cast<std::uint16_t*>(keys);  // Once the keys are sorted.
  const std::uint64_t columns = plan.columns.divisor();
  const std::uint64_t output_rows = plan.output_items.known.count;
  const unsigned slides = tile_rows - plan.size + 1;
  for (std::uint64_t tile = blockIdx.x; plan.columns.quotient(tile) * slides < output_rows; tile += gridDim.x) {
    const std::uint64_t first_row = plan.columns.quotient(tile) * slides;
    const std::uint64_t first_output = first_row * columns + plan.columns.remainder(tile);
    const window_keys<Evaluator> all(from, plan, first_output, tile_rows);
    __syncthreads();
    for (unsigned row = threadIdx.x; row < tile_rows; row += blockDim.x) {
      const key own = all[row - all.before_stream];
      keys[row] = own;
      rows[row] = static_cast<std::uint16_t>(own == last_key<key> ? sliding_windows::nowhere : row);
    }
    sort_tile(keys, rows, tile_rows);
    for (unsigned row = threadIdx.x; row < tile_rows; row += blockDim.x) places[row] = sliding_windows::nowhere;
    __syncthreads();
    for (unsigned place = threadIdx.x; place < tile_rows; place += blockDim.x) {
      if (rows[place] != sliding_windows::nowhere) places[rows[place]] = static_cast<std::uint16_t>(place);
    }
    __syncthreads();
    const auto outputs = static_cast<unsigned>(least_of<std::uint64_t>(slides, output_rows - first_row));
    for (unsigned own = threadIdx.x; own - own_lane() < outputs; own += blockDim.x) {
      const sliding_windows windows{rows, places, tile_rows, plan.size, own - own_lane()};
      const unsigned count = windows.count();
      const unsigned lower = windows.place_of_rank(count == 0 ? 0 : plan.place_among(count).rank);
      if (own >= outputs) continue;
      out[first_output + own * columns] = all.template quantile<Out>(count, [&](unsigned) {
        return ranked_keys<key>{all[rows[lower] - all.before_stream],
                                all[rows[windows.next_place(lower + 1)] - all.before_stream]};
      });
    }
  }
}

/// In the order of `quantile_team`, for those `quantile_slots`.
template <class Evaluator, class Out, unsigned SlotsAlone, unsigned SlotsInWarp>
struct quantile_kernels {
  template <unsigned Team>
  static constexpr auto at() {
    if constexpr (Team == 0) {
      return &register_quantile_kernel<Evaluator, Out, 1, SlotsAlone>;
    } else if constexpr (Team == 1) {
      return &register_quantile_kernel<Evaluator, Out, warp_threads, SlotsInWarp>;
    } else if constexpr (Team == 2) {
      return &block_quantile_kernel<Evaluator, Out>;
    } else {
      return &sliding_quantile_kernel<Evaluator, Out>;
    }
  }
};

}  // namespace sluice::detail
