#include "io/npy/fortran_order.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "io/bytes/layers.hpp"
#include "io/bytes/loops.hpp"

namespace sluice::io::detail {
namespace {

/// Steps count items.
struct axis {
  std::uint64_t length;
  std::uint64_t file_step;
  std::uint64_t c_step;
};

/// Cuts a range of the C order into boxes, each a range on one axis and everything on the later ones, and gathers
/// each box in one pass through the file.
class transposed_source final : public positioned_source {
 public:
  transposed_source(std::unique_ptr<source> items, const std::vector<std::uint64_t>& shape, std::size_t item_bytes)
      : positioned_source(*items->size() / item_bytes, item_bytes), items_(std::move(items)) {
    std::uint64_t file_step = 1;
    std::uint64_t c_step = *size() / item_bytes;
    for (const std::uint64_t length : shape) {
      c_step /= length;
      axes_.push_back({length, file_step, c_step});
      file_step *= length;
    }
  }

 private:
  static constexpr std::size_t window_bytes = 128 << 10;
  /// Reading over a gap of this size costs about as much as another system call.
  static constexpr std::size_t cheap_gap_bytes = 4 << 10;
  static constexpr std::uint64_t tile_rows = 2048;
  static constexpr std::uint64_t tile_columns = 32;

  void read_items(std::uint64_t first, std::span<std::byte> into) override {
    std::vector<std::byte> window(std::max(std::min(window_bytes, *size()), item_bytes()));
    for (std::uint64_t left = into.size() / item_bytes(); left > 0;) {
      const auto along = std::ranges::find_if(axes_, [&](axis a) { return a.c_step <= left && first % a.c_step == 0; });
      const std::uint64_t count = std::min(left / along->c_step, along->length - first / along->c_step % along->length);
      std::uint64_t corner = 0;
      for (const axis& a : axes_) corner += first / a.c_step % a.length * a.file_step;
      const axis run{count, along->file_step, along->c_step};
      if (axes_.end() - along == 2 && count >= tile_columns && item_bytes() <= 16 &&
          axes_.back().length > tile_columns) {
        gather_in_tiles(corner, run, axes_.back(), window, into.data());
      } else {
        gather(corner, run, {along + 1, axes_.end()}, window, into.data());
      }
      first += count * along->c_step;
      left -= count * along->c_step;
      into = into.last(left * item_bytes());
    }
  }

  /// Writing down one column of a wide matrix would miss the cache at every item.
  void gather_in_tiles(std::uint64_t corner, axis rows, axis columns, std::span<std::byte> window, std::byte* to) {
    const std::size_t item = item_bytes();
    std::vector<std::byte> tile(std::min(rows.length, tile_rows) * tile_columns * item);
    for (std::uint64_t row = 0; row < rows.length; row += tile_rows) {
      for (std::uint64_t column = 0; column < columns.length; column += tile_columns) {
        const axis across{std::min(tile_columns, columns.length - column), columns.file_step, 1};
        const axis down{std::min(tile_rows, rows.length - row), rows.file_step, across.length};
        gather(corner + row * rows.file_step + column * columns.file_step, down, {&across, 1}, window, tile.data());
        copy_strided(tile.data(), across.length * item, to + (row * rows.c_step + column) * item, rows.c_step * item,
                     down.length, across.length * item);
      }
    }
  }

  void gather(std::uint64_t file_at, axis run, std::span<const axis> outer, std::span<std::byte> window,
              std::byte* to) {
    const std::size_t item = item_bytes();

    const std::uint64_t run_items = (run.length - 1) * run.file_step + 1;
    const bool sparse_run = run.length > 1 && (run.file_step - 1) * item > cheap_gap_bytes;
    const bool close_runs = !outer.empty() && (outer[0].file_step - run_items) * item <= cheap_gap_bytes;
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
          window_end = at + std::min(useful, window.size() / item);
          items_->read_at(at * item, window.first((window_end - at) * item));
        }
        const std::uint64_t count = std::min(run.length - done, (window_end - at - 1) / run.file_step + 1);
        copy_strided(&window[(at - window_start) * item], run.file_step * item, to + done * run.c_step * item,
                     run.c_step * item, count, item);
        done += count;
      }
      more = false;
      for (std::size_t k = 0; k < outer.size() && !more; ++k) {
        more = ++index[k] < outer[k].length;
        const std::int64_t steps = more ? 1 : 1 - static_cast<std::int64_t>(std::exchange(index[k], 0));
        file_at += steps * outer[k].file_step;
        to += steps * static_cast<std::int64_t>(outer[k].c_step * item);
      }
    }
  }

  std::unique_ptr<source> items_;
  std::vector<axis> axes_;
};

/// Turns small reads into few large ones. It keeps two bands, for threads that work on both sides of a border.
class banded_source final : public positioned_source {
 public:
  explicit banded_source(std::unique_ptr<source> bytes) : positioned_source(*bytes->size()), bytes_(std::move(bytes)) {}

 private:
  static constexpr std::size_t band_bytes = 16 << 20;

  struct band {
    std::mutex mutex;
    std::optional<std::uint64_t> start;
    std::vector<std::byte> bytes;
  };

  void read_items(std::uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const std::uint64_t start = offset - offset % band_bytes;
      band& held = bands_[offset / band_bytes % bands_.size()];
      const std::scoped_lock lock(held.mutex);
      if (held.start != start) {
        held.start.reset();
        held.bytes.resize(std::min(band_bytes, *size() - start));
        bytes_->read_at(start, held.bytes);
        held.start = start;
      }
      const std::size_t count = std::min(into.size(), start + band_bytes - offset);
      std::memcpy(into.data(), &held.bytes[offset - start], count);
      offset += count;
      into = into.subspan(count);
    }
  }

  std::unique_ptr<source> bytes_;
  std::array<band, 2> bands_;
};

}  // namespace

std::unique_ptr<source> in_c_order(std::unique_ptr<source> items, const std::vector<std::uint64_t>& shape,
                                   std::size_t item_bytes) {
  // Any read costs a system call for each column, so many columns need large reads.
  constexpr std::uint64_t few_columns = 64;
  const std::uint64_t columns = *items->size() / item_bytes / shape[0];
  auto transposed = std::make_unique<transposed_source>(std::move(items), shape, item_bytes);
  if (columns <= few_columns) return transposed;
  return std::make_unique<banded_source>(std::move(transposed));
}

}  // namespace sluice::io::detail
