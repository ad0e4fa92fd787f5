#include "io/bytes/transposed.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <mutex>
#include <numeric>

#include "io/bytes/layers.hpp"
#include "io/bytes/loops.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::size_t window_bytes = 128 << 10;
/// Reading over a gap of this size costs about as much as another system call.
constexpr std::size_t cheap_gap_bytes = 4 << 10;
constexpr std::uint64_t tile_rows = 2048;
constexpr std::uint64_t tile_columns = 32;

/// Steps count items.
struct axis {
  std::uint64_t length;
  std::uint64_t file_step;
  std::uint64_t c_step;
};

/// Cuts a range of the C order into boxes, each a range on one axis and everything on the later ones, and gathers
/// each box in one pass through the file.
class transposer {
 public:
  transposer(input_ptr items, const std::vector<std::uint64_t>& shape, std::size_t item_bytes)
      : items_(std::move(items)), item_(item_bytes) {
    std::uint64_t file_step = 1;
    std::uint64_t c_step = *items_->size() / item_bytes;
    for (const std::uint64_t length : shape) {
      c_step /= length;
      axes_.push_back({length, file_step, c_step});
      file_step *= length;
    }
  }

  void operator()(std::uint64_t first, std::span<std::byte> into) {
    std::vector<std::byte> window(std::max(std::min(window_bytes, *items_->size()), item_));
    for (std::uint64_t left = into.size() / item_; left > 0;) {
      const auto along = std::ranges::find_if(axes_, [&](axis a) { return a.c_step <= left && first % a.c_step == 0; });
      const std::uint64_t count = std::min(left / along->c_step, along->length - first / along->c_step % along->length);
      std::uint64_t corner = 0;
      for (const axis& a : axes_) corner += first / a.c_step % a.length * a.file_step;
      const axis run{count, along->file_step, along->c_step};
      if (axes_.end() - along == 2 && count >= tile_columns && item_ <= 16 && axes_.back().length > tile_columns) {
        gather_in_tiles(corner, run, axes_.back(), window, into.data());
      } else {
        gather(corner, run, {along + 1, axes_.end()}, window, into.data());
      }
      first += count * along->c_step;
      left -= count * along->c_step;
      into = into.last(left * item_);
    }
  }

 private:
  /// Writing down one column of a wide matrix would miss the cache at every item.
  void gather_in_tiles(std::uint64_t corner, axis rows, axis columns, std::span<std::byte> window, std::byte* to) {
    std::vector<std::byte> tile(std::min(rows.length, tile_rows) * tile_columns * item_);
    for (std::uint64_t row = 0; row < rows.length; row += tile_rows) {
      for (std::uint64_t column = 0; column < columns.length; column += tile_columns) {
        const axis across{std::min(tile_columns, columns.length - column), columns.file_step, 1};
        const axis down{std::min(tile_rows, rows.length - row), rows.file_step, across.length};
        gather(corner + row * rows.file_step + column * columns.file_step, down, {&across, 1}, window, tile.data());
        copy_strided(tile.data(), across.length * item_, to + (row * rows.c_step + column) * item_, rows.c_step * item_,
                     down.length, across.length * item_);
      }
    }
  }

  void gather(std::uint64_t file_at, axis run, std::span<const axis> outer, std::span<std::byte> window,
              std::byte* to) {
    const std::uint64_t run_items = (run.length - 1) * run.file_step + 1;
    const bool sparse_run = run.length > 1 && (run.file_step - 1) * item_ > cheap_gap_bytes;
    const bool close_runs = !outer.empty() && (outer[0].file_step - run_items) * item_ <= cheap_gap_bytes;
    std::uint64_t box_end = file_at + run_items;
    for (const axis& a : outer) box_end += (a.length - 1) * a.file_step;
    std::vector<std::uint64_t> index(outer.size());
    std::uint64_t window_start = 0;
    std::uint64_t window_end = 0;
    for (bool more = true; more;) {
      for (std::uint64_t done = 0; done < run.length;) {
        const std::uint64_t at = file_at + done * run.file_step;
        if (at >= window_end) {
          const std::uint64_t useful = sparse_run ? 1 : (close_runs ? box_end : file_at + run_items) - at;
          window_start = at;
          window_end = at + std::min(useful, window.size() / item_);
          items_->read_at(at * item_, window.first((window_end - at) * item_));
        }
        const std::uint64_t count = std::min(run.length - done, (window_end - at - 1) / run.file_step + 1);
        copy_strided(&window[(at - window_start) * item_], run.file_step * item_, to + done * run.c_step * item_,
                     run.c_step * item_, count, item_);
        done += count;
      }
      more = false;
      for (std::size_t k = 0; k < outer.size() && !more; ++k) {
        more = ++index[k] < outer[k].length;
        const std::int64_t steps = more ? 1 : 1 - static_cast<std::int64_t>(std::exchange(index[k], 0));
        file_at += steps * outer[k].file_step;
        to += steps * static_cast<std::int64_t>(outer[k].c_step * item_);
      }
    }
  }

  input_ptr items_;
  std::size_t item_;  // in bytes
  std::vector<axis> axes_;
};

/// Turns small reads into few large ones. It keeps two bands, for threads that work on both sides of a border.
input_ptr banded(const input_ptr& bytes) {
  static constexpr std::size_t band_bytes = 16 << 20;
  struct band {
    std::mutex mutex;
    std::optional<std::uint64_t> start;
    std::vector<std::byte> bytes;
  };
  const auto bands = std::make_shared<std::array<band, 2>>();
  return positioned(bytes->from(), *bytes->size(), 1, [=](std::uint64_t offset, std::span<std::byte> into) {
    while (!into.empty()) {
      const std::uint64_t start = offset - offset % band_bytes;
      band& held = (*bands)[offset / band_bytes % bands->size()];
      const std::scoped_lock lock(held.mutex);
      if (held.start != start) {
        held.start.reset();
        held.bytes.resize(std::min(band_bytes, *bytes->size() - start));
        bytes->read_at(start, held.bytes);
        held.start = start;
      }
      const std::size_t count = std::min(into.size(), start + band_bytes - offset);
      std::memcpy(into.data(), &held.bytes[offset - start], count);
      offset += count;
      into = into.subspan(count);
    }
  });
}

}  // namespace

input_ptr in_c_order(const input_ptr& items, const std::vector<std::uint64_t>& shape, std::size_t item_bytes) {
  // Any read costs a system call for each column, so many columns need large reads.
  constexpr std::uint64_t few_columns = 64;
  const std::uint64_t count = *items->size() / item_bytes;
  const input_ptr transposed = positioned(items->from(), count, item_bytes, transposer(items, shape, item_bytes));
  return count / shape[0] <= few_columns ? transposed : banded(transposed);
}

input_ptr with_axis_first(const input_ptr& items, const std::vector<std::uint64_t>& shape, std::size_t axis,
                          std::size_t item_bytes) {
  // The axes before it act as one, and those after it as one large item. What is left is a matrix in Fortran order.
  const auto product = [](std::span<const std::uint64_t> lengths) {
    return std::reduce(lengths.begin(), lengths.end(), std::uint64_t{1}, std::multiplies());
  };
  const std::uint64_t before = product(std::span(shape).first(axis));
  if (items->size() == 0 || before == 1 || shape[axis] == 1) return items;
  return in_c_order(items, {shape[axis], before}, item_bytes * product(std::span(shape).subspan(axis + 1)));
}

}  // namespace sluice::io::detail
