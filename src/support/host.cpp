// What sluice needs of the host's processor: its clock, its cores, pages and a fast copy.
#include "support/host.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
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
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <utility>

#include "sluice/error.hpp"
#include "sluice/support/threads.hpp"

#include "support/worker_threads.hpp"

namespace sluice {
namespace {

constexpr std::size_t line_bytes = 64;

constinit thread_local unsigned parallel_width = 0;  // 0 outside any scope.

/// Reads either version of one cgroup's quota. Infinite if it has none.
double quota_of(const std::filesystem::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INFINITY;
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
  std::ostringstream membership;
  membership << std::ifstream("/proc/self/cgroup").rdbuf();
  const unsigned quota = detail::quota_cores(membership.str(), "/sys/fs/cgroup");
  return std::max(1U, quota != 0 ? std::min(allowed, quota) : allowed);
}

namespace detail {

unsigned quota_cores(const std::string& membership, const std::string& root) {
  double least = INFINITY;
  std::istringstream lines(membership);
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path folder = controllers.empty() ? root : root + "/cpu";
    least = std::min(least, quota_of(folder));
    for (const auto& step : std::filesystem::path(path).relative_path())
      least = std::min(least, quota_of(folder /= step));
  }
  return std::isinf(least) ? 0 : std::max(1U, static_cast<unsigned>(least));
}

parallel_width_scope::parallel_width_scope(unsigned threads) noexcept
    : before_(std::exchange(parallel_width, threads)) {}

parallel_width_scope::~parallel_width_scope() { parallel_width = before_; }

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
    throw error(fmt::format("cannot allocate {} bytes: the host is out of memory", bytes));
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
  // oneTBB does not survive a fork: the child has none of its workers, and may find its locks held for ever.
  static constinit std::atomic<unsigned> scheduling_generation = 0;
  const unsigned own = forks_so_far() + 1;
  unsigned first = 0;
  if (!scheduling_generation.compare_exchange_strong(first, own) && first != own) return body(0, count);
  // oneTBB knows neither the schedule's threads nor a container's quota, so it gets only that many tasks.
  const std::size_t width = parallel_width != 0 ? parallel_width : usable_cores();
  const std::size_t step = std::max(grain, count / (8 * width));
  std::atomic<std::size_t> next = 0;
  tbb::parallel_for(std::size_t{0}, std::min(width, (count + step - 1) / step), [&](std::size_t) {
    const parallel_width_scope nested(1);
    for (std::size_t begin = 0; (begin = next.fetch_add(step)) < count;) body(begin, std::min(count, begin + step));
  });
}

}  // namespace detail
}  // namespace sluice
