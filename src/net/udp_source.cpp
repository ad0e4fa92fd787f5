#include <linux/sock_diag.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <deque>
#include <mutex>

#include "net/datagram_batch.hpp"
#include "net/ending.hpp"
#include "net/open.hpp"
#include "net/reorderer.hpp"
#include "support/text.hpp"

namespace sluice::net::detail {
namespace {

/// Datagrams without sequence numbers are numbered as they arrive, skipping those that the kernel dropped.
source_options with_numbers(source_options options) {
  if (!options.layout.sequence) {
    options.layout.sequence = {.width_bytes = sizeof(std::uint64_t)};
    options.window_datagrams = 0;
  }
  return options;
}

file_descriptor open_socket(const url& where, const source_options& options) {
  return bind_to(where, [&](const file_descriptor& socket) {
    prefer_option(socket, SOL_SOCKET, SO_RCVBUF,
                  static_cast<int>(std::min<std::size_t>(options.receive_buffer_bytes, INT_MAX)));
    prefer_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
    if (!options.layout.sequence) prefer_option(socket, SOL_SOCKET, SO_TIMESTAMP, 1);
  });
}

/// The socket's drops so far, given that there were `known` at some earlier time. The kernel's count has 32 bits.
std::uint64_t drops_now(const file_descriptor& socket, std::uint64_t known) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> facts{};
  socklen_t size = sizeof facts;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, facts.data(), &size) != 0) return known;
  return known + static_cast<std::uint32_t>(facts[SK_MEMINFO_DROPS] - known);
}

/// More datagrams than the socket can have queued: each costs the kernel over 256 bytes of the receive buffer.
std::uint64_t most_queued(const file_descriptor& socket, std::string_view name) {
  int granted_bytes = 0;
  socklen_t size = sizeof granted_bytes;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &granted_bytes, &size) != 0) throw_errno("read from", name);
  return granted_bytes / 256 + 1;
}

class udp_source final : public socket_source {
 public:
  udp_source(const url& where, const source_options& options)
      : layout_(options.layout),
        name_(to_string(where)),
        reorderer_(with_numbers(options), totals_, [this](const gap& found) { record(found); }),
        batch_(layout_.header_bytes),
        socket_(open_socket(where, options)),
        ending_(options.idle),
        datagrams_to_end_(options.count.value_or(UINT64_MAX)) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    while (!into.empty() && !stop.stop_requested()) {
      std::size_t count = deliver(into);
      if (count == 0 && finished_) return conclude();
      const bool received = count < into.size() && !finished_ && receive(into, count);
      publish();
      if (count > 0) return count;
      if (finished_) continue;

      const auto now = clock::now();
      if (!received && ending_.silent(now)) {
        finish(true);
      } else if (!received && now >= reorderer_.impatient_at()) {
        reorderer_.give_up();
      } else if (now >= deadline) {
        break;
      } else if (!received) {
        ending_.wait(socket_, std::min(deadline, reorderer_.impatient_at()), stop);
      }
    }
    return 0;
  }

  void end() noexcept override { ending_.request(); }
  [[nodiscard]] std::uint16_t port() const override { return local_address(socket_).port; }

  [[nodiscard]] net::counters counters() const override {
    const std::scoped_lock lock(mutex_);
    net::counters result = published_;
    if (!published_final_) result.kernel_drops = drops_now(socket_, result.kernel_drops);
    return result;
  }

  [[nodiscard]] std::vector<gap> gaps() const override {
    const std::scoped_lock lock(mutex_);
    return {gaps_.begin(), gaps_.end()};
  }

  [[nodiscard]] std::vector<std::string> notices() const override {
    const std::uint64_t others = counters().other_senders;
    if (others == 0) return {};
    return {name_ + ": left out " + counted(others, "datagram", digit_style::grouped) +
            " from another sender than the stream's; give each sender a port of its own"};
  }

 private:
  /// Writes what earlier batches have made ready. If that leaves room, the batch is empty and the reorderer dry.
  std::size_t deliver(std::span<std::byte> into) {
    std::size_t count = reorderer_.pull(into);
    while (count < into.size() && !batch_.empty()) {
      const auto number = front_number();
      if (number && !is_from_sender() && !change_sender()) {
        ++totals_.stray;
        ++totals_.other_senders;
        batch_.pop();
        continue;
      }
      if (number) reorderer_.push(*number, *batch_.payload(), batch_arrived_);
      pop(number.has_value());
      count += reorderer_.pull(into.subspan(count));
    }
    return count;
  }

  /// Takes one batch from the socket, and appends what it can to the `count` bytes in `into`. False if none came.
  bool receive(std::span<std::byte> into, std::size_t& count) {
    if (!draining_ && ending_.requested()) {
      draining_ = true;
      datagrams_to_end_ = std::min(datagrams_to_end_, most_queued(socket_, name_));
    }
    const std::size_t received =
        datagrams_to_end_ > 0 ? batch_.receive(socket_, name_, into.subspan(count), datagrams_to_end_) : 0;
    const bool had_run_dry = std::exchange(ran_dry_, received == 0);
    if (received == 0) {
      if (draining_ || datagrams_to_end_ == 0) finish(datagrams_to_end_ > 0);
      return false;
    }
    totals_.received += received;
    datagrams_to_end_ -= received;
    const time_point before = std::exchange(batch_arrived_, clock::now());
    if (had_run_dry && batch_arrived_ - before >= reorderer::restart_silence) reorderer_.note_silence();
    ending_.heard(batch_arrived_);
    count += keep_in_place(into.subspan(count));
    batch_.gather();
    count += deliver(into.subspan(count));
    return true;
  }

  /// The fast path: accepts the payloads just scattered over `into` for as long as they are in order.
  std::size_t keep_in_place(std::span<std::byte> into) {
    std::size_t count = 0;
    while (!batch_.empty()) {
      const auto number = front_number();
      const auto payload = batch_.payload();
      if (!number || !is_from_sender() || !payload || payload->size() > into.size() - count) break;
      if (!reorderer_.pass(*number, payload->size())) break;
      if (payload->data() != into.data() + count) std::memmove(into.data() + count, payload->data(), payload->size());
      count += payload->size();
      pop(true);
    }
    return count;
  }

  /// The number of the datagram at the front of the batch, or `std::nullopt` if it is too short for the layout.
  std::optional<std::uint64_t> front_number() {
    // Datagrams queued from two cores at once can carry their counts out of order.
    totals_.kernel_drops += std::max(static_cast<std::int32_t>(batch_.drops_before() - totals_.kernel_drops), 0);
    if (batch_.size_bytes() < layout_.header_bytes) return std::nullopt;
    if (!layout_.sequence) return well_formed_ + totals_.kernel_drops;
    if (batch_.size_bytes() < layout_.sequence->offset_bytes + layout_.sequence->width_bytes) return std::nullopt;
    return batch_.number(*layout_.sequence);
  }

  /// Without numbers, nothing but their addresses keeps the datagrams of two senders apart.
  [[nodiscard]] bool is_from_sender() const {
    return layout_.sequence || sender_.empty() || batch_.sender() == sender_;
  }

  /// A sender that starts again has another port. Returns false if the present one has not fallen silent.
  bool change_sender() {
    if (batch_.arrival() - sender_heard_ < reorderer::restart_silence) return false;
    sender_.clear();
    ++totals_.restarts;
    reorderer_.open_gap(0, 0);
    return true;
  }

  void pop(bool well_formed) {
    if (well_formed && !layout_.sequence) {
      if (sender_.empty()) sender_ = batch_.sender();
      sender_heard_ = batch_.arrival();
    }
    ++(well_formed ? well_formed_ : totals_.malformed);
    batch_.pop();
  }

  /// Drops since the last datagram belong to the stream only if that one was the last to be queued.
  void finish(bool socket_is_empty) {
    finished_ = true;
    reorderer_.finish();
    if (socket_is_empty) final_drops_ = drops_now(socket_, totals_.kernel_drops) - totals_.kernel_drops;
  }

  std::nullopt_t conclude() {
    if (final_drops_ > 0) reorderer_.open_gap(final_drops_, 0);
    totals_.kernel_drops += std::exchange(final_drops_, 0);
    publish();
    return std::nullopt;
  }

  void publish() {
    const std::scoped_lock lock(mutex_);
    published_ = totals_;
    published_final_ = finished_ && final_drops_ == 0;
  }

  void record(const gap& found) {
    const std::scoped_lock lock(mutex_);
    if (gaps_.size() == kept_gaps) gaps_.pop_front();
    gaps_.push_back(found);
  }

  packet_layout layout_;
  std::string name_;
  net::counters totals_;
  reorderer reorderer_;
  datagram_batch batch_;
  file_descriptor socket_;
  ending ending_;
  time_point batch_arrived_;
  std::string sender_;
  std::chrono::microseconds sender_heard_{};
  std::uint64_t datagrams_to_end_;
  std::uint64_t well_formed_ = 0;
  std::uint64_t final_drops_ = 0;
  bool ran_dry_ = false;   // the socket was empty when last asked, so a pause is not just a stall of the reader
  bool draining_ = false;  // the end was requested: take what is queued, but no more than could have been
  bool finished_ = false;  // nothing more is taken from the socket

  mutable std::mutex mutex_;  // guards the rest, which other threads read
  net::counters published_;
  bool published_final_ = false;
  std::deque<gap> gaps_;
};

}  // namespace

std::unique_ptr<socket_source> open_udp_source(const url& where, const source_options& options) {
  return std::make_unique<udp_source>(where, options);
}

}  // namespace sluice::net::detail
