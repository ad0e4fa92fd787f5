#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>

#include "io/origin.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io::detail {

/// Owns a file descriptor.
class descriptor {
 public:
  explicit descriptor(int number = -1) : number_(number) {}
  descriptor(descriptor&& other) noexcept : number_(other.release()) {}
  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// Sleeps until `file` is ready for the poll `events`. Returns false once `deadline` passes or `stop` is requested.
bool wait_until_ready(const origin& from, const descriptor& file, short events, source::time_point deadline,
                      const std::stop_token& stop);

void write_all_at(const origin& to, const descriptor& file, std::uint64_t offset, std::span<const std::byte> bytes,
                  const char* doing);

/// The bytes of a file, FIFO or device, or of standard input for `-`. Regular files have random access.
/// Does not wait for a FIFO's writer.
std::unique_ptr<source> open_bytes(const origin& from, const std::string& path);

/// Reads `bytes` to their end into a nameless file under TMPDIR, and returns that.
std::unique_ptr<source> spool(const origin& from, source& bytes, const std::stop_token& stop);

}  // namespace sluice::io::detail
