#pragma once

#include <deque>

#include "runtime/batch/input_binding.hpp"
#include "runtime/exec/lead_in.hpp"

namespace sluice::detail {

/// Reads a run's sources that have no random access, such as pipes and sockets, into slots, each on a thread of its
/// own.
///
/// The first source is the *leader*. It fills a slot until that is full or its first item has waited for `max_delay`,
/// and goes on to the next. The others follow it through the slots, and read as many items as it did. Whoever is the
/// last to finish a slot hands it over.
class ordered_reader {
 public:
  ordered_reader(run_context& run, const input_binding& inputs, std::chrono::nanoseconds max_delay);

  struct reading {
    std::size_t items = 0;  ///< What all the sources gave.
    bool ended = false;
    std::optional<failure> broke;   ///< Why there will be no more, if that is not their end.
    std::vector<stretches> losses;  ///< For each input, if any may lose.
  };
  /// Gets the slots in order, and one at a time. It throws if the reading `broke`.
  using receiver = std::function<void(slot&, reading&)>;

  /// How many threads must call `read`, each with its number from 0.
  [[nodiscard]] unsigned threads() const noexcept { return shares_.size(); }
  /// Drops the items before `start`, which is a checkpoint's position, and reads the rest.
  void read(unsigned thread, std::uint64_t start, const receiver& hand_over);
  /// Once the slot has its job, puts the warm-up before what was read, and sends what is compressed.
  void complete(slot& claimed);

  /// What was left after the last whole item.
  [[nodiscard]] std::uint64_t spare_bytes() const noexcept { return spare_bytes_; }

 private:
  /// Where an input's next bytes go. Those of a compressed one stay with their source, so they have no `data`.
  struct area {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
  };

  /// A slot that has been taken from the pool, and not yet handed over.
  struct held_slot {
    slot* into = nullptr;
    unsigned unfinished_threads = 0;
    // The leader sets these two for the others.
    std::size_t led_items = 0;
    bool leader_ended = false;
    reading got;  ///< By the threads that have finished it.
  };

  [[nodiscard]] source& source_of(std::size_t input) const { return *inputs_.arguments()[input].endpoint; }
  [[nodiscard]] std::size_t item_bytes(std::size_t input) const { return run_.graph().input(input).item_bytes(); }
  [[nodiscard]] bool is_compressed(std::size_t input) const { return run_.plan().inputs[input].compressed; }
  [[nodiscard]] area area_in(slot& of, std::size_t input, std::size_t items) const;
  [[nodiscard]] area area_in(std::vector<std::byte>& memory, std::size_t input, std::size_t items) const;
  [[nodiscard]] failure unequal(std::size_t input, std::uint64_t position, const char* how) const;

  std::optional<std::size_t> read_some(std::size_t input, std::uint64_t position, area into, std::size_t filled,
                                       source::time_point deadline);
  void read_all(std::size_t input, std::uint64_t position, area into, std::size_t& filled);
  void read_leader(slot& into, std::uint64_t position, reading& got);
  void read_follower(slot& into, std::size_t input, std::uint64_t position, reading& got);
  void discard(std::uint64_t items);

  slot& take_warmest_slot();
  void take_slots(std::uint64_t number);
  held_slot& begin_slot(unsigned thread, std::uint64_t number);
  void end_slot(unsigned thread, held_slot& held, reading got, const receiver& hand_over);
  void take_back(unsigned thread);

  run_context& run_;
  const input_binding& inputs_;
  std::chrono::nanoseconds max_delay_;
  lead_in lead_in_;
  std::vector<std::size_t> order_;                // The inputs, from the leader on.
  std::vector<std::vector<std::size_t>> shares_;  // Those of each thread.
  std::vector<std::byte> unfinished_item_;        // The leader's.
  std::vector<slot*> colder_;                     // Likewise.
  std::atomic<std::uint64_t> spare_bytes_ = 0;

  std::atomic<std::uint64_t> led_slots_ = 0;
  gate led_;

  brief_mutex mutex_;  // Guards the rest.
  std::deque<held_slot> held_;
  std::uint64_t first_held_ = 0;
};

}  // namespace sluice::detail
