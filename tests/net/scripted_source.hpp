#pragma once

// The assembler with sockets, threads and a clock that a test steps by hand.

#include <algorithm>
#include <deque>

#include "net/datagram_source.hpp"

namespace net_test {

class scripted_source final : public sluice::net::detail::datagram_source {
 public:
  using bytes = std::vector<std::byte>;
  using assembler = sluice::net::detail::assembler;

  explicit scripted_source(const sluice::net::source_options& options, std::size_t ports = 1)
      : datagram_source("script", options, ports), lines_(ports) {
    sluice::net::detail::validate(options);
    for (std::size_t port = 0; port < ports; ++port) ports_.push_back({static_cast<std::uint16_t>(7000 + port)});
  }

  void queue(std::size_t port, bytes datagram) { lines_[port].queued.push_back(std::move(datagram)); }
  [[nodiscard]] std::size_t queued(std::size_t port) const { return lines_[port].queued.size(); }

  /// One turn of a port's reader. One of several leaves its copies under way until its next turn.
  void step(std::size_t port, std::size_t most_datagrams = SIZE_MAX) {
    auto& [queued, copies] = lines_[port];
    assembler::finish_copies(copies);
    copies.clear();
    if (queued.empty()) return assembler_.set_activity(port, assembler::activity::idle);
    hear(now, true);
    for (; most_datagrams != 0 && !queued.empty(); --most_datagrams, queued.pop_front()) {
      auto taken = sluice::net::detail::take_apart(options_, queued.front());
      taken.port = port;
      const std::size_t before = copies.size();
      if (!offer(taken, now, lines_.size() > 1 ? &copies : nullptr)) return;
      if (copies.size() > before) assembler::copy({&copies.back(), 1});
    }
  }

  /// As a lone reader does with a payload that it has received in place.
  bool try_shortcut(const bytes& datagram) {
    auto taken = sluice::net::detail::take_apart(options_, datagram);
    return pass(taken);
  }

  void wait(std::chrono::nanoseconds time) {
    now += time;
    while (now >= assembler_.impatient_at() && (lines_.size() == 1 || assembler_.is_drained(now))) assembler_.give_up();
  }

  void end() noexcept override { is_ending_ = true; }
  [[nodiscard]] time_point impatient_at() const { return assembler_.impatient_at(); }

  time_point now;

 private:
  struct line {
    std::deque<bytes> queued;
    std::vector<assembler::pending_copy> copies;
  };

  std::size_t fill(std::span<std::byte> into, time_point /*deadline*/, const std::stop_token& /*stop*/,
                   guard& lock) override {
    if (is_ending_) finish();
    return write_sealed(into, lock);
  }
  [[nodiscard]] bool has_queued(std::size_t port) const override { return queued(port) != 0; }

  std::vector<line> lines_;
  bool is_ending_ = false;
};

/// Reads a source as a run does: into a ring of slots, some of which it lends, and at times sends off half full.
class slot_reader {
 public:
  slot_reader(sluice::source& from, std::size_t slot_bytes)
      : from_(from), slots_(slot_count, std::vector<std::byte>(slot_bytes)) {}

  /// Returns what the source's `read` does. A new slot is lent with `ahead` of those after it, or more if they are
  /// lent.
  std::optional<std::size_t> read(std::size_t ahead) {
    if (!std::exchange(is_open_, true) && from_.placer() != nullptr) {
      lent_ = std::max(lent_, 1 + ahead % slot_count);
      const std::vector<std::span<std::byte>> areas(slots_.begin(),
                                                    slots_.begin() + static_cast<std::ptrdiff_t>(lent_));
      from_.placer()->lend(areas);
    }
    const auto count = from_.read(std::span(slots_.front()).subspan(filled_), sluice::source::time_point::min(), {});
    filled_ += count.value_or(0);
    if (!count || filled_ == slots_.front().size()) send_off();
    return count;
  }

  void send_off() {
    std::vector<std::byte>& slot = slots_.front();
    if (filled_ < slot.size() && from_.placer() != nullptr) from_.placer()->take_back();
    std::ranges::copy(from_.missing({stream.size(), filled_}), std::back_inserter(missing));
    std::ranges::copy(std::span(slot).first(filled_), std::back_inserter(stream));
    std::ranges::fill(slot, std::byte{0xEE});
    std::rotate(slots_.begin(), slots_.begin() + 1, slots_.end());
    lent_ -= std::min<std::size_t>(lent_, 1);
    filled_ = 0;
    is_open_ = false;
  }

  /// A flag for each byte of the stream.
  [[nodiscard]] std::vector<bool> absent() const {
    std::vector<bool> flags(stream.size());
    for (const auto& [position, count] : missing)
      std::fill_n(flags.begin() + static_cast<std::ptrdiff_t>(position), count, true);
    return flags;
  }

  std::vector<std::byte> stream;
  std::vector<sluice::extent> missing;

 private:
  static constexpr std::size_t slot_count = 6;

  sluice::source& from_;
  std::vector<std::vector<std::byte>> slots_;
  std::size_t filled_ = 0;
  std::size_t lent_ = 0;
  bool is_open_ = false;
};

}  // namespace net_test
