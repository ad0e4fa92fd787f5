#include "runtime/live/live_run.hpp"

#include <algorithm>

#include "runtime/checkpoint.hpp"
#include "runtime/exec/delivered_results.hpp"

namespace sluice::detail {
namespace {

request live_request(pipeline_state& of, std::optional<cuda_stream> results_stream, const schedule& how) {
  request asked = request_for(front_end::start, of.graph(), how);
  if (!results_stream) return asked;
  const auto devices = of.open_devices(how.device);
  if (devices->members.size() > 1) throw usage_error("results can stay on one device, and not on several");
  devices->first().borrow_stream(*results_stream);
  std::ranges::fill(asked.outputs, location::left_on_device);
  return asked;
}

/// The results of a job with gaps, call after call. The slot is left with the sizes of what they hold together.
std::vector<any_chunk> calls_around_gaps(const graph& source, slot& ready) {
  std::vector<any_chunk>& whole = ready.results.chunks;
  delivered_results kept(source);
  for (std::size_t output = 0; output < whole.size(); ++output) {
    kept.add(output, whole[output], ready.work.gaps.get());
    whole[output].bytes = kept.items(output) * source.output(output).item_bytes();
  }
  std::vector<any_chunk> calls(kept.calls() * whole.size());
  for (std::size_t at = 0; at < calls.size(); ++at) {
    calls[at] = kept.in_call(at / whole.size(), at % whole.size(), whole[at % whole.size()].data);
  }
  return calls;
}

}  // namespace

std::shared_ptr<live_run> live_run::start(const std::shared_ptr<pipeline_state>& of, result_callback on_result,
                                          std::optional<cuda_stream> results_stream, const schedule& how) {
  std::optional<lane_snapshot> resumed;
  if (how.resume) resumed = snapshot_for(*of, *of->open_devices(how.device), *how.resume);
  auto started = make_run<live_run>(of, std::move(on_result), results_stream, how);
  live_run& live = *started;
  live.for_user([&] {
    if (resumed) restore_lane(live.run_, live.lane_, *resumed);
    live.run_.watch();
    live.run_.start_workers(live.run_.plan().drivers, [&live](unsigned) { live.drive(); });
  });
  return started;
}

live_run::live_run(const std::shared_ptr<pipeline_state>& of, result_callback on_result,
                   std::optional<cuda_stream> results_stream, const schedule& how)
    : on_result_(std::move(on_result)),
      results_stream_(results_stream),
      run_(of, of->open_devices(how.device), live_request(*of, results_stream, how), how),
      lane_(run_.add_lane(&run_.first_executor().lanes().front())),
      order_(run_, lane_, [this](slot& ready) { deliver(ready); }),
      ring_(run_),
      results_(run_),
      builder_(run_, lane_, order_, ring_, how),
      zipper_(run_, builder_, how.memory) {}

void live_run::drive() {
  zero_jobs zeros;
  drive_chunks(run_, {.next = [&](bool wait) { return pop_slot(zeros, wait); },
                      .unload = [this](slot& ended) { ended.owner->spill(ended, run_.stop()); },
                      .finish = [this](slot& finished) { order_.deposit(finished); }});
}

/// `zeros` holds what is left of this driver's last ticket.
next_slot live_run::pop_slot(zero_jobs& zeros, bool wait) {
  if (zeros.left == 0) {
    ready_ring::ticket popped = ring_.pop(wait);
    if (popped.zeros.left == 0) return popped.next;
    zeros = std::move(popped.zeros);
  }
  slot* const spare = acquire_spare(zeros.next.sequence, wait);
  if (spare == nullptr) return {};
  spare->work = zeros.take();
  builder_.fill_with_zeros(*spare);
  return {spare};
}

/// Jobs take the spare slot in their order, since each waits until all before it have been delivered.
slot* live_run::acquire_spare(std::uint64_t sequence, bool wait) {
  if (!wait) return order_.delivered_jobs() == sequence ? run_.slots().try_acquire_spare() : nullptr;
  order_.wait_for_jobs(sequence);
  slot* spare = nullptr;
  poll_until([&](bool) { return (spare = run_.slots().try_acquire_spare()) != nullptr; }, run_.waits());
  return spare;
}

void live_run::deliver(slot& ready) {
  const auto around_gaps = ready.work.gaps ? calls_around_gaps(run_.graph(), ready) : std::vector<any_chunk>();
  const std::span<const any_chunk> calls = ready.work.gaps ? around_gaps : ready.results.chunks;
  std::size_t bytes = 0;
  for (const any_chunk& each : calls) bytes += each.bytes;
  if (bytes != 0 && !on_result_) return results_.add(ready, calls);
  if (bytes != 0) {
    const auto lend = [&](void*) {
      run_.stop().guard([&] { ready.owner->hold_for(ready, ready.owner->device().borrow_stream(*results_stream_)); });
    };
    const std::unique_ptr<void, decltype(lend)> on_leaving(results_stream_ ? this : nullptr, lend);
    const host_timer timer(ready, part::kind::sink, bytes);
    const std::size_t outputs = ready.results.chunks.size();
    for (std::size_t first = 0; first < calls.size(); first += outputs) {
      if (first != 0) run_.stop().throw_if_requested();
      blaming([] { return "the result callback"; }, ready.work.position,
              [&] { on_result_(calls.subspan(first, outputs)); });
    }
  }
  run_.count(ready);
  run_.slots().release(ready);
}

chunk_builder& live_run::level_builder() {
  zipper_.require_level();
  return builder_;
}

std::span<const any_chunk> live_run::next(bool wait) {
  if (on_result_) throw usage_error("this run gives its results to a callback; start it without one to pull them");
  return results_.next(wait);
}

void live_run::finish() {
  if (order_.is_delivering_thread())
    throw usage_error("a run's own callback cannot wait for it to finish; cancel it instead");
  try {
    run_.stop().throw_if_requested();
    zipper_.while_level([this] { builder_.end(); });
    order_.wait_for_jobs(lane_.claimed_jobs());
  } catch (const stopped&) {
    run_.wait_for_workers();  // So that no callback runs after this, and the error's count is final.
    throw;
  }
  run_.close();
  results_.end();
}

std::vector<std::byte> live_run::suspend() {
  std::vector<std::byte> saved;
  zipper_.while_level([&] { saved = builder_.checkpoint(/*ends=*/true); });
  run_.close();
  results_.end();
  return saved;
}

void live_run::close() noexcept {
  results_.is_drained() ? results_.release_pulled() : run_.stop().cancel();
  ring_.close();
}

}  // namespace sluice::detail
