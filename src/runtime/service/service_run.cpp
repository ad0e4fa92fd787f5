#include "runtime/service/service_run.hpp"

#include "runtime/service/producer_state.hpp"

namespace sluice::detail {

std::shared_ptr<const device_set> service_run::open_device(pipeline_state& of, const schedule& how) {
  if (how.resume) throw usage_error("each producer of a service has its own state, so give the checkpoint to connect");
  if (const vertex* const early = of.graph().find_look_ahead(); early != nullptr && how.overload == overload::drop) {
    throw usage_error(early->title() +
                      " looks ahead, so a dropped message would split the results of the next one;"
                      " use overload::block or overload::fail");
  }
  auto devices = of.open_devices(how.device);
  if (devices->members.size() > 1) throw usage_error("a service runs on one device; start one for each");
  return devices;
}

service_run::service_run(const std::shared_ptr<pipeline_state>& of, const schedule& how)
    : run_(of, open_device(*of, how), request_for(front_end::serve, of->graph(), how), how),
      policy_(how.overload),
      parameters_(of->parameters()),
      transport_(run_.plan().mode == mode::resident ? resident_transport(run_) : launch_transport(run_)) {
  if (run_.plan().turns == 0) return;
  for (lane_memory& each : run_.first_executor().lanes()) free_lanes_.push_back(&each);
}

std::shared_ptr<lane_memory> service_run::lend_lane_memory() {
  if (run_.plan().turns == 0) return nullptr;
  std::unique_lock lock(mutex_);
  if (free_lanes_.empty()) free_lanes_.push_back(&run_.first_executor().add_lane());
  lane_memory* const lent = free_lanes_.back();
  free_lanes_.pop_back();
  lock.unlock();
  return {lent, [this](lane_memory* returned) {
            const std::lock_guard relock(mutex_);
            free_lanes_.push_back(returned);
          }};
}

unsigned service_run::enrol(producer_state& added) {
  const std::lock_guard lock(mutex_);
  producers_.push_back(&added);
  return 4 * enrolled_++;
}

void service_run::dismiss(producer_state& gone) {
  std::unique_lock lock(mutex_);
  std::erase(producers_, &gone);
  visit_ended_.wait(lock, [&] { return !visited_.contains(&gone); });
}

/// Collecting calls the user's `progress`, so the lock is not held meanwhile.
void service_run::sweep() {
  std::unique_lock lock(mutex_);
  for (std::size_t index = 0; index < producers_.size(); ++index) {
    const auto visit = visited_.insert(producers_[index]);
    const auto end_visit = [&](void*) {
      lock.lock();
      visited_.erase(visit);
      visit_ended_.notify_all();
    };
    const std::unique_ptr<void, decltype(end_visit)> on_leaving(this, end_visit);
    producer_state& next = **visit;
    lock.unlock();
    next.collect_arrivals();
  }
}

report service_run::read_report() const {
  report now = run_.read_report();
  now.ring_depth += transport_->busy_cells();
  return now;
}

}  // namespace sluice::detail
