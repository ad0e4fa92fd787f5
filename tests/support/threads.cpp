#include "support/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace test {
namespace {

/// The state follows the thread's name, which is in parentheses. A thread that has ended has neither.
bool is_awake(const std::filesystem::directory_entry& thread) {
  if (thread.path().filename() == std::to_string(gettid())) return false;
  std::string line;
  std::getline(std::ifstream(thread.path() / "stat"), line);
  return !line.empty() && line.at(line.rfind(')') + 2) == 'R';
}

}  // namespace

bool other_threads_fall_asleep() {
  constexpr int looks_needed = 10;  // A spinning thread may be caught waiting for a lock.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (int looks = 0; looks < looks_needed;) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    looks = std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"), is_awake) ? 0 : looks + 1;
  }
  return true;
}

}  // namespace test
