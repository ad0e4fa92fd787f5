#include "device/simulator/queues.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr double launch_seconds = 2e-6;

}  // namespace

simulated_queues::simulated_queues(const simulation& setup)
    : setup_(setup), start_seconds_(host_seconds()), random_(setup.seed) {}

double simulated_queues::now() const { return setup_.paced ? host_seconds() - start_seconds_ : 0; }

std::size_t simulated_queues::open_stream() {
  // A number is used again, with its ticks, only once the host has seen all of its work end.
  std::size_t stream = 0;
  while (stream < queues_.size() &&
         (queues_[stream].open || !queues_[stream].tasks.empty() || queues_[stream].clock[stream] > host_[stream])) {
    ++stream;
  }
  if (stream == queues_.size()) queues_.emplace_back();
  queues_[stream].open = true;
  queues_[stream].failure = nullptr;
  queues_[stream].time = setup_.paced ? 0 : end_time_;
  return stream;
}

void simulated_queues::close_stream(std::size_t stream) { queues_[stream].open = false; }

simulated_queues::queue& simulated_queues::catch_up(std::size_t stream) {
  queue& to = queues_[stream];
  to.clock.join(host_);
  to.time = std::max(to.time, now());
  return to;
}

void simulated_queues::submit(std::size_t stream, simulated_work work) {
  queue& to = catch_up(stream);
  hazards_.check(work.accesses, to.clock, work.name);
  to.clock.set(stream, to.clock[stream] + 1);
  hazards_.remember(work.accesses, stream, to.clock[stream], work.name);

  double bytes = 0;
  for (const access& touched : work.accesses) bytes += static_cast<double>(touched.bytes);
  task next{std::move(work.run)};
  if (work.link) {
    auto& engine = last_copy_[setup_.copy_engines > 1 && work.link == direction::down ? 1 : 0];
    to.time = std::max(to.time, engine ? engine->time : 0) + launch_seconds + bytes / 2 / setup_.link_bytes_per_second;
    next.reaches = std::make_shared<milestone>(milestone{.time = to.time});
    next.after = std::exchange(engine, next.reaches);
  } else {
    const double start = std::max(to.time, setup_.kernels_queue ? kernels_until_ : 0) + launch_seconds;
    kernels_until_ = to.time = start + bytes / setup_.kernel_bytes_per_second;
    for (std::size_t way = 0; way < mapped_until_.size(); ++way) {
      if (work.mapped_bytes[way] == 0) continue;
      mapped_until_[way] = std::max(mapped_until_[way], start) +
                           static_cast<double>(work.mapped_bytes[way]) / setup_.link_bytes_per_second;
      to.time = std::max(to.time, mapped_until_[way]);
    }
  }
  next.end_time = to.time;
  end_time_ = std::max(end_time_, to.time);
  to.tasks.push_back(std::move(next));
}

std::shared_ptr<milestone> simulated_queues::mark(std::size_t stream) {
  queue& in = catch_up(stream);
  auto point = std::make_shared<milestone>(milestone{in.clock, in.time});
  in.tasks.push_back({.reaches = point});
  return point;
}

void simulated_queues::wait(std::size_t stream, std::shared_ptr<milestone> other) {
  queue& in = queues_[stream];
  in.clock.join(other->clock);
  in.time = std::max(in.time, other->time);
  in.tasks.push_back({.after = std::move(other)});
}

bool simulated_queues::advance(const milestone& goal, std::unique_lock<std::mutex>& lock, bool hurry) {
  std::vector<queue*> ready;
  while (!goal.reached) {
    const double time = now();
    ready.clear();
    for (queue& each : queues_) {
      if (each.running || each.tasks.empty()) continue;
      const task& head = each.tasks.front();
      const bool due = hurry || !setup_.paced || head.end_time <= time;
      if (due && (!head.after || head.after->reached)) ready.push_back(&each);
    }
    if (ready.empty()) return false;
    run_head(*ready[random_() % ready.size()], lock);
  }
  host_.join(goal.clock);
  hazards_.forget(host_);
  return true;
}

void simulated_queues::run_head(queue& from, std::unique_lock<std::mutex>& lock) {
  const task head = std::move(from.tasks.front());
  if (!head.run) {
    if (head.after && !from.failure) from.failure = head.after->failure;
    if (head.reaches) head.reaches->failure = from.failure;
  } else if (!from.failure) {
    std::exception_ptr failure;
    from.running = true;
    lock.unlock();
    try {
      head.run();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    from.running = false;
    from.failure = failure;
  }
  if (head.reaches) head.reaches->reached = true;
  from.tasks.pop_front();
}

}  // namespace sluice::detail
