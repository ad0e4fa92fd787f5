#include "runtime/batch/output_target.hpp"

#include "runtime/pipeline/arguments.hpp"

namespace sluice::detail {

// A growing vector keeps its old length meanwhile, because resizing would write zeros, on one thread, over memory that
// is about to be written again.
void output_target::open(std::uint64_t bytes_so_far) {
  complete_ = bytes_so_far;
  if (!will_move() || !bytes_) return;
  given_.data = given_.resize(given_.vector, *bytes_);
  given_.bytes = *bytes_;
}

void output_target::reserve(std::uint64_t end) {
  if (given_.endpoint != nullptr) return;
  if (!grows()) {
    if (end > given_.bytes) throw error(array_is_full(given_));
    return;
  }
  if (const std::shared_lock reading(growth_); end <= given_.bytes) return;
  const std::lock_guard alone(growth_);
  if (closed_ || end <= given_.bytes) return;
  given_.data = given_.resize(given_.vector, end);
  given_.bytes = end;
}

void output_target::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (given_.endpoint != nullptr) {
    // A file takes one writer at a time, whose turn is shorter if the bytes are at hand.
    if (bytes.size() <= core_cache_bytes) warm_cache(bytes.data(), bytes.size());
    return given_.endpoint->write_at(offset, bytes);
  }
  const auto writing = grows() ? std::shared_lock(growth_) : std::shared_lock<std::shared_mutex>();
  if (!grows() || !closed_) streaming_copier().copy(given_.data + offset, bytes.data(), bytes.size());
}

void output_target::append(std::span<const std::byte> bytes, const std::stop_token& stop) {
  if (given_.endpoint != nullptr) return given_.endpoint->write(bytes, stop);
  reserve(complete_ + bytes.size());
  write_at(complete_, bytes);
  complete_ += bytes.size();
}

void output_target::close() {
  if (!grows()) return;
  const std::lock_guard alone(growth_);
  if (!std::exchange(closed_, true)) given_.resize(given_.vector, complete_);
}

}  // namespace sluice::detail
