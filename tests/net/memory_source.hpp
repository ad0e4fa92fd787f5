#pragma once

#include <algorithm>

#include "sluice/runtime/endpoint.hpp"

namespace net_test {

/// Gives its bytes in pieces. One that `stays_open` then has nothing, like a pipe.
class memory_source final : public sluice::source {
 public:
  explicit memory_source(std::span<const std::byte> all, std::size_t piece_bytes = SIZE_MAX, bool stays_open = false)
      : all_(all.begin(), all.end()), rest_(all_), piece_bytes_(piece_bytes), stays_open_(stays_open) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point /*deadline*/,
                                  const std::stop_token& /*stop*/) override {
    if (rest_.empty() && !stays_open_) return std::nullopt;
    const std::size_t count = std::min({into.size(), rest_.size(), piece_bytes_});
    std::ranges::copy(rest_.first(count), into.begin());
    rest_ = rest_.subspan(count);
    return count;
  }

 private:
  std::vector<std::byte> all_;
  std::span<const std::byte> rest_;
  std::size_t piece_bytes_;
  bool stays_open_;
};

}  // namespace net_test
