#pragma once

#include "runtime/exec/executor.hpp"

namespace sluice::detail {

/// Walks a plan's steps for one job, and queues them on the device.
class issuer {
 public:
  issuer(executor& on, slot& next, const wait_policy& how, job_end end)
      : executor_(on),
        plan_(on.plan_),
        device_(on.device()),
        slot_(next),
        queues_(next.queues),
        job_(next.work),
        how_(how),
        unmarked_(end == job_end::marked) {}

  void run();

 private:
  void count_items();
  void lend_lane();
  void write_pinned(int buffer, std::size_t offset, const void* from, std::size_t bytes);
  void write_descriptors();
  template <class Body>
  void as_part_of(const step& next, Body body, bool waits_for_turn = false);
  void take(const step& next);
  void queue(const step& next, std::span<const stream_id> streams, bool timed);
  void perform_in_turn(const step& next, const operation& what, stream_id stream, bool timed);
  [[nodiscard]] bool has_work(const operation& what) const;
  void perform_timed(const step& next, const operation& what, stream_id stream);
  void perform(int index, stream_id stream);
  end_flag flag_for(int index, stream_id stream);
  void copy(const operation& what, stream_id stream);
  void describe_call(const operation& what);

  // In graph_replay.cpp.
  void run_graph(const operation& what, replay& kept, stream_id stream);
  void sign(const operation& what);
  void capture(const operation& what, replay& kept);

  executor& executor_;
  const execution_plan& plan_;
  backend& device_;
  slot& slot_;
  slot_queues& queues_;
  const job& job_;
  const wait_policy& how_;
  bool unmarked_;  // The job's end is still to be recorded.
  bool stale_ = false;
};

}  // namespace sluice::detail
