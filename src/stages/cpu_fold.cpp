#include "stages/cpu_fold.hpp"

#include <algorithm>

#include "sluice/detail/cpu_loops.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {

class cpu_fold::strip {
 public:
  strip(const cpu_fold& of, std::size_t first_column, std::size_t its_width, std::byte* room)
      : first(first_column),
        width(its_width),
        block_rows(values_in_block(of.from_.value_bytes) / width * blocks_at_once(of)),
        of_(of),
        room_(room) {}

  const std::size_t first;
  const std::size_t width;
  const std::size_t block_rows;

  /// At most `block_rows`, which last until the next call.
  [[nodiscard]] value_rows read(std::size_t row, std::size_t rows) const {
    const bound_input& from = of_.from_;
    const auto read_row = [&](std::size_t later, std::size_t count) {
      return from.read(of_.arguments_, static_cast<std::ptrdiff_t>((row + later) * of_.columns_ + first), count,
                       room_ + later * width * from.value_bytes);
    };
    const std::byte* const values = read_row(0, width == of_.columns_ ? rows * width : width);
    if (values != room_) return {values, rows, width, of_.columns_};
    for (std::size_t later = 1; width != of_.columns_ && later < rows; ++later) read_row(later, width);
    return {values, rows, width, width};
  }

  /// Calls `take(rows, first row)` on all of [begin, end), unless the run stops.
  template <class Take>
  void for_blocks(std::size_t begin, std::size_t end, const Take& take) const {
    for (; begin < end && !of_.arguments_.stop.stop_requested(); begin += block_rows) {
      take(read(begin, std::min(block_rows, end - begin)), begin);
    }
  }

 private:
  /// Stored values need no room, and a comparison is so quick that it pays to end the loop's lanes less often.
  static std::size_t blocks_at_once(const cpu_fold& of) {
    return of.from_.is_stored && of.columns_ == 1 && of.code_.takes_long_rows ? 16 : 1;
  }

  const cpu_fold& of_;
  std::byte* room_;
};

cpu_fold::cpu_fold(const reducer_code& code, const bound_input& from, std::size_t columns, const call& arguments)
    : code_(code), reducer_(code.reducer.object.get()), from_(from), columns_(columns), arguments_(arguments) {}

template <class Work>
void cpu_fold::for_strips(const Work& work) const {
  constexpr std::size_t strips_per_thread = 16;
  const std::size_t widest = std::min(values_in_block(code_.identity.size()),
                                      divide_up(values_in_block(from_.value_bytes), cpu_fold_tuning::rows_at_once));
  spread_over(arguments_, divide_up(columns_, widest), strips_per_thread, [&](std::size_t begin, std::size_t end) {
    host_room room(from_.value_bytes);
    for (std::size_t first = begin * widest; first < end * widest; first += widest) {
      work(strip(*this, first, std::min(widest, columns_ - first), room.data()));
    }
  });
}

void cpu_fold::add_absent(std::size_t rows, void* totals) const {
  if (code_.add_absent != nullptr) code_.add_absent(reducer_, rows, columns_, totals);
}

void cpu_fold::fold(std::size_t begin, std::size_t end, void* totals) const {
  for_each_stretch(arguments_, begin, end, [&](std::size_t first, std::size_t after, bool is_absent) {
    if (is_absent) return add_absent(after - first, totals);
    for_strips([&](const strip& own) {
      own.for_blocks(first, after, [&](value_rows rows, std::size_t) {
        code_.fold(reducer_, rows, 1, static_cast<std::byte*>(totals) + own.first * code_.identity.size());
      });
    });
  });
}

void cpu_fold::reduce_groups(std::size_t begin, std::size_t groups, std::size_t rows, void* out) const {
  const auto result = [&](std::size_t group) {
    return static_cast<std::byte*>(out) + group * columns_ * code_.result.value_bytes;
  };
  for_each_stretch(arguments_, begin, begin + groups * rows, [&](std::size_t first, std::size_t after, bool is_absent) {
    const std::size_t whole = divide_up(first - begin, rows);
    const std::size_t broken = (after - begin) / rows;
    if (whole > broken) return;
    if (!is_absent) reduce_whole_groups(begin + whole * rows, broken - whole, rows, result(whole));
    if (begin + broken * rows == after) return;
    host_room totals(totals_bytes());
    clear(totals.data());
    fold(begin + broken * rows, begin + (broken + 1) * rows, totals.data());
    finish(totals.data(), result(broken));
  });
}

void cpu_fold::reduce_whole_groups(std::size_t begin, std::size_t groups, std::size_t rows, void* out) const {
  if (groups == 0) return;
  const std::size_t total_bytes = code_.identity.size();
  for_strips([&](const strip& own) {
    host_room totals(total_bytes);
    const std::size_t at_once =
        std::clamp<std::size_t>(own.block_rows / rows, 1, values_in_block(total_bytes) / own.width);
    for (std::size_t group = 0; group < groups && !arguments_.stop.stop_requested(); group += at_once) {
      const std::size_t now = std::min(at_once, groups - group);
      const std::size_t row = begin + group * rows;
      fill_with_identity(code_, now * own.width, totals.data());
      own.for_blocks(row, row + now * rows, [&](value_rows block, std::size_t) {
        block.rows /= now;
        code_.fold(reducer_, block, now, totals.data());
      });
      const std::size_t together = own.width == columns_ ? now : 1;
      for (std::size_t each = 0; each < now; each += together) {
        code_.finish(reducer_, totals.data() + each * own.width * total_bytes, together * own.width,
                     static_cast<std::byte*>(out) + ((group + each) * columns_ + own.first) * code_.result.value_bytes);
      }
    }
  });
}

void cpu_fold::scan(std::size_t rows, void* totals, void* out) const {
  const auto result = [&](std::size_t row, std::size_t column) {
    return static_cast<std::byte*>(out) + (row * columns_ + column) * code_.result.value_bytes;
  };
  for_each_stretch(arguments_, 0, rows, [&](std::size_t first, std::size_t after, bool is_absent) {
    for (std::size_t row = first; is_absent && row < after; ++row) {
      add_absent(1, totals);
      finish(totals, result(row, 0));
    }
    if (is_absent) return;
    for_strips([&](const strip& own) {
      own.for_blocks(first, after, [&](value_rows block, std::size_t row) {
        code_.scan(reducer_, block, static_cast<std::byte*>(totals) + own.first * code_.identity.size(),
                   result(row, own.first), columns_);
      });
    });
  });
}

void cpu_fold::clear(void* totals) const { fill_with_identity(code_, columns_, totals); }

void cpu_fold::combine(const void* earlier, const void* later, void* to) const {
  code_.combine(reducer_, earlier, later, columns_, to);
}

void cpu_fold::finish(const void* totals, void* out) const { code_.finish(reducer_, totals, columns_, out); }

void fill_with_identity(const reducer_code& code, std::size_t count, void* totals) {
  strided_copy(code.identity.size(), code.identity.size(), 0)(totals, code.identity.data(), count);
}

}  // namespace sluice::detail
