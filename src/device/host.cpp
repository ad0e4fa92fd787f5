// What sluice needs of the host's processor: its clock, its cores, pages and a fast copy.
#include "device/host.hpp"

#include <linux/futex.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "device/backend.hpp"

namespace sluice {
namespace {

constexpr std::size_t line_bytes = 64;

/// The cores that a cgroup quota allows, or 0 for no quota.
unsigned quota_cores() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::max(1U, static_cast<unsigned>(quota / period)) : 0;
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define SLUICE_STREAMING_STORES

constexpr std::size_t page_bytes = 4096;

__attribute__((target("avx2"))) void stream_lines(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  for (std::size_t at = 0; at < bytes; at += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
  }
}
#endif

}  // namespace

unsigned usable_cores() {
  cpu_set_t mask;
  const unsigned allowed =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  const unsigned quota = quota_cores();
  return std::max(1U, quota != 0 ? std::min(allowed, quota) : allowed);
}

namespace detail {

double host_seconds() noexcept {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

punctual_sleeps::punctual_sleeps() noexcept : slack_ns_(prctl(PR_GET_TIMERSLACK)) {
  if (slack_ns_ > 0) prctl(PR_SET_TIMERSLACK, 1UL);
}

punctual_sleeps::~punctual_sleeps() {
  if (slack_ns_ > 0) prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(slack_ns_));
}

void sleep_while_equal(const std::atomic<std::uint32_t>& word, std::uint32_t value) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void wake_all(const std::atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void warm_cache(const std::byte* data, std::size_t bytes) noexcept {
  const volatile std::byte* const start = data;
  for (std::size_t at = 0; at < bytes; at += line_bytes) [[maybe_unused]]
    const std::byte read = start[at];
}

std::byte* allocate_pages(std::size_t bytes) {
  void* address = nullptr;
  if (posix_memalign(&address, 4096, bytes) != 0) {
    throw error("cannot allocate " + std::to_string(bytes) + " bytes of host memory");
  }
  return static_cast<std::byte*>(address);
}

streaming_copier::~streaming_copier() {
#ifdef SLUICE_STREAMING_STORES
  _mm_sfence();
#endif
}

void streaming_copier::copy(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
#ifdef SLUICE_STREAMING_STORES
  if (bytes >= page_bytes && __builtin_cpu_supports("avx2")) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % line_bytes;
    const std::size_t body = (bytes - head) / line_bytes * line_bytes;
    std::memcpy(to, from, head);
    // The processor's own prefetcher stops at each page, which is all of a small piece. The next one likely follows.
    if (bytes <= 4 * page_bytes) {
      for (std::size_t at = 0; at < 8 * line_bytes; at += line_bytes) __builtin_prefetch(from + bytes + at, 0, 2);
    }
    stream_lines(to + head, from + head, body);
    std::memcpy(to + head + body, from + head + body, bytes - head - body);
    return;
  }
#endif
  if (bytes != 0) std::memcpy(to, from, bytes);
}

void parallel_for(std::size_t count, std::size_t grain, const std::function<void(std::size_t, std::size_t)>& body) {
#ifdef __SANITIZE_THREAD__
  grain = count;  // The packaged oneTBB is not instrumented, so the sanitizer cannot see its scheduler's ordering.
#endif
  if (count <= grain) return body(0, count);
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, count, grain),
                    [&](const tbb::blocked_range<std::size_t>& piece) { body(piece.begin(), piece.end()); });
}

}  // namespace detail
}  // namespace sluice
