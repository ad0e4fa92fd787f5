#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "sluice/detail/streaming_copier.hpp"

namespace sluice::detail {

/// What is sure to stay in a core's own cache.
inline constexpr std::size_t core_cache_bytes = std::size_t{1} << 20U;

/// The host's steady clock in seconds.
double host_seconds() noexcept;

/// The fewest cores that the quota of a cgroup, or of any above it, allows; or 0 for no quota. `membership` is the text
/// of /proc/self/cgroup, and `root` is where the cgroups are mounted.
unsigned quota_cores(const std::string& membership, const std::string& root);

/// Within its scope, this thread's `parallel_for` uses at most so many threads.
class parallel_width_scope {
 public:
  explicit parallel_width_scope(unsigned threads) noexcept;
  parallel_width_scope(const parallel_width_scope&) = delete;
  parallel_width_scope& operator=(const parallel_width_scope&) = delete;
  ~parallel_width_scope();

 private:
  unsigned before_;
};

/// Page-aligned ordinary memory, released with `std::free`.
std::byte* allocate_pages(std::size_t bytes);

/// Within its scope this thread's sleeps end on time. Linux otherwise adds up to 50 µs to each.
class punctual_sleeps {
 public:
  punctual_sleeps() noexcept;
  punctual_sleeps(const punctual_sleeps&) = delete;
  punctual_sleeps& operator=(const punctual_sleeps&) = delete;
  ~punctual_sleeps();

 private:
  int slack_ns_;
};

/// A futex, which needs no lock on either side. The sleep may end early.
void sleep_while_equal(const std::atomic<std::uint32_t>& word, std::uint32_t value) noexcept;
void wake_all(const std::atomic<std::uint32_t>& word) noexcept;

/// Reads memory into this core's cache.
void warm_cache(const std::byte* data, std::size_t bytes) noexcept;

/// Tells the core that this thread is spinning.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace sluice::detail
