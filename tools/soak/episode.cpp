#include "episode.hpp"

#include <fmt/core.h>

#include <array>

#include "sluice/device/simulator.hpp"
#include "trial.hpp"

namespace soak {
namespace {

using ending = trial::ending;
using feed = trial::feed;
using sluice::mode;

constexpr std::uint64_t first_planted_episode = 5;

bool can_split(const word_pipeline& pipeline) {
  try {
    return !pipeline.split(2, 2).empty();
  } catch (const sluice::usage_error&) {
    return false;
  }
}

std::string describe(const trial& plan) {
  constexpr std::array ways{"pageable arrays", "pinned arrays",      "device arrays",   "a stream",
                            "a file",          "live to a callback", "live and pulled", "messages"};
  constexpr std::array ends{"finished", "cancelled", "failing", "destroyed"};
  const auto setting = [](const char* name, const auto& value) {
    return value ? fmt::format(", {} {}", name, *value) : "";
  };
  const sluice::schedule& how = plan.how;
  return fmt::format("{} items, {}, {}; mode {}{}{}{}{}", plan.items, ways.at(static_cast<std::size_t>(plan.way)),
                     ends.at(static_cast<std::size_t>(plan.end)), to_string(how.mode), setting("chunk", how.chunk),
                     setting("streams", how.streams), setting("slots", how.slots), setting("threads", how.threads));
}

class episode {
 public:
  episode(const options& chosen, std::uint64_t number)
      : chosen_(chosen),
        number_(number),
        tiny_(chosen.schedules),
        roll_(chosen.seed, number),
        steps_(random_recipe(roll_)) {
    one_ = chosen.gpus.empty() ? chosen.device : sluice::device::cuda(chosen.gpus[roll_.any() % chosen.gpus.size()]);
    several_ = chosen.device;
    if (chosen.device.kind() != sluice::device_kind::simulated) return;
    // Devices of its own, so that whatever is left on them is its fault.
    while (simulators_.size() < 2) simulators_.emplace_back(sluice::simulation{roll_.any(), roll_.pick({1, 2, 2})});
    one_ = simulators_[0];
    several_ = sluice::device::several({simulators_[0], simulators_[1]});
  }

  void run(ledger& book, post& mine) {
    run_trials(book, mine);
    for (const sluice::simulator& each : simulators_) {
      if (each.resources() == 0) continue;
      throw leak(fmt::format("{} allocations, streams, events or graphs outlived the pipeline", each.resources()));
    }
  }

 private:
  void run_trials(ledger& book, post& mine) {
    const word_pipeline pipeline = build(steps_);
    trial plan;
    const std::uint64_t runs = roll_.pick({1, 1, 2, 3});
    for (std::uint64_t run = 0; run < runs; ++run) {
      // The same schedule again gets the memory that the last run left, however that ended.
      if (run == 0 || roll_.one_in(2)) plan = random_trial(pipeline);
      choose_ending(plan);
      mine.begin(fmt::format("episode {} ({}; {}{})", number_, soak::describe(steps_), describe(plan),
                             plan.how.device == one_ ? "" : "; several devices"),
                 number_);
      perform(plan, steps_, pipeline, book, mine);
    }
  }

  /// Long windows get shorter inputs, so that every episode ends soon.
  [[nodiscard]] std::size_t most_items() const {
    std::size_t work = 8;
    for (const step& each : steps_) work += each.size;
    return 4'000'000 / work;
  }

  trial random_trial(const word_pipeline& pipeline) {
    trial plan{.way = static_cast<feed>(roll_.between(0, static_cast<std::uint64_t>(feed::messages))),
               .items = tiny_ ? roll_.scale(4, 300) : roll_.scale(100, most_items()),
               .dawdles = !tiny_ && roll_.one_in(2),
               .plant = number_ >= first_planted_episode ? chosen_.plant : fault::none};
    if (roll_.one_in(8)) plan.items = roll_.between(0, 3);
    if (plan.way == feed::messages) plan.producers = roll_.between(1, 4);
    plan.how = random_schedule(plan.items);
    if (plan.way == feed::device && has(steps_, step::kind::filter)) plan.way = feed::pinned;
    const bool shares =
        roll_.one_in(4) && plan.way != feed::device && plan.way != feed::messages && can_split(pipeline);
    plan.how.device = shares ? several_ : one_;
    if (plan.way == feed::messages && steps_.size() == 1 && steps_[0].what <= step::kind::position && roll_.one_in(2)) {
      plan.how = {.device = one_, .chunk = roll_.scale(1, 256), .mode = mode::resident};
      plan.items = std::min(plan.items, 50 * *plan.how.chunk);
    }
    return plan;
  }

  sluice::schedule random_schedule(std::size_t items) {
    using sluice::observe;
    using std::chrono::microseconds;
    sluice::schedule how{
        .mode = roll_.pick({mode::automatic, mode::streams, mode::graph, mode::mapped}),
        .max_delay = microseconds(roll_.pick({0, 100, 1000, 10'000})),
        .timeout = std::chrono::hours(roll_.one_in(8) ? 1 : 0),
        .spin = microseconds(roll_.pick({0, 50})),
        .observe = roll_.pick({observe::counters, observe::counters, observe::timing, observe::trace})};
    if (tiny_ || !roll_.one_in(16)) how.chunk = roll_.scale(1 + items / (tiny_ ? 16 : 100), items + 2);
    if (!roll_.one_in(4)) how.streams = roll_.scale(1, roll_.one_in(8) ? 32 : 4);
    if (roll_.one_in(2)) how.slots = roll_.between(1, 8);
    if (!roll_.one_in(8)) how.threads = roll_.between(1, 4);
    return how;
  }

  void choose_ending(trial& plan) {
    plan.seed = roll_.any();
    plan.cut_at = roll_.between(0, plan.items);
    plan.end = roll_.one_in(3) ? roll_.pick({ending::cancel, ending::exception, ending::destroy}) : ending::finish;
    const bool possible = plan.end == ending::destroy ? plan.way == feed::callback
                                                      : plan.end != ending::exception || plan.way != feed::messages;
    if (!possible) plan.end = ending::cancel;
  }

  const options& chosen_;
  std::uint64_t number_;
  bool tiny_;
  dice roll_;
  recipe steps_;
  std::vector<sluice::simulator> simulators_;
  sluice::device one_;
  sluice::device several_;
};

}  // namespace

void run_episode(const options& chosen, std::uint64_t number, ledger& book, post& mine) {
  episode(chosen, number).run(book, mine);
  ++book.episodes;
}

}  // namespace soak
