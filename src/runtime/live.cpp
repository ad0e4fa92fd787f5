// A run over input that arrives with time: the gatherer at one end of a conveyor, a callback or a queue at the other.
#include <algorithm>
#include <deque>

#include "runtime/aligner.hpp"
#include "runtime/gatherer.hpp"
#include "runtime/intake.hpp"
#include "sluice/runtime/live_handle.hpp"

namespace sluice::detail {

class live_run {
 public:
  live_run(const std::shared_ptr<definition>& of, chunk_callback on_result, const schedule& how)
      : on_result_(std::move(on_result)),
        belt(of, of->site_for(how.device), request_for(usage::live, of->graph(), how), how,
             [this](slot& ready) { deliver(ready); }),
        input(belt, how),
        separate(of->graph(), how.memory, [this](std::span<const any_input> pieces) {
          input.push(pieces, items_of_pieces(*belt.plan().source, pieces));
        }) {}

  /// Runs one of the user's calls, and turns a stop into the exception that explains it.
  template <class Body>
  auto for_user(Body body) {
    try {
      return body();
    } catch (failure& what) {
      belt.halt().fail(std::move(what));
    } catch (const halted&) {
      belt.halt().cancel();
    }
    belt.raise();
  }

  void finish() {
    if (belt.is_delivering_thread())
      throw usage_error("a run's own callback cannot wait for it to finish; cancel it instead");
    if (belt.halt().requested()) throw halted{};
    separate.require_level();
    input.end();
    belt.wait_for_deliveries();
    belt.meter().close();
    const std::lock_guard lock(queue_mutex_);
    finished_ = true;
    queue_changed_.notify_all();
  }

  /// Called before the parts are taken down, so that the rig is kept only if all its slots are free.
  void stop() {
    const std::lock_guard lock(queue_mutex_);
    if (!finished_ || !queue_.empty()) return belt.halt().cancel();
    if (held_ != nullptr) belt.release(*std::exchange(held_, nullptr));
  }

  std::span<const any_chunk> next(bool wait) {
    if (on_result_) throw usage_error("this run gives its results to a callback; start it without one to pull them");
    std::unique_lock lock(queue_mutex_);
    if (held_ != nullptr) belt.release(*std::exchange(held_, nullptr));
    if (wait) queue_changed_.wait(lock, belt.waits().stop, [this] { return finished_ || !queue_.empty(); });
    if (queue_.empty() && belt.halt().requested()) throw halted{};
    if (queue_.empty()) return {};
    held_ = queue_.front();
    queue_.pop_front();
    return held_->results;
  }

  bool finished() {
    const std::lock_guard lock(queue_mutex_);
    return finished_ && queue_.empty();
  }

 private:
  void deliver(slot& ready) {
    std::size_t bytes = 0;
    for (const any_chunk& each : ready.results) bytes += each.bytes;
    if (bytes != 0 && !on_result_) {
      const std::lock_guard lock(queue_mutex_);
      // `next` may have reported the stop already, and what nobody will pull must not count as delivered.
      if (belt.halt().requested()) throw halted{};
      queue_.push_back(&ready);
      return queue_changed_.notify_all();
    }
    if (bytes != 0) {
      const host_timer timer(ready, part::kind::sink, bytes);
      blaming([] { return "the result callback"; }, ready.work.position, [&] { on_result_(ready.results); });
    }
    belt.release(ready);
  }

  chunk_callback on_result_;
  std::mutex queue_mutex_;  // Guards the next four.
  std::condition_variable_any queue_changed_;
  std::deque<slot*> queue_;
  slot* held_ = nullptr;
  bool finished_ = false;

 public:  // After the members that their threads use.
  conveyor belt;
  gatherer input;
  aligner separate;
};

live_handle::live_handle(const any_pipeline& of, chunk_callback on_result, const schedule& how)
    : run_(std::make_shared<live_run>(definition_of(of), std::move(on_result), how)) {}

live_handle::~live_handle() {
  if (!run_) return;
  run_->stop();
  if (run_->belt.tenancy().timed_out()) abandon(std::move(run_));
}

std::size_t live_handle::push(std::span<const any_input> pieces) {
  const std::size_t items = items_of_pieces(*run_->belt.plan().source, pieces);
  return run_->for_user([&] { return run_->input.push(pieces, items); });
}

void live_handle::push_one(std::size_t input, const any_input& piece) {
  whole_items(piece.bytes, run_->belt.plan().source->input(input), "input");
  if (piece.endpoint != nullptr || piece.lies_on) throw usage_error("push takes host memory; use run for others");
  run_->for_user([&] {
    if (run_->belt.halt().requested()) throw halted{};
    run_->separate.add(input, {piece.data, piece.bytes}, run_->belt.waits());
  });
}

void live_handle::acquire(std::span<std::span<std::byte>> room) {
  run_->for_user([&] { run_->input.lend(room); });
}

void live_handle::commit(std::size_t items) {
  run_->for_user([&] { run_->input.commit(items); });
}

void live_handle::skip(std::uint64_t items) {
  run_->for_user([&] { run_->input.skip(items); });
}

void live_handle::flush() {
  run_->for_user([&] { run_->input.flush(false); });
}

void live_handle::snapshot() {
  run_->for_user([&] { run_->input.flush(true); });
}

std::uint64_t live_handle::set(const constant& which, std::span<const std::byte> value) {
  return run_->for_user([&] { return run_->input.set(which, value); });
}

std::span<const any_chunk> live_handle::next(bool wait) {
  return run_->for_user([&] { return run_->next(wait); });
}

bool live_handle::finished() const { return run_->finished(); }

report live_handle::finish() {
  run_->for_user([&] {
    try {
      run_->finish();
    } catch (const halted&) {
      run_->belt.tenancy().wait_for_crew();  // So that no callback runs after this, and the error's count is final.
      throw;
    }
  });
  return report();
}

void live_handle::cancel() noexcept { run_->belt.halt().cancel(); }

report live_handle::report() const { return run_->belt.read_report(); }

std::string live_handle::status() const { return run_->belt.tenancy().status(); }

}  // namespace sluice::detail
