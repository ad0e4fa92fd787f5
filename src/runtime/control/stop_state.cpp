#include "runtime/control/stop_state.hpp"

#include <thread>

namespace sluice::detail {

std::string reason_of(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::bad_alloc&) {
    return "the host is out of memory";
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

void stop_state::fail(failure what, const std::function<void()>& on_first) {
  std::unique_lock lock(mutex_);
  if (first_ || requested()) {
    lock.unlock();
    // The caller goes on as if its part had been done, so nobody may still take the run for sound.
    while (!requested()) std::this_thread::yield();
    return;
  }
  first_ = std::move(what);
  lock.unlock();
  if (on_first) on_first();
  source_.request_stop();
}

void stop_state::raise(std::uint64_t delivered) const {
  const std::lock_guard lock(mutex_);
  if (!first_) throw cancelled();
  throw run_error(reason_of(first_->cause), first_->where, first_->position, delivered, first_->cause);
}

}  // namespace sluice::detail
