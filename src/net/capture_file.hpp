#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "sluice/runtime/endpoint.hpp"

struct pcap;

namespace sluice::net::detail {

/// The packets of a pcap or pcapng file, which libpcap reads from a source.
class capture_file {
 public:
  using time_point = source::time_point;

  struct packet {
    std::span<const std::byte> bytes;  ///< From the IP header on, until the next call; empty for another protocol.
    std::chrono::microseconds time;
  };

  capture_file(std::unique_ptr<source> bytes, std::string name);
  ~capture_file();

  /// Returns whether `next` has something to read or is at the end, which a pipe may not be by the deadline.
  bool wait(time_point deadline, const std::stop_token& stop);
  /// Nothing at the end. Throws `error` for a damaged file.
  std::optional<packet> next(const std::stop_token& stop);
  /// Makes the file end where it has been read to. Safe in a signal handler.
  void end() noexcept { is_ended_ = true; }

  /// Whether the file ended within a packet.
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  [[nodiscard]] const source& bytes() const { return *bytes_; }

 private:
  bool buffer_more(time_point deadline, const std::stop_token& stop);
  std::size_t feed(std::span<std::byte> into) noexcept;
  void open();

  std::unique_ptr<source> bytes_;
  std::string name_;
  std::vector<std::byte> buffer_;
  std::span<const std::byte> unfed_;
  std::uint64_t fed_bytes_ = 0;
  std::stop_token stop_;
  std::exception_ptr failure_;
  std::atomic<bool> is_ended_ = false;
  bool is_exhausted_ = false;
  bool is_cut_off_ = false;
  pcap* handle_ = nullptr;
};

}  // namespace sluice::net::detail
