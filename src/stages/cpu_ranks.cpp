#include "stages/cpu_ranks.hpp"

#include <array>
#include <bit>
#include <numeric>

#include "sluice/device/vectors.hpp"
#include "sluice/kernels/portable.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t places_per_word = 64;

template <class Key>
auto each_in_row(const Key* keys, unsigned count) {
  return [=](const auto& take) {
    for (std::size_t at = 0; at < count; ++at) take(keys[at]);
  };
}

template <class Key>
void order_lanes(Key* __restrict earlier, Key* __restrict later) {
  for (std::size_t lane = 0; lane < key_lanes<Key>::count; ++lane) put_in_order(earlier[lane], later[lane]);
}

}  // namespace

template <class Key>
void sort_lanes(key_lanes<Key>* rows, unsigned count) {
  vectorised([=] {
    for_each_exchange(count, merge_levels(count),
                      [=](unsigned a, unsigned b) { order_lanes(rows[a].keys, rows[b].keys); });
  });
}

template <class Key>
unsigned count_in_row(const Key* keys, unsigned count, Key most) {
  unsigned found = 0;
  vectorised([=, &found] { found = count_up_to(lone_thread(), each_in_row(keys, count), most); });
  return found;
}

template <class Key>
ranked_keys<Key> select_in_row(const Key* keys, unsigned count, unsigned rank, Key most) {
  ranked_keys<Key> found{};
  vectorised([=, &found] { found = select_by_counting(lone_thread(), each_in_row(keys, count), rank, most); });
  return found;
}

template <class Key>
void sliding_ranks<Key>::assign(const Key* keys, std::size_t step, std::size_t count) {
  sorted_.resize(count);
  for (std::uint32_t index = 0; index < count; ++index) sorted_[index] = {keys[index * step], index};
  sort();
  places_.resize(count);
  for (std::uint32_t place = 0; place < count; ++place) places_[sorted_[place].index] = place;
  sorted_.push_back({last_key<Key>, 0});
  members_.assign(count / places_per_word + 1, 0);
  members_.back() = std::uint64_t{1} << count % places_per_word;
  cursor_ = size_ = before_cursor_ = 0;
}

/// By bytes, from the lowest. Comparisons would take three times as long.
template <class Key>
void sliding_ranks<Key>::sort() {
  spare_.resize(sorted_.size());
  for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += 8) {
    const auto digit_of = [shift](const entry& each) {
      return static_cast<std::uint8_t>(key_range<Key>::between(first_key<Key>, each.key) >> shift);
    };
    std::array<std::uint32_t, 256> starts{};
    for (const entry& each : sorted_) ++starts[digit_of(each)];
    if (starts[digit_of(sorted_.front())] == sorted_.size()) continue;
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::uint32_t{0});
    for (const entry& each : sorted_) spare_[starts[digit_of(each)]++] = each;
    sorted_.swap(spare_);
  }
}

template <class Key>
void sliding_ranks<Key>::toggle(std::size_t index) {
  const std::size_t place = places_[index];
  if (sorted_[place].key == last_key<Key>) return;
  std::uint64_t& word = members_[place / places_per_word];
  word ^= std::uint64_t{1} << place % places_per_word;
  const unsigned change = 2 * static_cast<unsigned>(word >> place % places_per_word & 1U) - 1;
  size_ += change;
  before_cursor_ += change * static_cast<unsigned>(place < cursor_);
}

template <class Key>
ranked_keys<Key> sliding_ranks<Key>::select(unsigned rank) {
  for (; before_cursor_ > rank; --before_cursor_) cursor_ = member_before(cursor_);
  for (cursor_ = member_from(cursor_); before_cursor_ < rank; ++before_cursor_) cursor_ = member_from(cursor_ + 1);
  return {sorted_[cursor_].key, sorted_[member_from(cursor_ + 1)].key};
}

template <class Key>
std::size_t sliding_ranks<Key>::member_from(std::size_t place) const {
  std::size_t word = place / places_per_word;
  std::uint64_t bits = members_[word] & ~std::uint64_t{0} << place % places_per_word;
  while (bits == 0) bits = members_[++word];
  return word * places_per_word + std::countr_zero(bits);
}

template <class Key>
std::size_t sliding_ranks<Key>::member_before(std::size_t place) const {
  std::size_t word = place / places_per_word;
  std::uint64_t bits = members_[word] & ~(~std::uint64_t{0} << place % places_per_word);
  while (bits == 0) bits = members_[--word];
  return word * places_per_word + std::bit_width(bits) - 1;
}

template void sort_lanes(key_lanes<std::int32_t>*, unsigned);
template void sort_lanes(key_lanes<std::int64_t>*, unsigned);
template unsigned count_in_row(const std::int32_t*, unsigned, std::int32_t);
template unsigned count_in_row(const std::int64_t*, unsigned, std::int64_t);
template ranked_keys<std::int32_t> select_in_row(const std::int32_t*, unsigned, unsigned, std::int32_t);
template ranked_keys<std::int64_t> select_in_row(const std::int64_t*, unsigned, unsigned, std::int64_t);
template class sliding_ranks<std::int32_t>;
template class sliding_ranks<std::int64_t>;

}  // namespace sluice::detail
