#include "net/loss_ledger.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/stretches.hpp"

namespace sluice::net::detail {
namespace {

/// A part that has not been heard while so many stretches were sealed without it is called silent.
constexpr std::uint64_t stretches_before_alarm = 3;
/// For stretches that all lack a part, but not the same one.
constexpr std::uint64_t lacking_before_alarm = 64;
constexpr std::size_t most_presence_bits = std::size_t{1} << 28U;

}  // namespace

std::string listed(std::string_view noun, const std::vector<std::size_t>& numbers) {
  constexpr std::size_t most_ranges = 12;
  std::string text = fmt::format("{}{}", noun, numbers.size() == 1 ? "" : "s");
  std::size_t at = 0;
  for (std::size_t ranges = 0; at < numbers.size() && ranges < most_ranges; ++ranges, ++at) {
    const std::size_t first = numbers[at];
    while (at + 1 < numbers.size() && numbers[at + 1] == numbers[at] + 1) ++at;
    text += fmt::format("{} {}", ranges == 0 ? "" : ",", first);
    if (numbers[at] != first) text += fmt::format("-{}", numbers[at]);
  }
  return at < numbers.size() ? fmt::format("{} and {} more", text, numbers.size() - at) : text;
}

loss_ledger::loss_ledger(const source_options& options, counters& totals)
    : is_partial_(options.partial),
      has_parts_(options.layout.part.has_value()),
      totals_(totals),
      parts_(has_parts_ ? options.layout.part->count : 1) {}

void loss_ledger::add_gap(const gap& found) {
  gap* const last = gaps_.empty() ? nullptr : &gaps_.back();
  if (has_parts_ && last != nullptr && last->filled_bytes != 0 && found.filled_bytes != 0 &&
      last->offset_bytes + last->filled_bytes == found.offset_bytes) {
    last->filled_bytes += found.filled_bytes;
    last->datagrams += found.datagrams;
  } else {
    ++totals_.gaps;
    if (gaps_.size() == socket_source::kept_gaps) gaps_.pop_front();
    gaps_.push_back(found);
  }
  if (found.filled_bytes == 0) return;
  if (!missing_.empty() && missing_.back().end() == found.offset_bytes) {
    missing_.back().count += found.filled_bytes;
    return;
  }
  // Where nobody asks, the oldest are joined: what came may then be called missing, but never the other way round.
  if (missing_.size() == most_missing_extents) {
    missing_[1] = {missing_[0].position, missing_[1].end() - missing_[0].position};
    missing_.pop_front();
  }
  missing_.push_back({found.offset_bytes, found.filled_bytes});
}

void loss_ledger::add_lacking(extent bytes, std::optional<part_set> came) {
  if (!keeps_presence_) return;
  if (!lacking_.empty() && lacking_.back().bytes.end() == bytes.position && lacking_.back().came == came) {
    lacking_.back().bytes.count += bytes.count;
    return;
  }
  if (lacking_.size() * (parts_.size() + 8 * sizeof(lacking_run)) > most_presence_bits) {
    forgotten_until_ = lacking_.front().bytes.end();
    lacking_.pop_front();
  }
  lacking_.push_back({bytes, std::move(came)});
}

void loss_ledger::lose_stretches(std::uint64_t offset, std::uint64_t stretches, std::uint64_t fill_bytes) {
  lost_stretches_ += stretches;
  totals_.lost += stretches * parts_.size();
  add_gap({offset, fill_bytes, stretches * parts_.size()});
  add_lacking({offset, fill_bytes}, {});
}

void loss_ledger::note_restart(std::uint64_t offset) {
  ++totals_.restarts;
  add_gap({offset, 0, 0});
}

void loss_ledger::count_parts(std::uint64_t offset, const stretch& sealed, bool is_cut_off) {
  ++sealed_stretches_;
  (sealed.is_absent ? totals_.incomplete : totals_.delivered) += sealed.parts_came;
  lacking_in_a_row_ = sealed.is_whole() ? 0 : lacking_in_a_row_ + 1;
  if (sealed.is_whole()) return;
  const std::uint64_t holes = parts_.size() - sealed.parts_came;
  totals_.lost += holes;
  if (sealed.is_absent) add_gap({offset, sealed.bytes.size(), holes});
  add_lacking({offset, sealed.bytes.size()}, sealed.came);

  std::vector<std::size_t> silent;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    if (sealed.came.contains(part)) continue;
    part_state& each = parts_[part];
    ++each.holes;
    each.holes_in_a_row =
        std::exchange(each.last_hole, sealed_stretches_) + 1 == sealed_stretches_ ? each.holes_in_a_row + 1 : 1;
    const bool may_be_well = each.heard && (is_cut_off || each.heard->index > sealed.index);
    if (each.holes_in_a_row >= stretches_before_alarm && !may_be_well && !std::exchange(each.was_named, true))
      silent.push_back(part);
  }
  if (!silent.empty() || (lacking_in_a_row_ == lacking_before_alarm && !is_partial_ && alarm_count_ == 0))
    raise_alarm(silent);
}

void loss_ledger::raise_alarm(const std::vector<std::size_t>& silent_parts) {
  constexpr unsigned most_alarms = 16;
  if (++alarm_count_ > most_alarms) return;
  const std::string what = silent_parts.empty() ? "a part" : listed("part", silent_parts);
  alarms_.push_back(is_partial_ ? fmt::format("every stretch lacks {}, which is left silent", what)
                                : fmt::format("every stretch lacks {}, so all items are absent; check the senders and "
                                              "the count of parts, or keep what comes with `partial`",
                                              what));
}

std::vector<extent> loss_ledger::take_missing(extent bytes) { return sluice::detail::take_within(missing_, bytes); }

std::vector<part_counters> loss_ledger::parts(std::span<port_counters> ports) const {
  std::vector<part_counters> all;
  if (!has_parts_) return all;
  for (const part_state& each : parts_) {
    part_counters& counted =
        all.emplace_back(part_counters{sealed_stretches_ - each.holes, each.holes + lost_stretches_});
    if (!each.heard) continue;
    counted.port = ports[each.heard->port].port;
    ports[each.heard->port].lost += counted.lost;
  }
  return all;
}

void loss_ledger::read_presence(std::uint64_t offset, std::span<std::byte> row) {
  if (offset < forgotten_until_) throw error("`received` was read too long after the items that it describes");
  while (!lacking_.empty() && lacking_.front().bytes.end() <= offset) lacking_.pop_front();
  const bool is_whole = lacking_.empty() || lacking_.front().bytes.position > offset;
  std::ranges::fill(row, std::byte{is_whole});
  if (is_whole) return;
  const std::optional<part_set>& came = lacking_.front().came;
  for (std::size_t part = 0; came && part < row.size(); ++part) row[part] = std::byte{came->contains(part)};
}

}  // namespace sluice::net::detail
