// A capture as a source: its datagrams take a socket's way, with the capture's times for a clock.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "net/capture_file.hpp"
#include "net/datagram_source.hpp"
#include "net/ending.hpp"
#include "net/ip_packets.hpp"
#include "net/open.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::net::detail {
namespace {

class capture_source final : public datagram_source {
 public:
  capture_source(std::unique_ptr<source> file, const std::string& name, const std::vector<std::uint16_t>& ports,
                 const source_options& options)
      : datagram_source(name, options, 1), file_(std::move(file), name), takes_first_port_(ports.empty()) {
    for (const std::uint16_t each : ports) ports_.push_back({each});
  }

  void end() noexcept override { file_.end(); }
  [[nodiscard]] std::vector<std::string> files() const override { return file_.bytes().files(); }

 private:
  std::size_t fill(std::span<std::byte> into, time_point deadline, const std::stop_token& stop, guard& lock) override {
    std::size_t count = write_sealed(into, lock);
    // Packets of other ports may fill the whole file, so the deadline is looked at too, though not for each.
    for (unsigned packets = 1; count < into.size() && !is_finished() && !stop.stop_requested(); ++packets) {
      if (packets % 256 == 0 && clock::now() >= deadline) break;
      try {
        if (!take_packet(count > 0 ? time_point::min() : deadline, stop, lock)) break;
      } catch (...) {
        if (!lock) lock.lock();
        failure_ = std::current_exception();
        finish();
      }
      count += write_sealed(into.subspan(count), lock);
    }
    if (count == 0 && failure_ && !stop.stop_requested()) std::rethrow_exception(failure_);
    return count;
  }

  /// Returns false if a pipe had none by the deadline.
  bool take_packet(time_point deadline, const std::stop_token& stop, guard& lock) {
    if (datagrams_left() == 0) return finish(), true;
    lock.unlock();
    const bool is_ready = file_.wait(deadline, stop);
    const std::optional<capture_file::packet> packet = is_ready ? file_.next(stop) : std::nullopt;
    lock.lock();
    if (is_ready && !packet) finish_capture();
    if (!packet) return is_ready;
    const auto found = packets_.find(packet->bytes, packet->time);
    const std::optional<std::uint32_t> port = found ? index_of(found->port) : std::nullopt;
    if (!port) return true;

    const time_point now(packet->time);
    while (now >= assembler_.impatient_at()) assembler_.give_up();
    hear(now, true);
    datagram taken = found->is_cut_off ? datagram{&net::counters::malformed} : take_apart(options_, found->bytes);
    taken.port = *port;
    taken.sender = found->sender;
    taken.stamp = packet->time;
    if (found->is_cut_off && cut_off_++ == 0)
      tell("it holds only the start of some datagrams; capture with a greater snapshot length");
    if (!options_.layout.is_numbered()) taken.drops_before = cut_off_;
    offer(taken, now);
    return true;
  }

  std::optional<std::uint32_t> index_of(std::uint16_t port) {
    if (takes_first_port_ && ports_.empty()) ports_.push_back({port});
    const auto found = std::ranges::find(ports_, port, &port_counters::port);
    if (found != ports_.end()) return found - ports_.begin();
    if (takes_first_port_) {
      throw usage_error(printable(fmt::format("{}: has datagrams for port {} and for port {}; say which port to read",
                                              name_, ports_.front().port, port)));
    }
    other_ports_.insert(port);
    return std::nullopt;
  }

  void finish_capture() {
    finish();
    if (file_.is_cut_off()) tell("it is cut off within a packet, which is left out");
    if (packets_.unfinished() != 0) {
      tell(fmt::format("left out {} of which it lacks a fragment",
                       counted(packets_.unfinished(), "datagram", digit_style::grouped)));
    }
    if (totals_.received != 0) return;
    tell(other_ports_.empty()
             ? "it has no UDP datagrams"
             : "it has datagrams only for " + listed("port", {other_ports_.begin(), other_ports_.end()}));
  }

  capture_file file_;
  ip_packets packets_;
  bool takes_first_port_;
  std::set<std::uint16_t> other_ports_;
  std::uint64_t cut_off_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<socket_source> open_capture_source(std::unique_ptr<source> file, const std::string& name,
                                                   const std::vector<std::uint16_t>& ports,
                                                   const source_options& options) {
  return std::make_unique<capture_source>(std::move(file), name, ports, options);
}

}  // namespace sluice::net::detail
