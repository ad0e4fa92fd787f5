// One UDP port, which is read by whoever reads the source, and several, which have a thread each.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <thread>

#include "net/datagram_source.hpp"
#include "net/open.hpp"
#include "net/udp_port.hpp"

namespace sluice::net::detail {
namespace {

std::string name_of_ports(std::vector<url> where, std::span<const port_counters> bound) {
  for (std::size_t index = 0; index < where.size(); ++index) where[index].address.port = bound[index].port;
  std::string first = to_string(where.front());
  const std::uint16_t last = where.back().address.port;
  if (where.size() == 1) return first;
  return last == where.front().address.port + where.size() - 1 ? fmt::format("{}-{}", first, last)
                                                               : fmt::format("{} and {} more", first, where.size() - 1);
}

class udp_source : public datagram_source {
 public:
  udp_source(const std::vector<url>& where, const source_options& options)
      : datagram_source("", options, where.size()) {
    guard lock(mutex_);
    for (const url& each : where) {
      ports_.push_back({sockets_.emplace_back(each, options_, sockets_.size(), where.size()).number()});
    }
    name_ = name_of_ports(where, ports_);
    if (sockets_.front().is_short_of_buffer())
      tell("the receive buffer is too small for the rate; " + sockets_.front().advice());
    announce(lock);
  }

  void end() noexcept final {
    for (udp_port& each : sockets_) each.ending().request();
  }

 protected:
  [[nodiscard]] std::uint64_t drops_now(std::size_t port, std::uint64_t known) const final {
    return sockets_[port].drops_now(known);
  }
  [[nodiscard]] bool has_queued(std::size_t port) const final { return sockets_[port].has_queued(); }

  void tell_of_drops(const udp_port& on) {
    if (!std::exchange(has_told_of_drops_, true)) tell("datagrams found the receive buffer full; " + on.advice());
  }

  /// For a port that was found empty at the end. Returns how many were dropped after its last datagram.
  std::uint64_t count_last_drops(std::size_t port) {
    std::uint64_t& drops = ports_[port].kernel_drops;
    const std::uint64_t more = drops_now(port, drops) - drops;
    drops += more;
    if (more != 0) tell_of_drops(sockets_[port]);
    return more;
  }

  std::deque<udp_port> sockets_;

 private:
  bool has_told_of_drops_ = false;
};

class one_port final : public udp_source {
 public:
  using udp_source::udp_source;

 private:
  std::size_t fill(std::span<std::byte> into, time_point deadline, const std::stop_token& stop, guard& lock) override {
    udp_port& port = sockets_.front();
    while (!stop.stop_requested()) {
      std::size_t count = deliver(into, lock);
      const bool received = count < into.size() && !is_finished() && receive(into, count, lock);
      if (count > 0 || (is_finished() && !assembler_.has_sealed())) return count;
      if (is_finished()) continue;

      const auto now = clock::now();
      if (!received && port.ending().silent(now)) {
        finish_port(true);
      } else if (!received && now >= assembler_.impatient_at()) {
        assembler_.give_up();
      } else if (now >= deadline) {
        break;
      } else if (!received) {
        const time_point until = std::min(deadline, assembler_.impatient_at());
        announce(lock);
        lock.unlock();
        port.wait(until, stop);
        lock.lock();
      }
    }
    return 0;
  }

  /// Writes what has been received. If that leaves room, the port's queue is empty and nothing is sealed.
  std::size_t deliver(std::span<std::byte> into, guard& lock) {
    udp_port& port = sockets_.front();
    std::size_t count = write_sealed(into, lock);
    for (; count < into.size() && !port.empty() && datagrams_left() != 0; port.pop()) {
      datagram& taken = port.front();
      const bool passes = taken.payload.size() <= into.size() - count && pass(taken);
      if (!passes || taken.payload.data() != &into[count]) port.gather();
      if (!passes) {
        offer(taken, *heard_);
        count += write_sealed(into.subspan(count), lock);
        continue;
      }
      if (taken.payload.data() != &into[count]) std::ranges::copy(taken.payload, &into[count]);
      count += taken.payload.size();
    }
    port.gather();
    return count;
  }

  /// Takes one batch from the socket, and appends what it can to the `count` bytes in `into`. False if none came.
  bool receive(std::span<std::byte> into, std::size_t& count, guard& lock) {
    udp_port& port = sockets_.front();
    const std::uint64_t most = datagrams_left();
    const bool scatters = !options_.layout.part && assembler_.is_level();
    lock.unlock();
    const bool received = port.receive(scatters ? into.subspan(count) : std::span<std::byte>(), most);
    lock.lock();
    const bool after_wait = std::exchange(has_run_dry_, !received);
    if (!received) {
      if (most == 0 || port.has_ended()) finish_port(most != 0 && !port.has_queued());
      return false;
    }
    const time_point now = clock::now();
    hear(now, after_wait);
    port.ending().heard(now);
    if (port.take_first_drop()) tell_of_drops(port);
    count += deliver(into.subspan(count), lock);
    return true;
  }

  /// Drops since the last datagram belong to the stream only if that one was the last to be queued.
  void finish_port(bool is_empty) {
    finish();
    const std::uint64_t dropped = is_empty ? count_last_drops(0) : 0;
    if (dropped != 0 && !options_.layout.part) lose_last(dropped);
  }

  bool has_run_dry_ = false;
};

/// Each port's thread receives a batch, takes the lock to learn the payloads' places, and copies them without it.
class several_ports final : public udp_source {
 public:
  using udp_source::udp_source;

  ~several_ports() override {
    guard lock(mutex_);
    dismiss_readers();
    lock.unlock();
    readers_.clear();
  }

 private:
  std::size_t fill(std::span<std::byte> into, time_point deadline, const std::stop_token& stop, guard& lock) override {
    if (!started_) start_readers();
    while (!stop.stop_requested()) {
      const std::size_t count = write_sealed(into, lock);
      wake_readers();  // Also if nothing was written: more slots may have been lent.
      if (count > 0) return count;
      if (is_finished() && !assembler_.has_sealed()) {
        if (failure_) std::rethrow_exception(failure_);
        break;
      }
      announce(lock);
      const time_point now = clock::now();
      const time_point silent_at = after(heard_.value_or(*started_), options_.idle.value_or(clock::duration::max()));
      const time_point due = is_finished() ? time_point::max() : std::min(silent_at, assembler_.impatient_at());
      if (now >= due && assembler_.is_drained(now >= silent_at ? now : due)) {
        now >= silent_at ? finish_ports(true) : assembler_.give_up();
        continue;
      }
      if (now >= deadline) break;
      waits_for_first_ = assembler_.impatient_at() != time_point::max();
      // What is overdue waits for a reader that still has datagrams.
      const time_point until = std::min(deadline, due > now ? due : now + std::chrono::milliseconds(1));
      is_awaited_ = !has_news();
      has_output_.wait_until(lock, stop, until, [this] { return !is_awaited_; });
      is_awaited_ = false;
    }
    return 0;
  }

  /// Whether the thread that waits in `fill` should look again before its time.
  [[nodiscard]] bool has_news() const {
    if (assembler_.can_be_read() || (is_finished() && !assembler_.has_sealed())) return true;
    return !waits_for_first_ && assembler_.impatient_at() != time_point::max();
  }

  void start_readers() {
    started_ = clock::now();
    for (std::size_t port = 0; port < sockets_.size(); ++port)
      readers_.emplace_back([this, port] { run_reader(port); });
  }

  void finish_ports(bool are_empty) {
    if (is_finished()) return;
    finish();
    for (std::size_t port = 0; are_empty && port < sockets_.size(); ++port) count_last_drops(port);
    dismiss_readers();
  }

  void dismiss_readers() {
    dismissed_.request_stop();
    wake_readers();
  }

  void wake_readers() {
    if (waiting_readers_ != 0) has_room_.notify_all();
  }

  void wake_others() {
    if (is_awaited_ && has_news()) {
      is_awaited_ = false;
      has_output_.notify_one();
    }
    wake_readers();
  }

  void run_reader(std::size_t port) {
    pthread_setname_np(pthread_self(), "sluice-udp");
    guard lock(mutex_);
    try {
      read_port(port, lock);
      assembler_.set_activity(port, assembler::activity::finished);
      if (++ended_readers_ == sockets_.size()) finish_ports(true);
    } catch (...) {
      if (!lock) lock.lock();
      if (!failure_) failure_ = std::current_exception();
      finish_ports(false);
    }
    wake_others();
  }

  void read_port(std::size_t index, guard& lock) {
    udp_port& port = sockets_[index];
    const std::stop_token stop = dismissed_.get_token();
    std::vector<assembler::pending_copy> copies;
    for (bool has_run_dry = false; !stop.stop_requested() && !port.has_ended();) {
      assembler_.set_activity(index, assembler::activity::reading);
      lock.unlock();
      const time_point asked_at = clock::now();
      const bool received = port.receive({}, UINT64_MAX);
      const time_point now = clock::now();
      lock.lock();
      if (received) {
        hear(now, has_run_dry);
        if (port.take_first_drop()) tell_of_drops(port);
        place_batch(port, now, copies, lock);
      } else if (!port.has_ended()) {
        assembler_.note_drained(index, asked_at);
        assembler_.set_activity(index, assembler::activity::idle);
        wake_others();
        lock.unlock();
        port.wait(time_point::max(), stop);
        lock.lock();
      }
      has_run_dry = !received;
    }
  }

  void place_batch(udp_port& port, time_point now, std::vector<assembler::pending_copy>& copies, guard& lock) {
    while (!port.empty() && !dismissed_.stop_requested()) {
      const std::uint64_t changes_before = assembler_.changes();
      const std::uint64_t received_before = totals_.received;
      while (!port.empty() && datagrams_left() != 0 && offer(port.front(), now, &copies)) port.pop();
      const bool is_stuck = totals_.received == received_before;
      if (datagrams_left() == 0) finish_ports(false);
      if (!copies.empty()) copy_payloads(copies, lock);
      // Two readers that are stuck must not wake each other for ever.
      if (!is_stuck || assembler_.changes() != changes_before) wake_others();
      if (!is_stuck || dismissed_.stop_requested()) continue;
      ++waiting_readers_;
      has_room_.wait(lock);
      --waiting_readers_;
    }
  }

  void copy_payloads(std::vector<assembler::pending_copy>& copies, guard& lock) {
    ++assembler_.copying_readers();
    lock.unlock();
    assembler::copy(copies);
    --assembler_.copying_readers();
    lock.lock();
    assembler::finish_copies(copies);
    copies.clear();
  }

  std::optional<time_point> started_;
  bool is_awaited_ = false;      // The thread in `fill` sleeps.
  bool waits_for_first_ = true;  // It has timed its wait by an open stretch.
  std::condition_variable_any has_output_;
  std::condition_variable_any has_room_;
  unsigned waiting_readers_ = 0;
  std::size_t ended_readers_ = 0;
  std::exception_ptr failure_;
  std::stop_source dismissed_;
  std::vector<std::jthread> readers_;
};

}  // namespace

std::unique_ptr<socket_source> open_udp_source(const std::vector<url>& where, const source_options& options) {
  if (where.size() == 1) return std::make_unique<one_port>(where, options);
  return std::make_unique<several_ports>(where, options);
}

}  // namespace sluice::net::detail
