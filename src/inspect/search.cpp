#include "inspect/search.hpp"

#include <algorithm>
#include <deque>

#include "inspect/words.hpp"
#include "sluice/error.hpp"

namespace sluice::inspect::detail {
namespace {

constexpr double climbing_share = 0.7;  // Of the budget. The rest is for the final.
constexpr double real_gain = 1.015;     // Less than this is taken for noise.
constexpr double hopeless = 4;          // A device whose default is this many times slower is not searched.
constexpr unsigned fewest_runs = 3;     // For each visit to a schedule.
constexpr unsigned most_runs = 15;
constexpr double visits_in_budget = 150;  // Quick runs are repeated until a visit has had its share.
constexpr std::size_t finalists = 3;
constexpr unsigned most_final_rounds = 5;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

struct candidate {
  schedule asked;  ///< Its open fields follow the others as the search moves on.
  explanation plan;
  trial result;
  std::vector<double> rates;
  std::vector<double> latencies;
};

class searcher {
 public:
  searcher(const test_bench& bench, const tuning_goal& goal)
      : bench_(bench), goal_(goal), budget_seconds_(std::chrono::duration<double>(goal.budget).count()) {}

  search_result search(const std::vector<device>& devices) {
    const std::vector<candidate*> defaults = measure_defaults(devices);
    std::vector<candidate*> hopeful = defaults;
    const double fastest = ranked(defaults).front()->result.items_per_second;
    std::erase_if(hopeful, [&](const candidate* each) {
      return !goal_.latency && each->result.items_per_second * hopeless < fastest;
    });
    for (std::size_t index = 0; index < hopeful.size(); ++index) {
      const double now = bench_.seconds();
      deadline_ = now + (climbing_share * budget_seconds_ - now) / static_cast<double>(hopeful.size() - index);
      climb(hopeful[index]);
    }
    deadline_ = budget_seconds_;
    const candidate* const winner = hold_final(ranked(defaults).front());

    search_result found{{winner->result}};
    for (const candidate* each : ranked(everyone_)) {
      if (each != winner) found.trials.push_back(each->result);
    }
    for (const candidate* each : defaults) found.defaults.push_back(each->result);
    return found;
  }

 private:
  /// Whether `one` is better than `other` by a factor.
  [[nodiscard]] bool beats(const candidate* one, const candidate* other, double factor = 1) const {
    const bool keeps = keeps_bound(one->result, goal_);
    if (keeps != keeps_bound(other->result, goal_)) return keeps;
    return keeps ? one->result.items_per_second > factor * other->result.items_per_second
                 : factor * one->result.latency_seconds < other->result.latency_seconds;
  }

  [[nodiscard]] std::vector<candidate*> ranked(std::vector<candidate*> some) const {
    std::ranges::stable_sort(some, [&](const candidate* one, const candidate* other) { return beats(one, other); });
    return some;
  }

  [[nodiscard]] bool has_time() const { return bench_.seconds() < deadline_; }

  /// The first device's refusal is the caller's mistake. Another may just be unable to run these stages or arrays.
  std::vector<candidate*> measure_defaults(const std::vector<device>& devices) {
    deadline_ = (1 - climbing_share) * budget_seconds_;
    std::vector<candidate*> defaults;
    for (const device& each : devices) {
      schedule how = goal_.fixed;
      how.device = each;
      if (candidate* const measured = defaults.empty() ? &measure(how) : try_measure(how)) defaults.push_back(measured);
    }
    return defaults;
  }

  /// The pipeline has kept another schedule's memory, so the first run does not count.
  void visit(candidate& next) {
    schedule how = next.result.how;
    how.progress = nullptr;
    how.observe = goal_.latency ? observe::timing : observe::counters;  // An untimed run may not watch each chunk.
    if (bench_.run(how).items == 0) throw usage_error("the sample is empty, so there is nothing to measure");
    const double enough_at = bench_.seconds() + budget_seconds_ / visits_in_budget;
    for (unsigned runs = 0; runs < most_runs; ++runs) {
      if (runs != 0 && (!has_time() || (runs >= fewest_runs && bench_.seconds() > enough_at))) break;
      const report done = bench_.run(how);
      next.rates.push_back(ratio(static_cast<double>(done.items), done.seconds));
      next.latencies.push_back(goal_.latency ? done.latency.p99 : 0);
    }
    next.result.runs = static_cast<unsigned>(next.rates.size());
    next.result.items_per_second = median(next.rates);
    next.result.latency_seconds = median(next.latencies);
  }

  candidate& measure(const schedule& how) {
    const explanation plan = bench_.explain(how);
    for (candidate& each : tried_) {
      if (each.asked.device == how.device && each.plan.chunk == plan.chunk && each.plan.mode == plan.mode &&
          each.plan.streams == plan.streams && each.plan.threads == plan.threads) {
        return each;
      }
    }
    candidate fresh{how, plan, {how}};
    // The plan for a short sample may have less than what was fixed.
    fresh.result.how.chunk = goal_.fixed.chunk.value_or(plan.chunk);
    if (how.device.kind() != device_kind::cpu) {
      fresh.result.how.streams = goal_.fixed.streams.value_or(plan.streams);
      if (goal_.fixed.mode == mode::automatic) fresh.result.how.mode = plan.mode;
    }
    visit(fresh);
    return *everyone_.emplace_back(&tried_.emplace_back(std::move(fresh)));
  }

  /// Null if the schedule is refused, as when its ring does not fit in memory.
  candidate* try_measure(const schedule& how) {
    try {
      return &measure(how);
    } catch (const usage_error&) {
      return nullptr;
    }
  }

  /// Tries `best` with one setting changed, and moves there if that is better.
  template <class Field, class Value>
  bool step(candidate*& best, Field schedule::* setting, Value value) {
    if (!has_time()) return false;
    schedule how = best->asked;
    how.*setting = value;
    candidate* const other = try_measure(how);
    if (other == nullptr || !beats(other, best, real_gain)) return false;
    best = other;
    return true;
  }

  /// Halves a setting, and then doubles it, each until it has failed `patience` times in a row.
  template <class T>
  void walk(candidate*& best, std::optional<T> schedule::* setting, T from, T most, int patience) {
    if (goal_.fixed.*setting) return;
    const candidate* const start = best;
    int misses = 0;
    for (T value = from / 2; value != 0 && misses < patience; value /= 2) {
      misses = step(best, setting, value) ? 0 : misses + 1;
    }
    misses = best == start ? 0 : patience;
    for (T value = from; value < most && misses < patience;) {
      value = std::min<T>(2 * value, most);
      misses = step(best, setting, value) ? 0 : misses + 1;
    }
  }

  void climb(candidate* best) {
    const bool on_cpu = best->asked.device.kind() == device_kind::cpu;
    for (const candidate* before = nullptr; best != before && has_time();) {
      before = best;
      walk(best, &schedule::chunk, best->plan.chunk, std::size_t{1} << 32U, 2);
      for (const mode each : {mode::streams, mode::graph, mode::mapped}) {
        if (!on_cpu && goal_.fixed.mode == mode::automatic) step(best, &schedule::mode, each);
      }
      walk(best, &schedule::threads, best->plan.threads, usable_cores(), 1);
      if (!on_cpu) walk(best, &schedule::streams, best->plan.streams, 32U, 2);
    }
  }

  /// The leaders were picked for their good runs, so only fresh ones count here. The default wins a tie.
  const candidate* hold_final(candidate* standard) {
    std::vector<candidate*> field = ranked(everyone_);
    field.resize(std::min(field.size(), finalists));
    if (std::ranges::count(field, standard) == 0) field.push_back(standard);
    for (unsigned round = 0; round < most_final_rounds && field.size() > 1; ++round) {
      for (candidate* each : field) {
        if (!has_time()) break;
        if (round == 0) each->rates = each->latencies = {};
        visit(*each);
      }
    }
    const candidate* const leader = ranked(field).front();
    return beats(leader, standard, real_gain) ? leader : standard;
  }

  const test_bench& bench_;
  const tuning_goal& goal_;
  double budget_seconds_;
  double deadline_ = 0;
  std::deque<candidate> tried_;
  std::vector<candidate*> everyone_;
};

}  // namespace

bool keeps_bound(const trial& measured, const tuning_goal& goal) {
  return !goal.latency || measured.latency_seconds <= std::chrono::duration<double>(*goal.latency).count();
}

search_result search(const test_bench& bench, const std::vector<device>& devices, const tuning_goal& goal) {
  return searcher(bench, goal).search(devices);
}

}  // namespace sluice::inspect::detail
