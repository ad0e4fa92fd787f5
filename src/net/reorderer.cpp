#include "net/reorderer.hpp"

#include <algorithm>
#include <cstring>

#include "net/ending.hpp"
#include "net/sequence.hpp"

namespace sluice::net::detail {

reorderer::reorderer(const source_options& options, counters& totals, std::function<void(const gap&)> on_gap)
    : field_(options.layout.sequence.value()),
      window_datagrams_(options.window_datagrams),
      patience_(options.patience),
      fill_(options.fill),
      max_gap_bytes_(options.max_gap_bytes),
      frame_bytes_(std::max<std::size_t>(options.frame_bytes, 1)),
      totals_(totals),
      on_gap_(std::move(on_gap)) {
  if (window_datagrams_ > history_datagrams) {
    throw usage_error("a window holds at most " + std::to_string(history_datagrams) + " datagrams, not " +
                      std::to_string(window_datagrams_));
  }
  if (max_gap_bytes_ > std::uint64_t{1} << 40) {
    throw usage_error("at most 1 TiB can be filled in one gap, not " + std::to_string(max_gap_bytes_) + " bytes");
  }
  const std::size_t buffers = window_datagrams_ + 2;  // a full window, a suspect and the arrival
  memory_ = std::make_unique_for_overwrite<std::byte[]>(buffers * max_datagram_bytes);
  for (std::size_t i = 0; i < buffers; ++i) free_buffers_.push_back(&memory_[i * max_datagram_bytes]);
  held_.reserve(buffers);
}

bool reorderer::pass(std::uint64_t number, std::size_t payload_bytes) {
  if (!next_index_ || !held_.empty() || suspect_ || number != successor(field_, *highest_number_)) return false;
  after_silence_ = false;
  highest_number_ = number;
  ++highest_index_;
  count_delivery(payload_bytes);
  totals_.bytes += payload_bytes;
  return true;
}

void reorderer::push(std::uint64_t number, std::span<const std::byte> payload, time_point now) {
  const auto index = index_of(number, payload.size());
  if (!index) return suspect(copy(number, payload, now), &counters::stray);
  const bool passed = next_index_ && *index < *next_index_;
  const auto discarded_as = passed && !delivered_[*index % history_datagrams] ? &counters::late : &counters::repeated;
  if (after_silence_ && starts_over(number, *index)) {
    suspect(copy(number, payload, now), passed ? discarded_as : &counters::stray);
  } else if (passed || std::ranges::binary_search(held_, *index, {}, &packet::index)) {
    ++(totals_.*discarded_as);
  } else {
    dismiss_suspect();
    if (*index < highest_index_) ++totals_.reordered;
    if (index == next_index_) progressed_ = now;
    hold(copy(number, payload, now), *index);
  }
}

std::size_t reorderer::pull(std::span<std::byte> into) {
  const std::size_t wanted = into.size();
  while (!into.empty()) {
    std::size_t count = 0;
    if (unread_fill_bytes_ > 0) {
      count = std::min<std::uint64_t>(unread_fill_bytes_, into.size());
      std::memset(into.data(), std::to_integer<int>(fill_), count);
      unread_fill_bytes_ -= count;
    } else if (!unread_payload_.empty()) {
      count = std::min(unread_payload_.size(), into.size());
      std::memcpy(into.data(), unread_payload_.data(), count);
      unread_payload_ = unread_payload_.subspan(count);
    } else if (!release()) {
      break;
    }
    into = into.subspan(count);
    totals_.bytes += count;
  }
  return wanted - into.size();
}

reorderer::time_point reorderer::impatient_at() const {
  return held_.empty() ? time_point::max() : after(std::max(held_.front().arrived, progressed_), patience_);
}

void reorderer::give_up() {
  if (!held_.empty()) due_index_ = std::max(due_index_, held_.front().index);
}

void reorderer::finish() {
  dismiss_suspect();
  due_index_ = highest_index_;
}

void reorderer::open_gap(std::uint64_t lost_datagrams, std::uint64_t fill_bytes) {
  unread_fill_bytes_ = fill_bytes;
  totals_.lost += lost_datagrams;
  ++totals_.gaps;
  on_gap_({.offset_bytes = totals_.bytes, .filled_bytes = fill_bytes, .datagrams = lost_datagrams});
}

/// Where a number belongs, or `std::nullopt` if it is too far from the stream to be believed.
std::optional<std::int64_t> reorderer::index_of(std::uint64_t number, std::size_t payload_bytes) const {
  const auto ahead = distance(field_, highest_number_.value_or(number), number);
  if (!ahead) return std::nullopt;
  const std::size_t bytes_each = std::max<std::size_t>(usual_bytes_ > 0 ? usual_bytes_ : payload_bytes, 1);
  if (*ahead - 1 > static_cast<std::int64_t>(max_gap_bytes_ / bytes_each)) return std::nullopt;
  const std::int64_t index = highest_index_ + *ahead;
  const std::int64_t front = next_index_.value_or(held_.empty() ? index : held_.front().index);
  if (index < std::max<std::int64_t>(front - history_datagrams, 1)) return std::nullopt;
  return index;
}

/// True for a number that goes back, other than into a gap, or that jumps round to the first values of the counter.
bool reorderer::starts_over(std::uint64_t number, std::int64_t index) const {
  constexpr std::int64_t few_datagrams = 8;
  if (!next_index_) return false;
  if (index < *next_index_) return index < first_index_ || delivered_[index % history_datagrams];
  return number < *highest_number_ && number / field_.step < few_datagrams && index - highest_index_ > few_datagrams;
}

reorderer::packet reorderer::copy(std::uint64_t number, std::span<const std::byte> payload, time_point now) {
  const std::span buffer(free_buffers_.back(), payload.size());
  free_buffers_.pop_back();
  std::ranges::copy(payload, buffer.begin());
  return {number, buffer, now};
}

void reorderer::hold(packet arrival, std::int64_t index) {
  after_silence_ = false;
  arrival.index = index;
  held_.insert(std::ranges::upper_bound(held_, index, {}, &packet::index), arrival);
  if (index >= highest_index_) {
    highest_index_ = index;
    highest_number_ = arrival.number;
  }
}

/// One unbelievable number is a stray. Two neighbours in a row are a sender that has started counting anew.
void reorderer::suspect(packet arrival, std::uint64_t counters::* counted_as) {
  arrival.counted_as = counted_as;
  const auto apart = suspect_ ? distance(field_, suspect_->number, arrival.number) : std::nullopt;
  if (!apart || *apart == 0 || std::abs(*apart) > static_cast<std::int64_t>(window_datagrams_) + 1) {
    if (apart == 0) suspect_->counted_as = &counters::repeated;
    dismiss_suspect();
    suspect_ = arrival;
    return;
  }
  packet first = *apart > 0 ? *suspect_ : arrival;
  const packet second = *apart > 0 ? arrival : *suspect_;
  suspect_.reset();
  if (*apart < 0) ++totals_.reordered;
  first.restarts = true;
  due_index_ = highest_index_ + 1;
  hold(first, due_index_);
  hold(second, due_index_ + std::abs(*apart));
}

void reorderer::dismiss_suspect() {
  if (!suspect_) return;
  ++(totals_.*suspect_->counted_as);
  free_buffers_.push_back(suspect_->payload.data());
  suspect_.reset();
}

/// Makes the first held payload the one being read, with the gap before it, unless that is still worth waiting on.
bool reorderer::release() {
  if (held_.empty()) return false;
  const packet front = held_.front();
  if (front.index != next_index_ && front.index > due_index_ && held_.size() <= window_datagrams_) return false;

  if (const std::int64_t missing = front.index - next_index_.value_or(front.index); missing > 0) {
    for (std::int64_t back = 1; back <= std::min(missing, history_datagrams); ++back) {
      delivered_[(front.index - back) % history_datagrams] = false;
    }
    open_gap(missing, std::min(missing * usual_bytes_, max_gap_bytes_));
  } else if (front.restarts) {
    ++totals_.restarts;
    open_gap(0, 0);
  }
  if (!next_index_) first_index_ = front.index;
  next_index_ = front.index;
  count_delivery(front.payload.size());
  unread_payload_ = front.payload;
  free_buffers_.push_back(front.payload.data());  // only `push` reuses it, and not before it has been read
  held_.erase(held_.begin());
  return true;
}

void reorderer::count_delivery(std::size_t payload_bytes) {
  delivered_[*next_index_ % history_datagrams] = true;
  ++*next_index_;
  ++totals_.delivered;
  if (payload_bytes % frame_bytes_ != 0 && ++totals_.ragged == 1) {
    totals_.first_ragged_offset_bytes = totals_.bytes + unread_fill_bytes_;
  }
  if (payload_bytes > 0) usual_bytes_ = payload_bytes;
}

}  // namespace sluice::net::detail
