#include "stores/chunk_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "sluice/detail/decoding.hpp"
#include "stores/chunk_cache.hpp"
#include "stores/chunk_reader.hpp"
#include "stores/messages.hpp"
#include "support/byte_fields.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::stores::detail {
namespace {

using sluice::detail::field_reader;
using sluice::detail::field_writer;

/// Large enough that a file for each costs little, and small beside a pipeline's chunks.
constexpr std::size_t usual_chunk_bytes = std::size_t{2} << 20U;
/// A larger item is cut into several chunks.
constexpr std::size_t most_whole_item_bytes = std::size_t{32} << 20U;

io::sample_type stored_type_of(const io::stream_format& format) {
  using enum element_type;
  if (!format.scaled && (is_floating(format.type) || !is_complex(format.type))) return format.type;
  const bool is_narrow = format.scaled || size_of(component_of(format.type)) <= 2;
  return is_complex(format.type) ? (is_narrow ? cf32 : cf64) : f32;
}

extents shape_of_stream(const io::stream_format& format) {
  if (format.shape) return format.shape->empty() ? extents{1} : *format.shape;
  return format.channels > 1 ? extents{io::unknown_length, format.channels} : extents{io::unknown_length};
}

/// The divisor of `length` that brings a chunk nearest to the usual size.
std::uint64_t best_divisor(std::uint64_t length, std::uint64_t step_bytes) {
  const auto misfit = [&](std::uint64_t steps) {
    const auto bytes = static_cast<double>(steps * step_bytes);
    return steps * step_bytes > most_chunk_bytes ? INFINITY : std::abs(std::log(bytes / usual_chunk_bytes));
  };
  std::uint64_t best = 1;
  for (std::uint64_t low = 1; low * low <= length; ++low) {
    if (length % low == 0) best = std::ranges::min({best, low, length / low}, {}, misfit);
  }
  return best;
}

/// A power of two of items, which then fit a pipeline's chunks, or else an even part of one.
extents choose_chunk(extents shape, std::size_t value_bytes) {
  for (std::uint64_t& length : shape) length = std::max<std::uint64_t>(length, 1);
  const std::uint64_t item_bytes = product_of(shape, 1) * value_bytes;
  shape[0] = std::min(shape[0], std::bit_floor(std::max<std::uint64_t>(usual_chunk_bytes / item_bytes, 1)));
  for (std::size_t axis = 1; product_of(shape) * value_bytes > most_whole_item_bytes && axis < shape.size(); ++axis) {
    shape[axis] = best_divisor(shape[axis], product_of(shape, axis + 1) * value_bytes);
    if (shape[axis] != 1) break;
  }
  return shape;
}

encode_job job_of(const frame_sizes& sizes) {
  return {static_cast<chunk_codec>(sizes.codec >> 8U), static_cast<uint8_t>(sizes.codec),
          static_cast<uint32_t>(sizes.decoded_bytes)};
}

void encode_on_device(const frame_sizes& sizes, std::size_t frames, const sluice::detail::call& with, bool on_gpu) {
  encode_job job = job_of(sizes);
  job.frames = static_cast<uint32_t>(frames);
  job.values = static_cast<const uint8_t*>(with.buffers[0]);
  job.encoded = static_cast<uint8_t*>(with.buffers[1]);
  job.sizes = static_cast<uint32_t*>(with.buffers[2]);
  job.cells = static_cast<uint8_t*>(with.scratch);
  on_gpu ? encode_on_gpu(job, with.stream) : encode_on_cpu(job);
}

}  // namespace

chunk_writer::chunk_writer(const std::string& name, const io::stream_format& format, chunk_codec codec)
    : type_(stored_type_of(format)),
      shape_(shape_of_stream(format)),
      is_single_value_(format.shape && format.shape->empty()),
      codec_(codec) {
  carries_.name = name;
  if (format.type < element_type::boolean) refuse("needs a type of number");
  if (shape_.size() > most_axes) refuse(fmt::format("cannot have over {} dimensions", most_axes));
  extents one_item = shape_;
  one_item[0] = 1;
  check_shape(name, one_item);
  io::stream_format whole = format;
  whole.channels = std::max<std::uint64_t>(product_of(shape_, 1), 1);
  carries_ = whole.items();
  carries_.name = name;
  chunk_shape_ = choose_chunk(shape_, size_of(type_));
  chunk_bytes_ = product_of(chunk_shape_) * size_of(type_);
}

void chunk_writer::refuse(const std::string& reason) const {
  throw usage_error(printable(carries_.name + ": " + reason));
}

chunk_grid chunk_writer::grid_of(std::uint64_t items) const {
  extents shape = shape_;
  shape[0] = items;
  return {shape, chunk_shape_};
}

std::uint64_t chunk_writer::stored_bytes(std::uint64_t given_bytes) const {
  return given_bytes * (size_of(type_) / std::min(size_of(type_), size_of(carries_.type))) /
         (size_of(carries_.type) / std::min(size_of(type_), size_of(carries_.type)));
}

void chunk_writer::note_written(std::uint64_t first, std::uint64_t end) {
  if (first == end) return;
  const std::lock_guard lock(mutex_);
  if (is_committed_) refuse("was committed already");
  auto after = written_.upper_bound(first);
  const auto before = after == written_.begin() ? written_.end() : std::prev(after);
  if ((before != written_.end() && before->second > first) || (after != written_.end() && after->first < end)) {
    refuse("is a store, in which each value can be written only once");
  }
  if (after != written_.end() && after->first == end) end = written_.extract(after).mapped();
  written_[before != written_.end() && before->second == first ? before->first : first] = end;
}

/// Returns the whole once this was its last piece.
buffer_pool::buffer chunk_writer::gather(partials& among, std::uint64_t chunk, std::size_t whole_bytes,
                                         std::size_t skip, std::span<const std::byte> piece) {
  std::unique_lock lock(mutex_);
  partial& own = among[chunk];
  if (!own.data) own.data = buffers_.take(most_encoded_bytes(chunk_bytes_));
  lock.unlock();
  std::ranges::copy(piece, own.data.get() + skip);
  lock.lock();
  own.filled_bytes += piece.size();
  return own.filled_bytes == whole_bytes ? among.extract(chunk).mapped().data : nullptr;
}

void chunk_writer::encode(std::uint64_t chunk, const std::byte* values) {
  const std::size_t room = most_encoded_bytes(chunk_bytes_);
  put(chunk, encode_chunk(codec_, size_of(type_), {values, chunk_bytes_}, {buffers_.take(room).get(), room}, buffers_));
}

void chunk_writer::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  note_written(offset, offset + bytes.size());
  const auto store_part = [&](std::uint64_t chunk) {
    const std::uint64_t first = std::max(offset, chunk * chunk_bytes_);
    const auto piece =
        bytes.subspan(first - offset, std::min(offset + bytes.size(), (chunk + 1) * chunk_bytes_) - first);
    if (piece.size() == chunk_bytes_) return encode(chunk, piece.data());
    if (const auto whole = gather(values_, chunk, chunk_bytes_, first % chunk_bytes_, piece))
      encode(chunk, whole.get());
  };
  const std::uint64_t first = offset / chunk_bytes_;
  const std::size_t chunks = (offset + bytes.size() - 1) / chunk_bytes_ + 1 - first;
  const auto store_parts = [&](std::size_t begin, std::size_t end) {
    for (; begin < end; ++begin) store_part(first + begin);
  };
  chunks > 2 ? sluice::detail::parallel_for(chunks, 1, store_parts) : store_parts(0, chunks);
}

void chunk_writer::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (type_ == carries_.type) return store(offset, bytes);
  const element_type from = component_of(carries_.type);
  if (offset % size_of(from) != 0 || bytes.size() % size_of(from) != 0) refuse("must be given whole values");
  constexpr std::size_t step_bytes = std::size_t{64} << 10U;
  const buffer_pool::buffer converted = buffers_.take(stored_bytes(step_bytes));
  for (std::size_t at = 0; at < bytes.size(); at += step_bytes) {
    const auto block = bytes.subspan(at, std::min(step_bytes, bytes.size() - at));
    sluice::detail::decode({from, component_of(type_), carries_.scale.value_or(scaling{})}, block, converted.get());
    store(stored_bytes(offset + at), {converted.get(), stored_bytes(block.size())});
  }
}

void chunk_writer::write(std::span<const std::byte> bytes, const std::stop_token&) {
  write_at(appended_bytes_, bytes);
  appended_bytes_ += bytes.size();
}

encoded_form* chunk_writer::device_encoding() {
  const bool has_kernels = codec_ == chunk_codec::blosc_lz4 || codec_ == chunk_codec::bitshuffle_lz4;
  const bool gains = chunk_bytes_ >= 8 * usual_block_bytes && chunk_bytes_ <= 2 * most_whole_item_bytes;
  return has_kernels && gains && type_ == carries_.type ? this : nullptr;
}

frame_encoder chunk_writer::encoder() const {
  frame_sizes sizes{.decoded_bytes = chunk_bytes_,
                    .most_packed_bytes = most_encoded_bytes(chunk_bytes_),
                    .codec = static_cast<std::uint64_t>(codec_) << 8U | size_of(type_)};
  sizes.scratch_bytes = std::size_t{job_of(sizes).blocks()} * encode_job::cell_bytes;
  return {sizes, encode_on_device};
}

void chunk_writer::write_encoded(std::uint64_t chunk, std::size_t stored_bytes, std::size_t skip,
                                 std::span<const std::byte> piece) {
  if (skip == 0) note_written(chunk * chunk_bytes_, (chunk + 1) * chunk_bytes_);
  if (piece.size() == stored_bytes) return put(chunk, piece);
  if (const auto whole = gather(encoded_, chunk, stored_bytes, skip, piece)) put(chunk, {whole.get(), stored_bytes});
}

/// What must be the same in a writer that goes on with this one's chunks.
std::vector<std::byte> chunk_writer::description() const {
  field_writer fields;
  fields.put_text(std::string(io::name_of(type_)));
  fields.put_number(static_cast<std::uint64_t>(codec_));
  fields.put_counted(std::as_bytes(std::span(shape_).subspan(1)));
  return std::move(fields.bytes);
}

std::vector<std::byte> chunk_writer::keep_for_checkpoint(std::uint64_t bytes) {
  if (bytes == 0) return {};
  const std::uint64_t end = stored_bytes(bytes);
  const auto last = values_.find(end / chunk_bytes_);
  if (written_.empty() || written_.begin()->first != 0 || written_.begin()->second < end ||
      (end % chunk_bytes_ != 0 && last == values_.end())) {
    refuse("does not hold exactly the results before the checkpoint");
  }
  field_writer fields;
  fields.put_counted(description());
  fields.put_number(chunk_shape_[0]);
  fields.put_counted({last == values_.end() ? nullptr : last->second.data.get(), end % chunk_bytes_});
  fields.put_counted(keep(end / chunk_bytes_));
  return std::move(fields.bytes);
}

void chunk_writer::resume_after(std::uint64_t bytes, std::span<const std::byte> kept) {
  if (bytes == 0 && written_.empty()) return;
  if (kept.empty()) refuse("the results before the checkpoint were not written to this store, which would lack them");
  const std::uint64_t end = stored_bytes(bytes);
  field_reader fields(kept, printable(carries_.name + ": the checkpoint was taken with another kind of sink"));
  if (fields.take_counted() != description()) refuse("was begun with another type, shape or compression");
  // A length that was not known then, or has grown, must not change the chunks.
  const std::uint64_t items = fields.take_number();
  const std::size_t step_bytes = chunk_bytes_ / chunk_shape_[0];
  fields.require(items != 0 && items <= std::max<std::size_t>(usual_chunk_bytes / step_bytes, 1));
  chunk_shape_[0] = items;
  chunk_bytes_ = items * step_bytes;
  const std::vector<std::byte> last = fields.take_counted();
  fields.require(last.size() == end % chunk_bytes_);
  resume(end / chunk_bytes_, fields.take_counted());
  written_.clear();
  values_.clear();
  encoded_.clear();
  note_written(0, end - last.size());
  store(end - last.size(), last);
  appended_bytes_ = bytes;
}

/// Each stretch that was written, as its start, its size, and its bytes unless their chunks are stored.
std::vector<std::byte> chunk_writer::leave() {
  field_writer fields;
  fields.put_counted(description());
  fields.put_number(chunk_shape_[0]);
  for (const auto& [start, end] : written_) {
    for (std::uint64_t first = start; first < end;) {
      const auto next = values_.lower_bound(first / chunk_bytes_);
      const bool is_held = next != values_.end() && next->first == first / chunk_bytes_;
      const std::uint64_t stop =
          next == values_.end() ? end : std::min(end, (next->first + (is_held ? 1 : 0)) * chunk_bytes_);
      fields.put_number(first);
      fields.put_number(stop - first);
      fields.put_counted(is_held ? std::span(next->second.data.get() + first % chunk_bytes_, stop - first)
                                 : std::span<std::byte>());
      first = stop;
    }
  }
  return std::move(fields.bytes);
}

void chunk_writer::take_over(std::span<const std::byte> left) {
  if (left.empty()) return;
  field_reader fields(left, printable(carries_.name + ": another process wrote it in another format"));
  fields.require(fields.take_counted() == description() && fields.take_number() == chunk_shape_[0]);
  while (!fields.is_at_end()) {
    const std::uint64_t first = fields.take_number();
    const std::uint64_t bytes = fields.take_number();
    const std::vector<std::byte> held = fields.take_counted();
    held.empty() ? note_written(first, first + bytes) : store(first, held);
  }
}

void chunk_writer::commit() {
  if (std::exchange(is_committed_, true)) refuse("was committed twice");
  const std::uint64_t bytes = written_.empty() ? 0 : written_.rbegin()->second;
  const std::uint64_t item_bytes = product_of(shape_, 1) * size_of(type_);
  if (item_bytes == 0 ? bytes != 0 : bytes % item_bytes != 0) {
    fail(carries_.name, fmt::format("its last frame has {} of {}", item_bytes == 0 ? bytes : bytes % item_bytes,
                                    counted(item_bytes, "byte")));
  }
  for (const auto& [chunk, last] : values_) {
    const std::uint64_t start = chunk * chunk_bytes_;
    const auto clear = [&, data = last.data.get()](std::uint64_t first, std::uint64_t end) {
      first = std::max(first, start);
      end = std::min(end, start + chunk_bytes_);
      if (first < end) std::fill_n(data + (first - start), end - first, std::byte{});
    };
    std::uint64_t gap = 0;
    for (const auto& [first, end] : written_) clear(std::exchange(gap, end), first);
    clear(gap, UINT64_MAX);
    encode(chunk, last.data.get());
  }
  values_.clear();
  extents shape = shape_;
  if (item_bytes != 0 || shape[0] == io::unknown_length) shape[0] = item_bytes == 0 ? 0 : bytes / item_bytes;
  finish(is_single_value_ && shape[0] == 1 ? extents() : shape);
}

}  // namespace sluice::stores::detail
