#pragma once

// The CPU's ways to rank keys, for `std::int32_t` and `std::int64_t`.

#include <vector>

#include "sluice/kernels/ranks.hpp"

namespace sluice::detail {

/// One key of each of several sets, which are sorted side by side in vectors.
template <class Key>
struct alignas(64) key_lanes {
  static constexpr std::size_t count = 128 / sizeof(Key);

  Key keys[count];
};

template <class Key>
void sort_lanes(key_lanes<Key>* rows, unsigned count);

template <class Key>
unsigned count_in_row(const Key* keys, unsigned count, Key most);
/// Keys above `most` are left out.
template <class Key>
ranked_keys<Key> select_in_row(const Key* keys, unsigned count, unsigned rank, Key most);

/// A window that moves along a row of keys. The row is sorted once, and the window is a set of places in that order.
/// From one window to the next, a rank moves by one of those at most.
template <class Key>
class sliding_ranks {
 public:
  /// Takes `count` keys that lie `step` apart. The window is then empty.
  void assign(const Key* keys, std::size_t step, std::size_t count);
  /// Puts the key at an index of the row into the window, or takes it out. `last_key` never enters.
  void toggle(std::size_t index);

  [[nodiscard]] unsigned size() const { return size_; }
  ranked_keys<Key> select(unsigned rank);

 private:
  struct entry {
    Key key;
    std::uint32_t index;
  };

  void sort();
  [[nodiscard]] std::size_t member_from(std::size_t place) const;
  [[nodiscard]] std::size_t member_before(std::size_t place) const;

  std::vector<entry> sorted_;
  std::vector<entry> spare_;
  std::vector<std::uint32_t> places_;
  std::vector<std::uint64_t> members_;  // A bit for each place. One past the last is always set.
  unsigned size_ = 0;
  std::size_t cursor_ = 0;
  unsigned before_cursor_ = 0;  // How many members there are.
};

}  // namespace sluice::detail
