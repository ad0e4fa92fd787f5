#include <cstring>

#include "runtime/carrier.hpp"

namespace sluice::detail {
namespace {

// A longer message goes alone, so that nobody waits while it is copied.
constexpr std::size_t largest_shared_bytes = std::size_t{16} << 10U;

class launching final : public carrier {
 public:
  launching(const std::shared_ptr<definition>& of, const std::shared_ptr<const site>& where, const schedule& how,
            run_control& control)
      : tenancy_(of, where, request_for(usage::service, of->graph(), how), how, control.halt),
        plan_(tenancy_.plan()),
        graph_(of->graph()),
        engine_(*tenancy_.rig().engines.front()),
        waits_(control.waits),
        parameters_(plan_.parameters.empty() ? nullptr : of->parameters()),
        loads_(plan_.slots) {
    for (std::size_t input = 0; input < graph_.inputs.size(); ++input) input_bytes_ += graph_.input(input).item_bytes();
    // Where issuing a job waits for its kernels, sharing a launch would make one producer wait for another.
    shares_ = graph_.batchable() && where->kind() != device_kind::cpu &&
              std::ranges::all_of(plan_.steps, [](const step& each) { return each.host_waits.empty(); });
  }

  [[nodiscard]] report describe() const override {
    report made = tenancy_.heading();
    tenancy_.complete(made);
    return made;
  }

  [[nodiscard]] bool timed_out() const override { return tenancy_.timed_out(); }

  /// A lane's memory is kept for the next producer, because freeing it would wait for the whole device.
  std::shared_ptr<lane> open_lane() override {
    if (plan_.turns == 0) return nullptr;
    const std::lock_guard lock(lanes_mutex_);
    if (free_lanes_.empty()) {
      free_lanes_.push_back(&engine_.add_lane());
    }
    lane_memory* const memory = free_lanes_.back();
    free_lanes_.pop_back();
    return {new lane(memory, plan_.turns), [this](lane* closed) {
              const std::lock_guard relock(lanes_mutex_);
              free_lanes_.push_back(closed->memory);
              delete closed;
            }};
  }

  std::optional<parcel> send(std::span<const std::byte* const> inputs, const job& work, unsigned) override {
    if (shares_ && work.count * input_bytes_ <= largest_shared_bytes) return send_shared(inputs, work);
    slot* const taken = engine_.try_acquire();
    if (taken == nullptr) return std::nullopt;
    loads_[taken->index].reset();
    const parcel made = add(*taken, inputs, work);
    launch(*taken, work);
    return made;
  }

  bool has_arrived(const parcel& sent, bool thorough) override { return engine_.has_ended(slot_of(sent), thorough); }
  void await(const parcel& sent) override { engine_.await(slot_of(sent), waits_); }

  any_chunk result(const parcel& arrived, std::size_t output) override {
    slot& in = slot_of(arrived);
    if (!shares_) {
      if (output == 0) engine_.collect(in);
      return in.results[output];
    }
    const std::size_t item_bytes = graph_.output(output).item_bytes();
    const any_chunk own{in.addresses[plan_.outputs[output].buffer] + arrived.offset * item_bytes,
                        arrived.items.count * item_bytes, arrived.items.position};
    engine_.device().host_access({own.data, own.bytes}, "the host");
    return own;
  }

  void release(const parcel& arrived) override {
    if (--loads_[arrived.place].parcels == 0) engine_.recycle(slot_of(arrived));
  }

 private:
  /// What a slot carries.
  struct alignas(64) load {
    std::size_t items = 0;
    std::atomic<int> parcels = 0;
    std::atomic<bool> launched = false;

    void reset() {
      items = 0;
      launched.store(false, std::memory_order_relaxed);
    }
  };

  slot& slot_of(const parcel& sent) { return engine_.slots()[sent.place]; }

  parcel add(slot& to, std::span<const std::byte* const> inputs, const job& work) {
    load& carried = loads_[to.index];
    for (std::size_t input = 0; input < inputs.size() && work.count != 0; ++input) {
      const std::size_t item_bytes = graph_.input(input).item_bytes();
      std::byte* const area = engine_.staging(to, input) + carried.items * item_bytes;
      const std::size_t bytes = work.count * item_bytes;
      engine_.device().host_access({area, bytes, true}, "the host");
      inputs[input] != nullptr ? std::memcpy(area, inputs[input], bytes) : std::memset(area, 0, bytes);
    }
    ++carried.parcels;
    return {to.index, std::exchange(carried.items, carried.items + work.count), {work.position, work.count}};
  }

  void launch(slot& full, const job& work) {
    full.work = work;
    full.work.parameters = parameters_;
    engine_.issue_marked(full, waits_);
    loads_[full.index].launched.store(true, std::memory_order_release);
  }

  /// The message joins the open slot. Whoever next gets to launch takes that slot, with all that is in it by then.
  std::optional<parcel> send_shared(std::span<const std::byte* const> inputs, const job& work) {
    std::unique_lock filling(open_mutex_);
    if (open_ == nullptr || loads_[open_->index].items + work.count > plan_.chunk) {
      open_ = engine_.try_acquire();  // The senders in a slot that was too full launch it themselves.
      if (open_ == nullptr) return std::nullopt;
      loads_[open_->index].reset();
    }
    slot& joined = *open_;
    const parcel made = add(joined, inputs, work);
    filling.unlock();

    load& carried = loads_[joined.index];
    poll_until(
        [&](bool) {
          if (carried.launched.load(std::memory_order_acquire)) return true;
          const std::unique_lock launching_now(launch_mutex_, std::try_to_lock);
          if (!launching_now) return false;
          if (carried.launched.load(std::memory_order_acquire)) return true;
          if (const std::lock_guard closing(open_mutex_); open_ == &joined) open_ = nullptr;
          launch(joined, {.count = carried.items});
          return true;
        },
        waits_);
    return made;
  }

  tenancy tenancy_;
  const plan& plan_;
  const graph& graph_;
  engine& engine_;
  const patience& waits_;
  std::shared_ptr<const parameter_values> parameters_;
  std::size_t input_bytes_ = 0;
  bool shares_ = false;
  std::vector<load> loads_;

  alignas(64) brief_mutex open_mutex_;  // Guards the open slot and its load.
  slot* open_ = nullptr;
  alignas(64) brief_mutex launch_mutex_;

  std::mutex lanes_mutex_;
  std::vector<lane_memory*> free_lanes_ = engine_.lanes();
};

}  // namespace

std::unique_ptr<carrier> launching_carrier(const std::shared_ptr<definition>& of,
                                           const std::shared_ptr<const site>& where, const schedule& how,
                                           run_control& control) {
  return std::make_unique<launching>(of, where, how, control);
}

}  // namespace sluice::detail
