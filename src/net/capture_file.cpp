#include "net/capture_file.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "net/ip_packets.hpp"
#include "support/printable.hpp"

namespace sluice::net::detail {
namespace {

constexpr std::size_t capture_buffer_bytes = std::size_t{256} << 10U;
/// How soon a wait for a pipe notices `end`, which cannot wake it.
constexpr std::chrono::milliseconds look_for_end(50);

struct link_layer {
  int type;
  std::size_t header_bytes;
  std::optional<std::size_t> ether_type_at;
};

constexpr auto link_layers = std::to_array<link_layer>({
    {DLT_EN10MB, 14, 12},
    {DLT_LINUX_SLL, 16, 14},
    {DLT_LINUX_SLL2, 20, 0},
    {DLT_NULL, 4, {}},
    {DLT_LOOP, 4, {}},
    {DLT_RAW, 0, {}},
    {DLT_IPV4, 0, {}},
    {DLT_IPV6, 0, {}},
});

std::span<const std::byte> ip_packet_in(std::span<const std::byte> frame, const link_layer& link) {
  if (frame.size() < link.header_bytes) return {};
  unsigned ether_type = link.ether_type_at ? word_at(frame, *link.ether_type_at) : 0x0800;
  frame = frame.subspan(link.header_bytes);
  const auto is_vlan = [&] { return ether_type == 0x8100 || ether_type == 0x88A8 || ether_type == 0x9100; };
  for (; is_vlan() && frame.size() >= 4; frame = frame.subspan(4)) ether_type = word_at(frame, 2);
  return ether_type == 0x0800 || ether_type == 0x86DD ? frame : std::span<const std::byte>();
}

}  // namespace

capture_file::capture_file(std::unique_ptr<source> bytes, std::string name)
    : bytes_(std::move(bytes)), name_(std::move(name)), buffer_(capture_buffer_bytes) {}

capture_file::~capture_file() {
  if (handle_ != nullptr) ::pcap_close(handle_);
}

/// Returns false if nothing came in time.
bool capture_file::buffer_more(time_point deadline, const std::stop_token& stop) {
  while (unfed_.empty() && !is_exhausted_ && !is_ended_) {
    const time_point until = std::min(deadline, std::chrono::steady_clock::now() + look_for_end);
    const std::optional<std::size_t> count = bytes_->read(buffer_, until, stop);
    is_exhausted_ = !count;
    unfed_ = std::span(buffer_).first(count.value_or(0));
    if (count == 0U && (until == deadline || stop.stop_requested())) return false;
  }
  return true;
}

bool capture_file::wait(time_point deadline, const std::stop_token& stop) {
  if (!unfed_.empty()) return true;
  const bool stream_has_more = handle_ != nullptr && ::ftello(::pcap_file(handle_)) != static_cast<off_t>(fed_bytes_);
  return stream_has_more || buffer_more(deadline, stop);
}

/// libpcap cannot pause within a packet, and nothing may be thrown through it.
std::size_t capture_file::feed(std::span<std::byte> into) noexcept {
  try {
    if (!buffer_more(time_point::max(), stop_)) throw cancelled();
  } catch (...) {
    failure_ = std::current_exception();
  }
  const std::size_t count = std::min(into.size(), unfed_.size());
  std::ranges::copy(unfed_.first(count), into.begin());
  unfed_ = unfed_.subspan(count);
  fed_bytes_ += count;
  return count;
}

void capture_file::open() {
  const auto read = [](void* self, char* into, std::size_t bytes) {
    return static_cast<ssize_t>(static_cast<capture_file*>(self)->feed({reinterpret_cast<std::byte*>(into), bytes}));
  };
  const auto tell = [](void* self, off64_t* offset, int from) {
    if (from != SEEK_CUR || *offset != 0) return -1;
    *offset = static_cast<off64_t>(static_cast<capture_file*>(self)->fed_bytes_);
    return 0;
  };
  std::FILE* const stream = ::fopencookie(this, "r", {.read = read, .seek = tell});
  if (stream == nullptr) throw std::bad_alloc();
  std::array<char, PCAP_ERRBUF_SIZE> cause{};
  handle_ = ::pcap_fopen_offline(stream, cause.data());
  if (handle_ != nullptr) return;
  (void)std::fclose(stream);
  if (failure_) std::rethrow_exception(failure_);
  if (!is_ended_) throw error(printable(fmt::format("{}: is no capture that can be read: {}", name_, cause.data())));
}

std::optional<capture_file::packet> capture_file::next(const std::stop_token& stop) {
  stop_ = stop;
  if (handle_ == nullptr) open();
  if (is_ended_) return std::nullopt;
  const auto* const link = std::ranges::find(link_layers, ::pcap_datalink(handle_), &link_layer::type);
  if (link == link_layers.end()) {
    throw error(printable(
        fmt::format("{}: its packets are of the link type {}; Ethernet, Linux's cooked captures and raw IP can be read",
                    name_, ::pcap_datalink_val_to_description_or_dlt(::pcap_datalink(handle_)))));
  }
  pcap_pkthdr* header = nullptr;
  const u_char* frame = nullptr;
  const int status = ::pcap_next_ex(handle_, &header, &frame);
  if (failure_) std::rethrow_exception(failure_);
  if (status == 1) {
    // So that no later sum of times can overflow.
    const auto seconds = std::chrono::seconds(std::clamp<std::int64_t>(header->ts.tv_sec, 0, UINT32_MAX));
    return packet{ip_packet_in({reinterpret_cast<const std::byte*>(frame), header->caplen}, *link),
                  seconds + std::chrono::microseconds(header->ts.tv_usec)};
  }
  if (status == PCAP_ERROR && std::feof(::pcap_file(handle_)) == 0) {
    throw error(printable(fmt::format("{}: is damaged before byte {}: {}", name_, ::ftello(::pcap_file(handle_)),
                                      ::pcap_geterr(handle_))));
  }
  is_cut_off_ = status == PCAP_ERROR && !is_ended_;
  return std::nullopt;
}

}  // namespace sluice::net::detail
