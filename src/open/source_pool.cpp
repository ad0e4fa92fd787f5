#include "open/source_pool.hpp"

#include <algorithm>

#include "sluice/runtime/stored_form.hpp"

namespace sluice::detail {
namespace {

void add_notices(std::map<std::size_t, std::vector<std::string>>& to, std::size_t index, const source& from) {
  for (std::string& line : from.notices()) {
    if (std::ranges::count(to[index], line) == 0) to[index].push_back(std::move(line));
  }
}

std::uint64_t stored_bytes_read(source& from) {
  const stored_form* const form = from.compressed_form();
  return form != nullptr ? form->bytes_read() : 0;
}

}  // namespace

std::shared_ptr<source> source_pool::borrow(std::size_t index) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<source> closing;
  for (;; changed_.wait(lock)) {
    if (const auto found = std::ranges::find(entries_, index, &entry::index); found != entries_.end()) {
      if (!found->opened) continue;
      ++found->borrowers;
      lock.unlock();
      return lend(*found);
    }
    if (entries_.size() < most_open) break;
    if (const auto idle = std::ranges::find(entries_, 0U, &entry::borrowers); idle != entries_.end()) {
      add_notices(closed_notices_, idle->index, *idle->opened);
      closed_bytes_read_ += stored_bytes_read(*idle->opened);
      closing = std::move(idle->opened);
      entries_.erase(idle);
      break;
    }
    if (!is_limited_) break;
  }
  const auto added = entries_.insert(entries_.end(), {.index = index, .borrowers = 1});
  lock.unlock();
  closing.reset();
  try {
    std::unique_ptr<source> opened = open_(index);
    if (!opened) throw usage_error("a source to concatenate is null");
    const std::scoped_lock again(mutex_);
    added->opened = std::move(opened);
    changed_.notify_all();
  } catch (...) {
    const std::scoped_lock again(mutex_);
    entries_.erase(added);
    changed_.notify_all();
    throw;
  }
  return lend(*added);
}

std::shared_ptr<source> source_pool::lend(entry& lent) {
  return {lent.opened.get(), [pool = shared_from_this(), &lent](source* /*given_back*/) {
            const std::scoped_lock lock(pool->mutex_);
            if (--lent.borrowers == 0) pool->changed_.notify_all();
          }};
}

void source_pool::lift_limit() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_limited_, false)) changed_.notify_all();
}

std::map<std::size_t, std::vector<std::string>> source_pool::notices() const {
  const std::scoped_lock lock(mutex_);
  auto all = closed_notices_;
  for (const entry& each : entries_) {
    if (each.opened) add_notices(all, each.index, *each.opened);
  }
  return all;
}

std::uint64_t source_pool::bytes_read() const {
  const std::scoped_lock lock(mutex_);
  std::uint64_t bytes = closed_bytes_read_;
  for (const entry& each : entries_) bytes += each.opened ? stored_bytes_read(*each.opened) : 0;
  return bytes;
}

}  // namespace sluice::detail
