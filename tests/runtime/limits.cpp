// What the machine or the container does not allow.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "subjects.hpp"
#include "support/host.hpp"

using namespace test;

namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool maps_terabytes = true;
#else
constexpr bool maps_terabytes = false;
#endif

/// Whether `body` fails with `words` in a child that may map only so much more than it has.
bool fails_under_limit(std::size_t more_bytes, const std::string& words, const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + more_bytes;
    const rlimit cap{bytes, bytes};
    _exit(setrlimit(RLIMIT_AS, &cap) == 0 && contains(error_from(body), words) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

TEST_SUITE("simulated") {
  TEST_CASE("a limit on memory or on threads is an error of sluice's that says which" * doctest::skip(maps_terabytes)) {
    constexpr std::size_t MiB = std::size_t{1} << 20U;
    const ints x(200 * MiB / sizeof(number));
    ints found;
    for (const sluice::device& device : devices()) {
      CHECK(fails_under_limit(100 * MiB, "memory",
                              [&] { plus_later(400'000'000).run({ints{1}}, {found}, {.device = device}); }));
      CHECK(fails_under_limit(100 * MiB, "out of memory",
                              [&] { doubler().run({x}, {found}, {.device = device, .chunk = 1000}); }));
      CHECK(fails_under_limit(100 * MiB, "cannot start a thread",
                              [&] { (void)doubler().start({.device = device, .chunk = 1, .threads = 500}); }));
    }
  }

  TEST_CASE("a parallel host stage uses no more threads than the schedule gives") {
    std::mutex mutex;
    std::set<std::thread::id> threads;
    const auto note_thread = [&](std::uint64_t, std::span<const number>, std::span<number>) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      const std::lock_guard lock(mutex);
      threads.insert(std::this_thread::get_id());
    };
    const auto subject = host_stage("note", note_thread, sluice::order::parallel);
    ints found;
    subject.run({ints(1 << 20)}, {found}, {.device = sluice::device::cpu(), .chunk = sluice::whole, .threads = 1});
    CHECK(threads.size() == 1);
  }

  TEST_CASE("the tightest quota of a cgroup and of those above it counts, in either version") {
    namespace fs = std::filesystem;
    const fs::path root = fs::temp_directory_path() / ("sluice-cgroups-" + std::to_string(getpid()));
    const auto write = [&](const fs::path& file, const char* text) {
      fs::create_directories((root / file).parent_path());
      std::ofstream(root / file) << text;
    };
    write("jobs/cpu.max", "350000 100000");
    write("jobs/mine/cpu.max", "max 100000");
    write("cpu/old/cpu.cfs_quota_us", "50000");
    write("cpu/old/cpu.cfs_period_us", "100000");
    CHECK(sluice::detail::quota_cores("0::/jobs/mine\n", root) == 3);
    CHECK(sluice::detail::quota_cores("0::/other\n", root) == 0);
    CHECK(sluice::detail::quota_cores("5:cpuset:/jobs\n4:cpu,cpuacct:/old/inner\n", root) == 1);
    fs::remove_all(root);
  }
}
