#include "stores/chunk_cache.hpp"

#include <algorithm>
#include <thread>

namespace sluice::stores::detail {
namespace {

constexpr std::size_t least_cache_bytes = std::size_t{64} << 20U;

}  // namespace

chunk_cache::chunk_cache(std::uint64_t chunks, std::size_t chunk_bytes, std::uint64_t layer_chunks, decoder decode)
    : chunks_(chunks), layer_bytes_(chunk_bytes * layer_chunks), decode_(std::move(decode)) {
  const std::size_t counted_bytes = std::max(chunk_bytes, least_counted_bytes);
  const std::size_t cores = std::thread::hardware_concurrency();
  const std::size_t wanted = std::max(2 * (layer_chunks + 2 * cores), least_cache_bytes / counted_bytes);
  capacity_ = std::min(wanted, 2 * most_layer_bytes / counted_bytes);
  window_ = std::min(2 * cores, capacity_ / 2);
}

void chunk_cache::erase(std::list<entry>::iterator gone) {
  by_chunk_.erase(gone->chunk);
  entries_.erase(gone);
}

void chunk_cache::decode(std::uint64_t chunk, std::unique_lock<std::mutex>& lock) {
  if (entries_.size() >= capacity_) {
    const auto oldest = std::ranges::find_if(entries_, &entry::ready);
    if (oldest != entries_.end()) erase(oldest);
  }
  entry& claimed = entries_.emplace_back(entry{chunk});
  by_chunk_[chunk] = std::prev(entries_.end());
  // Far behind the mark, this is another pass over the data.
  if (chunk >= next_unclaimed_ || next_unclaimed_ - chunk > 2 * window_) next_unclaimed_ = chunk + 1;
  lock.unlock();
  try {
    claimed.value = decode_(chunk);
  } catch (...) {
    claimed.failure = std::current_exception();
  }
  lock.lock();
  claimed.ready = true;
  decoded_.notify_all();
}

bool chunk_cache::read_ahead(std::uint64_t awaited, std::unique_lock<std::mutex>& lock) {
  std::uint64_t next = std::max(awaited + 1, next_unclaimed_);
  while (by_chunk_.contains(next)) ++next;
  if (next >= chunks_ || next - awaited > window_) return false;
  decode(next, lock);
  return true;
}

buffer_pool::buffer chunk_cache::take(std::uint64_t chunk, std::size_t bytes, std::size_t read_bytes) {
  std::unique_lock lock(mutex_);
  auto found = by_chunk_.find(chunk);
  for (; found == by_chunk_.end() || !found->second->ready; found = by_chunk_.find(chunk)) {
    if (found == by_chunk_.end()) {
      decode(chunk, lock);
    } else if (read_bytes >= layer_bytes_ || !read_ahead(chunk, lock)) {  // Long reads have later chunks in hand.
      decoded_.wait(lock);
    }
  }
  const auto held = found->second;
  const std::exception_ptr failure = held->failure;
  buffer_pool::buffer data = held->value.data;
  if (bytes >= held->value.unread_bytes) {
    erase(held);
  } else {
    held->value.unread_bytes -= bytes;
    entries_.splice(entries_.end(), entries_, held);
  }
  if (failure) std::rethrow_exception(failure);
  return data;
}

}  // namespace sluice::stores::detail
