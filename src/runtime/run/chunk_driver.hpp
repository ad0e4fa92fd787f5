#pragma once

#include "runtime/run/run_context.hpp"

namespace sluice::detail {

/// What a front end hands a driver when it asks for work.
struct next_slot {
  slot* filled = nullptr;  ///< It has its job, and its inputs are there or on their way. Null if there is none now.
  bool no_more = false;
};

/// A front end, as one driver thread sees it.
struct chunk_ends {
  /// It may block only if told to wait.
  std::function<next_slot(bool wait)> next;
  /// Starts to take the results of a job that has ended to where they belong.
  std::function<void(slot&)> unload;
  /// Takes over a slot whose results have arrived.
  std::function<void(slot&)> finish;
};

/// Takes slots through the device until there are no more: load, issue, collect, fetch. One thread keeps as many under
/// way as the plan says, and never waits for one while another could move. Throws `failure` or `stopped`.
void drive_chunks(run_context& run, const chunk_ends& ends);

/// Takes one slot from its job's end to its results on the host, for a caller that waits anyway.
void fetch_results(run_context& run, slot& issued);

}  // namespace sluice::detail
