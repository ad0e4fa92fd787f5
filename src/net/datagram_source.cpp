#include "net/datagram_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "net/corner_turn.hpp"
#include "sluice/support/threads.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::net::detail {
namespace {

std::string in_datagrams(std::uint64_t count) { return counted(count, "datagram", digit_style::grouped); }

/// The worst few, as in `part 3 lost 120, part 7 lost 1`.
std::string worst_losses(std::vector<std::pair<std::uint64_t, std::string>> losses, std::string_view noun) {
  constexpr std::size_t most_named = 8;
  std::erase_if(losses, [](const auto& each) { return each.first == 0; });
  std::ranges::stable_sort(losses, std::greater(), [](const auto& each) { return each.first; });
  std::string text;
  for (const auto& [lost, which] : std::span(losses).first(std::min(losses.size(), most_named)))
    text += fmt::format("{}{} {} lost {}", text.empty() ? "" : ", ", noun, which, lost);
  if (losses.size() <= most_named) return text;
  return fmt::format("{}, and {} lost {} or fewer each", text,
                     counted(losses.size() - most_named, "other " + std::string(noun)), losses[most_named].first);
}

}  // namespace

/// A row of flags for each item of its stream. Its reads wait for those of the stream.
class datagram_source::presence_source final : public source {
 public:
  explicit presence_source(datagram_source& of) : of_(of), row_(of.options_.layout.part->count) {}

  [[nodiscard]] bool trails() const override { return true; }
  [[nodiscard]] item_format carries() const override {
    return {.type = element_type::boolean, .dims = dims{row_.size()}, .name = "`received` of " + of_.name_};
  }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    guard lock(of_.mutex_);
    const auto is_ready = [&] { return left_bytes_ != 0 || offset_ < of_.assembler_.sealed_bytes(); };
    of_.has_read_.wait_until(lock, stop, deadline, [&] { return into.empty() || is_ready() || of_.is_finished_; });
    if (!is_ready() && of_.is_finished_) return std::nullopt;
    std::size_t count = 0;
    while (count < into.size() && is_ready()) {
      if (left_bytes_ == 0) {
        const std::size_t stretch_bytes = of_.assembler_.stretch_bytes();
        of_.losses_.read_presence(offset_, row_);
        offset_ += stretch_bytes;
        left_bytes_ = of_.options_.interleave ? stretch_bytes / of_.options_.frame_bytes : row_.size();
      }
      lock.unlock();
      while (count < into.size() && left_bytes_ != 0) {
        const std::size_t rest_of_row = (left_bytes_ - 1) % row_.size() + 1;
        const std::size_t more = std::min(rest_of_row, into.size() - count);
        std::memcpy(&into[count], &row_[row_.size() - rest_of_row], more);
        count += more;
        left_bytes_ -= more;
      }
      lock.lock();
    }
    return count;
  }

 private:
  datagram_source& of_;
  std::vector<std::byte> row_;
  std::uint64_t offset_ = 0;    // In the stream, of the stretch after the one that `row_` describes.
  std::size_t left_bytes_ = 0;  // Of the rows for that one.
};

datagram_source::datagram_source(std::string name, const source_options& options, std::size_t readers)
    : name_(std::move(name)),
      options_(options),
      losses_(options, totals_),
      assembler_(options, totals_, losses_, readers, [this](std::size_t port) { return has_queued(port); }),
      has_several_readers_(readers > 1) {}

datagram_source::~datagram_source() = default;

// From datagrams to the assembler.

void datagram_source::hear(time_point now, bool after_wait) {
  if (after_wait && heard_ && now - *heard_ >= restart_silence) assembler_.note_silence();
  heard_ = std::max(now, heard_.value_or(now));
}

bool datagram_source::is_from_sender(const datagram& taken) const {
  return options_.layout.is_numbered() || sender_.empty() || taken.sender == sender_;
}

bool datagram_source::splits_frame(const datagram& taken) const {
  return options_.frame_bytes > 1 && taken.payload.size() % options_.frame_bytes != 0;
}

/// It would shift the channels of all that follow. Without numbers the sender may be a pipe, which cuts anywhere.
bool datagram_source::is_cut_short(const datagram& taken) const {
  constexpr std::uint64_t enough_whole_payloads = 16;
  return splits_frame(taken) && !sender_splits_frames_ && options_.layout.is_numbered() &&
         totals_.received - totals_.malformed >= enough_whole_payloads;
}

void datagram_source::count(const datagram& taken) {
  ++totals_.received;
  port_counters& port = ports_[taken.port];
  ++port.received;
  if (taken.drops_before > port.kernel_drops) port.kernel_drops = taken.drops_before;
  if (taken.rejected_as == nullptr && splits_frame(taken)) sender_splits_frames_ = true;
  if (options_.layout.is_numbered() || taken.rejected_as != nullptr) return;
  ++well_formed_;
  if (sender_.empty()) sender_ = taken.sender;
  sender_heard_ = taken.stamp;
}

bool datagram_source::pass(datagram& taken) {
  if (taken.rejected_as != nullptr || !is_from_sender(taken) || is_cut_short(taken)) return false;
  if (!options_.layout.is_numbered()) taken.number = well_formed_ + taken.drops_before;
  if (!assembler_.pass(taken)) return false;
  count(taken);
  totals_.bytes += taken.payload.size();
  return true;
}

bool datagram_source::offer(datagram& taken, time_point now, std::vector<assembler::pending_copy>* later) {
  if (taken.rejected_as == nullptr && !is_from_sender(taken)) {
    // A sender that starts again has another port, but the one before must have fallen silent.
    if (taken.stamp - sender_heard_ < restart_silence) {
      ++totals_.other_senders;
      taken.rejected_as = &net::counters::stray;
    } else {
      sender_.clear();
      losses_.note_restart(assembler_.sealed_bytes());
    }
  }
  if (taken.rejected_as == nullptr && is_cut_short(taken)) taken.rejected_as = &net::counters::malformed;
  if (taken.rejected_as != nullptr) {
    ++(totals_.*taken.rejected_as);
    if (has_several_readers_) assembler_.note_discard(taken.port);
  } else {
    if (!options_.layout.is_numbered()) taken.number = well_formed_ + taken.drops_before;
    if (!assembler_.push(taken, now, later)) return false;
  }
  count(taken);
  return true;
}

void datagram_source::finish() {
  if (!std::exchange(is_finished_, true)) assembler_.finish();
}

// From the assembler to the reader.

std::optional<std::size_t> datagram_source::read(std::span<std::byte> into, time_point deadline,
                                                 const std::stop_token& stop) {
  if (into.empty() || stop.stop_requested()) return 0;
  guard lock(mutex_);
  if (!assembler_.loans().follow(into, totals_.bytes)) assembler_.leave_slots();
  const std::size_t count = fill(into, deadline, stop, lock);
  const bool is_over = count == 0 && is_finished_ && !assembler_.has_sealed();
  announce(lock);
  const bool has_presence = presence_ != nullptr;
  lock.unlock();
  if (has_presence) has_read_.notify_all();
  return is_over ? std::nullopt : std::optional(count);
}

std::size_t datagram_source::write_sealed(std::span<std::byte> into, guard& lock) {
  pieces_.clear();
  std::size_t count = 0;
  std::size_t copied_bytes = 0;
  for (stretch* next = nullptr; count < into.size() && (next = assembler_.next_sealed(pieces_.size())) != nullptr;) {
    const std::uint64_t done = pieces_.empty() ? written_of_first_ : 0;
    const std::size_t bytes =
        std::min<std::uint64_t>(next->fill_before + next->bytes.size() - done, into.size() - count);
    pieces_.push_back({next, done, into.subspan(count, bytes)});
    count += bytes;
    const bool is_in_place = next->is_in_slot && !next->is_absent && next->fill_before == 0;
    copied_bytes += is_in_place ? next->bytes.size() / next->parts * (next->parts - next->parts_came) : bytes;
  }
  if (copied_bytes != 0) write_pieces(copied_bytes, lock);
  for (const piece& each : pieces_) {
    written_of_first_ = each.done + each.into.size();
    if (written_of_first_ < each.of->fill_before + each.of->bytes.size()) break;
    written_of_first_ = 0;
    assembler_.pop_sealed();
  }
  totals_.bytes += count;
  return count;
}

/// Several ports bring more than one core can copy or turn.
void datagram_source::write_pieces(std::size_t copied_bytes, guard& lock) {
  constexpr std::size_t least_bytes_for_a_thread = std::size_t{256} << 10U;
  constexpr std::size_t most_threads = 4;
  const std::size_t threads =
      has_several_readers_ ? std::min(copied_bytes / least_bytes_for_a_thread, most_threads) : 1;
  if (has_several_readers_) lock.unlock();
  std::span<const piece> rest = pieces_;
  // The rest of a stretch may lie in `turned_`, which the last piece needs if it is not a whole one.
  if (rest.front().done != 0) {
    write_piece(rest.front());
    rest = rest.subspan(1);
  }
  const auto write_some = [&](std::size_t first, std::size_t end) {
    for (const piece& each : rest.subspan(first, end - first)) write_piece(each);
  };
  threads > 1 && rest.size() > 1
      ? sluice::detail::parallel_for(rest.size(), (rest.size() + threads - 1) / threads, write_some)
      : write_some(0, rest.size());
  if (!lock) lock.lock();
}

void datagram_source::write_piece(const piece& part_of_stream) {
  auto [of, done, into] = part_of_stream;
  const stretch& sealed = *of;
  const int silence = std::to_integer<int>(options_.fill);
  const std::uint64_t fill_bytes = sealed.fill_before + (sealed.is_absent ? sealed.bytes.size() : 0);
  if (done < fill_bytes) {
    const std::size_t count = std::min<std::uint64_t>(fill_bytes - done, into.size());
    std::memset(into.data(), silence, count);
    into = into.subspan(count);
    done += count;
  }
  if (into.empty()) return;
  done -= sealed.fill_before;
  const std::size_t parts = sealed.parts;
  for (std::size_t part = 0; done == 0 && !sealed.is_whole() && part < parts; ++part) {
    const std::size_t part_bytes = sealed.bytes.size() / parts;
    if (!sealed.came.contains(part)) std::memset(&sealed.bytes[part * part_bytes], silence, part_bytes);
  }
  std::span<const std::byte> bytes = sealed.bytes;
  if (options_.interleave) {
    const bool fits = done == 0 && into.size() >= bytes.size();
    if (!fits) turned_.resize(bytes.size());
    std::byte* const turned = fits ? into.data() : turned_.data();
    if (done == 0) turn_corner(bytes, turned, parts, options_.frame_bytes);
    bytes = {turned, bytes.size()};
  }
  if (&bytes[done] != into.data()) std::memcpy(into.data(), &bytes[done], into.size());
}

/// One port without parts needs no slots, since it gets nearly all in order.
ahead_writer* datagram_source::placer() {
  return (has_several_readers_ || options_.layout.part) && !options_.interleave ? this : nullptr;
}

void datagram_source::lend(std::span<const std::span<std::byte>> areas) {
  const guard lock(mutex_);
  assembler_.loans().lend(areas, totals_.bytes);
}

void datagram_source::take_back() {
  const guard lock(mutex_);
  assembler_.loans().clear();
  assembler_.leave_slots();
}

source& datagram_source::received() {
  if (!options_.partial) return socket_source::received();
  const guard lock(mutex_);
  if (!presence_) {
    if (assembler_.sealed_bytes() != 0) throw usage_error(name_ + ": ask for `received` before it is first read");
    losses_.keep_presence();
    presence_ = std::make_unique<presence_source>(*this);
  }
  return *presence_;
}

// What it reports.

std::vector<extent> datagram_source::missing(extent bytes) {
  const guard lock(mutex_);
  return losses_.take_missing(bytes);
}

std::uint64_t datagram_source::next_byte() const {
  const guard lock(mutex_);
  return totals_.bytes;
}

std::uint16_t datagram_source::port() const {
  const guard lock(mutex_);
  return ports_.empty() ? 0 : ports_.front().port;
}

/// It lets go of the lock, which the readers need, before it asks the kernel.
void datagram_source::update_drops(std::span<port_counters> ports, guard& lock) const {
  if (is_finished_) return;
  lock.unlock();
  for (std::size_t port = 0; port < ports.size(); ++port)
    ports[port].kernel_drops = drops_now(port, ports[port].kernel_drops);
}

net::counters datagram_source::counters() const {
  guard lock(mutex_);
  net::counters seen = totals_;
  std::vector<port_counters> all = ports_;
  update_drops(all, lock);
  for (const port_counters& each : all) seen.kernel_drops += each.kernel_drops;
  return seen;
}

std::vector<gap> datagram_source::gaps() const {
  const guard lock(mutex_);
  return {losses_.gaps().begin(), losses_.gaps().end()};
}

std::vector<port_counters> datagram_source::ports() const {
  guard lock(mutex_);
  std::vector<port_counters> all = ports_;
  (void)losses_.parts(all);
  update_drops(all, lock);
  return all;
}

std::vector<part_counters> datagram_source::parts() const {
  const guard lock(mutex_);
  std::vector<port_counters> all = ports_;
  return losses_.parts(all);
}

void datagram_source::tell(const std::string& line) { told_.push_back(printable(name_ + ": " + line)); }

void datagram_source::announce(guard& lock) {
  for (const std::string& line : losses_.take_alarms()) tell(line);
  while (options_.on_notice && announced_ < told_.size()) {
    const std::string line = told_[announced_++];
    lock.unlock();
    options_.on_notice(line);
    lock.lock();
  }
}

void datagram_source::describe_losses(std::vector<std::string>& lines) const {
  std::vector<port_counters> ports = ports_;
  const std::vector<part_counters> parts = losses_.parts(ports);
  std::vector<std::size_t> silent;
  std::vector<std::pair<std::uint64_t, std::string>> losses;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    parts[part].arrived == 0 ? silent.push_back(part)
                             : void(losses.emplace_back(parts[part].lost, std::to_string(part)));
  }
  lines.push_back(
      fmt::format("lost {} of {}", totals_.lost, in_datagrams(totals_.lost + totals_.delivered + totals_.incomplete)));
  if (totals_.incomplete != 0)
    lines.back() += fmt::format(", and left out {} whose stretches lacked a part", totals_.incomplete);
  if (!silent.empty()) lines.push_back("nothing came of " + listed("part", silent));
  lines.push_back(worst_losses(std::exchange(losses, {}), "part"));
  for (const port_counters& each : ports) losses.emplace_back(each.lost, std::to_string(each.port));
  if (ports.size() > 1) lines.push_back(worst_losses(std::move(losses), "port"));
}

std::vector<std::string> datagram_source::notices() const {
  const guard lock(mutex_);
  std::vector<std::string> lines;
  if (totals_.lost != 0) describe_losses(lines);
  std::vector<std::size_t> silent;
  for (const port_counters& each : ports_) {
    if (each.received == 0 && totals_.received != 0) silent.push_back(each.port);
  }
  std::ranges::sort(silent);
  if (!silent.empty()) lines.push_back("nothing came on " + listed("port", silent));
  if (totals_.malformed != 0) {
    lines.push_back(fmt::format("left out {} whose length{} did not fit the layout", in_datagrams(totals_.malformed),
                                options_.layout.part ? " or part number" : ""));
  }
  if (totals_.stray != totals_.other_senders) {
    lines.push_back(fmt::format("left out {} whose sequence number did not belong to the stream",
                                in_datagrams(totals_.stray - totals_.other_senders)));
  }
  if (totals_.other_senders != 0) {
    lines.push_back(fmt::format("left out {} from another sender than the stream's; give each sender a port of its own",
                                in_datagrams(totals_.other_senders)));
  }
  std::vector<std::string> all = told_;
  for (const std::string& line : lines) {
    if (!line.empty()) all.push_back(printable(name_ + ": " + line));
  }
  return all;
}

}  // namespace sluice::net::detail
