// A run in which the host has nothing to do but queue work. A slot's stream alone orders its jobs, so slots are used
// again without waiting.
#include "runtime/batch/batch_run.hpp"

namespace sluice::detail {

bool batch_run::is_direct() const {
  const execution_plan& plan = run_.plan();
  return !plan.needs_host() && plan.drivers == 1 && !plan.asked.timed() && !on_checkpoint_ &&
         !run_.devices().about().is_host();
}

/// If it `waits`, the host looks at the device now and then, to report progress and to keep the queues short.
void batch_run::issue_all(bool waits) {
  constexpr std::size_t bytes_between_looks = std::size_t{8} << 20U;
  const execution_plan& plan = run_.plan();
  executor& on = run_.first_executor();
  const std::size_t round_bytes = plan.slots * plan.chunk * run_.graph().input(0).item_bytes();
  const std::uint64_t rounds_between_looks = std::clamp<std::size_t>(bytes_between_looks / round_bytes, 1, 32);
  // All before a job is known to be complete only once every stream has been looked at.
  const auto await = [&](slot& marked, std::uint64_t end, bool is_last_stream) {
    on.await(marked, {run_.waits().stop, run_.waits().spin, exhausted_});
    run_.stop().throw_if_requested();  // A stage may have given up.
    if (is_last_stream) run_.advance(lane_, end);
  };
  std::vector<std::uint64_t> marked_at(plan.slots);
  std::uint64_t jobs = 0;
  for (; !exhausted_; ++jobs) {
    slot& next = on.slots()[jobs % plan.slots];
    const bool looks = waits && jobs / plan.slots % rounds_between_looks == 0;
    if (looks && jobs >= plan.slots) await(next, marked_at[next.index], next.index + 1 == plan.slots);
    run_.stop().throw_if_requested();
    next.work = claim_next();
    load(next);
    // A slot's last job is marked too, since the run ends with it.
    const bool marks = looks || end_ - lane_.position() <= (plan.slots - 1) * plan.chunk;
    on.issue(next, run_.waits(), marks ? job_end::marked : job_end::unmarked);
    if (marks) marked_at[next.index] = next.work.end();
    for (std::size_t output = 0; output < next.results.chunks.size(); ++output) {
      next.results.chunks[output].bytes = locate(next, plan.outputs[output].where).size();
    }
    run_.count(next);
  }
  for (std::uint64_t job = jobs - std::min<std::uint64_t>(jobs, plan.slots); job < jobs; ++job) {
    slot& last = on.slots()[job % plan.slots];
    if (waits) await(last, last.work.end(), job + 1 == jobs);
    last.status.release();
  }
}

/// Nobody waits for an enqueued run, so its stages' faults are found by the next one.
void batch_run::require_no_earlier_fault() {
  for (slot& each : run_.first_executor().slots()) {
    run_.first_executor().collect_fault(each);
    if (each.results.fault)
      throw failure{each.results.fault->where + " of an earlier run", each.results.fault->position,
                    each.results.fault->cause};
  }
}

void batch_run::enqueue(stream_id stream) {
  executor& on = run_.first_executor();
  backend& device = on.device();
  run_.stop().guard([&] {
    require_no_earlier_fault();
    const auto border = new_event(device, event_use::order);
    const auto for_each_stream = [&](auto body) {
      for (unsigned index = 0; index < run_.plan().streams; ++index) body(on.slots()[index].queues.streams.front());
    };
    device.record(border, stream);
    for_each_stream([&](stream_id own) { device.wait(own, border); });
    issue_all(false);
    for_each_stream([&](stream_id own) {
      device.record(border, own);
      device.wait(stream, border);
    });
  });
  if (run_.stop().requested()) run_.stop().raise(lane_.delivered());
}

}  // namespace sluice::detail
