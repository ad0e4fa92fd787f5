#pragma once

#include <condition_variable>
#include <mutex>

#include "net/assembler.hpp"
#include "support/wait_policy.hpp"

namespace sluice::net::detail {

/// It spins for a moment, and then sleeps. Its holder wakes other threads, and on a busy machine loses its core to
/// them; a waiter that only yielded would then lose a whole time slice.
class spinning_mutex {
 public:
  void lock() {
    const auto is_taken = [this] { return !looks_held_.load(std::memory_order_relaxed) && mutex_.try_lock(); };
    if (!sluice::detail::spin_until(is_taken, std::chrono::microseconds(20))) mutex_.lock();
    looks_held_.store(true, std::memory_order_relaxed);
  }
  void unlock() {
    looks_held_.store(false, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> looks_held_ = false;
};

/// What a UDP port, several of them and a capture have in common: all but where the datagrams come from.
class datagram_source : public socket_source, private ahead_writer {
 public:
  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) final;

  [[nodiscard]] bool may_lose() const final { return true; }
  [[nodiscard]] std::vector<extent> missing(extent bytes) final;
  [[nodiscard]] std::uint64_t next_byte() const final;
  [[nodiscard]] ahead_writer* placer() final;
  [[nodiscard]] std::vector<std::string> notices() const final;

  [[nodiscard]] std::uint16_t port() const final;
  [[nodiscard]] net::counters counters() const final;
  [[nodiscard]] std::vector<gap> gaps() const final;
  [[nodiscard]] std::vector<port_counters> ports() const final;
  [[nodiscard]] std::vector<part_counters> parts() const final;
  [[nodiscard]] source& received() final;

 protected:
  using guard = std::unique_lock<spinning_mutex>;

  /// `readers` is 1, or the number of ports.
  datagram_source(std::string name, const source_options& options, std::size_t readers);
  ~datagram_source() override;

  // What a kind of source supplies. The lock is held, except perhaps for `drops_now`.

  /// Waits, without the lock, until there is at least one byte or the stream is over, and returns how many. Returns 0
  /// too at the deadline or a stop request.
  virtual std::size_t fill(std::span<std::byte> into, time_point deadline, const std::stop_token& stop,
                           guard& lock) = 0;
  /// How many of the port's datagrams the kernel has dropped by now, given that it was `known` at some earlier time.
  [[nodiscard]] virtual std::uint64_t drops_now(std::size_t /*port*/, std::uint64_t known) const { return known; }
  [[nodiscard]] virtual bool has_queued(std::size_t /*port*/) const { return false; }

  // What it may call, with the lock.

  /// Notes an arrival. `after_wait` says that the reader had found nothing before, so a pause is not just its own
  /// stall.
  void hear(time_point now, bool after_wait);
  /// Counts a datagram and gives it to the assembler. Returns false as the assembler's `push` does.
  bool offer(datagram& taken, time_point now, std::vector<assembler::pending_copy>* later = nullptr);
  /// Like the assembler's `pass`. Whatever was sealed must have been written.
  bool pass(datagram& taken);
  /// Writes the stream's next bytes, and returns how many. It lets go of the lock while it copies.
  std::size_t write_sealed(std::span<std::byte> into, guard& lock);
  /// Takes no more datagrams, and seals what has come.
  void finish();
  /// Reports the datagrams that the kernel dropped after the last one that was received, which have no place.
  void lose_last(std::uint64_t datagrams) { losses_.lose_stretches(assembler_.sealed_bytes(), datagrams, 0); }
  /// A line for `notices` and `on_notice`.
  void tell(const std::string& line);
  /// Gives `on_notice` what it has not heard, without the lock.
  void announce(guard& lock);

  [[nodiscard]] bool is_finished() const { return is_finished_; }
  [[nodiscard]] std::uint64_t datagrams_left() const { return options_.count.value_or(UINT64_MAX) - totals_.received; }

  std::string name_;
  const source_options options_;
  // It guards all that follows, and has a cache line of its own, since threads spin on it.
  alignas(cache_line_bytes) mutable spinning_mutex mutex_;
  alignas(cache_line_bytes) net::counters totals_;
  std::vector<port_counters> ports_;
  loss_ledger losses_;
  assembler assembler_;
  std::optional<time_point> heard_;

 private:
  class presence_source;

  /// What one read gets of a stretch and the fill before it.
  struct piece {
    const stretch* of;
    std::uint64_t done;  ///< The bytes that earlier reads got.
    std::span<std::byte> into;
  };

  void lend(std::span<const std::span<std::byte>> areas) final;
  void take_back() final;

  void count(const datagram& taken);
  [[nodiscard]] bool is_from_sender(const datagram& taken) const;
  [[nodiscard]] bool splits_frame(const datagram& taken) const;
  [[nodiscard]] bool is_cut_short(const datagram& taken) const;
  void write_pieces(std::size_t copied_bytes, guard& lock);
  void write_piece(const piece& part_of_stream);
  void update_drops(std::span<port_counters> ports, guard& lock) const;
  void describe_losses(std::vector<std::string>& lines) const;

  bool has_several_readers_;
  bool is_finished_ = false;
  std::vector<std::string> told_;
  std::size_t announced_ = 0;
  std::unique_ptr<presence_source> presence_;
  std::condition_variable_any has_read_;
  // Once an accepted payload has ended inside a frame, another that does is not taken for one cut short.
  bool sender_splits_frames_ = false;

  // Without numbers, datagrams are numbered as they arrive, and only their address keeps two senders apart.
  std::uint64_t well_formed_ = 0;
  std::string sender_;
  std::chrono::microseconds sender_heard_{0};

  // Only the thread in `read` uses these.
  std::uint64_t written_of_first_ = 0;  // Of the first sealed stretch, and the fill before it.
  std::vector<piece> pieces_;
  std::vector<std::byte> turned_;
};

}  // namespace sluice::net::detail
