#include "runtime/run/run_context.hpp"

#include <fmt/core.h>

#include <array>

namespace sluice::detail {
namespace {

constexpr std::size_t most_warnings = 256;

constinit thread_local const run_context* working_for = nullptr;

}  // namespace

run_context::run_context(std::shared_ptr<pipeline_state> of, const std::shared_ptr<const device_set>& devices,
                         const request& asked, const schedule& how)
    : stop_(how),
      pipeline_(std::move(of)),
      workspace_(pipeline_->lease(devices, asked)),
      stats_(plan(), how.observe),
      timeout_(how.timeout),
      progress_(how.progress),
      listed_(pipeline_->enrol([this] { return read_report(); })) {}

run_context::~run_context() {
  pipeline_->dismiss(listed_);
  watchdog_.reset();
  if (!stop_.requested()) pipeline_->give_back(std::move(workspace_));
}

void run_context::watch(watchdog::probe oldest_busy) {
  if (timeout_.count() <= 0) return;
  watchdog_.emplace(stop_, timeout_, oldest_busy ? std::move(oldest_busy) : [this] { return oldest_busy_slot(); });
}

/// A job that has only copies left may be queued on a copy engine behind later jobs, so those come first.
std::optional<busy_job> run_context::oldest_busy_slot() const {
  std::optional<busy_job> oldest;
  bool oldest_only_copies = true;
  for (slot* const one : workspace_->all_slots) {
    const slot_status::phase doing = one->status.now();
    if (doing != slot_status::phase::issuing && doing != slot_status::phase::on_device) continue;
    const busy_job found{one->status.born(), one->status.position(), [one] { return one->owner->stuck_in(*one); }};
    const bool only_copies = doing == slot_status::phase::on_device && one->owner->has_only_copies_left(*one);
    if (oldest && std::pair(oldest_only_copies, oldest->age()) < std::pair(only_copies, found.age())) continue;
    oldest = found;
    oldest_only_copies = only_copies;
  }
  return oldest;
}

void run_context::start_workers(unsigned count, std::function<void(unsigned)> task) {
  workspace_->threads.start(count, [this, body = std::move(task)](unsigned number) {
    thread_row = number;
    working_for = this;
    stop_.guard([&] {
      first_executor().device().adopt_thread();
      body(number);
    });
    working_for = nullptr;
  });
}

bool run_context::wait_for_workers() {
  const std::stop_token give_up = watchdog_ ? watchdog_->timed_out() : std::stop_token();
  if (workspace_->threads.wait(give_up)) {
    for (const auto& each : workspace_->executors) each->wait_for_pieces(give_up);
  }
  if (!timed_out()) return true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  workspace_->threads.wait_for(deadline - std::chrono::steady_clock::now());
  const auto settled = [&](const auto& each) {
    return !each->has_pieces() || std::chrono::steady_clock::now() > deadline;
  };
  poll_until([&](bool) { return std::ranges::all_of(workspace_->executors, settled); }, {});
  return false;
}

/// A stopped run's drivers leave their jobs on the device. One of those may yet outlast the timeout.
bool run_context::wait_for_device() {
  try {
    for (slot* const one : workspace_->all_slots) {
      if (one->status.now() != slot_status::phase::on_device) continue;
      poll_until([&](bool thorough) { return one->owner->has_ended(*one, thorough); }, {watchdog_->timed_out()});
      one->status.finish();
    }
  } catch (const stopped&) {
    return false;
  } catch (const failure&) {  // NOLINT(bugprone-empty-catch): a device that has failed holds nobody up.
  }
  return true;
}

void run_context::take_down(const std::function<void()>& destroy) noexcept {
  const bool may_wait = !watchdog_ || !devices().about().runs_cuda();
  if (working_for != this && !timed_out() && wait_for_workers() && (may_wait || wait_for_device())) {
    return destroy();
  }
  try {
    start_detached("sluice cleanup", [this, destroy] {
      workspace_->threads.wait();
      for (const auto& each : workspace_->executors) each->wait_for_pieces({});
      destroy();
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without a thread, the run's memory is lost.
  }
}

void run_context::require_own_process() const {
  if (!is_inherited()) return;
  throw usage_error("this run was started before a fork, and its threads stayed in the parent; start another");
}

lane& run_context::add_lane(lane_memory* on_device) {
  std::list<lane> added;  // A lane holds the user's host functions, so it is made and destroyed outside the lock.
  added.emplace_back(plan(), on_device, pipeline_->parameters());
  const std::lock_guard lock(mutex_);
  lanes_.splice(lanes_.end(), added);
  return lanes_.back();
}

void run_context::remove_lane(const lane& gone) {
  if (stop_.requested()) return;
  std::list<lane> removed;
  const std::lock_guard lock(mutex_);
  gone.add_totals_to(departed_);
  removed.splice(removed.end(), lanes_, std::ranges::find(lanes_, &gone, [](const lane& each) { return &each; }));
}

void run_context::count(slot& delivered) {
  delivered.work.lane->count(delivered.work, [&](std::size_t output) {
    return delivered.results.chunks[output].bytes / graph().output(output).item_bytes();
  });
  stats_.add(delivered);
}

void run_context::advance(lane& on, std::uint64_t position) {
  const std::uint64_t before = on.delivered();
  if (position <= before) return;
  on.set_delivered(position);
  if (!progress_) return;
  const std::lock_guard lock(progress_mutex_);
  progress_items_ = progress_items_.value_or(before) + position - before;
  blaming([] { return "the progress callback"; }, position, [&] { progress_(*progress_items_); });
}

void run_context::note_end(const lane& ended) {
  for (const std::string& line : graph().dropped_at_end(ended.position())) add_warning(line);
}

void run_context::add_warning(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (warnings_.size() < most_warnings && std::ranges::count(warnings_, text) == 0) warnings_.push_back(text);
}

void run_context::close() {
  const std::lock_guard lock(mutex_);
  if (seconds_ == 0) seconds_ = host_seconds() - start_;
}

report run_context::read_report() const {
  require_own_process();
  report now{.device = devices().name,
             .mode = plan().mode,
             .chunk = plan().chunk,
             .streams = plan().streams,
             .slots = plan().slots,
             .threads = plan().threads()};
  {
    const std::lock_guard lock(mutex_);
    lane_totals all = departed_;
    for (const lane& each : lanes_) each.add_totals_to(all);
    now.notices = now.warnings = warnings_;
    now.items = all.items;
    now.stored_bytes = now.input_bytes = all.items * graph().input_item_bytes();
    now.chunks = all.chunks;
    now.outputs = std::move(all.outputs);
    now.seconds = seconds_ != 0 ? seconds_ : host_seconds() - start_;
    now.dropped = all.dropped;
    now.gaps = std::move(all.gaps);
    now.latency = all.latencies.summary();
  }
  if (!devices().notice.empty()) now.notices.insert(now.notices.begin(), devices().notice);
  now.outputs.resize(graph().outputs.size());
  if (now.gaps.size() > lane_totals::most_gaps)
    now.gaps.erase(now.gaps.begin(), now.gaps.end() - lane_totals::most_gaps);
  stats_.read(now);
  for (const auto& each : workspace_->executors) {
    for (std::string& notice : each->notices()) now.notices.push_back(std::move(notice));
    for (const slot& one : each->slots()) now.ring_depth += one.status.now() != slot_status::phase::free ? 1 : 0;
  }
  return now;
}

std::string run_context::status() const {
  constexpr std::array words{"free",          "filling",  "waiting for the chunk before",    "issuing",
                             "on the device", "fetching", "waiting for its turn to deliver", "delivering"};
  std::string text;
  for (slot* const one : workspace_->all_slots) {
    const slot_status::phase doing = one->status.now();
    text += fmt::format("device {} slot {} on stream {}: {}", one->owner->number(), one->index,
                        one->index % plan().streams, words.at(static_cast<std::size_t>(doing)));
    if (doing > slot_status::phase::filling) text += fmt::format(", item {}", one->status.position());
    if (const int issuing = one->status.operation(); doing < slot_status::phase::on_device && issuing != none) {
      text += ", " + title_of(plan().operations[issuing]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace sluice::detail
