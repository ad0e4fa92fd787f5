// A recursive pass on the CPU. Its threads are the elements of vectors.
#include <algorithm>

#include "filters/recursion.hpp"
#include "sluice/detail/cpu_loops.hpp"

namespace sluice::detail {
namespace {

/// So many rows of so many threads, which pass through one section after another.
template <class T>
class recursion_tile {
 public:
  static constexpr std::size_t width = cpu_recursion_threads;
  static constexpr std::int64_t height = recursion::tile_rows;

  recursion_tile(const recursion& pass, bool finds_shares) : pass_(pass), finds_shares_(finds_shares) {}

  /// For the threads from `begin` to `end`. All take a tile before the next, so that memory is read in order.
  void run(std::size_t begin, std::size_t end) {
    const std::int64_t end_offset = std::min(pass_.segment_rows(), pass_.end_row(finds_shares_));
    for (std::int64_t offset = pass_.first_offset(finds_shares_); offset < end_offset; offset += height) {
      for (std::size_t first = begin; first < end; first += width)
        run_tile(first, std::min(width, end - first), offset);
    }
  }

 private:
  /// Threads of one segment, which are neighbours in memory too.
  struct strip {
    std::size_t thread;  ///< Within the tile.
    std::size_t count;
    std::size_t column;
    std::int64_t row;
    std::int64_t rows;
  };

  void run_tile(std::size_t first, std::size_t count, std::int64_t offset) {
    strip strips[width];
    std::size_t strip_count = 0;
    std::size_t column = first % pass_.columns;
    std::int64_t row = pass_.first_row(first / pass_.columns) + offset;
    for (std::size_t thread = 0; thread < count && row < pass_.end_row(finds_shares_); row += pass_.segment_rows()) {
      const std::size_t threads = std::min(count - thread, pass_.columns - column);
      strips[strip_count++] = {thread, threads, std::exchange(column, 0), row,
                               std::min(height, pass_.end_row(finds_shares_) - row)};
      thread += threads;
    }
    if (strip_count == 0) return;
    for (const strip& each : std::span(strips, strip_count)) load(each);
    // Only the last segment can end within a tile.
    const strip& last = strips[strip_count - 1];
    filter(first, last.thread + last.count, 0, last.rows);
    if (last.rows != height) filter(first, last.thread, last.rows, height);
    if (finds_shares_) return;
    for (const strip& each : std::span(strips, strip_count)) store(each);
  }

  /// Calls `move(value in the tile, index in an array)` for a strip's rows from `begin` on.
  template <class Move>
  void for_values(const strip& of, std::int64_t begin, std::int64_t rows_before, const Move& move) {
    const auto columns = static_cast<std::ptrdiff_t>(pass_.columns);
    const std::ptrdiff_t start = (of.row - rows_before) * columns + static_cast<std::ptrdiff_t>(of.column);
    const auto by_rows = [&](auto count, auto direction) {
      for (std::int64_t row = begin; row < of.rows; ++row) {
        for (std::size_t at = 0; at < count; ++at) {
          move(values_[row][of.thread + at], direction * (start + row * columns + static_cast<std::ptrdiff_t>(at)));
        }
      }
    };
    const auto in_direction = [&](auto count) {
      pass_.direction > 0 ? by_rows(count, std::integral_constant<int, 1>())
                          : by_rows(count, std::integral_constant<int, -1>());
    };
    if (of.count == width) return in_direction(std::integral_constant<std::size_t, width>());
    if (of.count >= 8) return in_direction(of.count);
    for (std::size_t at = 0; at < of.count; ++at) {
      const std::ptrdiff_t step = pass_.direction * columns;
      const std::ptrdiff_t index = pass_.direction * (start + static_cast<std::ptrdiff_t>(at));
#pragma GCC unroll 4
      for (std::int64_t row = begin; row < of.rows; ++row) move(values_[row][of.thread + at], index + row * step);
    }
  }

  void load(const strip& of) {
    for_values(of, 0, 0, [in = static_cast<const T*>(pass_.in)](double& value, std::ptrdiff_t at) { value = in[at]; });
  }

  void store(const strip& of) {
    for_values(
        of, std::max<std::int64_t>(0, pass_.skipped_rows - of.row), pass_.skipped_rows,
        [out = static_cast<T*>(pass_.out)](double value, std::ptrdiff_t at) { out[at] = static_cast<T>(value); });
  }

  /// Advances the states of `count` threads through these rows. The rest of the tile is computed too, and never read.
  void filter(std::size_t first, std::size_t count, std::int64_t begin, std::int64_t end) {
    for (unsigned index = 0; index < pass_.section_count; ++index) {
      const biquad section = pass_.sections[index];
      const thread_state kept = pass_.state_in(pass_.states, first);
      alignas(64) double state[2][width] = {};
      for (const unsigned part : {0, 1}) std::copy_n(&kept[2 * index + part], count, state[part]);
      for (std::int64_t row = begin; row < end; ++row) {
#pragma GCC unroll 1
        for (std::size_t at = 0; at < width; ++at)
          advance_section(section, values_[row][at], state[0][at], state[1][at]);
      }
      for (const unsigned part : {0, 1}) std::copy_n(state[part], count, &kept[2 * index + part]);
    }
    // Filtered again and again, the rest would decay to denormal numbers, which are slow.
    for (std::int64_t row = begin; count != width && row < end; ++row)
      std::fill(values_[row] + count, values_[row] + width, 0);
  }

  const recursion pass_;
  bool finds_shares_;
  alignas(64) double values_[height][width] = {};
};

// Flattening compiles the tile's code for each function's target.
template <class T>
[[gnu::flatten]] void recur_baseline(const recursion& pass, bool finds_shares, std::size_t begin, std::size_t end) {
  recursion_tile<T>(pass, finds_shares).run(begin, end);
}

#ifdef __x86_64__
template <class T>
[[gnu::flatten, gnu::target("avx2,fma")]] void recur_avx2(const recursion& pass, bool finds_shares, std::size_t begin,
                                                          std::size_t end) {
  recursion_tile<T>(pass, finds_shares).run(begin, end);
}
#endif

template <class T>
void run_threads(const recursion& pass, bool finds_shares, const call& arguments) {
  auto* run = recur_baseline<T>;
#ifdef __x86_64__
  if (best_vector_unit() != vector_unit::baseline) run = recur_avx2<T>;
#endif
  const auto for_threads = [&](const auto& body) {
    for (std::size_t thread = 0; thread < pass.threads(); ++thread) body(thread, pass.state_in(pass.states, thread));
  };
  for_threads([&](std::size_t thread, thread_state state) { pass.begin<T>(finds_shares, thread, state); });
  constexpr std::size_t width = cpu_recursion_threads;
  spread_over(arguments, divide_up(pass.threads(), width), arguments.spread ? 2 : 32,
              [&](std::size_t begin, std::size_t end) {
                run(pass, finds_shares, begin * width, std::min(end * width, pass.threads()));
              });
  for_threads([&](std::size_t thread, thread_state state) { pass.end(finds_shares, thread, state); });
  if (finds_shares || pass.steady != nullptr) return;
  for_threads([&](std::size_t thread, thread_state) { pass.conclude<T>(thread); });
}

void find_shares_on_cpu(const recursion& pass, const call& arguments) {
  pass.has_doubles ? run_threads<double>(pass, true, arguments) : run_threads<float>(pass, true, arguments);
}

void recur_on_cpu(recursion pass, const call& arguments) {
  for (; pass.needs_round(); pass.end_round()) {
    for (std::size_t thread = 0; thread < pass.threads(); ++thread) {
      pass.add_shares(thread, pass.state_in(pass.summed_shares, thread));
    }
  }
  pass.has_doubles ? run_threads<double>(pass, false, arguments) : run_threads<float>(pass, false, arguments);
}

}  // namespace

recursion_code cpu_recursion() { return {find_shares_on_cpu, recur_on_cpu}; }

}  // namespace sluice::detail
