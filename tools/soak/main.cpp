#include <csignal>
#include <cstdio>

#include "gauges.hpp"
#include "sluice/device/memory.hpp"
#include "sluice/error.hpp"
#include "supervisor.hpp"

namespace {

std::atomic<int> caught_signal = 0;

/// The first signal ends the soak with a report, and a second of its kind ends the process.
void catch_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

int complain(const std::exception& about, const char* hint, int status) {
  std::fprintf(stderr, "sluice-soak: %s%s\n", about.what(), hint);
  return status;
}

}  // namespace

int main(int count, char** words) {
  soak::keep_one_heap();
  soak::options chosen;
  try {
    chosen = soak::parse_options(count, words);
  } catch (const sluice::usage_error& refused) {
    return complain(refused, "; see --help", 2);
  }
  if (!chosen.help.empty()) return std::fputs(chosen.help.c_str(), stdout) == EOF ? 1 : 0;
  try {
    const sluice::pinned_array<char> proof_of_device(1, chosen.device);
    catch_signals();
    if (!chosen.notice.empty()) std::fprintf(stderr, "running on the CPU: %s\n", chosen.notice.c_str());
    std::fprintf(stderr, "%s\n", chosen.command(chosen.first_episode).c_str());
    return soak::supervise(chosen, caught_signal);
  } catch (const std::exception& failed) {
    return complain(failed, "", 1);
  }
}
