#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/backend.hpp"

namespace sluice::detail {

/// For each stream, how many of its operations are known to have ended.
class vector_clock {
 public:
  [[nodiscard]] std::uint64_t operator[](std::size_t stream) const {
    return stream < ticks_.size() ? ticks_[stream] : 0;
  }
  void set(std::size_t stream, std::uint64_t tick);
  void join(const vector_clock& other);

 private:
  std::vector<std::uint64_t> ticks_;
};

/// Finds accesses that nothing orders. It judges by happens-before, so a lucky timing hides nothing.
class hazard_tracker {
 public:
  /// Throws if `touched` conflicts with an access that is not before `clock`.
  void check(std::span<const access> touched, const vector_clock& clock, std::string_view by) const;
  void remember(std::span<const access> touched, std::size_t stream, std::uint64_t tick, std::string_view by);
  /// Drops the accesses that the host has seen end: all later work is ordered after them.
  void forget(const vector_clock& host);
  [[nodiscard]] bool in_use(const access& memory) const;

 private:
  struct pending {
    access touched;
    std::size_t stream;
    std::uint64_t tick;
    std::string by;
  };
  std::vector<pending> pending_;
};

}  // namespace sluice::detail
