#include "runtime/live/result_queue.hpp"

namespace sluice::detail {

void result_queue::add(slot& delivered) {
  const bool is_spare = delivered.index + 1 == run_.plan().slots && delivered.owner->number() == 0;
  entry added{is_spare ? nullptr : &delivered};
  for (std::size_t output = 0; is_spare && output < delivered.results.chunks.size(); ++output) {
    const any_chunk& result = delivered.results.chunks[output];
    const std::size_t alignment = run_.graph().output(output).alignment;
    std::byte* copy = added.storage.emplace_back(result.bytes + alignment).data();
    copy += -reinterpret_cast<std::uintptr_t>(copy) % alignment;
    std::copy_n(result.data, result.bytes, copy);
    added.copies.push_back({copy, result.bytes, result.position});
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
  if (wait) changed_.wait(lock, run_.waits().stop, [this] { return ended_ || !waiting_.empty(); });
  if (waiting_.empty()) {
    run_.stop().throw_if_requested();
    return {};
  }
  release_locked();  // Another thread may have pulled meanwhile.
  pulled_ = std::move(waiting_.front());
  waiting_.pop_front();
  return pulled_.in != nullptr ? pulled_.in->results.chunks : pulled_.copies;
}

bool result_queue::is_drained() {
  const std::lock_guard lock(mutex_);
  return ended_ && waiting_.empty();
}

}  // namespace sluice::detail
