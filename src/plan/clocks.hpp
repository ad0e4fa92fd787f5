#pragma once

#include <string>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// Stands for "none" among indices.
inline constexpr int none = -1;

/// Says how far a signal has come when the input has come so far. Signals of one clock have the same extent in
/// every chunk.
struct signal_clock {
  enum class kind : std::uint8_t {
    input,
    rate,    ///< `rate` of its parent.
    delay,   ///< Trails its parent by `delay`, and catches up when the stream ends.
    slower,  ///< Keeps pace with the slower of `parent` and `other`.
    records,
    summary,
  };

  kind what = kind::input;
  int parent = none;
  int other = none;
  sluice::rate rate;
  bool keeps_leftover = false;
  std::uint64_t delay = 0;
  record_bound most_records;

  int family = 0;         ///< The clock that this would be if nothing looked ahead. Signals of one family can join.
  std::uint64_t lag = 0;  ///< The most items by which it trails its family.

  [[nodiscard]] sluice::yield yield() const noexcept;
  /// The items of a fixed-rate clock, given those of its parents.
  [[nodiscard]] std::uint64_t count(std::uint64_t of_parent, std::uint64_t of_other, bool ended) const noexcept;
};

/// The items that no whole group of `rate.lead + 1` holds, at the end of a stream of `items`.
std::uint64_t leftover_items(const rate& grouping, std::uint64_t items) noexcept;

/// The clocks of one pipeline. Clock 0 is the input's, and a parent comes before its children.
class clock_set {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return clocks_.size(); }
  const signal_clock& operator[](std::size_t index) const { return clocks_[index]; }

  // These find or add a clock.
  int at_rate(int parent, rate step, bool keeps_leftover);
  int delayed(int parent, std::uint64_t items);
  /// Both must be of one family.
  int slower_of(int first, int second);
  int records(int parent, record_bound most);
  int summary();

  /// The most items by which `reader` trails `signal`, which is of its family and never behind it.
  [[nodiscard]] std::uint64_t distance(int signal, int reader) const;
  /// How many items a clock of fixed rate has after `input_items`.
  [[nodiscard]] std::uint64_t count(int clock, std::uint64_t input_items, bool ended) const;
  /// The most items of a clock in a chunk of `input_items`.
  [[nodiscard]] std::size_t capacity(int clock, std::size_t input_items) const;
  /// Whether the end of a stream gives items that its last chunk would not give otherwise.
  [[nodiscard]] bool gives_more_at_end() const;
  [[nodiscard]] std::string describe(int clock) const;

 private:
  int shared(signal_clock wanted);
  [[nodiscard]] int undelayed(int clock) const;

  std::vector<signal_clock> clocks_{1};
};

}  // namespace sluice::detail
