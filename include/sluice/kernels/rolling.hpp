#pragma once

// Moving reductions. No value is ever taken out of a total, so one that has left the window leaves no trace.
//
// The items are cut into segments at fixed positions. The windows that end in one segment share all but a few items at
// each end, so a thread folds that middle once, and then adds the items before it backwards and its own forwards. The
// middle is a few loose items and then whole segments. The total of those is a moving reduction again, over the totals
// of the segments, so each further level costs a ninth of the one below.

#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/reducers.hpp"

// The CPU's compiler makes such a function small and not fast, and takes much less time over it.
#ifdef __CUDA_ARCH__
#define SLUICE_DETAIL_RARE
#else
#define SLUICE_DETAIL_RARE [[gnu::cold, gnu::noinline]]
#endif

namespace sluice::detail {

namespace rolling_tuning {

/// It is odd, so a warp's segments of one channel fall in different banks. A shorter window is folded item by item.
inline constexpr int segment = 9;
/// Up to these many, items and totals of segments are folded one by one, which costs less than another pass.
inline constexpr int most_loose = 27;
inline constexpr int most_wholes = 12;
inline constexpr int loose_batch = 3;
inline constexpr unsigned threads = 128;
inline constexpr unsigned short_batch = 4;

}  // namespace rolling_tuning

/// Those of level 0 read the input, and the others totals.
enum rolling_kernel : unsigned { short_windows, segment_totals, segment_windows, upper_totals, upper_windows };
inline constexpr unsigned all_rolling_kernels = (2U << upper_windows) - 1;

/// One level, for one chunk. Row r of the level above stands for the segment before this one's segment r.
struct rolling_pass {
  std::int64_t history = 0;
  std::int64_t ahead = 0;
  int phase = 0;  ///< The place of the first result in its segment.
  int loose = 0;
  int wholes = 0;                        ///< A segment's middle ends with so many rows of `above`, up to its own.
  const void* above = nullptr;           ///< At its row 0.
  const std::uint8_t* absent = nullptr;  ///< A byte for each item from the history's first on, or null.
  void* out = nullptr;
  /// Where the totals of segments are stored, these rows are.
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
};

/// The reducer of the upper levels.
template <class Reducer>
struct of_totals {
  using total = accumulator_t<Reducer>;

  Reducer own;

  SLUICE_FN total identity() const { return own.identity(); }
  SLUICE_FN total combine(const total& earlier, const total& later) const { return own.combine(earlier, later); }
  SLUICE_FN total finish(const total& all) const { return all; }
};

/// As pandas sums a window: with no values the result is NaN. Only then is the total a negative zero.
template <class T>
struct sum_or_nan {
  using total = floating_t<T>;

  SLUICE_FN total identity() const { return -total(); }
  SLUICE_FN total lift(T value) const { return static_cast<total>(value) + total(); }
  SLUICE_FN total combine(total earlier, total later) const { return earlier + later; }
  SLUICE_FN T finish(total all) const {
    std::uint64_t bits = 0;
    memcpy(&bits, static_cast<const void*>(&all), sizeof bits);
    return bits == std::uint64_t{1} << 63U ? T(std::numeric_limits<real_t<T>>::quiet_NaN()) : static_cast<T>(all);
  }
};

/// What a thread does in a pass. A cell is one column of one segment.
template <class Reducer, class Evaluator>
class rolling_cells {
 public:
  using total = accumulator_t<Reducer>;
  using result = result_t<Reducer>;
  static constexpr int segment = rolling_tuning::segment;

  SLUICE_FN rolling_cells(const rolling_pass& pass, const Reducer& reducer, const reader<Evaluator>& from)
      : pass_(pass),
        reducer_(reducer),
        from_(from),
        width_(from.width()),
        size_(from.size()),
        begin_(-static_cast<std::int64_t>(least_of<std::uint64_t>(from.chunk.items.get().position, pass.history)) *
               width_),
        end_(size_ + (from.chunk.ends_stream ? 0 : pass.ahead * width_)) {}

  [[nodiscard]] SLUICE_FN std::size_t count() const {
    return divide_up(from_.chunk.items.get().count + pass_.phase, segment) * width_;
  }
  /// The index of the value that has a cell's first result. It may lie before the chunk.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t first_of(std::size_t cell) const {
    return static_cast<std::ptrdiff_t>(cell) + (row_of(cell) * (segment - 1) - pass_.phase) * width_;
  }
  SLUICE_FN void store(std::ptrdiff_t index, const result& finished) const {
    if (index >= 0 && index < size_) static_cast<result*>(pass_.out)[index] = finished;
  }

  /// Stores the results of `Count` values that lie `Step` apart.
  template <int Count, int Step>
  SLUICE_FN void fold_short(std::ptrdiff_t first) const {
    const std::ptrdiff_t oldest = first - pass_.history * width_;
    with_lifter(oldest, first + (Count - 1) * Step + pass_.ahead * width_, [=, this](auto& lifter) {
      pack<total, Count> all = lifter.template batch<Count>(oldest, Step);
      SLUICE_DETAIL_KEEP_LOOP
      for (std::int64_t item = 1 - pass_.history; item <= pass_.ahead; ++item) {
        const pack<total, Count> next = lifter.template batch<Count>(first + item * width_, Step);
        SLUICE_DETAIL_UNROLL
        for (int k = 0; k < Count; ++k) all[k] = reducer_.combine(all[k], next[k]);
      }
      SLUICE_DETAIL_UNROLL
      for (int k = 0; k < Count; ++k) store(first + std::ptrdiff_t{k} * Step, reducer_.finish(all[k]));
    });
  }

  SLUICE_FN void store_total(std::size_t cell) const {
    const std::ptrdiff_t first = first_of(cell) + ((pass_.first_row - 1) * segment + pass_.ahead) * width_;
    with_lifter(first, first + (segment - 1) * width_, [=, this](auto& lifter) {
      const pack<total, segment> own = lifter.template batch<segment>(first, width_);
      total all = own[0];
      SLUICE_DETAIL_UNROLL
      for (int k = 1; k < segment; ++k) all = reducer_.combine(all, own[k]);
      static_cast<total*>(pass_.out)[cell] = all;
    });
  }

  /// Calls `put(k, result)` for each item of the cell, perhaps a second time.
  template <class Put>
  SLUICE_FN void fold_windows(std::size_t cell, const Put& put) const {
    const std::ptrdiff_t oldest = first_of(cell) - pass_.history * width_;
    const std::ptrdiff_t newest = first_of(cell) + pass_.ahead * width_;
    with_lifter(oldest, newest + (segment - 1) * width_, [=, this](auto& lifter) {
      pack<total, segment> before = lifter.template batch<segment>(oldest, width_);
      const pack<total, segment> own = lifter.template batch<segment>(newest, width_);
      before[segment - 1] = middle(lifter, cell, oldest + (segment - 1) * width_);
      SLUICE_DETAIL_UNROLL
      for (int k = segment - 2; k >= 0; --k) before[k] = reducer_.combine(before[k], before[k + 1]);
      total so_far = own[0];
      SLUICE_DETAIL_UNROLL
      for (int k = 0; k < segment; ++k) {
        if (k != 0) so_far = reducer_.combine(so_far, own[k]);
        put(k, reducer_.finish(reducer_.combine(before[k], so_far)));
      }
    });
  }
  SLUICE_FN void store_windows(std::size_t cell) const {
    const std::ptrdiff_t first = first_of(cell);
    fold_windows(cell, [=, this](int k, const result& finished) { store(first + k * width_, finished); });
  }

 private:
  using value = typename Evaluator::value_type;
  static constexpr bool reads_totals = !requires(const Reducer& reducer, const value& one) { reducer.lift(one); };

  /// Lifts values that all exist, as if none were a NaN.
  struct quick_lifter {
    const rolling_cells& cells;
    bool met_nan = false;

    template <int Count>
    SLUICE_FN pack<total, Count> batch(std::ptrdiff_t first, std::ptrdiff_t step) {
      uninitialized<typename reader<Evaluator>::fetched_one> loaded[Count];
      SLUICE_DETAIL_UNROLL
      for (int k = 0; k < Count; ++k) loaded[k] = cells.from_.fetch_one(first + k * step);
      pack<total, Count> all;
      SLUICE_DETAIL_UNROLL
      for (int k = 0; k < Count; ++k) {
        const value own = cells.from_.value_of(loaded[k].value);
        met_nan |= cells.is_passed_over(own);
        all[k] = cells.lift(own);
      }
      return all;
    }
  };

  struct careful_lifter {
    const rolling_cells& cells;

    template <int Count>
    [[nodiscard]] SLUICE_FN pack<total, Count> batch(std::ptrdiff_t first, std::ptrdiff_t step) const {
      pack<total, Count> all;
      SLUICE_UNROLL_BY(1)
      for (int k = 0; k < Count; ++k) all[k] = cells.lift_with_care(first + k * step);
      return all;
    }
  };

  /// Calls `fold(lifter)`, which reads among the values from `first` to `last`, and again if they have a NaN.
  template <class Fold>
  SLUICE_FN void with_lifter(std::ptrdiff_t first, std::ptrdiff_t last, const Fold& fold) const {
    if (first >= begin_ && last < end_ && pass_.absent == nullptr) {
      quick_lifter quick{*this};
      fold(quick);
      if (!quick.met_nan) return;
    }
    fold_with_care(fold);
  }
  template <class Fold>
  SLUICE_DETAIL_RARE SLUICE_FN void fold_with_care(const Fold fold) const {
    careful_lifter careful{*this};
    fold(careful);
  }

  [[nodiscard]] SLUICE_FN std::int64_t row_of(std::size_t cell) const {
    return static_cast<std::int64_t>(from_.chunk.width.quotient(cell));
  }

  template <class Lifter>
  [[nodiscard]] SLUICE_FN total middle(Lifter& lifter, std::size_t cell, std::ptrdiff_t first) const {
    constexpr int batch = rolling_tuning::loose_batch;
    total all = reducer_.identity();
    SLUICE_DETAIL_KEEP_LOOP
    for (int done = 0; done < pass_.loose; done += batch) {
      const pack<total, batch> next = lifter.template batch<batch>(first + done * width_, width_);
      total three = next[0];
      SLUICE_DETAIL_UNROLL
      for (int k = 1; k < batch; ++k) {
        if (done + k < pass_.loose) three = reducer_.combine(three, next[k]);
      }
      all = reducer_.combine(all, three);
    }
    for (int back = pass_.wholes - 1; back >= 0; --back) {
      all = reducer_.combine(all, (static_cast<const total*>(pass_.above) + cell)[-back * width_]);
    }
    return all;
  }

  SLUICE_FN static bool is_passed_over(const value& own) { return !reads_totals && is_nan(own); }
  [[nodiscard]] SLUICE_FN total lift(const value& own) const {
    if constexpr (reads_totals) {
      return own;
    } else {
      return reducer_.lift(own);
    }
  }

  [[nodiscard]] SLUICE_FN total lift_with_care(std::ptrdiff_t index) const {
    if (index < begin_ || index >= end_) return reducer_.identity();
    const value own = from_[index];
    const bool is_absent = pass_.absent != nullptr && pass_.absent[row_of(index - begin_)] != 0;
    return is_absent || is_passed_over(own) ? with_absent(reducer_, reducer_.identity(), 1) : lift(own);
  }

  const rolling_pass& pass_;
  const Reducer& reducer_;
  const reader<Evaluator>& from_;
  std::int64_t width_;
  std::ptrdiff_t size_;
  std::ptrdiff_t begin_;  // The values that exist and that a window holds.
  std::ptrdiff_t end_;
};

}  // namespace sluice::detail
