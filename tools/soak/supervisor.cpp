#include "supervisor.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <cstdio>
#include <deque>
#include <thread>

#include "chain_load.hpp"
#include "episode.hpp"
#include "packet_load.hpp"
#include "sluice/device/memory.hpp"
#include "summary.hpp"

namespace soak {
namespace {

constexpr std::chrono::duration<double> tick{0.01};
constexpr std::size_t most_samples = 1024;
// Until then, warming up and a passing disturbance look too much like growth and decay.
constexpr double settled_seconds = 60;

struct worker {
  post at;
  bool churns = false;
  std::atomic<bool> ended = false;
  std::uint64_t beats_seen = 0;
  double silent_seconds = 0;
  std::jthread thread;
};

template <class T>
void keep_every_second(std::vector<T>& samples) {
  for (std::size_t index = 0; 2 * index < samples.size(); ++index) samples[index] = samples[2 * index];
  samples.resize(samples.size() / 2);
}

/// The soak goes in rounds. After each the churn rests with nothing built, so that every sample should be the same.
class supervisor {
 public:
  supervisor(const options& chosen, const std::atomic<int>& signal)
      : chosen_(chosen),
        signal_(signal),
        gauges_(make_gauges(chosen, simulator_)),
        round_seconds_(chosen.schedules ? 1 : std::clamp(chosen.seconds / 40, 0.05, 10.0)),
        next_episode_(chosen.first_episode) {}

  int run() {
    start_loads();
    try {
      while (!is_over()) run_round();
      judge();
    } catch (const std::exception& thrown) {
      book_.fail({"error", thrown.what()});
    }
    book_.stop.request_stop();
    watch_until([&] { return all_ended(); });
    return conclude();
  }

 private:
  template <class Load>
  void start(bool churns, Load load) {
    worker& own = workers_.emplace_back();
    own.churns = churns;
    own.thread = std::jthread([this, &own, load] {
      try {
        load(own.at);
      } catch (const wrong_result& thrown) {
        book_.fail(own.at.blame("wrong result", thrown.what()));
      } catch (const leak& thrown) {
        book_.fail(own.at.blame("growth", thrown.what()));
      } catch (const std::exception& thrown) {
        book_.fail(own.at.blame("error", thrown.what()));
      }
      own.at.resting = own.ended = true;
    });
  }

  void start_loads() {
    if (!chosen_.schedules) {
      start(false, [this](post& mine) { run_chain(chosen_, device(), book_, mine); });
      start(false, [this](post& mine) { run_probe(chosen_, device(), book_, mine); });
      start(false, [this](post& mine) { run_packets(chosen_, device(), book_, mine); });
    }
    for (unsigned count = 0; count < chosen_.churners; ++count) start(true, [this](post& mine) { churn(mine); });
  }

  [[nodiscard]] sluice::device device() const {
    return chosen_.device.kind() == sluice::device_kind::simulated ? simulator_ : chosen_.device;
  }

  void churn(post& mine) {
    while (!book_.stop.stop_requested()) {
      // In this order, so that the supervisor cannot see it resting once it has passed the test.
      mine.resting = false;
      if (sampling_) {
        mine.resting = true;
        std::this_thread::sleep_for(tick);
        continue;
      }
      const std::uint64_t number = next_episode_++;
      if (chosen_.schedules && number - chosen_.first_episode >= *chosen_.schedules) return;
      run_episode(chosen_, number, book_, mine);
      // Freeing a GPU's memory waits for all its work, so churn without a break would leave little of the chain.
      if (!chosen_.gpus.empty() && !chosen_.schedules) std::this_thread::sleep_for(2 * tick);
    }
  }

  [[nodiscard]] double elapsed() const { return now_seconds() - start_; }
  [[nodiscard]] bool all_ended() const {
    return std::ranges::all_of(workers_, [](const worker& each) { return each.ended.load(); });
  }
  [[nodiscard]] bool is_over() const {
    return signal_ != 0 || book_.stop.stop_requested() || all_ended() ||
           (!chosen_.schedules && elapsed() >= chosen_.seconds && rounds_.size() >= fewest_samples);
  }

  void run_round() {
    // However slow the machine, a round includes some of each lasting load.
    const double end = elapsed() + round_seconds_;
    const std::uint64_t bytes = book_.chain_bytes;
    const std::uint64_t probes = book_.probes;
    watch_until([&] {
      return is_over() ||
             (elapsed() >= end && (chosen_.schedules || (book_.chain_bytes > bytes && book_.probes > probes)));
    });
    if (is_over()) return;
    sampling_ = true;
    watch_until([&] {
      return std::ranges::all_of(workers_, [](const worker& each) { return !each.churns || each.at.resting; });
    });
    sample();
    sampling_ = false;
    if (elapsed() > settled_seconds) judge();
  }

  void sample() {
    if (chosen_.plant == fault::leak) std::ranges::fill(leaked_.emplace_back(8U << 20U, device()), 1);
    for (gauge& each : gauges_) each.samples.push_back(each.read());
    rounds_.push_back(book_.end_round());
    if (rounds_.size() < most_samples) return;
    for (gauge& each : gauges_) keep_every_second(each.samples);
    keep_every_second(rounds_);
    round_seconds_ *= 2;
  }

  void judge() {
    for (const gauge& each : gauges_) {
      if (!grows(each.samples, each.allowance)) continue;
      book_.fail({"growth", fmt::format("{} rose steadily, from {:.0f} to {:.0f}", each.name,
                                        each.samples[each.samples.size() / 4], each.samples.back())});
    }
    if (const std::string decay = decay_in(rounds_); !decay.empty() && elapsed() > settled_seconds) {
      book_.fail({"decay", decay});
    }
  }

  template <class Condition>
  void watch_until(Condition done) {
    while (!done()) {
      const double before = now_seconds();
      std::this_thread::sleep_for(tick);
      // Time in which this thread could not run either, as in a suspended process, is nobody's stall.
      const double waited = std::min(now_seconds() - before, 5 * tick.count());
      for (worker& each : workers_) {
        const std::uint64_t beats = each.at.beats;
        const bool alive = std::exchange(each.beats_seen, beats) != beats || each.at.resting;
        each.silent_seconds = alive ? 0 : each.silent_seconds + waited;
        if (each.silent_seconds > chosen_.stall_seconds) give_up(each);
      }
      show_status();
    }
  }

  [[noreturn]] void give_up(const worker& stuck) {
    std::string state = "it makes no progress. This is what each load was doing:\n";
    for (const worker& each : workers_) state += each.at.resting ? "" : each.at.status();
    state.pop_back();
    book_.fail(stuck.at.blame("stall", state));
    std::_Exit(conclude());
  }

  [[nodiscard]] summary so_far() const { return {chosen_, book_, gauges_, rounds_, elapsed(), signal_ != 0}; }

  void show_status() {
    if (elapsed() < status_shown_at_ + (on_terminal_ ? 0.25 : 30)) return;
    status_shown_at_ = elapsed();
    std::fprintf(stderr, on_terminal_ ? "\r%s\033[K" : "%s\n", status_line(so_far()).c_str());
  }

  int conclude() {
    if (on_terminal_) std::fputs("\r\033[K", stderr);
    if (std::fputs(final_report(so_far()).c_str(), stdout) == EOF || std::fflush(stdout) != 0) {
      std::perror("sluice-soak: writing the report");
      return 1;
    }
    return book_.first_failure() ? 1 : signal_ != 0 ? 128 + signal_ : 0;
  }

  const options& chosen_;
  const std::atomic<int>& signal_;
  const double start_ = now_seconds();
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  double status_shown_at_ = 0;
  sluice::simulator simulator_;
  std::vector<gauge> gauges_;
  std::vector<speeds> rounds_;
  double round_seconds_;
  std::deque<sluice::pinned_array<char>> leaked_;

  ledger book_;
  std::atomic<std::uint64_t> next_episode_;
  std::atomic<bool> sampling_ = false;
  std::deque<worker> workers_;  // Last, so that the threads end before what they use.
};

}  // namespace

int supervise(const options& chosen, const std::atomic<int>& signal) { return supervisor(chosen, signal).run(); }

}  // namespace soak
