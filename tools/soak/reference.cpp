#include "reference.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace soak {
namespace {

using kind = step::kind;

/// Works out one step. Outside the stream, values are zero.
class step_reference {
 public:
  step_reference(step next, const expectation& input)
      : step_(next), size_(next.size), in_(input), length_(std::ssize(input.values)) {}

  expectation run() && {
    for (std::int64_t at = 0; at < length_; ++at) take(at);
    if (line_bytes_ != 0) end_line(length_);
    return std::move(out_);
  }

 private:
  [[nodiscard]] word x(std::int64_t at) const { return at >= 0 && at < length_ ? in_.values[at] : 0; }

  /// The value comes with the item `own`, depends on those from `first` to `last`, and waits for `newest`.
  void give(word value, std::int64_t first, std::int64_t own, std::int64_t last, std::int64_t newest) {
    const auto flag = [&](std::int64_t at) { return in_.absent.begin() + std::clamp<std::int64_t>(at, 0, length_); };
    out_.values.push_back(value);
    out_.due.push_back(newest < length_ ? in_.due[newest] : at_the_end);
    out_.absent.push_back(std::find(flag(first), flag(last + 1), true) != flag(last + 1));
    out_.lost.push_back(first <= last && in_.lost[std::min(own, length_ - 1)]);
  }
  void give(word value, std::int64_t at, std::int64_t history = 0) { give(value, at - history, at, at, at); }

  void take(std::int64_t at) {
    const auto position = static_cast<word>(at);
    const word size = step_.size;
    const word counted = in_.absent[at] ? 0 : x(at);
    switch (step_.what) {
      case kind::map: return give(x(at) * 5 + size, at);
      case kind::position: return give(x(at) ^ (position * size), at);
      case kind::window: return give(weighted_sum(at, size_), at, size_ - 1);
      case kind::fork: return give(weighted_sum(at, size_) - 2 * (x(at) * 5 + size), at, size_ - 1);
      case kind::scan: return give(totals_[0] += counted, at);
      case kind::keys: return give(totals_[x(at) / 256 % size] += counted, at);
      case kind::filter:
        return !in_.absent[at] && x(at) / 256 % (size + 1) < 2 ? give(x(at), at, at, at - 1, at) : void();
      case kind::text: return read_letter(at);
      case kind::decimate: return at % size_ == 0 ? give(x(at), at) : void();
      case kind::look_ahead:
        return give(weighted_sum(at + size_, size_ + 3) - (step_.variant ? 2 * x(at) : 0), at - 2, at, at + size_,
                    at + size_);
      case kind::gather: return at % size_ == 0 && (step_.variant || at + size_ <= length_) ? gather(at) : void();
      case kind::stencil: return smooth(at);
      // A filter's results may trail by 20 items for each tap.
      case kind::convolve: return give(filtered(at), at + 1 - size_, at, at, at + 20 * size_);
      case kind::shift: {
        const std::int64_t from = step_.variant ? at + size_ : at - size_;
        return give(x(from), from, at, from, std::max(at, from));
      }
      case kind::rolling:
      case kind::median: return reduce_window(at);
      case kind::recursion: return recur(at);
      case kind::transform: {
        const std::int64_t first = at - at % points_of(step_);
        const std::int64_t last = first + points_of(step_) - 1;
        return last < length_ ? give(x(at) % 13 * 0x9E3779B1, last, last - first) : void();
      }
      case kind::serial_host:
      case kind::parallel_host: return give(position - x(at), at);
    }
  }

  [[nodiscard]] word weighted_sum(std::int64_t newest, std::int64_t count) const {
    word sum = 0;
    for (std::int64_t age = 0; age < count; ++age) sum += x(newest - age) * static_cast<word>(2 * (count - age) - 1);
    return sum;
  }

  [[nodiscard]] word filtered(std::int64_t newest) {
    while (taps_.size() < step_.size) taps_.push_back(tap_at(taps_.size()));
    word sum = 0;
    for (std::int64_t age = 0, end = std::min(size_, newest + 1); age < end; ++age) {
      sum += in_.values[newest - age] % 13 * taps_[age];
    }
    return sum * 0x9E3779B1;
  }

  /// The sum, or twice the median, of the values that are there.
  void reduce_window(std::int64_t at) {
    const std::int64_t last = at + (step_.variant ? (size_ - 1) / 2 : 0);
    std::vector<word> there;
    for (std::int64_t each = std::max<std::int64_t>(last - size_ + 1, 0); each <= std::min(last, length_ - 1); ++each) {
      if (!in_.absent[each]) there.push_back(step_.what == kind::median ? x(each) % 13 : x(each));
    }
    std::ranges::sort(there);
    word value = std::accumulate(there.begin(), there.end(), word{0});
    if (step_.what == kind::median && !there.empty()) {
      value = (there[(there.size() - 1) / 2] + there[there.size() / 2]) * 0x9E3779B1;
    }
    give(value, at, at, at, last);
    out_.absent.back() = there.empty();
  }

  /// Each value is added to the result before it, or with the variant that result is taken from it. Gaps are filled.
  void recur(std::int64_t at) {
    totals_[0] = (in_.absent[at] ? 0 : x(at) % 13) + (step_.variant ? -totals_[0] : totals_[0]);
    give(totals_[0] * 0x9E3779B1, at, at, at - 1, at);
  }

  /// The item before a group, its last item, and the second after it.
  void gather(std::int64_t first) {
    word sum = 0;
    const auto group = static_cast<word>(first / size_);
    for (const std::int64_t at : {first - 1, first + size_ - 1, first + size_ + 1}) sum = digest(sum, x(at) + group);
    give(sum, first - 1, first + size_ - 1, first + size_ + 1, first + size_ + 1);
  }

  /// Within frames, whose edges wrap or repeat.
  void smooth(std::int64_t at) {
    const std::int64_t first = at - at % size_;
    const std::int64_t last = first + size_ - 1;
    if (last >= length_) return;
    const std::int64_t left = at > first ? at - 1 : step_.variant ? last : first;
    const std::int64_t right = at < last ? at + 1 : step_.variant ? first : last;
    give(x(left) + 3 * x(at) + 7 * x(right), last, size_ - 1);
  }

  void read_letter(std::int64_t at) {
    if (in_.absent[at]) return line_bytes_ != 0 ? end_line(at) : void();
    if (x(at) / 256 % (4 * size_) == 0 || at % (longest_line + 1) == longest_line) return end_line(at);
    line_ = digest(line_, 'a' + x(at) % 26);
    ++line_bytes_;
  }

  void end_line(std::int64_t at) {
    give(line_ ^ static_cast<word>(at - line_bytes_), at, at, at - 1, at);
    line_ = 0;
    line_bytes_ = 0;
  }

  step step_;
  std::int64_t size_;
  const expectation& in_;
  std::int64_t length_;
  expectation out_;
  std::map<word, word> totals_;
  std::vector<word> taps_;
  word line_ = 0;
  std::int64_t line_bytes_ = 0;
};

}  // namespace

expectation reference(const recipe& chosen, std::span<const word> input, std::vector<bool> lost) {
  lost.resize(input.size());
  expectation so_far{{input.begin(), input.end()}, std::vector<std::size_t>(input.size()), lost, lost};
  std::iota(so_far.due.begin(), so_far.due.end(), 1);
  for (const step& each : chosen.steps) so_far = step_reference(each, so_far).run();
  return so_far;
}

}  // namespace soak
