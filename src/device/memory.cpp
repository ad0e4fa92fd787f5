#include "sluice/device/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "device/backend.hpp"

namespace sluice {
namespace detail {
namespace {

open_device open_first(const device& where) {
  return open(targets_of(where).empty() ? target{} : targets_of(where).front());
}

void drain_or_throw(backend& on, stream_id stream) {
  if (const std::string reason = on.drain(stream); !reason.empty()) throw error(reason);
}

std::size_t checked_bytes(std::size_t count, std::size_t element_bytes) {
  if (count > std::numeric_limits<std::ptrdiff_t>::max() / element_bytes) {
    throw usage_error(fmt::format("an array of {} values is too large to address", count));
  }
  return count * element_bytes;
}

std::byte* allocate_from(memory_resource& resource, backend& on, memory where, std::size_t bytes) {
  constexpr std::size_t alignment = 256;
  void* address = nullptr;
  on.with_device([&] { address = resource.allocate(bytes); });
  try {
    if (address != nullptr && reinterpret_cast<std::uintptr_t>(address) % alignment == 0 &&
        on.locate(address, bytes) == where) {
      return static_cast<std::byte*>(address);
    }
    throw error(fmt::format("the memory_resource did not give {} memory of {} that is aligned to {} bytes",
                            where == memory::pinned ? "pinned" : "device", on.about().name, alignment));
  } catch (...) {
    if (address != nullptr) resource.deallocate(address, bytes);
    throw;
  }
}

}  // namespace

void copy_and_wait(backend& on, void* to, const void* from, std::size_t bytes, direction way) {
  if (bytes == 0) return;
  const auto stream = new_stream(on, "sluice copy");
  on.copy(stream, to, from, bytes, way);
  drain_or_throw(on, stream);
}

void clear_and_wait(backend& on, std::byte* to, std::size_t bytes) {
  if (bytes == 0) return;
  const auto stream = new_stream(on, "sluice clear");
  on.clear(stream, to, bytes);
  drain_or_throw(on, stream);
}

allocation::allocation(const open_device& owner, memory where, std::size_t bytes)
    : owner_(owner.backend),
      resource_(where == memory::pinned ? owner.pinned_memory : owner.device_memory),
      bytes_(bytes),
      where_(where) {
  if (bytes != 0) data_ = resource_ ? allocate_from(*resource_, *owner_, where, bytes) : owner_->allocate(where, bytes);
}

allocation::allocation(const device& owner, memory where, std::size_t count, std::size_t element_bytes)
    : allocation(open_first(owner), where, checked_bytes(count, element_bytes)) {}

allocation::~allocation() {
  if (data_ == nullptr) return;
  resource_ ? resource_->deallocate(data_, bytes_) : owner_->release(where_, data_);
}

device_kind allocation::kind() const noexcept { return owner_ ? owner_->about().kind : device_kind::cpu; }

void allocation::write_and_wait(const void* from, std::size_t bytes) {
  if (owner_) copy_and_wait(*owner_, data_, from, bytes, direction::up);
}

void allocation::read_and_wait(void* to) const {
  if (owner_) copy_and_wait(*owner_, to, data_, bytes_, direction::down);
}

void allocation::swap(allocation& other) noexcept {
  std::swap(owner_, other.owner_);
  std::swap(resource_, other.resource_);
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  std::swap(where_, other.where_);
}

}  // namespace detail

link_speed measure_link(const device& where) {
  using namespace detail;
  const open_device opened = open_first(where);
  backend* const on = opened.backend.get();
  if (on->about().is_host()) return {};
  const std::size_t bytes = on->about().runs_cuda() ? 32U << 20U : 1U << 20U;
  const allocation host(opened, memory::pinned, bytes);
  const allocation remote(opened, memory::device, bytes);
  std::memset(host.data(), 1, bytes);
  const auto stream = new_stream(*on, "sluice link probe");
  const auto start = new_event(*on, event_use::timing);
  const auto stop = new_event(*on, event_use::timing);
  const auto best_rate = [&](std::byte* to, const std::byte* from, direction way) {
    double best = 0;
    for (int attempt = 0; attempt < 4; ++attempt) {
      on->record(start, stream);
      on->copy(stream, to, from, bytes, way);
      on->record(stop, stream);
      drain_or_throw(*on, stream);
      best = std::max(best, static_cast<double>(bytes) / (on->seconds(stop) - on->seconds(start)));
    }
    return best;
  };
  return {best_rate(remote.data(), host.data(), direction::up), best_rate(host.data(), remote.data(), direction::down)};
}

}  // namespace sluice
