#include "cli/signals.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>

namespace sluice::cli {
namespace {

/// `timeout` signals its child and then its process group, which is one request and not two.
constexpr std::chrono::milliseconds echo_time(500);

sigset_t stopping_signals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  struct sigaction on_hangup{};
  ::sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);  // as it is under nohup
  return set;
}

}  // namespace

signals::signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const sigset_t set = stopping_signals();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  listener_ = std::jthread([this](const std::stop_token& leaving) { listen(leaving); });
}

signals::~signals() {
  listener_.request_stop();
  pthread_kill(listener_.native_handle(), SIGINT);
}

std::string_view signals::name() const {
  const int number = exit_status_ - 128;
  return number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : number == SIGHUP ? "SIGHUP" : "";
}

void signals::listen(const std::stop_token& leaving) {
  const sigset_t set = stopping_signals();
  auto echoes_until = std::chrono::steady_clock::time_point::min();
  for (int number = 0; sigwait(&set, &number) == 0 && !leaving.stop_requested();) {
    const auto now = std::chrono::steady_clock::now();
    // The terminal and the shell each send a hangup, and neither asks to abandon the output.
    if (now < echoes_until || (number == SIGHUP && exit_status_ != 0)) continue;
    echoes_until = now + echo_time;
    if (exit_status_ == 0) exit_status_ = 128 + number;
    if (!first_.request_stop() && !second_.request_stop()) std::_Exit(exit_status_);
  }
}

}  // namespace sluice::cli
