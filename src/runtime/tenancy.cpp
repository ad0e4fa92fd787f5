#include "runtime/tenancy.hpp"

#include <array>

#include "runtime/meter.hpp"

namespace sluice::detail {

tenancy::tenancy(std::shared_ptr<definition> of, const std::shared_ptr<const site>& where, const request& asked,
                 const schedule& how, detail::halt& stopper)
    : definition_(std::move(of)),
      rig_(definition_->lease(where, asked)),
      halt_(stopper),
      timed_out_(how.timeout.count() > 0 ? std::stop_source() : std::stop_source(std::nostopstate)) {
  if (how.timeout.count() > 0) {
    watchdog_ =
        std::jthread([this, timeout = how.timeout](const std::stop_token& dismissed) { watch(dismissed, timeout); });
  }
}

tenancy::~tenancy() {
  rig_->crew.wait();
  watchdog_ = {};
  if (!halt_.requested()) definition_->give_back(std::move(rig_));
}

void tenancy::start_crew(unsigned count, std::function<void()> task) {
  rig_->crew.start(count, [this, body = std::move(task)](unsigned number) {
    thread_row() = number;
    halt_.guard([&] {
      rig_->engines.front()->device().adopt_thread();
      body();
    });
  });
}

bool tenancy::wait_for_crew() {
  if (rig_->crew.wait(timed_out_.get_token()) && !timed_out()) return true;
  rig_->crew.wait_for(std::chrono::milliseconds(200));
  return false;
}

void tenancy::watch(const std::stop_token& dismissed, std::chrono::nanoseconds timeout) {
  const double limit = std::chrono::duration<double>(timeout).count();
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  const auto period = std::min<std::chrono::nanoseconds>(timeout / 4, std::chrono::seconds(1));
  while (!never.wait_for(lock, dismissed, period, [&] { return dismissed.stop_requested(); })) {
    // Later chunks only wait for the earliest one that is busy, so that one is to blame.
    slot* earliest = nullptr;
    bool overdue = false;
    for (const auto& each : rig_->engines) {
      for (slot& candidate : each->slots()) {
        const double since = candidate.busy_since;
        if (since == 0) continue;
        overdue |= host_seconds() - since > limit;
        if (earliest == nullptr || candidate.position < earliest->position) earliest = &candidate;
      }
    }
    if (!overdue) continue;
    failure stuck{
        "the run", earliest->position,
        std::make_exception_ptr(error("it did not end within the timeout of " + std::to_string(limit) + " s"))};
    halt_.guard([&] { stuck.where = earliest->owner->stuck_in(*earliest); });
    // Marked before the halt, so that whoever the halt wakes knows not to wait for the device.
    halt_.fail(std::move(stuck), [this] { timed_out_.request_stop(); });
    timed_out_.request_stop();  // The run may have stopped for another reason first.
    return;
  }
}

report tenancy::heading() const {
  report made{.device = rig_->where->name,
              .mode = plan().mode,
              .chunk = plan().chunk,
              .streams = plan().streams,
              .slots = plan().slots,
              .threads = plan().threads};
  if (!rig_->where->notice.empty()) made.notices.push_back(rig_->where->notice);
  return made;
}

void tenancy::complete(report& so_far) const {
  for (const auto& each : rig_->engines) {
    for (std::string& notice : each->notices()) so_far.notices.push_back(std::move(notice));
    for (const slot& one : each->slots()) so_far.ring_depth += one.doing != slot::phase::free ? 1 : 0;
  }
}

std::string tenancy::status() const {
  constexpr std::array words{"free",      "filling", "issuing", "on the device", "waiting for its turn to deliver",
                             "delivering"};
  std::string text;
  for (const auto& each : rig_->engines) {
    for (slot& one : each->slots()) {
      const slot::phase doing = one.doing;
      text += "device " + std::to_string(each->number()) + " slot " + std::to_string(one.index) + " on stream " +
              std::to_string(one.index % plan().streams) + ": " + words.at(static_cast<std::size_t>(doing));
      if (doing > slot::phase::filling) text += ", item " + std::to_string(one.position);
      if (const int issuing = one.issuing; doing == slot::phase::issuing && issuing != none) {
        text += ", " + title_of(plan().operations[issuing]);
      }
      text += '\n';
    }
  }
  return text;
}

void abandon(std::shared_ptr<void> run) {
  // The last reference must not be the caller's, so the thread waits until the caller has dropped its own.
  std::thread([kept = std::move(run)] {
    while (kept.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }).detach();
}

}  // namespace sluice::detail
