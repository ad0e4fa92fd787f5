#include <cstring>

#include "runtime/run/chunk_driver.hpp"
#include "runtime/run/ready_ring.hpp"
#include "runtime/service/transport.hpp"

namespace sluice::detail {
namespace {

// A longer message goes alone, so that nobody waits while it is copied.
constexpr std::size_t largest_shared_bytes = std::size_t{16} << 10U;

/// Where issuing a job waits for its kernels, sharing a launch would make one producer wait for another.
bool can_share_launches(const run_context& run) {
  const execution_plan& plan = run.plan();
  return run.graph().batchable() && !run.devices().about().is_host() && !plan.asked.timed() && plan.faulting.empty() &&
         std::ranges::all_of(plan.steps, [](const step& each) { return each.host_waits.empty(); });
}

/// A sender drives its own message, since a hand-off would cost as much as a small one. Under a timeout the sender must
/// stay free to return, so drivers take the messages from the ready ring.
class launching final : public transport {
 public:
  explicit launching(run_context& run)
      : run_(run),
        plan_(run.plan()),
        executor_(run.first_executor()),
        parameters_(run.pipeline().parameters()),
        input_bytes_(run.graph().input_item_bytes()),
        shares_(can_share_launches(run)),
        loads_(plan_.slots) {
    if (plan_.asked.timing == timing::watchdog) ring_.emplace(run);
  }

  void start() override {
    if (!ring_) return;
    run_.watch();
    run_.start_workers(plan_.drivers, [this](unsigned) { drive(); });
  }

  void close() noexcept override {
    if (ring_) ring_->close();
  }

  std::optional<parcel> send(const outgoing& message) override {
    if (shares_ && !message.callers && message.work.count * input_bytes_ <= largest_shared_bytes &&
        message.work.parameters == parameters_) {
      return send_shared(message);
    }
    slot* const taken = open(state::alone);
    if (taken == nullptr) return std::nullopt;
    const parcel sent = add(*taken, message);
    taken->work = message.work;
    for (std::size_t output = 0; output < message.outputs.size(); ++output) {
      if (message.outputs[output] != nullptr)
        taken->buffers.borrow_output(plan_.outputs[output], message.outputs[output]);
    }
    if (message.callers) {
      executor_.issue_on(*message.callers, *taken, run_.waits());
    } else if (!ring_) {
      executor_.issue(*taken, run_.waits());
    }
    if (ring_) ring_->push(*taken);
    return sent;
  }

  bool has_arrived(const parcel& sent, bool thorough) override {
    if (ring_) return slot_of(sent).status.now() == slot_status::phase::finished;
    launch_if_waiting(slot_of(sent));
    return executor_.has_ended(slot_of(sent), thorough);
  }

  void await(const parcel& sent) override {
    slot& in = slot_of(sent);
    if (ring_) return finished_.wait([&] { return in.status.now() == slot_status::phase::finished; }, run_.waits());
    if (loads_[sent.place].now == state::alone) return fetch_results(run_, in);
    launch_if_waiting(in);
    executor_.await(in, run_.waits());
    run_.stop().throw_if_requested();
  }

  any_chunk result(const parcel& arrived, std::size_t output) override {
    slot& in = slot_of(arrived);
    if (loads_[arrived.place].now == state::alone) return in.results.chunks[output];
    const std::size_t item_bytes = run_.graph().output(output).item_bytes();
    const any_chunk own{in.buffers.addresses[plan_.outputs[output].where.buffer].data + arrived.offset * item_bytes,
                        arrived.items.count * item_bytes, arrived.items.position};
    executor_.device().host_access({own.data, own.bytes}, "the host");
    return own;
  }

  void release(const parcel& arrived) override {
    if (--loads_[arrived.place].parcels != 0) return;
    if (plan_.asked.timed()) run_.stats().add(slot_of(arrived));
    run_.slots().release(slot_of(arrived));
  }

 private:
  enum class state : std::uint8_t { alone, gathering, launched };

  /// What a slot carries.
  struct alignas(64) load {
    std::size_t items = 0;
    std::atomic<int> parcels = 0;
    std::atomic<state> now = state::alone;
  };

  slot& slot_of(const parcel& sent) { return executor_.slots()[sent.place]; }

  void drive() {
    const auto next = [this](bool wait) { return ring_->pop(wait).next; };
    const auto finish = [this](slot& finished) {
      if (finished.results.fault) throw failure(*finished.results.fault);
      finished.status.finish();
      finished_.wake();
    };
    drive_chunks(run_, {next, [this](slot& ended) { executor_.spill(ended, run_.stop()); }, finish});
  }

  slot* open(state as) {
    slot* const taken = run_.slots().try_acquire();
    if (taken == nullptr) return nullptr;
    loads_[taken->index].items = 0;
    loads_[taken->index].now.store(as, std::memory_order_relaxed);
    return taken;
  }

  parcel add(slot& to, const outgoing& message) {
    load& carried = loads_[to.index];
    const std::size_t count = message.work.count;
    for (std::size_t input = 0; input < message.inputs.size() && count != 0; ++input) {
      const address from = message.inputs[input];
      if (!from.on_host) {
        to.buffers.borrow_input(plan_.inputs[input], from.data, false);
        continue;
      }
      const auto area =
          executor_.input_area(to, input, carried.items + count).last(count * run_.graph().input(input).item_bytes());
      from.data != nullptr ? std::memcpy(area.data(), from.data, area.size())
                           : std::memset(area.data(), 0, area.size());
    }
    ++carried.parcels;
    return {to.index, std::exchange(carried.items, carried.items + count), {message.work.position, count}};
  }

  /// The message joins the open slot. Whoever next gets to launch takes that slot, with all that is in it by then.
  /// A message that nobody waits for stays there while the device is busy, until one comes or somebody looks for it.
  std::optional<parcel> send_shared(const outgoing& message) {
    std::unique_lock filling(open_mutex_);
    slot* const full =
        open_ != nullptr && loads_[open_->index].items + message.work.count > plan_.chunk ? open_ : nullptr;
    if (full != nullptr) {
      ++loads_[full->index].parcels;  // So that it is not used again meanwhile.
      filling.unlock();
      launch_if_waiting(*full);
      release({full->index});
      return send_shared(message);
    }
    if (open_ == nullptr) open_ = open(state::gathering);
    if (open_ == nullptr) return std::nullopt;
    slot& joined = *open_;
    const parcel sent = add(joined, message);
    filling.unlock();
    if (!message.may_wait_for_company || !is_device_busy()) launch_if_waiting(joined);
    return sent;
  }

  /// The slot may have been used again since, which makes the answer wrong but no less harmless.
  bool is_device_busy() {
    const slot* const latest = latest_.load(std::memory_order_acquire);
    return latest != nullptr && !executor_.device().seen_done(latest->queues.own_end);
  }

  /// Returns once a shared slot has been launched, by this thread or another.
  void launch_if_waiting(slot& joined) {
    load& carried = loads_[joined.index];
    const auto is_waiting = [&] { return carried.now.load(std::memory_order_acquire) == state::gathering; };
    const auto try_launch = [&](bool) {
      if (!is_waiting()) return true;
      const std::unique_lock launching_now(launch_mutex_, std::try_to_lock);
      if (!launching_now || !is_waiting()) return !is_waiting();
      if (const std::lock_guard closing(open_mutex_); open_ == &joined) open_ = nullptr;
      joined.work = {.count = carried.items, .parameters = parameters_};
      executor_.issue(joined, run_.waits());
      latest_.store(&joined, std::memory_order_release);
      carried.now.store(state::launched, std::memory_order_release);
      return true;
    };
    poll_until(try_launch, run_.waits());
  }

  run_context& run_;
  const execution_plan& plan_;
  executor& executor_;
  std::shared_ptr<const parameter_values> parameters_;
  std::size_t input_bytes_;
  bool shares_;
  std::vector<load> loads_;
  std::optional<ready_ring> ring_;
  gate finished_;

  alignas(64) brief_mutex open_mutex_;  // Guards the open slot and its load.
  slot* open_ = nullptr;
  alignas(64) brief_mutex launch_mutex_;
  std::atomic<const slot*> latest_ = nullptr;
};

}  // namespace

std::unique_ptr<transport> launch_transport(run_context& run) { return std::make_unique<launching>(run); }

}  // namespace sluice::detail
