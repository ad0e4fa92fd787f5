#include "support/waiter.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "sluice/error.hpp"

namespace sluice {
namespace {

using clock = std::chrono::steady_clock;

[[noreturn]] void fail() {
  throw error("cannot wait for a pipe or a socket: " + std::generic_category().message(errno));
}

}  // namespace

waiter::waiter() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) fail();
}

bool waiter::wait(const file_descriptor& file, short events, clock::time_point deadline, const std::stop_token& stop) {
  const bool timed = deadline != clock::time_point::max();
  timespec timeout{};
  if (timed) {
    const auto now = clock::now();
    const std::chrono::nanoseconds left = std::max(deadline, now) - now;
    timeout = {.tv_sec = left.count() / std::nano::den, .tv_nsec = left.count() % std::nano::den};
  }
  const std::stop_callback on_stop(stop, [this] { wake(); });
  std::array<pollfd, 2> watched{{{file.get(), events, 0}, {event_.get(), POLLIN, 0}}};
  if (::ppoll(watched.data(), watched.size(), timed ? &timeout : nullptr, nullptr) < 0 && errno != EINTR) {
    fail();
  }
  if (watched[1].revents != 0) {
    eventfd_t wakes = 0;
    ::eventfd_read(event_.get(), &wakes);
  }
  return watched[0].revents != 0;
}

void waiter::wait_or_cancel(const file_descriptor& file, short events, const std::stop_token& stop) {
  while (!wait(file, events, clock::time_point::max(), stop)) {
    if (stop.stop_requested()) throw cancelled();
  }
}

void waiter::wake() noexcept {
  const int interrupted_errno = errno;
  ::eventfd_write(event_.get(), 1);
  errno = interrupted_errno;
}

}  // namespace sluice
