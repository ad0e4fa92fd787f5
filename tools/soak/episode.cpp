#include "episode.hpp"

#include <fmt/core.h>

#include <array>

#include "gap_trial.hpp"
#include "sluice/device/simulator.hpp"
#include "trial.hpp"

namespace soak {
namespace {

using ending = trial::ending;
using feed = leg::feed;
using kind = step::kind;
using sluice::mode;

constexpr std::uint64_t first_planted_episode = 5;
constexpr std::size_t longest_resident_message = 256;

bool can_split(const sluice::any_pipeline& pipeline) {
  try {
    return !pipeline.split(2, 2).empty();
  } catch (const sluice::usage_error&) {
    return false;
  }
}

bool is_map(const step& each) { return each.what <= kind::position; }

std::string describe(const leg& part) {
  constexpr std::array ways{"pageable arrays",    "pinned arrays",   "device arrays",    "a stream", "a file",
                            "live to a callback", "live and pulled", "live to a device", "messages"};
  const auto setting = [](const char* name, const auto& value) {
    return value ? fmt::format(", {} {}", name, *value) : "";
  };
  const sluice::schedule& how = part.how;
  return fmt::format("{} to {} on {}, mode {}{}{}{}{}", ways.at(static_cast<std::size_t>(part.way)), part.until,
                     part.on_several ? "several devices" : how.device.name(), to_string(how.mode),
                     setting("chunk", how.chunk), setting("streams", how.streams), setting("slots", how.slots),
                     setting("threads", how.threads));
}

std::string describe(const trial& plan) {
  constexpr std::array ends{"finished", "cancelled", "failing", "destroyed"};
  std::string text = fmt::format("{} items, {}", plan.items, ends.at(static_cast<std::size_t>(plan.end)));
  for (const leg& each : plan.legs) text += (&each == plan.legs.data() ? "; " : "; restarted as ") + describe(each);
  return text;
}

class episode {
 public:
  episode(const options& chosen, std::uint64_t number)
      : chosen_(chosen),
        number_(number),
        tiny_(chosen.schedules),
        roll_(chosen.seed, number),
        recipe_(random_recipe(roll_)) {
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
    mine.begin(fmt::format("episode {} ({})", number_, soak::describe(recipe_)), number_);
    const subject built = build(recipe_);
    trial plan;
    const std::uint64_t runs = roll_.pick({1, 1, 2, 3});
    for (std::uint64_t run = 0; run < runs; ++run) {
      // The same schedule again gets the memory that the last run left, however that ended.
      if (run == 0 || roll_.one_in(2)) plan = random_trial(built.pipeline);
      choose_ending(plan);
      mine.begin(fmt::format("episode {} ({}; {})", number_, soak::describe(recipe_), describe(plan)), number_);
      perform(plan, recipe_, built, book, mine);
    }
    if (!roll_.one_in(3)) return;
    const leg live = random_leg(feed::callback, plan.items);
    mine.begin(fmt::format("episode {} ({}; with gaps, {})", number_, soak::describe(recipe_), describe(live)),
               number_);
    perform_with_gaps(recipe_, built, plan.items, live.how, roll_, book);
  }

  /// Long windows get shorter inputs, so that every episode ends soon.
  [[nodiscard]] std::size_t most_items() const {
    std::size_t work = 8;
    for (const step& each : recipe_.steps) work += each.size;
    return 4'000'000 / work;
  }

  trial random_trial(const sluice::any_pipeline& pipeline) {
    trial plan{.items = tiny_ ? roll_.scale(4, 300) : roll_.scale(100, most_items()),
               .dawdles = !tiny_ && roll_.one_in(2),
               .plant = number_ >= first_planted_episode ? chosen_.plant : fault::none};
    if (roll_.one_in(8)) plan.items = roll_.between(0, 3);
    const feed first = random_feed(feed::pageable, feed::messages);
    if (first == feed::messages) plan.producers = roll_.between(1, 4);
    plan.legs.push_back(random_leg(first, plan.items));
    const bool shares = first != feed::device && first < feed::relay && roll_.one_in(3) && can_split(pipeline);
    if (shares) plan.legs[0].how.device = several_;
    plan.legs[0].on_several = plan.legs[0].how.device != one_;
    if (recipe_.has_setting) choose_settings(plan);
    while (!shares && roll_.one_in(3)) add_restart(plan);
    return plan;
  }

  feed random_feed(feed least, feed most) {
    const auto way = static_cast<feed>(roll_.between(static_cast<unsigned>(least), static_cast<unsigned>(most)));
    return way == feed::relay && recipe_.has_summary ? feed::callback : way;
  }

  leg random_leg(feed way, std::size_t items) {
    leg part{.way = way, .until = items, .how = random_schedule(items)};
    const bool is_one_map =
        recipe_.steps.size() == 1 && is_map(recipe_.steps[0]) && !recipe_.has_setting && !recipe_.has_summary;
    if (way == feed::messages && is_one_map && items < 50 * longest_resident_message && roll_.one_in(2)) {
      part.how = {.chunk = roll_.scale(1 + items / 50, longest_resident_message), .mode = mode::resident};
    }
    part.how.device = one_;
    return part;
  }

  /// Only a live run changes a parameter on its way, and on several devices only if no stage remembers.
  void choose_settings(trial& plan) {
    plan.settings.push_back({0, static_cast<word>(roll_.any())});
    const leg& first = plan.legs[0];
    if (!first.is_live() || (first.on_several && !std::ranges::all_of(recipe_.steps, is_map))) return;
    while (!roll_.one_in(3)) {
      plan.settings.push_back({roll_.between(plan.settings.back().from, plan.items), static_cast<word>(roll_.any())});
    }
  }

  void add_restart(trial& plan) {
    const std::size_t legs = plan.legs.size();
    plan.legs.back().until = roll_.between(legs > 1 ? plan.legs[legs - 2].until : 0, plan.items);
    const feed way = plan.producers > 1         ? feed::messages
                     : plan.settings.size() > 1 ? random_feed(feed::callback, feed::relay)
                                                : random_feed(feed::pageable, feed::messages);
    plan.legs.push_back(random_leg(way, plan.items));
    if (roll_.one_in(4)) plan.legs.back().how.device = sluice::device::cpu();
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
    const feed last = plan.legs.back().way;
    const bool possible = plan.end == ending::destroy ? last == feed::callback || last == feed::relay
                                                      : plan.end != ending::exception || last != feed::messages;
    if (!possible) plan.end = ending::cancel;
  }

  const options& chosen_;
  std::uint64_t number_;
  bool tiny_;
  dice roll_;
  recipe recipe_;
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
