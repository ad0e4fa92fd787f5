#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace sluice::io::detail {

/// Passes writes on in whole pages only, and keeps the rest for one process to write.
///
/// An NFS client pads a page that it has written a part of with zeros, and sends all of it. Two machines that write
/// to one page would therefore erase each other's bytes.
class whole_pages {
 public:
  using writer = std::function<void(std::uint64_t offset, std::span<const std::byte> bytes)>;

  /// A multiple of the page size of every machine that runs CUDA.
  static constexpr std::size_t page_bytes = 64 << 10;

  explicit whole_pages(writer write) : write_(std::move(write)) {}

  /// Several threads may call it at once.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);

  /// Takes what was written to pages that never became whole, as records for `write_leftovers`.
  [[nodiscard]] std::vector<std::byte> take_leftovers();
  static void write_leftovers(std::span<const std::byte> records, const writer& write);

 private:
  struct page {
    std::vector<std::byte> bytes = std::vector<std::byte>(page_bytes);
    std::string written = std::string(page_bytes, 0);  // 1 for each byte that was
  };

  void keep(std::uint64_t offset, std::span<const std::byte> part_of_page);

  writer write_;
  std::mutex mutex_;
  std::map<std::uint64_t, page> unfinished_;  // by offset
};

}  // namespace sluice::io::detail
