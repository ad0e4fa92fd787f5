#pragma once

#include <algorithm>
#include <cstddef>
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

}  // namespace sluice::detail
