#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "net/stretch.hpp"
#include "sluice/net/socket.hpp"

namespace sluice::net::detail {

/// What a stream of datagrams has lost, where, and of which parts. Its memory is bounded whether anyone asks or not.
/// Offsets count the stream's bytes, and are reported in order.
class loss_ledger {
 public:
  static constexpr std::size_t most_missing_extents = std::size_t{1} << 18U;

  /// `totals` must outlive it.
  loss_ledger(const source_options& options, counters& totals);

  /// Whole stretches that never came, and have `fill_bytes` in their place.
  void lose_stretches(std::uint64_t offset, std::uint64_t stretches, std::uint64_t fill_bytes);
  /// Counts each part of a stretch that has been sealed as arrived or lost. One that `is_cut_off` was not waited for.
  void count_parts(std::uint64_t offset, const stretch& sealed, bool is_cut_off);
  void note_restart(std::uint64_t offset);
  /// A part of the stretch with that index came in time.
  void hear(std::size_t part, std::int64_t index, std::uint32_t port) { parts_[part].heard = {index, port}; }

  /// As `source::missing`.
  std::vector<extent> take_missing(extent bytes);
  [[nodiscard]] const std::deque<gap>& gaps() const { return gaps_; }
  /// `ports` gives the ports' numbers, and gets their losses.
  std::vector<part_counters> parts(std::span<port_counters> ports) const;

  /// From now on, keeps which parts each stretch had.
  void keep_presence() { keeps_presence_ = true; }
  /// Writes a row with a byte for each part, and forgets the stretches before that offset.
  void read_presence(std::uint64_t offset, std::span<std::byte> row);

  /// The lines that the user should hear at once, from the last call on.
  std::vector<std::string> take_alarms() { return std::exchange(alarms_, {}); }

 private:
  struct alignas(cache_line_bytes) part_state {
    struct hearing {
      std::int64_t index;
      std::uint32_t port;
    };
    std::optional<hearing> heard;
    std::uint64_t holes = 0;  // In stretches of which other parts came.
    std::uint64_t holes_in_a_row = 0;
    std::uint64_t last_hole = 0;
    bool was_named = false;
  };

  /// Stretches that lack the same parts. `came` is empty if they lack all.
  struct lacking_run {
    extent bytes;
    std::optional<part_set> came;
  };

  void add_gap(const gap& found);
  void add_lacking(extent bytes, std::optional<part_set> came);
  void raise_alarm(const std::vector<std::size_t>& silent_parts);

  bool is_partial_;
  bool has_parts_;
  counters& totals_;
  std::vector<part_state> parts_;
  std::uint64_t sealed_stretches_ = 0;
  std::uint64_t lost_stretches_ = 0;
  std::uint64_t lacking_in_a_row_ = 0;
  unsigned alarm_count_ = 0;
  std::vector<std::string> alarms_;
  std::deque<gap> gaps_;
  std::deque<extent> missing_;
  bool keeps_presence_ = false;
  std::deque<lacking_run> lacking_;
  std::uint64_t forgotten_until_ = 0;
};

/// `part 3`, `parts 3, 8-11 and 2 more`. The numbers are in order.
std::string listed(std::string_view noun, const std::vector<std::size_t>& numbers);

}  // namespace sluice::net::detail
