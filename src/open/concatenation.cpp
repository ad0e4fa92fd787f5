#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>

#include "open/source_pool.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "sluice/support/threads.hpp"
#include "support/printable.hpp"
#include "support/stretches.hpp"
#include "support/text.hpp"

namespace sluice {
namespace {

using detail::source_pool;

/// What one of the sources said when it was first opened.
struct surveyed_source {
  item_format format;
  std::optional<std::uint64_t> bytes;
  std::vector<std::string> files;
  bool random_access = false;
  bool may_lose = false;
  bool has_stored_form = false;
  std::optional<frame_sizes> frames;
};

/// How the first format differs from the second, for each of the two; or nothing.
std::optional<std::pair<std::string, std::string>> difference_of(const item_format& one, const item_format& other) {
  const auto both = [&](const auto& spell) { return std::pair<std::string, std::string>(spell(one), spell(other)); };
  if (one.type != other.type)
    return both([](const item_format& of) { return fmt::format("holds {}", to_string(of.type)); });
  if (one.dims != other.dims) {
    return both(
        [](const item_format& of) { return of.dims ? "has items of the shape " + to_string(*of.dims) : "is raw"; });
  }
  if (one.rate_hz != other.rate_hz) {
    return both([](const item_format& of) {
      return of.rate_hz ? fmt::format("has a rate of {} Hz", *of.rate_hz) : "has no rate";
    });
  }
  if (one.scale == other.scale) return std::nullopt;
  return both([](const item_format& of) {
    return of.scale ? fmt::format("has a full scale of {} about {}", of.scale->full_scale, of.scale->zero)
                    : "is not scaled";
  });
}

class concatenation final : public source, stored_form {
 public:
  concatenation(std::size_t count, source_opener open)
      : parts_(count), pool_(std::make_shared<source_pool>([this, open = std::move(open)](std::size_t index) {
          std::unique_ptr<source> opened = open(index);
          if (opened && is_surveyed_) require_unchanged(index, *opened);
          return opened;
        })) {
    if (count == 0) throw usage_error("a stream needs at least one source");
    survey_all();
    is_surveyed_ = true;
    require_agreement();
    if (std::ranges::any_of(parts_, [](const surveyed_source& each) { return !each.bytes; })) return;
    starts_.push_back(0);
    for (const surveyed_source& each : parts_) starts_.push_back(starts_.back() + *each.bytes);
    random_access_ = std::ranges::all_of(parts_, &surveyed_source::random_access);
    join_frames();
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return starts_.empty() ? std::nullopt : std::optional(starts_.back());
  }
  [[nodiscard]] bool random_access() const override { return random_access_; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    for (; current_index_ < parts_.size(); ++current_index_, current_.reset()) {
      if (!current_) {
        if (stop.stop_requested()) return 0;
        current_ = pool_->borrow(current_index_);
        current_start_ = position_;
      }
      const std::uint64_t within = position_ - current_start_;
      std::optional<std::size_t> count;
      if (!current_->random_access()) {
        count = current_->read(into, deadline, stop);
      } else if (const std::uint64_t left = *current_->size() - within; left != 0) {
        count = std::min<std::uint64_t>(left, into.size());
        current_->read_at(within, into.first(*count));
      }
      if (!count) continue;
      if (current_->may_lose() && !random_access_) {
        for (const extent gap : current_->missing({within, *count}))
          gaps_read_.push_back({current_start_ + gap.position, gap.count});
      }
      position_ += *count;
      return count;
    }
    return std::nullopt;
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    // Opening a source early keeps the threads that reach it together from waiting for that.
    constexpr std::size_t opened_ahead = 3;
    for_each_part({offset, into.size()}, [&](std::size_t index, extent within) {
      pool_->borrow(index)->read_at(within.position, into.first(within.count));
      into = into.subspan(within.count);
      if (within.position == 0 && into.empty() && index + opened_ahead < parts_.size())
        std::ignore = pool_->borrow(index + opened_ahead);
    });
  }

  [[nodiscard]] bool may_lose() const override { return may_lose_; }
  [[nodiscard]] std::uint64_t next_byte() const override { return position_; }
  [[nodiscard]] std::vector<extent> missing(extent bytes) override {
    if (!random_access_) return detail::take_within(gaps_read_, bytes);
    std::vector<extent> gaps;
    for_each_part(bytes, [&](std::size_t index, extent within) {
      if (!parts_[index].may_lose) return;
      for (const extent gap : pool_->borrow(index)->missing(within))
        gaps.push_back({starts_[index] + gap.position, gap.count});
    });
    return gaps;
  }

  [[nodiscard]] item_format carries() const override {
    item_format described = parts_[model_].format;
    described.name = name_of(0);
    if (parts_.size() > 1) described.name += " to " + name_of(parts_.size() - 1);
    for (const surveyed_source& each : parts_) {
      if (each.format.part != parts_[model_].format.part) described.part += "," + each.format.part;
    }
    return described;
  }

  [[nodiscard]] std::vector<std::string> files() const override {
    std::vector<std::string> all;
    for (const surveyed_source& each : parts_) all.insert(all.end(), each.files.begin(), each.files.end());
    return all;
  }

  /// What many of the sources say alike is said once.
  [[nodiscard]] std::vector<std::string> notices() const override {
    constexpr std::size_t most_lines = 100;
    std::vector<std::pair<std::string, std::size_t>> lines;
    std::map<std::string, std::size_t> line_of_text;
    for (const auto& [index, own] : pool_->notices()) {
      const std::string name = printable(parts_[index].format.name);
      for (const std::string& line : own) {
        const auto [found, is_new] =
            line_of_text.emplace(line.substr(line.starts_with(name) ? name.size() : 0), lines.size());
        is_new ? void(lines.emplace_back(line, 0)) : void(++lines[found->second].second);
      }
    }
    std::vector<std::string> all;
    for (const auto& [line, others] : std::span(lines).first(std::min(lines.size(), most_lines)))
      all.push_back(others == 0
                        ? line
                        : fmt::format("{} (likewise {})", line, counted(others, "later file", digit_style::grouped)));
    if (lines.size() > most_lines)
      all.push_back(printable(carries().name + ": has " +
                              counted(lines.size() - most_lines, "more notice", digit_style::grouped)));
    return all;
  }

  [[nodiscard]] stored_form* compressed_form() override { return has_stored_form_ ? this : nullptr; }

 private:
  [[nodiscard]] std::uint64_t bytes_read() const override { return pool_->bytes_read(); }
  [[nodiscard]] std::optional<frame_sizes> frames() const override { return frames_; }
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override {
    pool_->lift_limit();
    std::unique_ptr<packet> all;
    const auto add = [&](std::size_t index, extent within) {
      std::shared_ptr<source> part = pool_->borrow(index);
      std::unique_ptr<packet> next = part->compressed_form()->pack(within.position, within.count);
      next->hold(std::move(part));
      all ? all->append(std::move(next)) : void(all = std::move(next));
    };
    bytes == 0 ? add(model_, {}) : for_each_part({offset, bytes}, add);
    return all;
  }

  void for_each_part(extent bytes, const std::function<void(std::size_t index, extent within)>& visit) const {
    if (!random_access_) throw usage_error(printable(carries().name + ": can only be read in order"));
    if (bytes.position > starts_.back() || bytes.count > starts_.back() - bytes.position)
      throw usage_error(printable(carries().name + ": a read goes beyond its last sample"));
    while (bytes.count != 0) {
      const std::size_t index = std::ranges::upper_bound(starts_, bytes.position) - starts_.begin() - 1;
      const std::uint64_t count = std::min(bytes.count, starts_[index + 1] - bytes.position);
      visit(index, {bytes.position - starts_[index], count});
      bytes = {bytes.position + count, bytes.count - count};
    }
  }

  [[nodiscard]] std::string name_of(std::size_t index) const {
    return parts_[index].format.name.empty() ? fmt::format("source {}", index) : parts_[index].format.name;
  }

  /// Of several failures, that of the earliest source is thrown.
  void survey_all() {
    constexpr std::size_t sources_for_a_thread = 16;
    std::atomic<std::size_t> next = 0;
    std::vector<std::exception_ptr> failures(parts_.size());
    const auto survey_some = [&] {
      for (std::size_t index = next++; index < parts_.size(); index = next++) {
        try {
          const std::shared_ptr<source> opened = pool_->borrow(index);
          const stored_form* const form = opened->compressed_form();
          parts_[index] = {opened->carries(),
                           opened->size(),
                           opened->files(),
                           opened->random_access(),
                           opened->may_lose(),
                           form != nullptr,
                           form != nullptr ? form->frames() : std::nullopt};
        } catch (...) {
          failures[index] = std::current_exception();
          next = parts_.size();
        }
      }
    };
    const auto threads =
        std::min<std::size_t>({parts_.size() / sources_for_a_thread, usable_cores(), source_pool::most_open});
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, survey_some));
    survey_some();
    helpers.clear();
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  /// An empty source goes with any other.
  void require_agreement() {
    while (model_ + 1 < parts_.size() && parts_[model_].bytes == 0) ++model_;
    for (std::size_t index = model_; index < parts_.size(); ++index) {
      may_lose_ = may_lose_ || parts_[index].may_lose;
      const auto difference = difference_of(parts_[index].format, parts_[model_].format);
      if (!difference || parts_[index].bytes == 0) continue;
      throw error(printable(fmt::format("{}: {}, but {} {}; the files of one stream must agree", name_of(index),
                                        difference->first, name_of(model_), difference->second)));
    }
  }

  void require_unchanged(std::size_t index, source& opened) const {
    const surveyed_source& before = parts_[index];
    const stored_form* const form = opened.compressed_form();
    if (opened.size() == before.bytes && opened.random_access() == before.random_access &&
        !difference_of(opened.carries(), before.format) &&
        (form != nullptr ? form->frames() : std::nullopt) == before.frames)
      return;
    throw error(printable(name_of(index) + ": has changed since the stream was opened"));
  }

  void join_frames() {
    std::vector<framed_part> framed;
    for (const surveyed_source& each : parts_) {
      if (each.bytes == 0) continue;
      if (!each.has_stored_form || !random_access_) return;
      framed.push_back({each.frames, *each.bytes});
    }
    has_stored_form_ = !framed.empty();
    if (has_stored_form_ && can_stay_open()) frames_ = joined_sizes(framed);
  }

  /// Whether the sources that a run's packets hold at one time are few enough.
  [[nodiscard]] bool can_stay_open() const {
    constexpr std::uint64_t least_mean_bytes = std::uint64_t{1} << 20U;
    constexpr std::uint64_t held_bytes = std::uint64_t{1} << 30U;
    if (parts_.size() <= source_pool::most_open) return true;
    rlimit descriptors{};
    if (starts_.back() / parts_.size() < least_mean_bytes || ::getrlimit(RLIMIT_NOFILE, &descriptors) != 0)
      return false;
    const std::size_t most = std::max<std::size_t>(descriptors.rlim_cur / 4, source_pool::most_open);
    for (std::size_t first = 0; first + most < parts_.size(); ++first) {
      if (starts_[first + most] - starts_[first] < held_bytes) return false;
    }
    return true;
  }

  std::vector<surveyed_source> parts_;
  bool is_surveyed_ = false;
  std::shared_ptr<source_pool> pool_;
  std::size_t model_ = 0;              // The first that is not empty.
  std::vector<std::uint64_t> starts_;  // Of each part, and then the end; if all sizes are known.
  bool random_access_ = false;
  bool may_lose_ = false;
  bool has_stored_form_ = false;
  std::optional<frame_sizes> frames_;

  // For reading in order.
  std::size_t current_index_ = 0;
  std::shared_ptr<source> current_;
  std::uint64_t current_start_ = 0;
  std::uint64_t position_ = 0;
  std::deque<extent> gaps_read_;  // That `missing` has not given yet.
};

}  // namespace

std::unique_ptr<source> concatenate_sources(std::size_t count, source_opener open) {
  return std::make_unique<concatenation>(count, std::move(open));
}

}  // namespace sluice
