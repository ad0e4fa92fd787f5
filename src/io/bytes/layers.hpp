#pragma once

// The sources that readers are stacked from.

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "io/bytes/input.hpp"
#include "sluice/io/sample_type.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io::detail {

bool time_is_up(source::time_point deadline, const std::stop_token& stop);

/// Appends what one read gives. Returns false at the end.
bool append_some(source& from, std::string& to, source::time_point deadline, const std::stop_token& stop);

/// The base of sources that can produce any run of whole items, on any thread.
class positioned_source : public source {
 public:
  [[nodiscard]] std::optional<std::uint64_t> size() const final { return size_bytes_; }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) final;
  [[nodiscard]] bool random_access() const final { return true; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) final;

 protected:
  explicit positioned_source(std::uint64_t items, std::size_t item_bytes = 1)
      : size_bytes_(items * item_bytes), item_bytes_(item_bytes) {}

  [[nodiscard]] std::size_t item_bytes() const { return item_bytes_; }

 private:
  virtual void read_items(std::uint64_t first, std::span<std::byte> into) = 0;

  std::uint64_t size_bytes_;
  std::size_t item_bytes_;
  std::uint64_t position_ = 0;
};

/// The base of sources that produce their bytes in order, a batch at a time.
class buffered_source : public source {
 public:
  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) final;

 private:
  /// Puts the next batch, which may be empty, into the empty `out`. Returns false if it is the last.
  virtual bool produce(std::string& out, time_point deadline, const std::stop_token& stop) = 0;

  std::string batch_;
  std::size_t delivered_ = 0;
  bool more_ = true;
};

/// Leaves out a last frame that is not whole, with a notice.
std::unique_ptr<source> whole_frames(std::unique_ptr<input> bytes, std::size_t frame_bytes);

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
std::unique_ptr<source> decoded(std::unique_ptr<source> items, encoding how);

}  // namespace sluice::io::detail
