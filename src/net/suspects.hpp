#pragma once

#include <vector>

#include "net/datagram.hpp"
#include "net/stretch.hpp"

namespace sluice::net::detail {

/// A pause after which a sender may have been started again.
inline constexpr std::chrono::milliseconds restart_silence{250};

/// Datagrams that do not fit the stream, kept until it shows whether they are wrong or the stream has moved.
///
/// It has moved if at least two of them agree, and more senders are with them than still follow the old numbers. So one
/// wild number moves nothing, and neither does one antenna with a wrong clock. A *sender* is a part, or else a port.
class suspects {
 public:
  using time_point = source::time_point;

  struct suspect {
    datagram taken;  ///< Its payload lies in `copy`.
    std::vector<std::byte> copy;
    time_point arrived;
    std::uint64_t serial = 0;
    std::uint64_t counters::* counted_as = nullptr;  ///< If it is dismissed.
  };

  /// Numbers agree if they are at most `reach` steps apart, and with parts their payloads must be equally long too.
  suspects(const sequence_field& field, std::size_t senders, std::int64_t reach, bool has_parts, counters& totals);

  [[nodiscard]] bool empty() const { return count_ == 0; }
  /// Whether the sender has been at odds with the stream for longer than its datagrams are kept.
  [[nodiscard]] bool is_outvoted(std::size_t sender) const { return senders_[sender].is_outvoted; }

  /// Says that a datagram of the sender did fit, which dismisses its suspects.
  void clear(std::size_t sender, time_point now) {
    senders_[sender].fitted = now;
    if (!senders_[sender].kept.empty()) dismiss(senders_[sender]);
  }

  /// Keeps a copy. If the stream has moved, returns all that agree with it, in their order of arrival.
  std::vector<suspect> add(std::size_t sender, const datagram& taken, std::uint64_t counters::* counted_as,
                           time_point now);

  /// At the end of the stream no second datagram can come, so the majority is enough. The rest are dismissed.
  std::vector<suspect> finish();

 private:
  struct alignas(cache_line_bytes) sender_state {
    std::vector<suspect> kept;
    time_point fitted = time_point::min();
    bool is_outvoted = false;
  };

  [[nodiscard]] bool agree(const datagram& one, const datagram& other) const;
  std::vector<suspect> vote(datagram proposed, std::size_t least_datagrams);
  void dismiss(sender_state& of);

  sequence_field field_;
  std::int64_t reach_;
  bool has_parts_;
  counters& totals_;
  std::vector<sender_state> senders_;
  std::size_t count_ = 0;
  std::uint64_t serial_ = 0;
};

}  // namespace sluice::net::detail
