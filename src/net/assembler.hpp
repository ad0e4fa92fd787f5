#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>

#include "net/loss_ledger.hpp"
#include "net/slot_loans.hpp"
#include "net/suspects.hpp"

namespace sluice::net::detail {

/// Puts numbered payloads, in the order they arrive, at their places in the stream. It touches no socket, reads no
/// clock and takes no lock: one thread at a time calls it.
///
/// A stretch is *open* from its first datagram on. It is *sealed* once all before it are, and it is whole or has been
/// waited for long enough. That fixes its offset and what it lacks. It then waits to be read.
///
/// With several *readers*, one for each port, their threads may lag far behind each other. So nothing is given up while
/// a reader that has not passed it has datagrams queued, and a reader that is too far ahead is made to wait.
class assembler {
 public:
  using time_point = source::time_point;

  /// A payload that its reader has yet to copy, which needs no lock.
  struct pending_copy {
    std::span<const std::byte> from;
    std::byte* to = nullptr;
    stretch* within = nullptr;
    bool is_to_slot = false;
  };

  enum class activity : std::uint8_t {
    reading,
    idle,      ///< It found its socket empty.
    ahead,     ///< It waits for room.
    doubting,  ///< It has a datagram that does not fit, and waits for the others to catch up.
    finished,
  };

  /// `has_queued` looks into a reader's socket. It is needed only if there are several readers.
  assembler(const source_options& options, counters& totals, loss_ledger& losses, std::size_t readers = 1,
            std::function<bool(std::size_t reader)> has_queued = {});

  // The readers' side.

  /// The shortcut for a lone reader that puts a payload into the stream itself. If nothing is held and it is the very
  /// next one, counts it as delivered and returns true.
  bool pass(const datagram& taken);
  /// Copies the payload to its place, or leaves that to `later`, or discards it. Returns false if one of several
  /// readers must try again once something has changed.
  bool push(const datagram& taken, time_point now, std::vector<pending_copy>* later = nullptr);
  /// A reader holds this up, without the lock, from the end of its pushes to the end of its copies.
  [[nodiscard]] std::atomic<unsigned>& copying_readers() { return copying_readers_; }
  static void copy(std::span<const pending_copy> all);
  static void finish_copies(std::span<const pending_copy> done);
  void set_activity(std::size_t reader, activity now);
  /// Says that a reader has pushed all that came before that time.
  void note_drained(std::size_t reader, time_point at) { readers_[reader].drained_at = at; }
  /// It grows whenever a reader's activity changes or a stretch is sealed.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  /// A reader whose datagrams are all discarded is not waited for.
  void note_discard(std::size_t reader);
  /// Says that nothing arrived for `restart_silence` before the next datagram.
  void note_silence() { after_silence_ = true; }

  // The clock's side.

  /// When to `give_up`; the end of time if nothing is open.
  [[nodiscard]] time_point impatient_at() const;
  /// Seals the first open stretch, whatever it lacks.
  void give_up();
  /// Seals everything: no more will be pushed.
  void finish();
  /// Whether the readers have pushed all that was queued at that time.
  [[nodiscard]] bool is_drained(time_point since) const;

  // The side of whoever reads the stream.

  /// The sealed stretch with so many before it, once it has been copied; or null. It is at its place if that is in a
  /// slot.
  [[nodiscard]] stretch* next_sealed(std::size_t rank);
  void pop_sealed();
  [[nodiscard]] bool has_sealed() const { return !sealed_.empty(); }
  [[nodiscard]] bool can_be_read() const { return has_sealed() && sealed_.front()->copies_under_way == 0; }
  /// Whether the stream has begun and nothing is held.
  [[nodiscard]] bool is_level() const { return next_index_ && open_.empty() && sealed_.empty(); }
  [[nodiscard]] std::uint64_t sealed_bytes() const { return sealed_bytes_; }
  /// That of the latest stretch that was sealed and not empty.
  [[nodiscard]] std::size_t stretch_bytes() const { return usual_bytes_; }
  [[nodiscard]] slot_loans& loans() { return loans_; }
  /// Moves all stretches out of the lent slots.
  void leave_slots();

 private:
  /// How far behind the stream a number is still taken for a repeat or a latecomer, rather than for a restart.
  static constexpr std::int64_t history_stretches = 1024;
  enum class fate : std::uint8_t { lost, incomplete, whole };

  struct alignas(cache_line_bytes) sender_state {
    std::int64_t highest_index = INT64_MIN;
  };

  struct alignas(cache_line_bytes) reader_state {
    activity doing = activity::reading;
    std::int64_t highest_index = INT64_MIN;
    unsigned discards_in_a_row = 0;
    std::uint64_t tried_at = 0;    // The progress when it last had to wait.
    std::uint64_t doubted_at = 0;  // And when it last added a suspect, unless it was believed since.
    time_point drained_at = time_point::min();
  };

  [[nodiscard]] std::size_t reader_of(const datagram& taken) const { return readers_.size() > 1 ? taken.port : 0; }
  [[nodiscard]] std::size_t sender_of(const datagram& taken) const {
    return has_parts_ ? taken.part : reader_of(taken);
  }
  [[nodiscard]] fate& fate_of(std::int64_t index) { return fates_[static_cast<std::uint64_t>(index) % fates_.size()]; }
  [[nodiscard]] std::size_t& mark_at(std::int64_t index) {
    return marks_[static_cast<std::uint64_t>(index) % marks_.size()];
  }
  [[nodiscard]] bool has_other_payload(const datagram& taken, std::int64_t index);
  [[nodiscard]] bool has_other_length(const datagram& taken) const;
  [[nodiscard]] std::optional<std::int64_t> index_of(const datagram& taken) const;
  [[nodiscard]] bool starts_over(const datagram& taken, std::int64_t index);
  [[nodiscard]] std::uint64_t counters::* reason_to_doubt(const datagram& taken, std::optional<std::int64_t> index);
  [[nodiscard]] bool goes_before(std::size_t other, std::size_t doubter) const;
  bool doubt(const datagram& taken, std::uint64_t counters::* counted_as, time_point now);
  void follow(const std::vector<suspects::suspect>& agreed);
  void admit_all(const std::vector<suspects::suspect>& agreed);
  void renumber();

  bool admit(const datagram& taken, std::int64_t index, time_point now, std::vector<pending_copy>* later);
  [[nodiscard]] std::size_t rank_of(std::int64_t index) const;
  [[nodiscard]] bool has_room(std::int64_t index, std::size_t rank, std::size_t bytes, bool is_within_loans) const;
  stretch* open_stretch(std::int64_t index, std::size_t rank, std::size_t bytes, bool may_wait);

  void change_activity(std::size_t reader, activity now);
  [[nodiscard]] bool has_nothing(std::size_t reader) const;
  [[nodiscard]] bool have_all_reached(std::int64_t index) const;
  void seal_what_is_due();
  void seal_first(bool is_cut_off = false);
  void count_bytes(std::size_t bytes);

  sequence_field field_;
  bool is_numbered_;
  bool has_parts_;
  bool is_partial_;
  std::size_t parts_;
  std::size_t window_;
  std::int64_t longest_step_;  // A number that is further ahead needs a second one to confirm it.
  std::chrono::nanoseconds patience_;
  std::uint64_t max_gap_bytes_;
  std::size_t frame_bytes_;
  counters& totals_;
  loss_ledger& losses_;
  std::function<bool(std::size_t)> has_queued_;
  std::vector<reader_state> readers_;
  std::uint64_t changes_ = 0;
  std::uint64_t progress_ = 0;  // It grows with whatever may let a reader that waits go on.
  std::vector<sender_state> senders_;
  suspects suspects_;

  std::deque<stretch> pool_;
  std::vector<stretch*> free_;
  std::deque<stretch*> open_;  // By index.
  std::deque<stretch*> sealed_;
  slot_loans loans_;
  bool has_shifted_ = false;  // A stretch of another length was sealed, so those in slots are misplaced.
  std::size_t stretches_in_slots_ = 0;

  std::optional<std::uint64_t> highest_number_;
  std::int64_t highest_index_ = 0;
  std::optional<std::int64_t> next_index_;  // Unset until the first is sealed: an earlier one may yet come.
  std::int64_t first_index_ = 0;
  std::array<fate, history_stretches> fates_{};         // Of the indices just before the next.
  std::array<std::size_t, history_stretches> marks_{};  // Of those among them that came.
  bool after_silence_ = false;                          // And no datagram has been believed since.
  time_point progressed_;
  std::size_t usual_bytes_ = 0;
  std::uint64_t sealed_bytes_ = 0;
  alignas(cache_line_bytes) std::atomic<unsigned> copying_readers_ = 0;
};

}  // namespace sluice::net::detail
