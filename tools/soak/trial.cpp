#include "trial.hpp"

#include "leg_run.hpp"

namespace soak {
namespace {

using ending = trial::ending;

struct planned_failure : std::exception {};

}  // namespace

leg_run::leg_run(const trial& whole, const leg& own, const recipe& its_recipe, const subject& its_subject,
                 post& its_post)
    : plan(whole), part(own), chosen(its_recipe), built(its_subject), at(its_post), how(own.how) {
  how.stop = stop.get_token();
  if (part.way != leg::feed::messages) how.progress = [this](std::uint64_t items) { on_progress(items); };
}

void leg_run::on_progress(std::uint64_t items) {
  ++at.beats;
  progress_ = items;
  if (ends_by(ending::exception, items)) throw planned_failure();
  if (ends_by(ending::cancel, items) || (!is_last() && !part.is_live() && items >= part.until)) stop.request_stop();
}

sluice::schedule leg_run::resuming(const witness& by) const {
  sluice::schedule resumed = how;
  if (!by.checkpoint().empty()) resumed.resume = by.checkpoint();
  return resumed;
}

std::size_t leg_run::attempt(const std::function<bool()>& body) {
  std::optional<std::uint64_t> promised;
  try {
    if (body()) return at_the_end;
  } catch (const sluice::cancelled&) {
    if (!stop.stop_requested() && !ends_by(ending::cancel, plan.items)) throw;
  } catch (const sluice::run_error& failed) {
    const std::exception_ptr whole = std::current_exception();
    try {
      std::rethrow_exception(failed.cause());
    } catch (const planned_failure&) {
      promised = failed.delivered();
    } catch (...) {
      std::rethrow_exception(whole);
    }
  }
  cut_short = true;
  return promised.value_or(progress_);
}

void perform(const trial& plan, const recipe& chosen, const subject& built, ledger& book, post& mine) {
  std::deque<witness> witnesses;
  while (witnesses.size() < plan.producers) witnesses.emplace_back(plan, chosen, witnesses.size(), book, mine);
  for (const leg& part : plan.legs) {
    const subject current = &part == plan.legs.data() ? built : build(chosen);
    for (witness& each : witnesses) each.rewind();
    // A checkpoint must bring its own setting.
    const bool resumes = !witnesses.front().checkpoint().empty();
    if (chosen.has_setting && !resumes) current.pipeline.set(current.setting, plan.settings.front().value);
    leg_run run(plan, part, chosen, current, mine);
    if (part.way == leg::feed::messages) {
      run_messages(run, witnesses);
    } else {
      part.is_live() ? run_live(run, witnesses.front()) : run_batch(run, witnesses.front());
    }
    book.restarts += resumes ? 1 : 0;
    book.runs_cut_short += run.is_last() && run.cut_short ? 1 : 0;
  }
  ++book.runs;
}

}  // namespace soak
