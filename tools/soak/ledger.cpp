#include "ledger.hpp"

#include <chrono>
#include <utility>

namespace soak {

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void ledger::fail(failure what) {
  if (const std::lock_guard lock(mutex_); !first_) first_ = std::move(what);
  stop.request_stop();
}

std::optional<failure> ledger::first_failure() const {
  const std::lock_guard lock(mutex_);
  return first_;
}

void ledger::note(const speeds& seen) {
  const std::lock_guard lock(mutex_);
  best_.keep_best(seen);
}

speeds ledger::end_round() {
  const std::lock_guard lock(mutex_);
  return std::exchange(best_, {});
}

post::detail::detail(post& at, std::function<std::string()> describe) : at_(at) {
  const std::lock_guard lock(at_.mutex_);
  at_.describe_ = std::move(describe);
}

post::detail::~detail() {
  const std::lock_guard lock(at_.mutex_);
  at_.describe_ = nullptr;
}

void post::begin(std::string activity, std::optional<std::uint64_t> episode) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  episode_ = episode;
  ++beats;
}

failure post::blame(const std::string& kind, const std::string& message) const {
  const std::lock_guard lock(mutex_);
  return {kind, activity_ + ": " + message, episode_};
}

std::string post::status() const {
  const std::lock_guard lock(mutex_);
  return activity_ + "\n" + (describe_ ? describe_() : "");
}

}  // namespace soak
