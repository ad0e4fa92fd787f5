#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/net/address.hpp"
#include "sluice/net/layout.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::net {

/// What a socket source has seen. TCP counts only `bytes`.
/// At the end, `received == delivered + repeated + late + stray + malformed + incomplete`.
struct counters {
  std::uint64_t bytes = 0;         ///< Handed to the reader, fill included.
  std::uint64_t received = 0;      ///< Datagrams taken from the socket.
  std::uint64_t delivered = 0;     ///< Datagrams whose payload is in the stream.
  std::uint64_t reordered = 0;     ///< Of those, the ones that arrived after a later one.
  std::uint64_t repeated = 0;      ///< Discarded: a copy came before.
  std::uint64_t late = 0;          ///< Discarded: the stream had moved past their place.
  std::uint64_t stray = 0;         ///< Discarded: their sequence number or their sender does not belong to the stream.
  std::uint64_t malformed = 0;     ///< Discarded: their length or their part number does not fit the layout.
  std::uint64_t lost = 0;          ///< Datagrams missing from the stream, wherever they went astray.
  std::uint64_t kernel_drops = 0;  ///< Datagrams that reached this machine and found the receive buffer full.
  std::uint64_t restarts = 0;      ///< Times the numbering began anew. What was missed then is unknown.
  std::uint64_t gaps = 0;          ///< Breaks in the stream: runs of lost datagrams, and restarts.
  std::uint64_t ragged = 0;        ///< Delivered, though they held no whole number of frames.
  std::uint64_t first_ragged_offset_bytes = 0;  ///< Where the first of them starts in the bytes read.
  std::uint64_t other_senders = 0;  ///< Of the strays, those without a sequence field that came from another address.
  std::uint64_t incomplete = 0;     ///< Discarded: their stretch lacked another part.

  bool operator==(const counters&) const = default;
};

struct part_counters {
  std::uint64_t arrived = 0;  ///< Datagrams that came in time.
  std::uint64_t lost = 0;
  std::uint16_t port = 0;  ///< Where the latest came; 0 if none has.

  bool operator==(const part_counters&) const = default;
};

struct port_counters {
  std::uint16_t port = 0;
  std::uint64_t received = 0;
  std::uint64_t lost = 0;  ///< Of the parts that come on this port; 0 for a layout without parts.
  std::uint64_t kernel_drops = 0;

  bool operator==(const port_counters&) const = default;
};

/// A break in a UDP stream.
struct gap {
  std::uint64_t offset_bytes = 0;  ///< Where it is in the bytes read.
  std::uint64_t filled_bytes = 0;  ///< 0 for a restart, and for a loss after the last datagram.
  std::uint64_t datagrams = 0;     ///< How many were lost; 0 for a restart.

  bool operator==(const gap&) const = default;
};

/// A socket to read from, or several ports or a capture as one stream.
/// `read` may overwrite all of the buffer it is given, whatever it returns.
/// The members declared here may be called from any thread, also during a `read`.
class socket_source : public source {
 public:
  static constexpr std::size_t kept_gaps = 1024;

  /// Makes the source finish normally: it delivers what has already arrived, then ends. Safe in a signal handler.
  virtual void end() noexcept = 0;

  /// The port on this machine; the first, if there are several.
  [[nodiscard]] virtual std::uint16_t port() const = 0;
  [[nodiscard]] virtual net::counters counters() const = 0;
  /// The latest `kept_gaps` gaps, oldest first.
  [[nodiscard]] virtual std::vector<gap> gaps() const { return {}; }
  /// For each UDP port, in the order given.
  [[nodiscard]] virtual std::vector<port_counters> ports() const { return {}; }
  /// For each part, if the layout has parts.
  [[nodiscard]] virtual std::vector<part_counters> parts() const { return {}; }

  /// With `partial`, a second input for the same run: a `bool` for each item and part, true if the part came. It lives
  /// as long as this source. Ask for it before the first `read`. Throws `usage_error` without `partial`.
  [[nodiscard]] virtual source& received() { throw usage_error("only datagrams with `partial` say which parts came"); }
};

/// A socket to write to. `write` and `close` throw `cancelled` if they would have to wait after a stop request.
class socket_sink : public sink {
 public:
  /// Sends whatever is left and, on TCP, tells the receiver that the stream is over. Call it after the last `write`.
  virtual void close(const std::stop_token& stop) = 0;

  /// The port on this machine.
  [[nodiscard]] virtual std::uint16_t port() const = 0;
};

struct source_options {
  /// Ends after a silence this long, counted from the first `read` and then from each arrival.
  std::optional<std::chrono::nanoseconds> idle;

  // The rest is for UDP.

  /// Ends after receiving this many datagrams, of any kind.
  std::optional<std::uint64_t> count;
  packet_layout layout;
  /// A missing datagram is given up when more than this many stretches are waiting behind it (at most 1024)…
  std::size_t window_datagrams = 64;
  /// …or when the stream has stood still for this long.
  std::chrono::nanoseconds patience = std::chrono::milliseconds(100);
  /// What stands in for lost payloads. Silence in unsigned 8-bit samples is 128.
  std::byte fill{0};
  /// A jump in the numbering that would need more fill than this is a restart or a stray, not a loss.
  std::uint64_t max_gap_bytes = std::uint64_t{256} << 20;
  /// For each port. Linux grants at most `net.core.rmem_max`, unless the process has `CAP_NET_ADMIN`.
  std::size_t receive_buffer_bytes = std::size_t{32} << 20;
  /// The size of one sample of all channels. A payload that is no multiple of it is `ragged`, or with parts
  /// `malformed`.
  std::size_t frame_bytes = 1;
  /// Keeps a stretch that lacks some parts, with `fill` in their place. Otherwise all of it is absent.
  bool partial = false;
  /// An item is one frame of each part. Otherwise it is a whole stretch, with one payload after another.
  bool interleave = false;
  /// A payload of another length is `malformed`. With parts it is otherwise that of the first datagrams.
  std::optional<std::size_t> payload_bytes;
  /// The rate of all ports together, if it is known. The receive buffers are then asked to hold 100 ms of it at least.
  std::optional<double> bytes_per_second;
  /// Hears at once of what cannot wait for the report, such as a part that never comes. Any thread may call it, but
  /// only one at a time. `notices` has these lines too.
  std::function<void(const std::string&)> on_notice;
};

/// For UDP.
struct sink_options {
  /// A header is zeros but for the sequence field, which must lie inside it and counts from 0.
  packet_layout layout;
  /// Of every datagram but the last.
  std::size_t payload_bytes = 1024;
};

/// Connects (`tcp`) or binds (`udp`, `tcp-listen`) before returning. A `tcp-listen` socket accepts its one peer
/// when it is first used, and then stops listening. `stop` abandons a connection attempt with `cancelled`.
[[nodiscard]] std::unique_ptr<socket_source> open_source(const url& where, const source_options& options = {},
                                                         const std::stop_token& stop = {});

/// Like `open_source`, but several UDP ports are one stream, and each is read by a thread of its own. They need a
/// layout with sequence numbers.
[[nodiscard]] std::unique_ptr<socket_source> open_ports(const std::vector<url>& where,
                                                        const source_options& options = {},
                                                        const std::stop_token& stop = {});

/// The UDP payloads that a pcap or pcapng `file` has for `ports`, as a socket would have given them. Without `ports`,
/// all must go to one. Nothing is sent. Messages call it `name`.
[[nodiscard]] std::unique_ptr<socket_source> open_capture(std::unique_ptr<source> file, const std::string& name,
                                                          const std::vector<std::uint16_t>& ports = {},
                                                          const source_options& options = {});

/// Whether a file that starts with these bytes is a pcap or pcapng capture. Four are enough.
[[nodiscard]] bool is_capture(std::span<const std::byte> start);

/// Like `open_source`, except that `udp` sends to the address.
[[nodiscard]] std::unique_ptr<socket_sink> open_sink(const url& where, const sink_options& options = {},
                                                     const std::stop_token& stop = {});

}  // namespace sluice::net
