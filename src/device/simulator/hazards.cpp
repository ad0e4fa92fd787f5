#include "device/simulator/hazards.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

bool overlap(const access& first, const access& second) {
  const auto a = reinterpret_cast<std::uintptr_t>(first.address);
  const auto b = reinterpret_cast<std::uintptr_t>(second.address);
  return std::max(a, b) < std::min(a + first.bytes, b + second.bytes);
}

const char* verb(const access& touched) { return touched.writes ? " writes" : " reads"; }

}  // namespace

void vector_clock::set(std::size_t stream, std::uint64_t tick) {
  if (ticks_.size() <= stream) ticks_.resize(stream + 1);
  ticks_[stream] = tick;
}

void vector_clock::join(const vector_clock& other) {
  if (ticks_.size() < other.ticks_.size()) ticks_.resize(other.ticks_.size());
  for (std::size_t stream = 0; stream < other.ticks_.size(); ++stream) {
    ticks_[stream] = std::max(ticks_[stream], other.ticks_[stream]);
  }
}

void hazard_tracker::check(std::span<const access> touched, const vector_clock& clock, std::string_view by) const {
  for (const pending& earlier : pending_) {
    if (earlier.tick <= clock[earlier.stream]) continue;
    for (const access& later : touched) {
      if ((later.writes || earlier.touched.writes) && overlap(later, earlier.touched)) {
        throw error("hazard: " + std::string(by) + verb(later) + " memory that " + earlier.by + verb(earlier.touched) +
                    ", and nothing orders the two");
      }
    }
  }
}

void hazard_tracker::remember(std::span<const access> touched, std::size_t stream, std::uint64_t tick,
                              std::string_view by) {
  for (const access& each : touched) pending_.push_back({each, stream, tick, std::string(by)});
}

void hazard_tracker::forget(const vector_clock& host) {
  std::erase_if(pending_, [&](const pending& each) { return each.tick <= host[each.stream]; });
}

bool hazard_tracker::in_use(const access& memory) const {
  return std::ranges::any_of(pending_, [&](const pending& each) { return overlap(each.touched, memory); });
}

}  // namespace sluice::detail
