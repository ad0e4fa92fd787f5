#include "net/suspects.hpp"

#include <algorithm>

#include "net/sequence.hpp"

namespace sluice::net::detail {
namespace {

constexpr std::size_t suspects_per_sender = 8;
/// A vote looks at every sender, so with many of them not every suspect starts one.
constexpr std::size_t senders_per_vote = 128;

}  // namespace

suspects::suspects(const sequence_field& field, std::size_t senders, std::int64_t reach, bool has_parts,
                   counters& totals)
    : field_(field), reach_(reach), has_parts_(has_parts), totals_(totals), senders_(senders) {}

bool suspects::agree(const datagram& one, const datagram& other) const {
  const auto apart = distance(field_, one.number, other.number);
  return apart && std::abs(*apart) <= reach_ && (!has_parts_ || one.payload.size() == other.payload.size());
}

std::vector<suspects::suspect> suspects::add(std::size_t sender, const datagram& taken,
                                             std::uint64_t counters::* counted_as, time_point now) {
  sender_state& from = senders_[sender];
  if (!from.kept.empty() && !agree(from.kept.back().taken, taken)) {
    dismiss(from);
    from.is_outvoted = true;
  }
  if (std::ranges::any_of(from.kept, [&](const suspect& each) { return each.taken.number == taken.number; })) {
    ++totals_.repeated;
    return {};
  }
  if (from.kept.size() == suspects_per_sender) {
    ++(totals_.*from.kept.front().counted_as);
    from.kept.erase(from.kept.begin());
    from.is_outvoted = true;
    --count_;
  }
  suspect& added =
      from.kept.emplace_back(suspect{taken, {taken.payload.begin(), taken.payload.end()}, now, serial_, counted_as});
  added.taken.payload = added.copy;
  ++count_;
  if (++serial_ % (1 + senders_.size() / senders_per_vote) != 0) return {};
  return vote(added.taken, 2);
}

std::vector<suspects::suspect> suspects::finish() {
  const suspect* latest = nullptr;
  for (const sender_state& each : senders_) {
    if (!each.kept.empty() && (latest == nullptr || each.kept.back().serial > latest->serial))
      latest = &each.kept.back();
  }
  std::vector<suspect> agreed = latest != nullptr ? vote(latest->taken, 1) : std::vector<suspect>();
  for (sender_state& each : senders_) dismiss(each);
  return agreed;
}

std::vector<suspects::suspect> suspects::vote(datagram proposed, std::size_t least_datagrams) {
  const auto supports = [&](const sender_state& each) {
    return !each.kept.empty() && agree(each.kept.back().taken, proposed);
  };
  std::size_t datagrams = 0;
  std::ptrdiff_t supporters = 0;
  time_point since = time_point::max();
  for (const sender_state& each : senders_) {
    if (!supports(each)) continue;
    ++supporters;
    datagrams += each.kept.size();
    since = std::min(since, each.kept.front().arrived);
  }
  const auto opposes = [&](const sender_state& each) {
    return !supports(each) && each.fitted > since - restart_silence;
  };
  if (datagrams < least_datagrams || supporters <= std::ranges::count_if(senders_, opposes)) return {};

  std::vector<suspect> agreed;
  for (sender_state& each : senders_) {
    if (!supports(each)) continue;
    count_ -= each.kept.size();
    std::ranges::move(each.kept, std::back_inserter(agreed));
    each.kept.clear();
    each.is_outvoted = false;
  }
  std::ranges::sort(agreed, {}, &suspect::serial);
  return agreed;
}

void suspects::dismiss(sender_state& of) {
  for (const suspect& each : of.kept) ++(totals_.*each.counted_as);
  count_ -= of.kept.size();
  of.kept.clear();
  of.is_outvoted = false;
}

}  // namespace sluice::net::detail
