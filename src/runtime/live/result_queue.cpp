#include "runtime/live/result_queue.hpp"

namespace sluice::detail {

void result_queue::add(slot& delivered, std::span<const any_chunk> results) {
  const bool is_spare = delivered.index + 1 == run_.plan().slots && delivered.owner->number() == 0;
  entry added{is_spare ? nullptr : &delivered, {results.begin(), results.end()}};
  for (std::size_t at = 0; is_spare && at < results.size(); ++at) {
    any_chunk& result = added.results[at];
    const std::size_t alignment = run_.graph().output(at % run_.graph().outputs.size()).alignment;
    std::byte* copy = added.storage.emplace_back(result.bytes + alignment).data();
    copy += -reinterpret_cast<std::uintptr_t>(copy) % alignment;
    std::copy_n(result.data, result.bytes, copy);
    result.data = copy;
  }
  const std::lock_guard lock(mutex_);
  // `next` may have reported the stop already, and what nobody will pull must not count as delivered.
  run_.stop().throw_if_requested();
  run_.count(delivered);
  if (is_spare) run_.slots().release(delivered);
  waiting_.push_back(std::move(added));
  changed_.notify_all();
}

void result_queue::end() {
  const std::lock_guard lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

void result_queue::release_locked() {
  if (pulled_.has_more()) return;
  if (pulled_.in != nullptr) run_.slots().release(*pulled_.in);
  pulled_ = {};
}

void result_queue::release_pulled() {
  const std::lock_guard lock(mutex_);
  release_locked();
}

std::span<const any_chunk> result_queue::next(bool wait) {
  std::unique_lock lock(mutex_);
  release_locked();
  const auto has_any = [this] { return pulled_.has_more() || !waiting_.empty(); };
  if (wait) changed_.wait(lock, run_.waits().stop, [&] { return ended_ || has_any(); });
  if (!has_any()) {
    run_.stop().throw_if_requested();
    return {};
  }
  release_locked();  // Another thread may have pulled meanwhile.
  if (!pulled_.has_more()) {
    pulled_ = std::move(waiting_.front());
    waiting_.pop_front();
  }
  const std::size_t outputs = run_.graph().outputs.size();
  return std::span(pulled_.results).subspan(std::exchange(pulled_.pulled, pulled_.pulled + outputs), outputs);
}

bool result_queue::is_drained() {
  const std::lock_guard lock(mutex_);
  return ended_ && waiting_.empty() && !pulled_.has_more();
}

}  // namespace sluice::detail
