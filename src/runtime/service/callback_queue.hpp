#pragma once

#include <deque>

#include "runtime/service/message.hpp"

namespace sluice::detail {

/// Calls one producer's callbacks in order, on a thread of their own. What one throws ends the calls, and harms no
/// other producer.
class callback_queue {
 public:
  /// `collect` waits until a message is complete.
  callback_queue(stop_state& stop, std::function<void(const message&)> collect)
      : stop_(stop), collect_(std::move(collect)) {}

  /// Waits until one more may be added, unless `wait` is false. It starts the thread. Throws `stopped`.
  bool make_room(bool wait);
  void add(std::shared_ptr<message> sent);
  /// Throws `stopped`.
  void wait_until_empty();
  /// Throws what a callback threw.
  void rethrow_failure();
  /// Once the service has stopped, no callback runs after this.
  void wait_for_running_callback();
  /// Whether the caller is a callback of this queue, or the destructor of one.
  [[nodiscard]] bool is_own_thread() const { return serving_ == std::this_thread::get_id(); }
  /// Throws `usage_error` on that thread, which would wait for itself.
  void require_other_thread() const;
  /// Ends the thread.
  void close() noexcept {
    thread_ = {};
    serving_ = std::thread::id();
  }

 private:
  std::size_t pending();
  void serve(const std::stop_token& dismissed);
  void call_back(const message& done);

  stop_state& stop_;
  std::function<void(const message&)> collect_;
  std::mutex calling_;
  std::vector<any_chunk> results_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;  // Written once, before `failed_`.
  brief_mutex mutex_;           // Guards the queue.
  std::deque<std::shared_ptr<message>> queue_;
  gate changed_;
  std::atomic<std::thread::id> serving_;
  std::jthread thread_;
};

}  // namespace sluice::detail
