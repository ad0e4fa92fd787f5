#include "runtime/client.hpp"

#include <algorithm>

#include "runtime/outlet.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_pending_callbacks = 64;

}  // namespace

client::client(std::shared_ptr<service_run> of)
    : service_(std::move(of)),
      graph_(service_->defined_by->graph()),
      transport_(*service_->transport),
      lane_(transport_.open_lane()),
      most_flights_(std::max(1U, service_->heading.slots / 4)),  // No producer can take the whole ring.
      sources_(graph_.inputs.size()) {
  totals_.outputs.resize(graph_.outputs.size());
  service_->enrol(*this);
}

client::~client() {
  close();
  service_->dismiss(*this);
}

/// Returns false if the service has stopped. Nobody writes to this producer's outputs after that.
template <class Body>
bool client::guarded(Body body) noexcept {
  if (service_->control.halt.guard(body)) return true;
  if (transport_.timed_out() && !service_->abandoned.exchange(true)) abandon(service_);
  const std::lock_guard after_any_store(collect_mutex_);
  return false;
}

void client::close() noexcept {
  guarded([this] { drain(); });
  callback_thread_ = {};
}

client_totals client::totals() {
  const std::lock_guard lock(mutex_);
  return totals_;
}

template <class Body>
void client::for_user(Body body) {
  if (!guarded(body)) service_->control.halt.raise(totals().items);
}

void client::check_room(const message& sent, std::size_t items) const {
  if (ended_) throw usage_error("this producer has finished; connect another");
  if (service_->needs_whole_messages && items > service_->heading.chunk) {
    throw usage_error("a message of " + std::to_string(items) + " items cannot be split for a per_message stage; the" +
                      " schedule's chunk is " + std::to_string(service_->heading.chunk));
  }
  for (std::size_t output = 0; output < sent.outputs.size() && !sent.on_result; ++output) {
    const any_output& to = sent.outputs[output];
    const port& described = graph_.output(output);
    if (to.endpoint != nullptr || to.lies_on)
      throw usage_error("output '" + described.name + "' must be in host memory here");
    if (to.resize != nullptr || described.yield != yield::fixed) continue;
    const int clock = graph_.edges[graph_.outputs[output]].clock;
    const std::uint64_t start = position_ + gap_;
    const std::uint64_t needed =
        graph_.clocks.count(clock, start + items, false) - graph_.clocks.count(clock, start, false);
    if (to.bytes >= needed * described.item_bytes()) continue;
    throw usage_error("output '" + described.name + "' has room for " +
                      std::to_string(to.bytes / described.item_bytes()) + " items but gets " + std::to_string(needed));
  }
}

void client::send(const std::shared_ptr<message>& sent, std::span<const any_input> inputs) {
  const bool ends_lane = inputs.empty();
  const std::size_t items = ends_lane ? 0 : items_of_pieces(graph_, inputs);
  check_room(*sent, items);
  if (const std::lock_guard lock(mutex_); callback_failure_) std::rethrow_exception(callback_failure_);
  sent->items = items;
  sent->born = host_seconds();
  sent->outcome.position = position_ + gap_;
  sent->outcome.outputs.resize(graph_.outputs.size());
  const bool may_refuse = service_->policy != overload::block && !ends_lane;
  bool taken = false;
  for_user([&] {
    if (service_->control.halt.requested()) throw halted{};
    if (sent->on_result && !admit_callback(may_refuse)) return;
    if (gap_ != 0) {
      if (may_refuse) collect_arrivals();
      if (may_refuse && locked([this] { return flights_.size() >= most_flights_; })) return;
      send_gap();
    }
    // Only a message's first piece can be refused.
    std::size_t done = 0;
    do {
      const std::size_t count = std::min(items - done, service_->heading.chunk);
      for (std::size_t input = 0; input < inputs.size(); ++input) {
        sources_[input] = inputs[input].data + done * graph_.input(input).item_bytes();
      }
      if (!send_piece(sent, count, done + count == items, ends_lane, may_refuse && done == 0)) return;
      done += count;
    } while (done < items);
    taken = true;
  });
  ended_ = ends_lane;
  if (!taken) return refuse(*sent);
  if (!sent->on_result) return;
  if (!callback_thread_.joinable()) {
    callback_thread_ = std::jthread([this](const std::stop_token& dismissed) { run_callbacks(dismissed); });
  }
  locked([&] { callbacks_.push_back(sent); });
  callbacks_changed_.wake();
}

bool client::admit_callback(bool may_refuse) {
  const auto has_room = [this] { return pending_callbacks() < most_pending_callbacks; };
  if (may_refuse) return has_room();
  callbacks_changed_.wait(has_room, service_->control.waits);
  return true;
}

void client::refuse(message& sent) {
  if (service_->policy == overload::fail) {
    throw error("no room for the message at item " + std::to_string(sent.outcome.position) +
                ", and the overload policy is to fail; it was not sent");
  }
  (lane_ ? gap_ : position_) += sent.items;
  sent.outcome.dropped = true;
  sent.complete = true;
  const std::lock_guard lock(mutex_);
  totals_.dropped += sent.items;
}

void client::send_gap() {
  std::ranges::fill(sources_, nullptr);
  while (gap_ != 0) {
    const std::uint64_t count = std::min<std::uint64_t>(gap_, service_->heading.chunk);
    send_piece(nullptr, count, false, false, false);
    gap_ -= count;
  }
}

bool client::send_piece(const std::shared_ptr<message>& of, std::uint64_t count, bool ends_message, bool ends_lane,
                        bool may_refuse) {
  const job work{.lane = lane_.get(),
                 .sequence = sequence_,
                 .position = position_,
                 .count = count,
                 .first = sequence_ == 0,
                 .last = ends_lane,
                 .summarize = ends_lane,
                 .ends_input = ends_lane};
  std::optional<parcel> where;
  const auto try_send = [&] {
    if (const std::lock_guard lock(mutex_); flights_.size() >= most_flights_) return false;
    return (where = transport_.send(sources_, work, home)).has_value();
  };
  const auto try_after_sweeping = [&](bool) {
    service_->sweep();
    return try_send();
  };
  while (!try_send()) {
    if (may_refuse && !try_after_sweeping(false)) return false;
    if (may_refuse) break;
    if (const std::lock_guard lock(collect_mutex_); collect_oldest(true)) continue;
    poll_until(try_after_sweeping, service_->control.waits);
    break;
  }
  ++sequence_;
  position_ += count;
  const std::lock_guard lock(mutex_);
  flights_.push_back({*where, of, ends_message});
  return true;
}

/// Those who only poll must hear of a failed device too. The caller holds `collect_mutex_`.
bool client::has_arrived(const parcel& sent) {
  constexpr double seconds_between_checks = 10e-3;
  if (transport_.has_arrived(sent, false)) return true;
  const double now = host_seconds();
  if (now - checked_at_ < seconds_between_checks) return false;
  checked_at_ = now;
  return transport_.has_arrived(sent, true);
}

/// The caller holds `collect_mutex_`. Returns false if there was nothing to collect.
bool client::collect_oldest(bool wait) {
  const flight* oldest = nullptr;
  if (const std::lock_guard lock(mutex_); !flights_.empty()) oldest = &flights_.front();
  if (oldest == nullptr || (!wait && !has_arrived(oldest->where))) return false;
  if (service_->control.halt.requested()) throw halted{};
  transport_.await(oldest->where);
  if (oldest->of) store(*oldest->of, oldest->where);
  transport_.release(oldest->where);

  const std::lock_guard lock(mutex_);
  if (oldest->ends_message) {
    message& done = *oldest->of;
    totals_.items += done.items;
    ++totals_.messages;
    for (std::size_t output = 0; output < totals_.outputs.size(); ++output)
      totals_.outputs[output] += done.outcome.outputs[output];
    totals_.latencies.add(host_seconds() - done.born);
    done.complete = true;
  }
  flights_.pop_front();
  return true;
}

void client::store(message& into, const parcel& arrived) {
  for (std::size_t output = 0; output < graph_.outputs.size() && !into.overflow; ++output) {
    const any_chunk result = transport_.result(arrived, output);
    const port& described = graph_.output(output);
    std::uint64_t& written = into.outcome.outputs[output];
    if (into.on_result && written == 0) into.positions[output] = result.position;
    try {
      append_to(into.outputs[output], written * described.item_bytes(), result);
      written += result.bytes / described.item_bytes();
    } catch (const std::exception& full) {
      into.overflow = std::make_exception_ptr(error("output '" + described.name + "': " + full.what()));
    }
  }
}

void client::collect_arrivals() {
  const std::unique_lock lock(collect_mutex_, std::try_to_lock);
  while (lock && collect_oldest(false)) {
  }
}

void client::wait_for(message& sent) {
  for_user([&] { collect_until(sent); });
  if (sent.overflow) std::rethrow_exception(sent.overflow);
}

void client::settle(message& sent) noexcept {
  guarded([&] { collect_until(sent); });
}

void client::collect_until(const message& sent) {
  if (sent.complete) return;
  const std::lock_guard lock(collect_mutex_);
  while (!sent.complete) collect_oldest(true);
}

bool client::poll(message& sent) {
  if (!sent.complete) guarded([this] { collect_arrivals(); });
  return sent.complete || service_->control.halt.requested();
}

void client::drain() {
  for (const std::lock_guard lock(collect_mutex_); collect_oldest(true);) {
  }
  callbacks_changed_.wait([this] { return pending_callbacks() == 0; }, service_->control.waits);
}

void client::wait_for_all() {
  for_user([this] { drain(); });
  if (const std::lock_guard lock(mutex_); callback_failure_) std::rethrow_exception(callback_failure_);
}

void client::run_callbacks(const std::stop_token& dismissed) {
  const patience until_dismissed{dismissed, service_->control.waits.spin};
  std::vector<any_chunk> results(graph_.outputs.size());
  service_->control.halt.guard([&] {
    for (bool failed = false;;) {
      callbacks_changed_.wait([this] { return pending_callbacks() != 0; }, until_dismissed);
      const std::shared_ptr<message> next = locked([this] { return callbacks_.front(); });
      collect_until(*next);
      for (std::size_t output = 0; output < results.size(); ++output) {
        results[output] = {next->storage[output].data(), next->storage[output].size(), next->positions[output]};
      }
      try {
        if (next->overflow) std::rethrow_exception(next->overflow);
        if (!failed) next->on_result(results);
      } catch (...) {
        failed = true;
        locked([this] { callback_failure_ = std::current_exception(); });
      }
      locked([this] { callbacks_.pop_front(); });
      callbacks_changed_.wake();
    }
  });
}

}  // namespace sluice::detail
