#pragma once

// A Fourier transform in registers. A team of N / 16 threads has a row of N points, and its thread t holds the points
// t, t + N / 16 and so on, before the transform and after it. So its loads and stores are coalesced, and no order needs
// to be restored.
//
// It is Stockham's algorithm. A pass of radix 2, 4, 8 or 16 comes first and passes of radix 16 follow, with an exchange
// through shared memory between them. The roots between passes are merged into the butterflies, which cost six FMAs.

#include "sluice/kernels/block_fft.hpp"
#include "sluice/kernels/warp.cuh"

#define SLUICE_DETAIL_TRANSFORM_KERNEL(Points)                                         \
  __global__ void __launch_bounds__(::sluice::detail::largest_block<Points>.threads(), \
                                    ::sluice::detail::largest_block<Points>.per_multiprocessor())

namespace sluice::detail {

using point = complex<float>;

/// `sum + a * b`. The FMAs are spelled out, since NVRTC is told not to make any.
__device__ inline point with_product(point sum, point a, point b) {
  return {fmaf(a.re, b.re, fmaf(-a.im, b.im, sum.re)), fmaf(a.re, b.im, fmaf(a.im, b.re, sum.im))};
}
__device__ inline point product_of(point a, point b) {
  return {fmaf(a.re, b.re, -a.im * b.im), fmaf(a.re, b.im, a.im * b.re)};
}
/// A forward transform between two of these is the inverse.
__device__ inline point swapped(point value) { return {value.im, value.re}; }

/// `exp(-2 pi i turns)`.
__device__ inline point unit_root(float turns) {
  point root;
  sincospif(-2 * turns, &root.im, &root.re);
  return root;
}

/// `value * exp(-2 pi i steps / 32)`, for a constant below 16.
__device__ inline point turned(point value, unsigned steps) {
  constexpr float cosines[] = {1.F,         0.98078528F, 0.92387953F, 0.83146961F, 0.70710678F,
                               0.55557023F, 0.38268343F, 0.19509032F, 0.F};
  if (steps % 8 != 0) value = product_of(value, {cosines[steps % 8], -cosines[8 - steps % 8]});
  return steps < 8 ? value : point{value.im, -value.re};
}

/// Joins a thread's transforms of `Half` points in pairs. With `Rooted`, each odd one is also multiplied by `root`.
template <unsigned Half, bool Rooted>
__device__ __forceinline__ void join_halves(point (&values)[16], [[maybe_unused]] point root = {}) {
  constexpr unsigned count = 8 / Half;
  point joined[16];
#pragma unroll
  for (unsigned each = 0; each < 8; ++each) {
    const unsigned steps = each / count * 16 / Half;
    const point even = values[each / count * count + each];
    const point odd = values[each / count * count + each + count];
    if (!Rooted && steps % 8 == 0) {
      joined[each] = even + turned(odd, steps);
      joined[each + 8] = even - turned(odd, steps);
    } else {
      const point sum = with_product(even, odd, turned(Rooted ? root : point{1}, steps));
      joined[each] = sum;
      joined[each + 8] = {fmaf(2, even.re, -sum.re), fmaf(2, even.im, -sum.im)};
    }
  }
#pragma unroll
  for (unsigned each = 0; each < 16; ++each) values[each] = joined[each];
}

struct team_row {
  std::size_t index;
  unsigned to_next;  ///< How many rows further on the team's next one lies, or 0.
};

/// The threads that share a row. Teams wait for no other team, but all of a block must construct theirs together.
template <unsigned Points>
class transform_team {
 public:
  __device__ explicit transform_team(unsigned points) : block_{Points != any_points ? Points : points} {
    extern __shared__ float4 transform_memory[];
    roots_ = transform_memory;
    room_ = reinterpret_cast<point*>(roots_ + 2 * block_.root_pairs()) + index() * block_.room_points();
    half_root_ = unit_root(static_cast<float>(thread()) * reciprocal(2 * block_.points));
    for (unsigned span = threads(); span > 1; span /= 16) {
      for (unsigned each = threadIdx.x; each < 4 * span; each += block_.threads()) {
        float4* const pair = roots_ + each % 4 / 2 * block_.root_pairs() + span / 8 + each / 4;
        reinterpret_cast<point*>(pair)[each % 2] =
            unit_root(static_cast<float>(each / 4 << each % 4) * reciprocal(16 * span));
      }
    }
    __syncthreads();
  }

  [[nodiscard]] __device__ unsigned points() const { return block_.points; }
  [[nodiscard]] __device__ unsigned threads() const { return block_.team_threads(); }
  [[nodiscard]] __device__ unsigned thread() const { return threadIdx.x & (threads() - 1); }
  /// Among the block's.
  [[nodiscard]] __device__ unsigned index() const { return threadIdx.x >> log2_of(threads()); }
  /// Shared memory for 17 points a thread. A transform may still be reading it, until the next `wait`.
  [[nodiscard]] __device__ void* room() const { return room_; }

  /// Calls `body(team_row)` for this team's share of the grid's rows. A block's teams take neighbours, which may
  /// overlap.
  template <class Body>
  __device__ void for_own_rows(std::size_t rows, const Body& body) const {
    const std::size_t turns = divide_up(rows, block_.teams());
    const std::size_t end = least_of(turns * (blockIdx.x + 1) / gridDim.x * block_.teams(), rows);
#pragma unroll 1
    for (std::size_t row = turns * blockIdx.x / gridDim.x * block_.teams() + index(); row < end;
         row += block_.teams()) {
      body(team_row{row, row + block_.teams() < end ? block_.teams() : 0});
    }
  }

  /// Has the L2 cache fetch these values. Few rows fit in a multiprocessor, and without this the memory would idle
  /// while they are transformed.
  template <class T>
  __device__ void prefetch(const T* values, unsigned count) const {
    constexpr unsigned line_bytes = 128;
#pragma unroll 1
    for (unsigned at = thread() * line_bytes; at < count * sizeof(T); at += threads() * line_bytes) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(values) + at));
    }
  }

  __device__ void wait() const {
    if (threads() <= warp_threads) return __syncwarp(lanes());
    asm volatile("bar.sync %0, %1;" ::"r"(barrier()), "r"(threads()) : "memory");
  }
  /// Whether it holds for any of the team's threads.
  [[nodiscard]] __device__ bool any(bool holds) const {
    if (threads() <= warp_threads) return __any_sync(lanes(), holds) != 0;
    unsigned found = holds ? 1 : 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
                 : "+r"(found)
                 : "r"(barrier()), "r"(threads())
                 : "memory");
    return found != 0;
  }

  /// The forward transform.
  __device__ __forceinline__ void transform(point (&values)[16]) const {
    unsigned span = 2U << (log2_of(points()) - 1) % 4;
    switch (span) {
      case 2: first_pass<2>(values); break;
      case 4: first_pass<4>(values); break;
      case 8: first_pass<8>(values); break;
      default: first_pass<16>(values);
    }
#pragma unroll(Points != any_points ? 3 : 1)
    for (unsigned pass = 0; pass < 3; ++pass, span *= 16) {  // The values are transforms of `span` points so far.
      const unsigned bin = thread() & (span - 1);
      const float4 low = roots_[span / 8 + bin];
      const float4 high = roots_[block_.root_pairs() + span / 8 + bin];
      wait();
#pragma unroll
      for (unsigned each = 0; each < 16; ++each) values[each] = (room_ + padded(thread()))[padded(each * threads())];
      join_halves<1, true>(values, {high.z, high.w});
      join_halves<2, true>(values, {high.x, high.y});
      join_halves<4, true>(values, {low.z, low.w});
      join_halves<8, true>(values, {low.x, low.y});
      if (span == threads()) return;
      wait();
      point* const to = room_ + padded((thread() - bin) * 16 + bin);
#pragma unroll
      for (unsigned each = 0; each < 16; ++each) to[padded(each * span)] = values[each];
    }
  }

  /// From the transform of a real row whose neighbours were paired as points to twice the bins of that row, or with
  /// `Back` the other way. `partner_of_first` stands for point N.
  template <bool Back>
  __device__ __forceinline__ void unpair(point (&values)[16], point partner_of_first) const {
    wait();
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) (room_ + padded(thread()))[padded(each * threads())] = values[each];
    wait();
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) {
      const unsigned bin = thread() + each * threads();
      const point partner = conj(each == 0 && bin == 0 ? partner_of_first : room_[padded(points() - bin)]);
      const point root = turned(half_root_, each);
      values[each] = with_product(values[each] + partner, values[each] - partner, {root.im, Back ? root.re : -root.re});
    }
  }

  /// Of a power of two.
  __device__ static float reciprocal(unsigned size) { return __int_as_float((127 - log2_of(size)) << 23); }
  /// The place in the room of a row's point. It is additive where that does not carry into the fifth bit.
  __device__ static unsigned padded(unsigned index) { return index + index / 16; }

 private:
  __device__ static unsigned log2_of(unsigned size) { return 31 - __clz(static_cast<int>(size)); }

  [[nodiscard]] __device__ unsigned lanes() const { return team_of(thread(), threads()); }
  [[nodiscard]] __device__ unsigned barrier() const { return threads() == block_.threads() ? 0 : 1 + index(); }

  template <unsigned Radix>
  __device__ __forceinline__ void first_pass(point (&values)[16]) const {
    constexpr unsigned count = 16 / Radix;
    join_halves<1, false>(values);
    if constexpr (Radix > 2) join_halves<2, false>(values);
    if constexpr (Radix > 4) join_halves<4, false>(values);
    if constexpr (Radix > 8) join_halves<8, false>(values);
    wait();
#pragma unroll
    for (unsigned each = 0; each < 16; ++each) {
      (room_ + padded(thread() * Radix))[padded(each % count * threads() * Radix) + each / count] = values[each];
    }
  }

  transform_block block_;
  float4* roots_;  // For each pass and bin: the root and its square, and in a second table its fourth and eighth power.
  point* room_;
  point half_root_;  // Of this thread's first bin, for a real row.
};

}  // namespace sluice::detail
