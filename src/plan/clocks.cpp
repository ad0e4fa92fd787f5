#include "plan/clocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace sluice::detail {

using kind = signal_clock::kind;

yield signal_clock::yield() const noexcept {
  return what == kind::records ? yield::records : what == kind::summary ? yield::summary : yield::fixed;
}

std::uint64_t signal_clock::count(std::uint64_t of_parent, std::uint64_t of_other, bool ended) const noexcept {
  if (what == kind::delay) return ended ? of_parent : of_parent - std::min(of_parent, delay);
  if (what == kind::slower) return std::min(of_parent, of_other);
  return rate.count(of_parent) + (ended && keeps_leftover && leftover_items(rate, of_parent) != 0 ? 1 : 0);
}

std::uint64_t leftover_items(const rate& grouping, std::uint64_t items) noexcept {
  const std::uint64_t groups = grouping.count(items);
  // Groups may overlap, or have items between them that none would take.
  const std::uint64_t used = groups == 0 ? 0 : std::max(grouping.newest_input(groups - 1) + 1, groups * grouping.in);
  return items - std::min(items, used);
}

int clock_set::shared(signal_clock wanted) {
  const auto key = [](const signal_clock& each) {
    return std::tuple(each.what, each.parent, each.other, each.rate, each.keeps_leftover, each.delay);
  };
  const auto found = std::ranges::find(clocks_, key(wanted), key);
  if (found != clocks_.end() && wanted.what != kind::records) return static_cast<int>(found - clocks_.begin());
  if (wanted.family == none) wanted.family = static_cast<int>(size());
  clocks_.push_back(wanted);
  return static_cast<int>(size()) - 1;
}

int clock_set::at_rate(int parent, rate step, bool keeps_leftover) {
  const std::uint64_t common = std::gcd(std::uint64_t{step.out}, step.in);
  step = {static_cast<std::uint32_t>(step.out / common), step.in / common, step.lead};
  if (step == rate{}) return parent;
  const signal_clock before = clocks_[parent];
  // Two decimations count as one, so that 2 then 2 can join 4.
  if (before.what == kind::rate && !before.keeps_leftover && !keeps_leftover && step.out == 1 && before.rate.out == 1 &&
      before.rate.in < (1ULL << 31U)) {
    return at_rate(before.parent, {1, before.rate.in * step.in, before.rate.lead + step.lead * before.rate.in}, false);
  }
  return shared({.what = kind::rate,
                 .parent = parent,
                 .rate = step,
                 .keeps_leftover = keeps_leftover,
                 .family = before.family == parent ? none : at_rate(before.family, step, keeps_leftover),
                 .lag = rate{step.out, step.in}.count(before.lag)});
}

int clock_set::undelayed(int clock) const { return clocks_[clock].what == kind::delay ? clocks_[clock].parent : clock; }

int clock_set::delayed(int parent, std::uint64_t items) {
  if (items == 0) return parent;
  const signal_clock& before = clocks_[parent];
  return shared({.what = kind::delay,
                 .parent = undelayed(parent),
                 .delay = before.delay + items,
                 .family = before.family,
                 .lag = before.lag + items});
}

int clock_set::slower_of(int first, int second) {
  const signal_clock& a = clocks_[first];
  const signal_clock& b = clocks_[second];
  if (undelayed(first) == undelayed(second) || a.lag == 0 || b.lag == 0) return a.lag >= b.lag ? first : second;
  return shared({.what = kind::slower,
                 .parent = std::min(first, second),
                 .other = std::max(first, second),
                 .family = a.family,
                 .lag = std::max(a.lag, b.lag)});
}

int clock_set::records(int parent, record_bound most) {
  return shared({.what = kind::records, .parent = parent, .most_records = most, .family = none});
}

int clock_set::summary() { return shared({.what = kind::summary, .parent = 0, .family = none}); }

std::uint64_t clock_set::distance(int signal, int reader) const {
  return undelayed(signal) == undelayed(reader) ? clocks_[reader].delay - clocks_[signal].delay : clocks_[reader].lag;
}

std::uint64_t clock_set::count(int clock, std::uint64_t input_items, bool ended) const {
  if (clock <= 0) return input_items;
  const signal_clock& at = clocks_[clock];
  return at.count(count(at.parent, input_items, ended), count(at.other, input_items, ended), ended);
}

std::size_t clock_set::capacity(int clock, std::size_t input_items) const {
  if (clock == 0) return input_items;
  const signal_clock& at = clocks_[clock];
  const std::size_t before = capacity(at.parent, input_items);
  switch (at.what) {
    case kind::records: return at.most_records.for_chunk(before);
    case kind::summary: return 1;
    case kind::delay: return before + at.delay;
    case kind::slower: return std::max(before, capacity(at.other, input_items));
    default: return rate{at.rate.out, at.rate.in}.count(before) + (at.keeps_leftover ? 1 : 0);
  }
}

bool clock_set::gives_more_at_end() const {
  return std::ranges::any_of(clocks_, [](const signal_clock& each) {
    return each.yield() != yield::fixed || each.lag != 0 || each.keeps_leftover;
  });
}

std::string clock_set::describe(int clock) const {
  const signal_clock& at = clocks_[clocks_[clock].family];
  if (at.what == kind::input) return "one item for each input item";
  if (at.what != kind::rate) return at.what == kind::records ? "as many items as the data gives" : "a summary";
  const auto [out, in, lead] = at.rate;
  const bool takes_groups = lead != 0 && lead + 1 == in;
  std::string words =
      fmt::format("{} for {} ", out == 1 ? "one item" : fmt::format("{} items", out),
                  in == 1 ? "each" : fmt::format("{} {}", takes_groups ? "each group of" : "every", in));
  words += at.parent != 0 ? "of those" : in == 1 ? "input item" : "input items";
  if (lead != 0 && !takes_groups) words += fmt::format(", starting once there are {}", lead + 1);
  if (at.keeps_leftover) words += ", and one for those left over";
  return at.parent != 0 ? describe(at.parent) + ", then " + words : words;
}

}  // namespace sluice::detail
