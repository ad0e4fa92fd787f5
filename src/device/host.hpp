#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sluice::detail {

/// What is sure to stay in a core's own cache.
inline constexpr std::size_t core_cache_bytes = std::size_t{1} << 20U;

/// Page-aligned ordinary memory, released with `std::free`.
std::byte* allocate_pages(std::size_t bytes);

/// Copies to memory that this core will not read soon. Large copies bypass the cache, and others see them once the
/// copier has ended.
class streaming_copier {
 public:
  streaming_copier() = default;
  streaming_copier(const streaming_copier&) = delete;
  streaming_copier& operator=(const streaming_copier&) = delete;
  ~streaming_copier();

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;
};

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
