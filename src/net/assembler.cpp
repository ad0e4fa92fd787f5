#include "net/assembler.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <thread>

#include "net/ending.hpp"
#include "net/sequence.hpp"
#include "sluice/detail/streaming_copier.hpp"

namespace sluice::net::detail {
namespace {

constexpr std::size_t least_longest_step = 64;
constexpr unsigned discards_of_a_useless_reader = 1024;
/// What readers may hold beyond the window: in the source's own memory, and in all.
constexpr std::size_t run_ahead_bytes = std::size_t{16} << 20U;
constexpr std::size_t run_ahead_stretches = 8192;

/// Tells a copy of a payload from another one with its number, at a cost that does not grow with its length.
std::size_t mark_of(std::span<const std::byte> payload) {
  constexpr std::size_t end_bytes = 32;
  const std::string_view all(reinterpret_cast<const char*>(payload.data()), payload.size());
  const std::hash<std::string_view> hash;
  return all.size() + hash(all.substr(0, end_bytes)) +
         2 * hash(all.substr(all.size() - std::min(all.size(), end_bytes)));
}

}  // namespace

assembler::assembler(const source_options& options, counters& totals, loss_ledger& losses, std::size_t readers,
                     std::function<bool(std::size_t)> has_queued)
    : field_(options.layout.sequence.value_or(sequence_field{.width_bytes = sizeof(std::uint64_t)})),
      is_numbered_(options.layout.is_numbered()),
      has_parts_(options.layout.part.has_value()),
      is_partial_(options.partial),
      parts_(has_parts_ ? options.layout.part->count : 1),
      window_(is_numbered_ ? options.window_datagrams : 0),
      longest_step_(static_cast<std::int64_t>(std::max(window_, least_longest_step) + readers)),
      patience_(options.patience),
      max_gap_bytes_(options.max_gap_bytes),
      frame_bytes_(std::max<std::size_t>(options.frame_bytes, 1)),
      totals_(totals),
      losses_(losses),
      has_queued_(std::move(has_queued)),
      readers_(readers),
      senders_(has_parts_ ? parts_ : readers),
      suspects_(field_, senders_.size(), longest_step_, has_parts_, totals) {}

// Which stretch a datagram belongs to.

bool assembler::pass(const datagram& taken) {
  if (has_parts_ || !is_level() || !suspects_.empty() || taken.number != successor(field_, *highest_number_))
    return false;
  after_silence_ = false;
  highest_number_ = taken.number;
  senders_[0].highest_index = ++highest_index_;
  fate_of(highest_index_) = fate::whole;
  mark_at(highest_index_) = mark_of(taken.payload);
  next_index_ = highest_index_ + 1;
  ++totals_.delivered;
  count_bytes(taken.payload.size());
  return true;
}

bool assembler::push(const datagram& taken, time_point now, std::vector<pending_copy>* later) {
  const std::optional<std::int64_t> index = index_of(taken);
  bool is_done = true;
  if (has_other_length(taken) && sealed_bytes_ != 0) {
    ++totals_.malformed;
    note_discard(reader_of(taken));
  } else if (const auto reason = reason_to_doubt(taken, index)) {
    is_done = doubt(taken, reason, now);
  } else {
    is_done = admit(taken, *index, now, later);
  }
  if (is_done) change_activity(reader_of(taken), activity::reading);
  seal_what_is_due();
  return is_done;
}

bool assembler::has_other_length(const datagram& taken) const {
  if (!has_parts_ || (usual_bytes_ == 0 && open_.empty())) return false;
  return taken.payload.size() * parts_ != (usual_bytes_ != 0 ? usual_bytes_ : open_.front()->bytes.size());
}

/// Nothing if the number is too far from the stream for a loss or a delay.
std::optional<std::int64_t> assembler::index_of(const datagram& taken) const {
  if (!highest_number_ || taken.number == *highest_number_) return highest_index_;
  const auto ahead = distance(field_, *highest_number_, taken.number);
  if (!ahead) return std::nullopt;
  const std::int64_t index = highest_index_ + *ahead;
  const std::int64_t front = next_index_ ? *next_index_ : open_.front()->index;
  const std::int64_t skipped = (*ahead > 0 || next_index_ ? *ahead : front - index) - 1;
  if (index < front - history_stretches) return std::nullopt;
  if (skipped <= 0) return index;
  const std::size_t each = std::max<std::size_t>(usual_bytes_ != 0 ? usual_bytes_ : taken.payload.size() * parts_, 1);
  return skipped <= static_cast<std::int64_t>(max_gap_bytes_ / each) ? std::optional(index) : std::nullopt;
}

/// Whether its number has come before, with other bytes.
bool assembler::has_other_payload(const datagram& taken, std::int64_t index) {
  if (has_parts_ || index > highest_index_) return false;
  if (next_index_ && index < *next_index_) {
    return index >= first_index_ && fate_of(index) == fate::whole && mark_at(index) != mark_of(taken.payload);
  }
  const std::size_t rank = rank_of(index);
  return rank < open_.size() && open_[rank]->index == index && open_[rank]->mark != mark_of(taken.payload);
}

/// True for such a datagram. After a silence it is also true for a number that goes back, other than into a gap, or
/// round to the counter's first values.
bool assembler::starts_over(const datagram& taken, std::int64_t index) {
  constexpr std::int64_t few = 8;
  if (has_other_payload(taken, index)) return true;
  if (!after_silence_ || !next_index_) return false;
  if (index < *next_index_) return index < first_index_ || fate_of(index) != fate::lost;
  return taken.number < *highest_number_ && taken.number / field_.step < few && index - highest_index_ > few;
}

/// Null for a datagram that is believed, and otherwise how to count it if nothing confirms it.
std::uint64_t counters::* assembler::reason_to_doubt(const datagram& taken, std::optional<std::int64_t> index) {
  if (has_other_length(taken)) return &counters::malformed;
  if (!index || (is_numbered_ && *index - highest_index_ > longest_step_)) return &counters::stray;
  if (!starts_over(taken, *index)) return nullptr;
  if (has_other_payload(taken, *index) || *index >= *next_index_) return &counters::stray;
  return fate_of(*index) == fate::whole ? &counters::repeated : &counters::late;
}

/// Whether another reader may still bring what makes a doubtful datagram fit. Readers that all doubt take turns, so
/// that each is heard before any is outvoted.
bool assembler::goes_before(std::size_t other, std::size_t doubter) const {
  const reader_state& its = readers_[other];
  const auto turn_of = [](const reader_state& each) { return std::pair(each.doubted_at, each.highest_index); };
  const bool is_stuck = its.tried_at == progress_;
  if (its.doing == activity::doubting) return !is_stuck || turn_of(its) < turn_of(readers_[doubter]);
  if (its.doing == activity::ahead) return !is_stuck || has_sealed();
  return !has_nothing(other);
}

bool assembler::doubt(const datagram& taken, std::uint64_t counters::* counted_as, time_point now) {
  const std::size_t own = reader_of(taken);
  for (std::size_t other = 0; other < readers_.size() && !suspects_.is_outvoted(sender_of(taken)); ++other) {
    if (other == own || !goes_before(other, own)) continue;
    change_activity(own, activity::doubting);
    return false;
  }
  readers_[own].doubted_at = ++progress_;
  note_discard(own);
  const std::vector<suspects::suspect> agreed = suspects_.add(sender_of(taken), taken, counted_as, now);
  if (!agreed.empty()) follow(agreed);
  return true;
}

/// The stream has moved: past a long loss, to a new numbering, or away from first datagrams that were wrong.
void assembler::follow(const std::vector<suspects::suspect>& agreed) {
  const datagram& first = agreed.front().taken;
  const std::optional<std::int64_t> index = index_of(first);
  if (has_other_length(first) && sealed_bytes_ != 0) return admit_all(agreed);
  if (index && !has_other_length(first) && !starts_over(first, *index)) return admit_all(agreed);

  std::size_t held = 0;
  for (const stretch* each : open_) held += each->parts_came;
  if (sealed_bytes_ == 0 && !next_index_ && (has_other_length(first) || held < agreed.size())) {
    (has_other_length(first) ? totals_.malformed : totals_.stray) += held;
    free_.insert(free_.end(), open_.begin(), open_.end());
    open_.clear();
  } else {
    while (!open_.empty()) seal_first(true);
    losses_.note_restart(sealed_bytes_);
  }
  renumber();
  admit_all(agreed);
}

void assembler::admit_all(const std::vector<suspects::suspect>& agreed) {
  for (const suspects::suspect& each : agreed) {
    const std::optional<std::int64_t> index = index_of(each.taken);
    index && !has_other_length(each.taken) ? void(admit(each.taken, *index, each.arrived, nullptr))
                                           : void(++(totals_.*each.counted_as));
  }
}

void assembler::renumber() {
  highest_number_.reset();
  next_index_.reset();
  highest_index_ = 0;
  fates_.fill(fate::lost);
  std::ranges::fill(senders_, sender_state{});
  for (reader_state& each : readers_) each.highest_index = INT64_MIN;
}

// Where its payload goes.

bool assembler::admit(const datagram& taken, std::int64_t index, time_point now, std::vector<pending_copy>* later) {
  reader_state& reader = readers_[reader_of(taken)];
  reader.highest_index = std::max(reader.highest_index, index);
  const bool is_sealed = next_index_ && index < *next_index_;
  const std::size_t rank = is_sealed ? 0 : rank_of(index);
  stretch* within = rank < open_.size() && open_[rank]->index == index ? open_[rank] : nullptr;
  if (is_sealed || (within != nullptr && within->came.contains(taken.part))) {
    ++(is_sealed && fate_of(index) != fate::whole ? totals_.late : totals_.repeated);
    note_discard(reader_of(taken));
    return true;
  }
  if (within == nullptr) within = open_stretch(index, rank, taken.payload.size() * parts_, later != nullptr);
  if (within == nullptr) {
    change_activity(reader_of(taken), activity::ahead);
    return false;
  }

  reader.discards_in_a_row = 0;
  reader.doubted_at = 0;
  after_silence_ = false;
  suspects_.clear(sender_of(taken), now);
  losses_.hear(taken.part, index, taken.port);
  std::int64_t& senders_highest = senders_[sender_of(taken)].highest_index;
  index < senders_highest ? void(++totals_.reordered) : void(senders_highest = index);
  if (index > highest_index_ || !highest_number_) {
    highest_index_ = index;
    highest_number_ = taken.number;
  }
  if (index == next_index_) progressed_ = now;
  within->arrived = now;
  within->came.insert(taken.part);
  ++within->parts_came;
  if (!has_parts_) within->mark = mark_of(taken.payload);

  const pending_copy move{taken.payload, within->bytes.data() + taken.part * taken.payload.size(), within,
                          within->is_in_slot};
  if (later == nullptr) {
    copy({&move, 1});
  } else {
    ++within->copies_under_way;
    later->push_back(move);
  }
  return true;
}

/// No core reads a slot soon, and to fetch its lines first would take longer than the copy.
void assembler::copy(std::span<const pending_copy> all) {
  sluice::detail::streaming_copier copier;
  for (const pending_copy& each : all) {
    each.is_to_slot ? copier.copy(each.to, each.from.data(), each.from.size())
                    : void(std::ranges::copy(each.from, each.to));
  }
}

void assembler::finish_copies(std::span<const pending_copy> done) {
  for (const pending_copy& each : done) --each.within->copies_under_way;
}

/// How many open stretches come before that index.
std::size_t assembler::rank_of(std::int64_t index) const {
  if (open_.empty() || index > open_.back()->index) return open_.size();
  const auto if_none_lost = static_cast<std::size_t>(index - open_.front()->index);
  if (if_none_lost < open_.size() && open_[if_none_lost]->index == index) return if_none_lost;
  return std::ranges::lower_bound(open_, index, {}, &stretch::index) - open_.begin();
}

/// Whether one of several readers may open another stretch.
bool assembler::has_room(std::int64_t index, std::size_t rank, std::size_t bytes, bool is_within_loans) const {
  // A reader that lags must still be able to tell which way round its counter has gone.
  const auto ahead = static_cast<std::uint64_t>(rank == 0 ? 0 : index - open_.front()->index);
  // What lies outside the slots is copied twice, so a reader that has passed them waits for more.
  const std::size_t in_own_memory =
      loans_.in_use() ? 0 : window_ + 2 + run_ahead_bytes / std::max<std::size_t>(bytes, 1);
  const std::size_t most = std::min(is_within_loans ? SIZE_MAX : in_own_memory, window_ + run_ahead_stretches);
  if (open_.size() + sealed_.size() < most && ahead <= greatest_value(field_) / field_.step / 4) return true;
  // Unless nothing else would move: the first stretch is given up only once the window behind it is full.
  return sealed_.empty() && (rank == 0 || (rank <= window_ + 1 && have_all_reached(open_.front()->index + 1)));
}

stretch* assembler::open_stretch(std::int64_t index, std::size_t rank, std::size_t bytes, bool may_wait) {
  // Its place follows from its index, if all before it are as long as it is.
  const bool has_place = next_index_ && !has_shifted_ && bytes == usual_bytes_ && bytes != 0;
  const std::span<std::byte> place =
      has_place ? loans_.rest_from(sealed_bytes_ + (index - *next_index_) * bytes) : std::span<std::byte>();
  if (may_wait && !has_room(index, rank, bytes, !place.empty())) return nullptr;

  const bool reuses = !free_.empty() && free_.back()->copies_under_way == 0;
  stretch& opened = reuses ? *free_.back() : pool_.emplace_back();
  if (reuses) free_.pop_back();
  opened.index = index;
  opened.is_in_slot = has_place && place.size() >= bytes;
  opened.bytes = opened.is_in_slot ? place.first(bytes) : opened.own(bytes);
  opened.parts = parts_;
  opened.came.clear(parts_);
  opened.parts_came = 0;
  ++progress_;
  stretches_in_slots_ += opened.is_in_slot ? 1 : 0;
  open_.insert(open_.begin() + static_cast<std::ptrdiff_t>(rank), &opened);
  return &opened;
}

void assembler::leave_slots() {
  has_shifted_ = false;
  if (stretches_in_slots_ == 0) return;
  while (copying_readers_ != 0) std::this_thread::yield();
  for (const auto* held : {&sealed_, &open_}) {
    for (stretch* const each : *held) {
      if (!each->is_in_slot) continue;
      const std::span<std::byte> in_slot = each->bytes;
      each->is_in_slot = false;
      each->bytes = each->own(in_slot.size());
      std::ranges::copy(in_slot, each->bytes.begin());
    }
  }
  stretches_in_slots_ = 0;
}

// When a stretch is sealed.

void assembler::set_activity(std::size_t reader, activity now) {
  change_activity(reader, now);
  seal_what_is_due();
}

void assembler::change_activity(std::size_t reader, activity now) {
  reader_state& its = readers_[reader];
  if (its.doing == now && (now == activity::reading || its.tried_at == progress_)) return;
  its.doing = now;
  its.tried_at = progress_;
  ++changes_;
}

void assembler::note_discard(std::size_t reader) {
  unsigned& count = readers_[reader].discards_in_a_row;
  count = std::min(count + 1, discards_of_a_useless_reader);
}

bool assembler::has_nothing(std::size_t reader) const {
  const reader_state& its = readers_[reader];
  return its.doing == activity::finished || its.discards_in_a_row == discards_of_a_useless_reader ||
         (its.doing == activity::idle && !has_queued_(reader));
}

bool assembler::have_all_reached(std::int64_t index) const {
  if (readers_.size() == 1) return true;
  // The readers at work come first, since a look into a socket is a system call.
  for (const bool idle : {false, true}) {
    for (std::size_t reader = 0; reader < readers_.size(); ++reader) {
      const reader_state& its = readers_[reader];
      if ((its.doing == activity::idle) == idle && its.highest_index < index && !has_nothing(reader)) return false;
    }
  }
  return true;
}

bool assembler::is_drained(time_point since) const {
  for (std::size_t reader = 0; reader < readers_.size(); ++reader) {
    if (readers_[reader].drained_at < since && !has_nothing(reader)) return false;
  }
  return true;
}

assembler::time_point assembler::impatient_at() const {
  return open_.empty() ? time_point::max() : after(std::max(open_.front()->arrived, progressed_), patience_);
}

void assembler::give_up() {
  if (!open_.empty()) seal_first();
  seal_what_is_due();
}

void assembler::finish() {
  const std::vector<suspects::suspect> agreed = suspects_.finish();
  for (const suspects::suspect& each : agreed) {
    const std::optional<std::int64_t> index = index_of(each.taken);
    const bool follows_loss = index > highest_index_ - longest_step_ && each.counted_as == &counters::stray &&
                              !has_other_length(each.taken) && !starts_over(each.taken, *index);
    follows_loss ? void(admit(each.taken, *index, each.arrived, nullptr)) : void(++(totals_.*each.counted_as));
  }
  while (!open_.empty()) seal_first(true);
}

void assembler::seal_what_is_due() {
  while (!open_.empty()) {
    const stretch& first = *open_.front();
    if (first.index != next_index_ || !first.is_whole()) {
      // Without parts, what is waited for lies before the first open stretch, and with them it may be that one.
      const std::size_t last_of_window = window_ + (has_parts_ ? 1 : 0);
      const bool is_overfull = open_.size() > 2 * (window_ + run_ahead_stretches);
      if (open_.size() <= last_of_window || (!is_overfull && !have_all_reached(open_[last_of_window]->index))) return;
    }
    seal_first();
  }
}

void assembler::seal_first(bool is_cut_off) {
  stretch& first = *open_.front();
  open_.pop_front();
  first.fill_before = 0;
  if (const std::int64_t lost = first.index - next_index_.value_or(first.index); lost > 0) {
    for (std::int64_t back = 1; back <= std::min(lost, history_stretches); ++back)
      fate_of(first.index - back) = fate::lost;
    first.fill_before = has_parts_ ? lost * usual_bytes_ : std::min(lost * usual_bytes_, max_gap_bytes_);
    has_shifted_ = has_shifted_ || first.fill_before != lost * usual_bytes_;
    losses_.lose_stretches(sealed_bytes_, lost, first.fill_before);
    sealed_bytes_ += first.fill_before;
  }
  if (!next_index_) first_index_ = first.index;
  next_index_ = first.index + 1;
  fate_of(first.index) = first.is_whole() ? fate::whole : fate::incomplete;
  mark_at(first.index) = first.mark;
  first.is_absent = !first.is_whole() && !is_partial_;
  losses_.count_parts(sealed_bytes_, first, is_cut_off);
  count_bytes(first.bytes.size());
  sealed_.push_back(&first);
  ++changes_;
}

void assembler::count_bytes(std::size_t bytes) {
  if (bytes % frame_bytes_ != 0 && ++totals_.ragged == 1) totals_.first_ragged_offset_bytes = sealed_bytes_;
  sealed_bytes_ += bytes;
  has_shifted_ = has_shifted_ || (bytes != usual_bytes_ && stretches_in_slots_ != 0);
  if (bytes != 0) usual_bytes_ = bytes;
}

stretch* assembler::next_sealed(std::size_t rank) {
  if (has_shifted_) leave_slots();
  return rank < sealed_.size() && sealed_[rank]->copies_under_way == 0 ? sealed_[rank] : nullptr;
}

void assembler::pop_sealed() {
  stretches_in_slots_ -= sealed_.front()->is_in_slot ? 1 : 0;
  free_.push_back(sealed_.front());
  sealed_.pop_front();
  ++progress_;
}

}  // namespace sluice::net::detail
