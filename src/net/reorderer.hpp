#pragma once

#include <bitset>
#include <functional>
#include <memory>
#include <vector>

#include "sluice/net/socket.hpp"

namespace sluice::net::detail {

/// Turns numbered payloads, in the order they arrive, into one stream of bytes with its gaps filled.
/// It touches no socket and reads no clock, and all its memory is reserved on construction.
///
/// A sequence number is unwrapped into an *index*, which counts datagrams and never wraps or restarts.
class reorderer {
 public:
  using time_point = source::time_point;

  /// How far behind the stream a number is still taken for a repeat or a latecomer, rather than for a restart.
  static constexpr std::int64_t history_datagrams = 1024;

  /// A pause after which the sender may have been started again.
  static constexpr std::chrono::milliseconds restart_silence{250};

  /// `options.layout.sequence` must be set. `totals` must outlive this.
  reorderer(const source_options& options, counters& totals, std::function<void(const gap&)> on_gap);

  /// The shortcut for a payload that is already where it belongs. If `number` is the very next one and nothing is
  /// held, counts it as delivered and returns true. Like `push`, it needs `pull` to have run dry.
  bool pass(std::uint64_t number, std::size_t payload_bytes);

  /// Takes a copy of a payload, or discards it. `pull` must have run dry since the last call.
  void push(std::uint64_t number, std::span<const std::byte> payload, time_point now);

  /// Says that nothing arrived for `restart_silence` before the next payload.
  void note_silence() { after_silence_ = true; }

  /// Writes the stream's next bytes. It has run dry when it returns fewer than were asked for.
  std::size_t pull(std::span<std::byte> into);

  /// When to `give_up`; the end of time if nothing is held.
  [[nodiscard]] time_point impatient_at() const;

  /// Stops waiting for what is missing before the first held payload.
  void give_up();

  /// Stops waiting for anything: no more will be pushed.
  void finish();

  /// Reports a gap at the current position, and has `pull` fill it.
  void open_gap(std::uint64_t lost_datagrams, std::uint64_t fill_bytes);

 private:
  struct packet {
    std::uint64_t number;
    std::span<std::byte> payload;  // the start of one of the buffers
    time_point arrived;
    std::int64_t index = 0;
    bool restarts = false;
    std::uint64_t counters::* counted_as = &counters::stray;  // if it is a suspect, and is dismissed
  };

  [[nodiscard]] std::optional<std::int64_t> index_of(std::uint64_t number, std::size_t payload_bytes) const;
  [[nodiscard]] bool starts_over(std::uint64_t number, std::int64_t index) const;
  packet copy(std::uint64_t number, std::span<const std::byte> payload, time_point now);
  void hold(packet arrival, std::int64_t index);
  void suspect(packet arrival, std::uint64_t counters::* counted_as);
  void dismiss_suspect();
  bool release();
  void count_delivery(std::size_t payload_bytes);

  sequence_field field_;
  std::size_t window_datagrams_;
  std::chrono::nanoseconds patience_;
  std::byte fill_;
  std::uint64_t max_gap_bytes_;
  std::size_t frame_bytes_;
  counters& totals_;
  std::function<void(const gap&)> on_gap_;

  std::unique_ptr<std::byte[]> memory_;
  std::vector<std::byte*> free_buffers_;
  std::vector<packet> held_;       // by index
  std::optional<packet> suspect_;  // discarded, unless the next arrival continues from it
  bool after_silence_ = false;     // and no payload has been believed since

  // Indices start far enough from 0 that those before the first arrival are positive too.
  std::int64_t highest_index_ = 2 * history_datagrams;
  std::optional<std::uint64_t> highest_number_;
  std::optional<std::int64_t> next_index_;    // unset until the first release: an earlier datagram may yet come
  std::int64_t first_index_ = 0;              // of the first release
  std::int64_t due_index_ = 0;                // nothing before this is waited for
  std::bitset<history_datagrams> delivered_;  // of the indices just before the next, modulo its size
  time_point progressed_;
  std::size_t usual_bytes_ = 0;  // of the last payload delivered that was not empty

  std::uint64_t unread_fill_bytes_ = 0;  // comes before the unread payload
  std::span<const std::byte> unread_payload_;
};

}  // namespace sluice::net::detail
