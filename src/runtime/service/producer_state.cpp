#include "runtime/service/producer_state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/checkpoint.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_flights = 4096;

}  // namespace

producer_state::producer_state(std::shared_ptr<service_run> of)
    : service_(std::move(of)),
      run_(service_->context()),
      transport_(service_->transport()),
      lane_memory_(service_->lend_lane_memory()),
      lane_(run_.add_lane(lane_memory_.get())),
      flights_(run_, lane_),
      flights_in_place_(run_.plan().slots),
      callbacks_(run_.stop(), [this](const message& next) { collect_message(next); }) {
  lane_.set_parameters(service_->parameters());
  lane_.set_first_parameters(service_->parameters());
  first_place_ = service_->enrol(*this);
}

producer_state::~producer_state() {
  close();
  service_->dismiss(*this);
  run_.remove_lane(lane_);
}

/// Returns false if the service has stopped. Nobody writes to this producer's outputs after that.
template <class Body>
bool producer_state::guarded(Body body) noexcept {
  if (run_.stop().guard(body)) return true;
  flights_.wait_until([this] { return flights_.is_idle() || flights_.is_delivering_thread(); }, {});
  return false;
}

template <class Body>
void producer_state::for_user(Body body) {
  run_.require_own_process();
  if (!guarded(body)) run_.stop().raise(lane_.delivered());
}

std::shared_ptr<producer_state> producer_state::connect(std::shared_ptr<service_run> to) {
  to->context().require_own_process();
  return {new producer_state(std::move(to)), [](producer_state* last) {
            if (last->run_.is_inherited()) return;
            if (!last->callbacks_.is_own_thread()) return delete last;
            try {
              start_detached("sluice cleanup", [last] { delete last; });
            } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without a thread, its memory is lost.
            }
          }};
}

void producer_state::close() noexcept {
  if (run_.is_inherited() || callbacks_.is_own_thread()) return;
  guarded([this] { drain(); });
  callbacks_.close();
}

void producer_state::resume(std::span<const std::byte> checkpoint) {
  const lane_snapshot saved = snapshot_for(run_.pipeline(), run_.devices(), checkpoint);
  for_user([&] { restore_lane(run_, lane_, saved); });
}

std::vector<std::byte> producer_state::checkpoint() {
  if (ended_) throw usage_error("this producer has finished, so it has nothing to go on from");
  require_checkpoints(run_.graph(), run_.devices());
  wait_for_all();
  std::vector<std::byte> bytes;
  for_user([&] { bytes = save_lane(run_, lane_); });
  return bytes;
}

void producer_state::send(const std::shared_ptr<message>& sent, std::span<const any_input> inputs) {
  if (ended_) throw usage_error("this producer has finished; connect another");
  if (sent->ends_stream) callbacks_.require_other_thread();
  const std::uint64_t position = lane_.position() + lane_.gap();
  check_message(run_, *sent, inputs, position, inputs_);
  if (sent->stream) run_.devices().first().borrow_stream(*sent->stream);
  callbacks_.rethrow_failure();
  sent->born = host_seconds();
  sent->outcome.position = position;
  sent->outcome.outputs.resize(output_count());

  // The first chunks' results arrive while later ones are still being read.
  std::vector<std::vector<std::byte>> copies;
  if ((sent->items > run_.plan().chunk || lane_.gap() != 0) && overwrites_input(*sent, inputs)) {
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      if (!inputs_[input].on_host) continue;
      inputs_[input].data = copies.emplace_back(inputs[input].data, inputs[input].data + inputs[input].bytes).data();
    }
  }
  const bool may_refuse = service_->policy() != overload::block && !sent->ends_stream;
  bool taken = false;
  for_user([&] {
    run_.stop().throw_if_requested();
    taken = (!sent->on_result || callbacks_.make_room(!may_refuse)) && send_chunks(sent, may_refuse);
  });
  if (!taken) return refuse(*sent);
  if (sent->on_result) callbacks_.add(sent);
  ended_ = sent->ends_stream;
  if (ended_) run_.note_end(lane_);
  // What the caller queues next on the CPU runs at once.
  if (sent->stream && run_.devices().about().is_host()) settle(*sent);
}

/// Only a message's first job can be refused. Once any zeros have left it cannot, since it gets their records.
bool producer_state::send_chunks(const std::shared_ptr<message>& sent, bool may_refuse) {
  const graph& source = run_.graph();
  if (lane_.gap() != 0) {
    if (may_refuse) collect_arrivals();
    if (may_refuse && !has_room(lane_.claimed_jobs())) return false;
    const std::vector<address> no_inputs(inputs_.size(), {nullptr, true});
    for (zero_jobs zeros = lane_.claim_gap(); zeros.left != 0; may_refuse = false) {
      send_chunk({.work = zeros.take(), .inputs = no_inputs, .hint = first_place_}, sent, false, false);
    }
  }
  outgoing chunk{.inputs = inputs_, .may_wait_for_company = !sent->is_awaited, .hint = first_place_};
  if (sent->stream) chunk.callers = run_.devices().first().borrow_stream(*sent->stream);
  std::uint64_t done = 0;
  do {
    const std::uint64_t count = std::min<std::uint64_t>(sent->items - done, run_.plan().chunk);
    chunk.work = lane_.peek(count, sent->ends_stream ? ending::stream : ending::nothing, sent->ends_stream, sent->born);
    device_outputs_.assign(sent->on_device.size(), nullptr);
    for (std::size_t output = 0; output < device_outputs_.size(); ++output) {
      if (sent->on_device[output] == 0) continue;
      const std::uint64_t before = source.output_items(output, lane_.position(), false) -
                                   source.output_items(output, sent->outcome.position, false);
      device_outputs_[output] = sent->outputs[output].data + before * source.output(output).item_bytes();
    }
    chunk.outputs = device_outputs_;
    if (!send_chunk(chunk, sent, done + count == sent->items, may_refuse && done == 0)) return false;
    lane_.take(chunk.work);
    for (std::size_t input = 0; input < inputs_.size() && count != 0; ++input) {
      inputs_[input].data += count * source.input(input).item_bytes();
    }
    done += count;
  } while (done < sent->items);
  return true;
}

/// No producer can take the whole ring.
bool producer_state::has_room(std::uint64_t sequence) const {
  return used_places_ < std::max(1U, run_.plan().slots / 4) && sequence - flights_.delivered_jobs() < most_flights;
}

/// Collects flights, or lets another thread do so.
template <class Done>
void producer_state::collect_until(const Done& is_done) {
  while (!is_done()) {
    run_.stop().throw_if_requested();
    if (flights_.deliver([&](flight& oldest) { return !is_done() && collect(oldest, true); })) continue;
    flights_.wait_until([&] { return is_done() || flights_.is_idle(); }, run_.waits());
  }
}

bool producer_state::send_chunk(const outgoing& chunk, const std::shared_ptr<message>& of, bool ends_message,
                                bool may_refuse) {
  std::optional<parcel> where;
  const auto try_send = [&] { return has_room(chunk.work.sequence) && (where = transport_.send(chunk)).has_value(); };
  const auto try_after_sweeping = [&](bool) {
    service_->sweep();
    return try_send();
  };
  while (!where && !try_send()) {
    if (may_refuse) {
      if (!try_after_sweeping(false)) return false;
    } else if (const std::uint64_t oldest = flights_.delivered_jobs(); oldest != chunk.work.sequence) {
      collect_until([&] { return flights_.delivered_jobs() > oldest; });
    } else {
      poll_until(try_after_sweeping, run_.waits());
    }
  }
  if (flights_in_place_[where->place]++ == 0) ++used_places_;
  flights_.add(chunk.work.sequence,
               {*where, of, ends_message, ends_message ? chunk.work.end() : 0, chunk.work.fills_gap, chunk.work.gaps});
  return true;
}

void producer_state::refuse(message& sent) {
  if (service_->policy() == overload::fail) {
    throw error(fmt::format("no room for the message at item {}, and the overload policy is to fail; it was not sent",
                            sent.outcome.position));
  }
  lane_.add_gap(sent.items);
  sent.outcome.dropped = true;
  sent.complete = true;
}

/// Those who only poll must hear of a failed device too.
bool producer_state::has_arrived(const parcel& sent) {
  constexpr double seconds_between_checks = 10e-3;
  if (transport_.has_arrived(sent, false)) return true;
  const double now = host_seconds();
  if (now - checked_at_ < seconds_between_checks) return false;
  checked_at_ = now;
  return transport_.has_arrived(sent, true);
}

/// Returns false if it has not arrived, and is not to be waited for.
bool producer_state::collect(flight& oldest, bool wait) {
  if (!wait && !has_arrived(oldest.where)) return false;
  transport_.await(oldest.where);
  const std::shared_ptr<message> of = std::move(oldest.of);  // Its callback must not be destroyed under a lock.
  if (--flights_in_place_[oldest.where.place] == 0) --used_places_;
  for (std::size_t output = 0; output < output_count(); ++output) {
    // An array has no positions, so it takes only the results that come with its message's own items.
    if (oldest.fills_gap && !of->on_result && run_.graph().output(output).yield == yield::fixed) continue;
    of->store(run_.graph(), output, transport_.result(oldest.where, output), oldest.gaps.get());
  }
  transport_.release(oldest.where);
  if (!oldest.ends_message) return true;
  lane_.count({.count = of->items, .born = of->born}, [&](std::size_t output) {
    return of->delivered ? of->delivered->items(output) : of->outcome.outputs[output];
  });
  of->complete = true;
  return true;
}

void producer_state::collect_arrivals() {
  flights_.deliver([this](flight& oldest) { return collect(oldest, false); });
  run_.stop().throw_if_requested();
}

void producer_state::collect_message(const message& sent) {
  collect_until([&] { return sent.complete.load(); });
}

void producer_state::wait_for(message& sent) {
  for_user([&] { collect_message(sent); });
  if (sent.overflow) std::rethrow_exception(sent.overflow);
}

void producer_state::settle(message& sent) noexcept {
  if (!run_.is_inherited()) guarded([&] { collect_message(sent); });
}

bool producer_state::poll(message& sent) {
  if (!sent.complete) guarded([this] { collect_arrivals(); });
  return sent.complete || run_.stop().requested();
}

void producer_state::drain() {
  collect_until([this] { return flights_.is_empty(); });
  callbacks_.wait_until_empty();
}

void producer_state::wait_for_all() {
  run_.require_own_process();
  callbacks_.require_other_thread();
  if (!guarded([this] { drain(); })) {
    callbacks_.wait_for_running_callback();
    run_.stop().raise(lane_.delivered());
  }
  callbacks_.rethrow_failure();
}

}  // namespace sluice::detail
