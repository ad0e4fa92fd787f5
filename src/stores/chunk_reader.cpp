#include "stores/chunk_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "codecs/unshuffle.hpp"
#include "stores/messages.hpp"
#include "stores/tiled_packet.hpp"
#include "support/printable.hpp"

namespace sluice::stores::detail {
namespace {

extents with_first(extents sizes, std::size_t axis) {
  const auto moved = sizes.begin() + static_cast<std::ptrdiff_t>(axis);
  std::rotate(sizes.begin(), moved, moved + 1);
  return sizes;
}

/// The stored order in terms of the axes as they are read. Empty if that moves no value.
extents order_as_read(const chunk_format& format) {
  extents order = format.order;
  order.resize(format.shape.size());
  if (format.order.empty()) std::iota(order.begin(), order.end(), 0);
  extents long_axes;
  for (std::uint64_t& axis : order) {
    const bool is_long = format.chunk[axis] > 1;
    axis = axis == format.axis ? 0 : axis < format.axis ? axis + 1 : axis;
    if (is_long) long_axes.push_back(axis);
  }
  return std::ranges::is_sorted(long_axes) ? extents() : order;
}

}  // namespace

void check_shape(const std::string& title, const extents& shape) {
  constexpr std::uint64_t most_frame_values = std::uint64_t{1} << 28U;
  if (has_at_most(shape, 0, most_values) && has_at_most(shape, 1, most_frame_values)) return;
  fail(title, fmt::format("has the shape {}; the most is 2^28 values in a frame, and 2^56 in all", to_string(shape)));
}

void repeat_value(std::span<const std::byte> value, std::size_t skip, std::span<std::byte> into) {
  const std::size_t start = std::min(into.size(), value.size());
  for (std::size_t at = 0; at < start; ++at) into[at] = value[(skip + at) % value.size()];
  for (std::size_t done = start; done < into.size(); done *= 2) {
    std::copy_n(into.data(), std::min(done, into.size() - done), into.data() + done);
  }
}

chunk_reader::chunk_reader(std::shared_ptr<frame_store> stored, const chunk_format& format, const std::string& title,
                           const std::string& advice, buffer_pool buffers)
    : stored_(std::move(stored)), format_(format), buffers_(std::move(buffers)) {
  const auto refuse_chunks = [&](const char* why) {
    fail(title,
         fmt::format("has chunks of {}{}{}{}", to_string(format.chunk), why, advice.empty() ? "" : ". ", advice));
  };
  if (format.chunk.empty() || format.chunk.size() != format.shape.size() || std::ranges::count(format.chunk, 0) != 0) {
    fail(title, fmt::format("is damaged: chunks of {} do not fit its shape", to_string(format.chunk)));
  }
  if (!has_at_most(format.chunk, 0, most_chunk_bytes / format.value_bytes)) refuse_chunks("; the most is 1 GiB");
  check_shape(title, with_first(format.shape, format.axis));
  grid_ = chunk_grid(with_first(format.shape, format.axis), with_first(format.chunk, format.axis));
  format_.order = order_as_read(format);
  if (!is_read_whole()) return;
  if (grid_.layer_chunks() > most_layer_bytes / std::max(chunk_bytes(), least_counted_bytes)) {
    refuse_chunks(", so that over 4 GiB must be decoded for one frame");
  }
  cache_.emplace(grid_.chunks(), chunk_bytes(), grid_.layer_chunks(), [this](std::uint64_t chunk) {
    chunk_cache::decoded whole{buffers_.take(chunk_bytes()), grid_.box_of(chunk).values * format_.value_bytes};
    decode(chunk, {whole.data.get(), chunk_bytes()});
    return whole;
  });
}

std::uint64_t chunk_reader::stored_number(std::uint64_t chunk) const {
  if (format_.axis == 0) return chunk;
  const std::uint64_t layer = grid_.layer_chunks();
  const std::uint64_t inner = product_of(grid_.counts(), format_.axis + 1);
  return (chunk % layer / inner * grid_.counts().front() + chunk / layer) * inner + chunk % inner;
}

void chunk_reader::refuse(std::uint64_t number, const std::string& reason) const {
  throw error(printable(stored_->name(number) + " " + reason));
}

void chunk_reader::undo(std::uint64_t number, std::span<std::byte> into) {
  const frame_store::place found = stored_->find(number);
  if (found.plain && found.bytes >= into.size()) return stored_->read(number, found, 0, into);
  if (found.bytes > most_filtered_bytes(into.size())) {
    refuse(number, fmt::format("is damaged: it takes {} bytes to store {}", found.bytes, into.size()));
  }
  const buffer_pool::buffer stored = buffers_.take(found.bytes);
  stored_->read(number, found, 0, {stored.get(), found.bytes});
  try {
    undo_filters(format_.filters, found.plain ? UINT32_MAX : found.skipped_filters, {stored.get(), found.bytes}, into,
                 buffers_);
  } catch (const damaged_chunk& damaged) {
    refuse(number, damaged.reason);
  }
}

void chunk_reader::decode(std::uint64_t chunk, std::span<std::byte> into) {
  if (format_.order.empty()) return undo(stored_number(chunk), into);
  const buffer_pool::buffer stored = buffers_.take(into.size());
  undo(stored_number(chunk), {stored.get(), into.size()});
  restore_axes(grid_.chunk_shape(), format_.order, format_.value_bytes, stored.get(), into.data());
}

/// Only what is needed is read.
void chunk_reader::read_unfiltered(const chunk_part& part, std::byte* to) {
  const std::uint64_t number = stored_number(part.chunk);
  const frame_store::place found = stored_->find(number);
  if (found.bytes != chunk_bytes()) {
    refuse(number, fmt::format("is damaged: it has {} bytes instead of {}", found.bytes, chunk_bytes()));
  }
  const std::size_t bytes = part.chunk_span * format_.value_bytes;
  const buffer_pool::buffer rows = part.is_one_run ? nullptr : buffers_.take(bytes);
  stored_->read(number, found, part.in_chunk * format_.value_bytes, {rows ? rows.get() : to, bytes});
  if (rows) grid_.copy(part, format_.value_bytes, rows.get(), to);
}

void chunk_reader::read_values(std::uint64_t first, std::span<std::byte> into) {
  const std::size_t value_bytes = format_.value_bytes;
  grid_.for_each_part(first, into.size() / value_bytes, [&](const chunk_part& part) {
    std::byte* const to = into.data() + (part.in_array - first) * value_bytes;
    const std::size_t bytes = part.values * value_bytes;
    if (!is_read_whole()) return read_unfiltered(part, to);
    if (part.is_one_run && part.values == grid_.chunk_values()) return decode(part.chunk, {to, bytes});
    const buffer_pool::buffer whole = cache_->take(part.chunk, bytes, into.size());
    grid_.copy(part, value_bytes, whole.get() + part.in_chunk * value_bytes, to);
  });
  reverse_bytes(into, format_.swapped_bytes);
}

const std::optional<frame_sizes>& chunk_reader::frames() {
  std::call_once(sampled_, [&] {
    if (format_.axis != 0 || format_.filters.size() != 1 || grid_.chunks() == 0) return;
    if (!format_.order.empty() || !grid_.is_sequence()) {
      tiles_ = tiles_of(grid_, format_.order, format_.value_bytes);
      if (!tiles_) return;
    }
    const frame_layout values{static_cast<uint32_t>(format_.value_bytes), format_.swapped_bytes - 1,
                              static_cast<uint32_t>(chunk_bytes())};
    if (const std::optional<frame_layout> found = layout_for_device(values, format_.filters.front(), *stored_)) {
      layout_ = *found;
      frames_ = sizes_of(layout_, stored_.get());
      if (frames_ && tiles_) frames_ = sizes_of(*tiles_, *frames_);
    }
  });
  return frames_;
}

std::unique_ptr<packet> chunk_reader::pack(std::uint64_t offset, std::size_t bytes) {
  if (!frames()) throw error("a part of the input no longer has the codec that it had");
  return tiles_ ? pack_layers(stored_, layout_, *tiles_, offset, bytes) : pack_frames(stored_, layout_, offset, bytes);
}

}  // namespace sluice::stores::detail
