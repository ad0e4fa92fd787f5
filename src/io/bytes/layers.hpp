#pragma once

// The inputs that readers are stacked from.

#include <bit>
#include <vector>

#include "io/bytes/input.hpp"
#include "sluice/io/sample_type.hpp"

namespace sluice::io::detail {

/// Small enough to stay in the processor's cache between reading and decoding.
inline constexpr std::size_t block_bytes = 128 << 10;

/// Appends what one read gives. Returns false at the end.
bool append_some(source& from, std::string& to, source::time_point deadline, const std::stop_token& stop);

inline input_ptr streamed(origin& from, stream_reader read) {
  return std::make_shared<input>(from, std::nullopt, std::move(read));
}

/// An input with random access. `read` gets the index of the first item, and room for whole items.
input_ptr positioned(origin& from, std::uint64_t items, std::size_t item_bytes, const position_reader& read);

/// An input whose `produce` puts the next batch, which may be empty, into an empty string, and is false for the last.
using batch_producer = std::function<bool(std::string&, source::time_point, const std::stop_token&)>;
input_ptr batched(origin& from, const batch_producer& produce);

/// Takes what it can from the front of `rest`, and puts the result into the empty `out`. It is called until it gives
/// nothing, and only then gets more bytes, or hears that they have `ended`.
using conversion = std::function<void(std::string_view& rest, std::string& out, bool ended)>;
input_ptr converted(const input_ptr& bytes, const conversion& convert);

struct byte_range {
  static constexpr std::uint64_t nowhere = UINT64_MAX;

  std::uint64_t offset;
  std::uint64_t bytes;
};

/// Parts of a file with random access, one after the other. Those that lie nowhere hold `fill`.
input_ptr joined(const input_ptr& file, const std::vector<byte_range>& parts, std::byte fill = {});

/// The first `count` bytes. `check` hears how many there really were: at once, or at the end of a pipe.
input_ptr limited(const input_ptr& bytes, std::uint64_t count, const std::function<void(std::uint64_t)>& check);

/// Leaves out a last frame that is not whole, with a notice.
input_ptr whole_frames(const input_ptr& bytes, std::size_t frame_bytes);

/// How stored items become delivered ones.
struct encoding {
  std::size_t stored_bytes = 1;
  std::size_t delivered_bytes = 1;
  /// Converts `count` items; `from` equals `to` if the sizes are equal. Without it, items pass as they are.
  std::function<void(const std::byte* from, std::byte* to, std::size_t count)> decode;
};

/// For numbers of `bytes` each that differ from native ones in their byte order at most.
encoding in_byte_order(std::size_t bytes, std::endian order);
inline encoding encoding_of(stored_type stored) {
  return in_byte_order(size_of(component_of(stored.type)), stored.byte_order);
}

/// `items` must hold whole items. Random access is kept.
input_ptr decoded(const input_ptr& items, const encoding& how);

/// What a C library reads through callbacks. No exception may pass through its frames, so a failure is kept for later.
struct callback_file {
  input_ptr bytes;
  std::stop_token stop;
  std::int64_t position = 0;
  std::exception_ptr failure;

  /// Waits for some bytes. Returns 0 at the end, and after a failure.
  std::int64_t read(void* to, std::int64_t most) noexcept;
  /// Like `lseek`. It needs random access.
  std::int64_t seek(std::int64_t offset, int whence);
};

}  // namespace sluice::io::detail
