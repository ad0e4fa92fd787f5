#include "runtime/run/chunk_driver.hpp"

#include <boost/circular_buffer.hpp>

namespace sluice::detail {
namespace {

/// Its slots pass through three queues in order, so it looks only at their heads.
class chunk_driver {
 public:
  chunk_driver(run_context& run, const chunk_ends& ends)
      : run_(run),
        ends_(ends),
        depth_(run.plan().driver_depth()),
        loading_(depth_),
        running_(depth_),
        fetching_(depth_) {}

  void run() {
    while (!no_more_ || held() != 0) {
      if (advance(false, held() == 0)) continue;
      // With nothing left to start, a late wake-up is not hidden behind other work.
      const wait_policy how{run_.waits().stop, run_.waits().spin, no_more_ && run_.plan().drivers == 1};
      poll_until([this](bool thorough) { return advance(thorough, false); }, how);
    }
  }

 private:
  [[nodiscard]] std::size_t held() const { return loading_.size() + running_.size() + fetching_.size(); }

  /// Returns whether anything moved. Feeding the device comes first, since a sink may take long.
  bool advance(bool thorough, bool wait) {
    const bool took = take(wait);
    const bool issued = issue(thorough);
    const bool collected = collect(thorough);
    return finish(thorough) || took || issued || collected;
  }

  bool take(bool wait) {
    if (no_more_ || held() == depth_) return false;
    const next_slot next = ends_.next(wait);
    no_more_ = next.no_more;
    if (next.filled != nullptr) loading_.push_back(next.filled);
    return no_more_ || next.filled != nullptr;
  }

  [[nodiscard]] bool shares_summary(const slot& next) const {
    return run_.plan().lane_holds_summaries && next.work.gives == summaries::of_lane;
  }

  bool issue(bool thorough) {
    if (loading_.empty()) return false;
    slot& next = *loading_.front();
    if (next.status.now() != slot_status::phase::on_device) {  // Its sender may have issued it.
      if (!next.owner->is_settled(next, thorough)) return false;
      if (shares_summary(next) && !next.work.lane->is_summary_turn_of(next.work)) return false;
      run_.stop().throw_if_requested();
      next.owner->issue(next, run_.waits());
    }
    loading_.pop_front();
    running_.push_back(&next);
    return true;
  }

  bool collect(bool thorough) {
    if (running_.empty() || !running_.front()->owner->has_ended(*running_.front(), thorough)) return false;
    slot& ended = *running_.front();
    run_.stop().throw_if_requested();
    ended.owner->collect(ended);
    run_.slots().unload(ended);
    ends_.unload(ended);
    running_.pop_front();
    fetching_.push_back(&ended);
    return true;
  }

  bool finish(bool thorough) {
    if (fetching_.empty() || !fetching_.front()->owner->is_settled(*fetching_.front(), thorough)) return false;
    slot& fetched = *fetching_.front();
    run_.stop().throw_if_requested();
    if (shares_summary(fetched)) fetched.work.lane->pass_summary_turn();
    fetching_.pop_front();
    ends_.finish(fetched);
    return true;
  }

  run_context& run_;
  const chunk_ends& ends_;
  std::size_t depth_;
  bool no_more_ = false;
  boost::circular_buffer<slot*> loading_;
  boost::circular_buffer<slot*> running_;
  boost::circular_buffer<slot*> fetching_;
};

}  // namespace

void drive_chunks(run_context& run, const chunk_ends& ends) { chunk_driver(run, ends).run(); }

void fetch_results(run_context& run, slot& issued) {
  executor& on = *issued.owner;
  on.await(issued, run.waits());
  run.stop().throw_if_requested();
  on.collect(issued);
  if (issued.results.fault) throw failure(*issued.results.fault);
  on.spill(issued, run.stop());
  poll_until([&](bool thorough) { return on.is_settled(issued, thorough); }, run.waits());
  run.stop().throw_if_requested();
}

}  // namespace sluice::detail
