// Setting an executor up and taking it down. issuer.cpp has a job's steps, and transfers.cpp what comes before and
// after.
#include "runtime/exec/executor.hpp"

#include <fmt/core.h>

#include <cstring>

namespace sluice::detail {
namespace {

/// A graph launch can lose its place in a stream on which another thread is queueing work, and that work would also
/// fall between an operation's two timing events.
bool takes_turns_on_streams(const execution_plan& plan, const backend& on) {
  return plan.slots > plan.streams && !on.about().is_host() && (plan.mode == mode::graph || plan.asked.timed());
}

bool has_set_up(const stage& what) { return bool(what.setup); }

}  // namespace

std::string title_of(const operation& each) {
  return each.vertex != none ? fmt::format("stage '{}'", each.name) : "the " + each.name;
}

executor::executor(const execution_plan& plan, open_device on, unsigned number)
    : plan_(plan),
      device_(std::move(on)),
      number_(number),
      device_memory_(device_, memory::device, plan_.slots * plan_.slot_device_bytes),
      pinned_memory_(device_, memory::pinned, plan_.slots * plan_.slot_pinned_bytes),
      shared_memory_(device_, memory::device, plan_.shared_bytes),
      stream_mutexes_(takes_turns_on_streams(plan_, device()) ? plan_.streams : 0) {
  fill_shared_memory();
  while (lanes_.size() < plan_.lanes()) add_lane();
  for (unsigned index = 0; index < plan_.streams * plan_.branches; ++index) {
    streams_.push_back(
        new_stream(device(), fmt::format("sluice {}.{}", index / plan_.branches, index % plan_.branches)));
  }
  while (plan_.mode == mode::graph && capture_streams_.size() < plan_.branches) {
    capture_streams_.push_back(new_stream(device(), "sluice capture"));
  }
  for (unsigned index = 0; index < plan_.slots; ++index) build_slot(slots_.emplace_back(), index);
  if (plan_.source->find(has_set_up) != nullptr) device().finish_set_up();
  if (plan_.stagers != 0) stager_ = std::make_unique<piece_stager>(plan_, device_, number_);
}

void executor::fill_shared_memory() {
  clear_and_wait(device(), shared_memory_.data(), plan_.shared_bytes);
  for (const preset& each : plan_.presets) {
    copy_and_wait(device(), shared_memory_.data() + plan_.buffers[each.buffer].offset, each.bytes->data(),
                  each.bytes->size(), direction::up);
  }
}

executor::~executor() {
  stager_.reset();
  drain();
  const auto release_resources = [this] {
    for (slot& each : slots_) each.queues.resources.clear();
  };
  try {
    if (plan_.source->find(has_set_up) != nullptr) device().with_device(release_resources);
  } catch (const error&) {
    release_resources();  // The device is lost, or the process is ending.
  }
  for (allocation* each : {&device_memory_, &pinned_memory_, &shared_memory_}) retired_->push_back(std::move(*each));
  for (lane_memory& each : lanes_) retired_->push_back(std::move(each.bytes));
}

void executor::drain() noexcept {
  for (slot& each : slots_) {
    try {
      if (!each.queues.callers_end.empty())
        poll_until([&](bool) { return device().done(each.queues.callers_end, true); }, {});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): work that has failed has ended.
    }
  }
  for (const auto& stream : streams_) device().drain(stream);
}

std::unique_lock<std::mutex> executor::hold_streams(const slot& of) {
  if (stream_mutexes_.empty()) return {};
  return std::unique_lock(stream_mutexes_[of.index % plan_.streams]);
}

lane_memory& executor::add_lane() {
  lane_memory added{allocation(device_, memory::device, plan_.lane_bytes)};
  while (std::ssize(added.events) < plan_.turns) added.events.push_back(new_event(device(), event_use::order));
  return lanes_.emplace_back(std::move(added));
}

void executor::build_slot(slot& built, unsigned index) {
  built.owner = this;
  built.index = index;
  slot_queues& queues = built.queues;
  queues.arguments.memory = retired_;
  queues.arguments.gpu = device().about().gpu;
  for (const buffer& each : plan_.buffers) {
    std::byte* base = nullptr;
    if (each.home == home::device) base = device_memory_.data() + index * plan_.slot_device_bytes;
    if (each.home == home::pinned) base = pinned_memory_.data() + index * plan_.slot_pinned_bytes;
    if (each.home == home::shared) base = shared_memory_.data();
    built.buffers.addresses.push_back({base != nullptr ? base + each.offset : nullptr, each.on_host});
  }
  built.buffers.own_addresses = built.buffers.addresses;
  for (const int faulting : plan_.faulting) {
    std::ranges::fill(locate(built, plan_.operations[faulting].fault_raised), std::byte{});
  }

  for (unsigned branch = 0; branch < plan_.branches; ++branch) {
    queues.streams.push_back(streams_[index % plan_.streams * plan_.branches + branch]);
  }
  while (std::ssize(queues.events) < plan_.events) queues.events.push_back(new_event(device(), event_use::order));
  queues.own_end = new_event(device(), event_use::completion);
  queues.end = queues.own_end;
  if (plan_.asked.front_end == front_end::start || plan_.asked.front_end == front_end::serve) {
    queues.callers_end = new_event(device(), event_use::order);
  }
  while (plan_.asked.timed() && queues.stamps.size() < 2 * plan_.operations.size()) {
    queues.stamps.push_back(new_event(device(), event_use::timing));
  }

  set_up_stages(built);
  if (plan_.independent) built.buffers.own_lane = &lanes_[index];
  if (!plan_.asked.compressed.empty()) built.buffers.packets.resize(plan_.inputs.size());
  built.tallies.resize(plan_.source->clocks.size());
  queues.replays.resize(plan_.mode == mode::graph ? plan_.operations.size() : 0);
  built.results.chunks.resize(plan_.outputs.size());
  built.results.spills.resize(plan_.outputs.size());
}

void executor::set_up_stages(slot& built) {
  const graph& source = *plan_.source;
  built.queues.resources.resize(source.vertices.size());
  for (const stage_form& each : plan_.forms) {
    if (each.code == nullptr || !each.code->begin_setup || !device().about().runs_cuda()) continue;
    device().with_device(each.code->begin_setup);
  }
  for (std::size_t at = 0; at < source.vertices.size(); ++at) {
    if (plan_.forms[at].code == nullptr || !plan_.forms[at].code->setup) continue;
    const stage& code = *plan_.forms[at].code;
    const std::size_t items = source.clocks.capacity(source.vertices[at].in_clock, plan_.job_capacity());
    const auto set_up = [&] { built.queues.resources[at] = code.setup(items, device().about().runs_cuda()); };
    blaming([&] { return "the set-up of " + source.vertices[at].title(); }, 0, [&] { device().with_device(set_up); });
  }
}

void executor::wait_for_pieces(const std::stop_token& give_up) const noexcept {
  constexpr std::chrono::microseconds usual_delay(20);
  poll_until([&](bool) { return !has_pieces() || give_up.stop_requested(); }, {.spin = usual_delay});
}

bool executor::has_only_copies_left(slot& issued) try {
  return !device().about().is_host() && std::ranges::all_of(plan_.steps, [&](const step& each) {
    if (each.operation == none) return true;
    const operation::kind kind = plan_.operations[each.operation].what;
    return kind == operation::kind::copy || kind == operation::kind::host ||
           device().seen_done(issued.queues.stamps[2 * each.operation + 1]);
  });
} catch (const std::exception&) {  // The driver reports a device that has failed.
  return false;
}

std::string executor::stuck_in(slot& busy) {
  const bool has_stamps = plan_.asked.timed() && !device().about().is_host();
  for (const step& each : plan_.steps) {
    if (has_stamps && each.operation != none && !device().seen_done(busy.queues.stamps[2 * each.operation + 1])) {
      return title_of(plan_.operations[each.operation]);
    }
  }
  const int issuing = busy.status.operation();
  return issuing != none ? title_of(plan_.operations[issuing]) : "the device " + device().about().name;
}

std::vector<std::string> executor::notices() {
  const std::lock_guard lock(capture_mutex_);
  return notices_;
}

}  // namespace sluice::detail
