// A dead time. Phase 0 packs each column's booleans into words, and phase 1 hops from each kept one to the next.
//
// A true with none in the dead time before it is kept whatever came earlier. So each of those starts a walk of its own,
// which ends at the next. The state has, for each column, the position from which a true is kept again.
#include <bit>

#include "device/move.hpp"
#include "sluice/detail/stream_launchers.hpp"
#include "stages/event_cells.hpp"

namespace sluice::detail {
namespace {

constexpr std::uint64_t mark_bits = 32;

/// A cell is one word of one column.
struct marked_chunk {
  extent_ref items;
  divider64 width;
  std::uint32_t* words;

  [[nodiscard]] SLUICE_FN std::size_t count() const {
    return divide_up(items.get().count, mark_bits) * width.divisor();
  }
};

struct pack_marks : marked_chunk {
  const std::uint8_t* where;
  const std::uint8_t* absent;

  SLUICE_FN void operator()(std::size_t cell) const {
    const std::uint64_t first = width.quotient(cell) * mark_bits;
    const std::uint64_t rows = least_of(items.get().count - first, std::uint64_t{mark_bits});
    const std::uint8_t* const own = where + first * width.divisor() + width.remainder(cell);
    std::uint32_t word = 0;
    if (rows == mark_bits && absent == nullptr) {
      word = whole_word(own);
    } else {
      for (std::uint64_t row = 0; row < rows; ++row) {
        if (own[row * width.divisor()] != 0 && (absent == nullptr || absent[first + row] == 0)) word |= 1U << row;
      }
    }
    words[cell] = word;
  }

  [[nodiscard]] SLUICE_FN std::uint32_t whole_word(const std::uint8_t* own) const {
    std::uint32_t word = 0;
#ifndef __CUDA_ARCH__
    if (width.divisor() == 1) {
      constexpr std::uint64_t low_bits = 0x7F7F'7F7F'7F7F'7F7FU;
      std::uint64_t eights[mark_bits / 8];
      std::memcpy(eights, own, sizeof eights);
      if ((eights[0] | eights[1] | eights[2] | eights[3]) == 0) return 0;
      for (unsigned each = 0; each < mark_bits / 8; ++each) {
        const std::uint64_t top_bits = (((eights[each] & low_bits) + low_bits) | eights[each]) & ~low_bits;
        word |= static_cast<std::uint32_t>(top_bits * 0x0002'0408'1020'4081U >> 56U) << 8 * each;
      }
      return word;
    }
#endif
    SLUICE_DETAIL_UNROLL
    for (std::size_t row = 0; row < mark_bits; ++row) word |= (own[row * width.divisor()] != 0 ? 1U : 0U) << row;
    return word;
  }
};

struct walk_marks : marked_chunk {
  std::uint64_t dead;
  const std::uint64_t* state_before;
  std::uint64_t* state;
  std::uint8_t* out;

  SLUICE_FN void operator()(std::size_t cell) const {
    const std::uint64_t first = width.quotient(cell) * mark_bits;
    if (first != 0 && words[cell] == 0) return;
    const std::size_t column = width.remainder(cell);
    const extent chunk = items.get();
    std::uint64_t kept = next_true(column, first, first + 1);
    if (first == 0) {
      kept = next_kept(column, state_before[column] - least_of(state_before[column], chunk.position), chunk.count);
    } else if (!starts_walk(column, kept)) {
      return;
    }
    for (; kept < chunk.count; kept = next_kept(column, kept + dead + 1, chunk.count)) {
      out[kept * width.divisor() + column] = 1;
      if (kept + dead >= chunk.count) state[column] = chunk.position + kept + dead + 1;
    }
  }

  [[nodiscard]] SLUICE_FN std::uint32_t word_of(std::size_t column, std::uint64_t row) const {
    return words[row / mark_bits * width.divisor() + column];
  }

  /// The first from `row` on, in the words that start before `end`. All ones if there is none.
  [[nodiscard]] SLUICE_FN std::uint64_t next_true(std::size_t column, std::uint64_t row, std::uint64_t end) const {
    for (; row < end; row += mark_bits - row % mark_bits) {
      const std::uint32_t rest = word_of(column, row) >> row % mark_bits;
#ifdef __CUDA_ARCH__
      if (rest != 0) return row + __ffs(static_cast<int>(rest)) - 1;
#else
      if (rest != 0) return row + std::countr_zero(rest);
#endif
    }
    return ~std::uint64_t{0};
  }

  /// Whether a true is the first of its word, which is not the chunk's first, and has none in the dead time before it.
  [[nodiscard]] SLUICE_FN bool starts_walk(std::size_t column, std::uint64_t row) const {
    if (row < mark_bits || row < dead || (word_of(column, row) & ((1U << row % mark_bits) - 1)) != 0) return false;
    for (std::uint64_t end = row - row % mark_bits; end > row - dead; end -= mark_bits) {
      const std::uint64_t from = end - least_of(end - (row - dead), std::uint64_t{mark_bits});
      if (word_of(column, from) >> from % mark_bits != 0) return false;
    }
    return true;
  }

  /// The next that this walk keeps once the dead time has ended at `row`, or at least `rows`. One that lies much
  /// further on starts a walk, so it is not looked for.
  [[nodiscard]] SLUICE_FN std::uint64_t next_kept(std::size_t column, std::uint64_t row, std::uint64_t rows) const {
    const std::uint64_t found = next_true(column, row, least_of(row + dead + mark_bits, rows));
    return found < rows && !starts_walk(column, found) ? found : rows;
  }
};

void hold_off_on(bool on_gpu, std::size_t width, std::uint64_t dead, const call& arguments) {
  const auto copy = [&](const counted_move& move) {
    on_gpu ? move_on_gpu({&move, 1}, arguments.stream) : move_on_cpu(move);
  };
  auto* const state_before = static_cast<std::uint64_t*>(arguments.scratch);
  const marked_chunk chunk{arguments.in, divider64(width), reinterpret_cast<std::uint32_t*>(state_before + width)};
  const std::size_t most = divide_up(arguments.in.known.count, mark_bits) * width;
  if (arguments.phase == 0) {
    const std::uint64_t items = on_gpu ? arguments.in.known.count : arguments.in.get().count;
    copy({.to = static_cast<std::byte*>(arguments.buffers.back()), .fixed_bytes = items * width});
    return run_event_cells(pack_marks{chunk, operand_at<std::uint8_t>(arguments, 0), arguments.absent}, most, on_gpu,
                           arguments);
  }
  copy({static_cast<std::byte*>(arguments.scratch),
        static_cast<const std::byte*>(arguments.state),
        {},
        width * sizeof(std::uint64_t)});
  run_event_cells(walk_marks{chunk, dead, state_before, static_cast<std::uint64_t*>(arguments.state),
                             static_cast<std::uint8_t*>(arguments.buffers.back())},
                  most, on_gpu, arguments);
}

}  // namespace

wire add_hold_off(const wire& where, std::uint64_t items) {
  if (items >= std::uint64_t{1} << 62U) {
    throw usage_error("hold_off takes a dead time below 2^62 items, not " + std::to_string(items) +
                      "; was it negative?");
  }
  const stage_input input(where);
  const std::size_t width = input.values.dims.count();
  return connect({.name = "hold_off",
                  .outputs = {input.values},
                  .cpu = std::bind_front(hold_off_on, false, width, items),
                  .cuda = std::bind_front(hold_off_on, true, width, items),
                  .absence = absence::left_out,
                  .phases = 2,
                  .state_phase = 1,
                  .state = std::vector<std::byte>(width * sizeof(std::uint64_t)),
                  .scratch_bytes =
                      [width](std::size_t rows, bool) {
                        return width * (sizeof(std::uint64_t) + divide_up(rows, mark_bits) * sizeof(std::uint32_t));
                      },
                  .launches = {.reads_position = true, .takes_records = true},
                  .settings = digest().add({items})},
                 {{where}});
}

}  // namespace sluice::detail
