#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

namespace sluice::detail {

/// The length of a union of intervals that come in roughly rising order, in bounded memory.
class busy_time {
 public:
  void add(double start, double end) {
    start = std::max(start, forgotten_until_);
    if (end <= start) return;
    const auto first = std::ranges::lower_bound(stretches_, start, {}, &stretch::end);
    auto last = first;
    for (; last != stretches_.end() && last->start <= end; ++last) {
      start = std::min(start, last->start);
      end = std::max(end, last->end);
      seconds_ -= last->end - last->start;
    }
    seconds_ += end - start;
    stretches_.insert(stretches_.erase(first, last), {start, end});
    if (stretches_.size() < 2 * remembered) return;
    forgotten_until_ = stretches_[remembered - 1].end;
    stretches_.erase(stretches_.begin(), stretches_.begin() + remembered);
  }

  [[nodiscard]] double seconds() const noexcept { return seconds_; }

 private:
  static constexpr std::size_t remembered = 512;

  struct stretch {
    double start;
    double end;
  };

  std::vector<stretch> stretches_;  // In order, and apart.
  double forgotten_until_ = 0;
  double seconds_ = 0;
};

/// Divides the busy time of something that its users queue for, such as a GPU, where an interval includes its wait.
/// Each gets what its items take at its fastest, and the rest is shared by how far they fell short of that.
class shared_time {
 public:
  void add(std::size_t user, double start, double end, std::uint64_t items) {
    busy_.add(start, end);
    usage& own = users_[user];
    own.seconds += end - start;
    own.items += static_cast<double>(items);
    if (items != 0) own.least_per_item = std::min(own.least_per_item, (end - start) / static_cast<double>(items));
  }

  /// Calls `credit(user, seconds)` for each.
  template <class Credit>
  void divide(const Credit& credit) const {
    double least = 0;
    double excess = 0;
    for (const auto& [user, own] : users_) {
      least += own.least();
      excess += own.seconds - own.least();
    }
    const double rest = busy_.seconds() - least;
    const double of_least = rest < 0 ? busy_.seconds() / least : 1;
    const double of_excess = rest > 0 && excess > 0 ? rest / excess : 0;
    for (const auto& [user, own] : users_)
      credit(user, of_least * own.least() + of_excess * (own.seconds - own.least()));
  }

 private:
  struct usage {
    double seconds = 0;
    double items = 0;
    double least_per_item = HUGE_VAL;

    [[nodiscard]] double least() const { return items > 0 ? items * least_per_item : 0; }
  };

  busy_time busy_;
  std::map<std::size_t, usage> users_;
};

}  // namespace sluice::detail
