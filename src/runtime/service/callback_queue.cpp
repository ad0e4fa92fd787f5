#include "runtime/service/callback_queue.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_pending = 64;

}  // namespace

std::size_t callback_queue::pending() {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

bool callback_queue::make_room(bool wait) {
  if (!thread_.joinable()) {
    thread_ = start_thread("sluice callback",
                           [this](const std::stop_token& dismissed) { stop_.guard([&] { serve(dismissed); }); });
  }
  const auto has_room = [this] { return pending() < most_pending; };
  if (wait && !has_room()) require_other_thread();
  if (wait) changed_.wait(has_room, stop_.waits());
  return wait || has_room();
}

void callback_queue::add(std::shared_ptr<message> sent) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(sent));
  }
  changed_.wake();
}

void callback_queue::wait_until_empty() {
  changed_.wait([this] { return pending() == 0; }, stop_.waits());
}

void callback_queue::require_other_thread() const {
  if (is_own_thread()) throw usage_error("a producer's own callback cannot wait for that producer's callbacks");
}

void callback_queue::rethrow_failure() {
  if (failed_) std::rethrow_exception(failure_);
}

void callback_queue::wait_for_running_callback() { const std::lock_guard after_the_last(calling_); }

void callback_queue::call_back(const message& done) {
  const std::lock_guard calling(calling_);
  stop_.throw_if_requested();
  if (failed_) return;
  try {
    if (done.overflow) std::rethrow_exception(done.overflow);
    const delivered_results& kept = done.delivered.value();
    for (std::size_t call = 0; call < std::max<std::size_t>(kept.calls(), 1); ++call) {
      results_.clear();
      for (std::size_t output = 0; output < done.storage.size(); ++output) {
        results_.push_back(kept.in_call(call, output, done.storage[output].data()));
      }
      done.on_result(results_);
    }
  } catch (...) {
    failure_ = std::current_exception();
    failed_ = true;
  }
}

void callback_queue::serve(const std::stop_token& dismissed) {
  serving_ = std::this_thread::get_id();
  const wait_policy until_dismissed{dismissed, stop_.waits().spin};
  for (;;) {
    changed_.wait([this] { return pending() != 0; }, until_dismissed);
    std::unique_lock lock(mutex_);
    const std::shared_ptr<message> next = queue_.front();
    lock.unlock();
    collect_(*next);
    call_back(*next);
    lock.lock();
    queue_.pop_front();
    lock.unlock();
    changed_.wake();
  }
}

}  // namespace sluice::detail
