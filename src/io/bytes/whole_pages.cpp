#include "io/bytes/whole_pages.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sluice::io::detail {
namespace {

/// What precedes the bytes of each leftover.
struct record_header {
  std::uint64_t offset;
  std::uint64_t bytes;
};

}  // namespace

void whole_pages::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::size_t inside = offset % page_bytes;
    const bool whole = inside == 0 && bytes.size() >= page_bytes;
    const auto part =
        bytes.first(whole ? bytes.size() / page_bytes * page_bytes : std::min(bytes.size(), page_bytes - inside));
    if (whole) {
      write_(offset, part);
      const std::scoped_lock lock(mutex_);
      unfinished_.erase(unfinished_.lower_bound(offset), unfinished_.lower_bound(offset + part.size()));
    } else {
      keep(offset, part);
    }
    offset += part.size();
    bytes = bytes.subspan(part.size());
  }
}

void whole_pages::keep(std::uint64_t offset, std::span<const std::byte> part_of_page) {
  const std::size_t inside = offset % page_bytes;
  std::unique_lock lock(mutex_);
  page& held = unfinished_[offset - inside];
  std::ranges::copy(part_of_page, &held.bytes[inside]);
  std::fill_n(&held.written[inside], part_of_page.size(), 1);
  if (held.written.find('\0') != std::string::npos) return;
  const auto finished = unfinished_.extract(offset - inside);
  lock.unlock();
  write_(finished.key(), finished.mapped().bytes);
}

std::vector<std::byte> whole_pages::take_leftovers() {
  std::vector<std::byte> records;
  for (const auto& [offset, held] : std::exchange(unfinished_, {})) {
    for (std::size_t start = held.written.find('\1'); start != std::string::npos;) {
      const std::size_t end = std::min(held.written.find('\0', start), page_bytes);
      const record_header header{offset + start, end - start};
      records.resize(records.size() + sizeof header + header.bytes);
      std::byte* const body = records.data() + records.size() - header.bytes;
      std::memcpy(body - sizeof header, &header, sizeof header);
      std::memcpy(body, &held.bytes[start], header.bytes);
      start = held.written.find('\1', end);
    }
  }
  return records;
}

void whole_pages::write_leftovers(std::span<const std::byte> records, const writer& write) {
  for (record_header header{}; !records.empty(); records = records.subspan(sizeof header + header.bytes)) {
    std::memcpy(&header, records.data(), sizeof header);
    write(header.offset, records.subspan(sizeof header, header.bytes));
  }
}

}  // namespace sluice::io::detail
