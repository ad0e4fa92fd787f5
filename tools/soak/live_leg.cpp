// A leg through `start`, with every kind of push.
#include <fmt/core.h>

#include <future>

#include "leg_run.hpp"
#include "sluice/flow/untyped.hpp"

namespace soak {
namespace {

using ending = trial::ending;
using feed = leg::feed;

// The one stream that the CPU, the simulated device and a GPU all have.
constexpr auto default_stream = sluice::cuda_stream{};

class live_leg {
 public:
  live_leg(leg_run& run, witness& by)
      : run_(run), by_(by), pace_(run.plan, 0), position_(by.position()), summaries_before_(by.summaries()) {
    if (run.part.on_several || pace_.one_in(2)) return;
    on_device_.emplace(by.input(), run.how.device);
    pinned_.emplace(by.input().size(), run.how.device);
  }

  void perform() {
    const std::size_t done = run_.attempt([this] { return run_.part.way == feed::relay ? relay() : feed_and_watch(); });
    if (lent_ != 0) throw wrong_result(fmt::format("{} pinned pieces were not freed exactly once", lent_.load()));
    if (!checkpoint_.empty()) by_.keep(checkpoint_);
    by_.require(done);
    if (done != at_the_end && checkpoint_.empty()) return;
    if (done == at_the_end && run_.chosen.has_summary) snapshots_.push_back(position_);
    if (covered_ != snapshots_) throw wrong_result("the summaries do not stand where the snapshots were taken");
  }

 private:
  void see(std::span<const sluice::any_chunk> results) {
    if (results.size() > 1 && results[1].bytes != 0) covered_.push_back(results[1].position);
    by_.see_all(results);
  }

  bool feed_and_watch() {
    const bool pulls = run_.part.way == feed::pull;
    const sluice::result_callback callback = [this](auto results) { see(results); };
    sluice::any_live live = run_.built.pipeline.start(pulls ? nullptr : callback, run_.resuming(by_));
    if (!pulls) return produce(live);
    std::future<void> puller = std::async(std::launch::async, [&] {
      for (auto results = live.next(); !results.empty(); results = live.next()) see(results);
    });
    try {
      if (!produce(live)) stop_once_pulled();
    } catch (...) {
      live.cancel();  // Or the puller might wait for ever.
      throw;
    }
    puller.get();
    return true;
  }

  void stop_once_pulled() {
    const std::uint64_t saved = sluice::inspect_checkpoint(checkpoint_).outputs[0];
    while (by_.seen() < saved || by_.summaries() < summaries_before_ + snapshots_.size()) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    run_.stop.request_stop();
  }

  bool relay() {
    const sluice::any_signal same = sluice::input<word>("relayed");
    sluice::any_live second = sluice::any_pipeline(std::vector{same}, std::vector{same})
                                  .start([this](auto results) { by_.see(words_of(results[0])); },
                                         {.device = run_.how.device, .chunk = 1 + run_.plan.items / 8});
    const sluice::result_callback pass_on = [&](auto results) {
      const std::span<const word> values = words_of(results[0]);
      second.push(default_stream, one(sluice::device_span(values.data(), values.size(), second.kind())));
    };
    try {
      sluice::any_live first = run_.built.pipeline.start_on_device(default_stream, pass_on, run_.resuming(by_));
      const bool finished = produce(first);
      {
        const sluice::any_live ended = std::move(first);
      }
      second.finish();
      return finished;
    } catch (...) {
      second.finish();
      throw;
    }
  }

  /// Returns whether it finished the run.
  bool produce(sluice::any_live& live) {
    const post::detail slots(run_.at, [&] { return live.status(); });
    const bool cancels_itself = pace_.one_in(2);
    for (;;) {
      const std::size_t next_setting = apply_settings(live);
      if (position_ == run_.part.until) break;
      if (run_.ends_by(ending::destroy, position_)) return false;
      if (cancels_itself && run_.ends_by(ending::cancel, position_)) live.cancel();
      position_ += push(live, pace_.burst(std::min(run_.part.until, next_setting) - position_, run_.plan.items));
      if (pace_.one_in(8)) live.flush();
      if (run_.chosen.has_summary && pace_.one_in(6)) {
        live.snapshot();
        snapshots_.push_back(position_);
      }
    }
    run_.is_last() ? void(live.finish()) : void(checkpoint_ = live.checkpoint());
    return run_.is_last();
  }

  /// Returns the position of the next one.
  std::size_t apply_settings(sluice::any_live& live) const {
    for (const trial::setting& each : run_.plan.settings) {
      if (each.from > position_) return each.from;
      if (each.from < position_ || &each == run_.plan.settings.data()) continue;
      const std::uint64_t from = live.set(run_.built.setting, each.value);
      if (from != position_) throw wrong_result(fmt::format("a setting starts at {}, not at {}", from, position_));
    }
    return SIZE_MAX;
  }

  /// Returns how many it pushed. Memory is spoilt as soon as the run may have no more use for it.
  std::size_t push(sluice::any_live& live, std::size_t count) {
    const std::span<const word> values = std::span(by_.input()).subspan(position_, count);
    if (on_device_ && pace_.one_in(2))
      return live.push(default_stream, one(on_device_->span().subspan(position_, count)));
    if (pinned_ && pace_.one_in(2)) {
      const std::span<word> piece(pinned_->data() + position_, count);
      std::ranges::copy(values, piece.begin());
      ++lent_;
      return live.push_pinned(one(piece), [this, piece] {
        std::ranges::fill(piece, 0);
        --lent_;
      });
    }
    if (pace_.one_in(3)) {
      std::span<std::byte> room;
      live.acquire({&room, 1});
      count = std::min(count, room.size() / sizeof(word));
      pace_.pause();
      std::ranges::copy(std::as_bytes(values.first(count)), room.begin());
      live.commit(count);
      return count;
    }
    copy_.assign(values.begin(), values.end());
    count = live.push(one(copy_));
    std::ranges::fill(copy_, 0);
    return count;
  }

  leg_run& run_;
  witness& by_;
  pacer pace_;
  std::size_t position_;
  std::size_t summaries_before_;
  std::optional<sluice::device_array<word>> on_device_;
  std::optional<sluice::pinned_array<word>> pinned_;
  std::vector<word> copy_;
  std::atomic<int> lent_ = 0;
  std::vector<std::uint64_t> snapshots_;
  std::vector<std::uint64_t> covered_;  // By each summary that came.
  std::vector<std::byte> checkpoint_;
};

}  // namespace

void run_live(leg_run& run, witness& by) { live_leg(run, by).perform(); }

}  // namespace soak
