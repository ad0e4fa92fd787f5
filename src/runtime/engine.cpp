// Setting an engine up and taking it down, and the end of a job. issuer.cpp has the steps in between.
#include "runtime/engine.hpp"

#include <boost/lockfree/queue.hpp>
#include <cstring>

#include "runtime/halt.hpp"

namespace sluice::detail {
namespace {

/// A graph launch can lose its place in a stream on which another thread is queueing work, and that work would also
/// fall between an operation's two timing events.
bool takes_turns_on_streams(const plan& to_run, const backend& on) {
  return to_run.slots > to_run.streams && on.about().kind != device_kind::cpu &&
         (to_run.mode == mode::graph || to_run.asked.timed);
}

template <class Body>
decltype(auto) on_device(const slot& about, Body body) {
  return blaming([&] { return "the device " + about.owner->device().about().name; }, about.work.position, body);
}

}  // namespace

std::string title_of(const operation& each) {
  return each.vertex != none ? "stage '" + each.name + "'" : "the " + each.name;
}

struct engine::free_ring : boost::lockfree::queue<slot*, boost::lockfree::fixed_sized<true>> {
  explicit free_ring(unsigned slots) : queue(slots) {}
};

engine::engine(const plan& to_run, std::shared_ptr<backend> on, unsigned number)
    : plan_(to_run),
      device_(std::move(on)),
      number_(number),
      device_memory_(device_, memory::device, plan_.slots * plan_.slot_device_bytes),
      pinned_memory_(device_, memory::pinned, plan_.pinned_bytes()),
      shared_memory_(device_, memory::device, plan_.shared_bytes),
      stream_mutexes_(takes_turns_on_streams(plan_, *device_) ? plan_.streams : 0),
      free_ring_(std::make_unique<free_ring>(plan_.slots)) {
  std::vector<std::byte> shared(plan_.shared_bytes);
  for (const preset& each : plan_.presets) {
    std::ranges::copy(*each.bytes, shared.begin() + static_cast<std::ptrdiff_t>(plan_.buffers[each.buffer].offset));
  }
  shared_memory_.write_and_wait(shared.data(), shared.size());

  while (lanes_.size() < plan_.lanes()) add_lane();
  for (unsigned index = 0; index < plan_.streams * plan_.branches; ++index) {
    streams_.push_back(new_stream(
        *device_, "sluice " + std::to_string(index / plan_.branches) + "." + std::to_string(index % plan_.branches)));
  }
  while (plan_.mode == mode::graph && capture_streams_.size() < plan_.branches) {
    capture_streams_.push_back(new_stream(*device_, "sluice capture"));
  }
  for (unsigned index = 0; index < plan_.slots; ++index) {
    build_slot(slots_.emplace_back(), index);
    if (plan_.asked.usage != usage::live || index + 1 < plan_.slots) recycle(slots_.back());
  }
}

engine::~engine() {
  drain();
  const auto release_resources = [this] {
    for (slot& each : slots_) each.resources.clear();
  };
  try {
    if (std::ranges::any_of(plan_.source->vertices, [](const vertex& at) { return bool(at.what->setup); })) {
      device_->with_device(release_resources);
    }
  } catch (const error&) {
    release_resources();  // The device is lost, or the process is ending.
  }
}

void engine::drain() noexcept {
  for (const auto& stream : streams_) device_->drain(stream);
}

std::unique_lock<std::mutex> engine::hold_streams(const slot& of) {
  if (stream_mutexes_.empty()) return {};
  return std::unique_lock(stream_mutexes_[of.index % plan_.streams]);
}

lane_memory& engine::add_lane() {
  lane_memory made{allocation(device_, memory::device, plan_.lane_bytes)};
  while (std::ssize(made.events) < plan_.turns) made.events.push_back(new_event(*device_, event_use::order));
  return lanes_.emplace_back(std::move(made));
}

std::vector<lane_memory*> engine::lanes() {
  std::vector<lane_memory*> all;
  all.reserve(lanes_.size());
  for (lane_memory& each : lanes_) all.push_back(&each);
  return all;
}

void engine::build_slot(slot& made, unsigned index) {
  made.owner = this;
  made.index = index;
  for (const buffer& each : plan_.buffers) {
    std::byte* base = nullptr;
    if (each.home == home::device) base = device_memory_.data() + index * plan_.slot_device_bytes;
    if (each.home == home::pinned) base = pinned_memory_.data() + index * plan_.slot_pinned_bytes;
    if (each.home == home::shared) base = shared_memory_.data();
    made.addresses.push_back(base != nullptr ? base + each.offset : nullptr);
  }
  for (unsigned branch = 0; branch < plan_.branches; ++branch) {
    made.streams.push_back(streams_[index % plan_.streams * plan_.branches + branch]);
  }
  while (std::ssize(made.events) < plan_.events) made.events.push_back(new_event(*device_, event_use::order));
  made.done = new_event(*device_, event_use::completion);
  while (plan_.asked.timed && made.stamps.size() < 2 * plan_.operations.size()) {
    made.stamps.push_back(new_event(*device_, event_use::timing));
  }
  const graph& source = *plan_.source;
  made.resources.resize(source.vertices.size());
  for (std::size_t at = 0; at < source.vertices.size(); ++at) {
    const stage& code = *source.vertices[at].what;
    if (!code.setup) continue;
    const std::size_t items = source.clocks.capacity(source.vertices[at].in_clock, plan_.job_capacity());
    blaming([&] { return "the set-up of stage '" + code.name + "'"; }, 0,
            [&] {
              device_->with_device(
                  [&] { made.resources[at] = code.setup(items, device_->about().kind == device_kind::cuda); });
            });
  }
  for (const operation& each : plan_.operations) {
    if (each.fault_raised) std::memset(made.addresses[each.fault_raised.buffer], 0, each.fault_raised.bytes);
  }
  if (plan_.independent) made.own_lane = &lanes_[index];
  made.tallies.resize(source.clocks.size());
  made.replays.resize(plan_.mode == mode::graph ? plan_.operations.size() : 0);
  made.results.resize(plan_.outputs.size());
  made.stitched.resize(plan_.outputs.size());
}

slot* engine::try_acquire() {
  slot* taken = nullptr;
  if (!free_ring_->pop(taken)) return nullptr;
  taken->doing.store(slot::phase::filling, std::memory_order_relaxed);
  return taken;
}

void engine::recycle(slot& used) {
  used.spending.clear();
  used.uploaded_bytes = used.downloaded_bytes = 0;
  used.doing.store(slot::phase::free);
  if (plan_.asked.usage != usage::live || used.index + 1 < plan_.slots) free_ring_->bounded_push(&used);
}

std::byte* engine::staging(const slot& of, std::size_t input) const {
  return pinned_memory_.data() + of.index * plan_.slot_pinned_bytes + plan_.buffers[plan_.inputs[input]].offset;
}

std::byte* engine::lane_base(const slot& of) const {
  return (of.own_lane != nullptr ? of.own_lane : of.work.lane->memory)->bytes.data();
}

void engine::mark(slot& issued) {
  const auto held = hold_streams(issued);
  on_device(issued, [&] { device_->record(issued.done, issued.streams.front()); });
}

bool engine::has_ended(slot& marked, bool thorough) {
  return on_device(marked, [&] { return device_->done(marked.done, thorough); });
}

void engine::await(slot& marked, const patience& how) {
  const busy_scope busy(marked, plan_.asked.timed);
  on_device(marked, [&] { poll_until([&](bool thorough) { return device_->done(marked.done, thorough); }, how); });
}

void engine::collect(slot& ended) {
  for (const operation& each : plan_.operations) {
    if (!each.fault_raised || *ended.addresses[each.fault_raised.buffer] == std::byte{}) continue;
    std::uint64_t word = 0;
    copy_and_wait(*device_, &word, ended.addresses[each.fault_word.buffer] + ended.index * sizeof word, sizeof word,
                  direction::down);
    throw failure{title_of(each), ~word >> fault_flag::code_bits,
                  std::make_exception_ptr(error(each.code->faults.at(~word % (1U << fault_flag::code_bits))))};
  }
  on_device(ended, [&] {
    for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
      const output_place& place = plan_.outputs[index];
      const port& output = plan_.source->output(index);
      extent items = ended.tallies[place.clock].of(stretch::owned);
      if (place.count_buffer != none) {
        device_->host_access({ended.addresses[place.count_buffer], sizeof items}, "the host");
        std::memcpy(&items, ended.addresses[place.count_buffer], sizeof items);
        if (device_->about().kind != device_kind::cpu) ended.downloaded_bytes += items.count * output.item_bytes();
      }
      if (output.yield == yield::summary) items.position = ended.work.end();
      ended.results[index] = {ended.addresses[place.buffer], items.count * output.item_bytes(), items.position};
      device_->host_access({ended.results[index].data, ended.results[index].bytes}, "the host");
    }
    for (spent& each : ended.spending) {
      if (each.when.end != 0) continue;
      each.when.start = device_->seconds(ended.stamps[2 * each.when.part]);
      each.when.end = device_->seconds(ended.stamps[2 * each.when.part + 1]);
    }
  });
  ended.doing.store(slot::phase::finished, std::memory_order_relaxed);
}

std::vector<std::span<const std::byte>> engine::read_states(slot& idle, const patience& how) {
  std::vector<std::span<const std::byte>> states;
  if (plan_.merged_states.empty()) return states;
  std::byte* const mirror = idle.addresses[plan_.state_mirror];
  copy_lane(idle, mirror, lane_base(idle), direction::down);
  mark(idle);
  await(idle, how);
  for (const int index : plan_.merged_states) {
    const region& state = plan_.operations[index].state;
    states.emplace_back(mirror + plan_.buffers[state.buffer].offset, state.bytes);
  }
  return states;
}

void engine::write_states(slot& idle, const std::vector<std::vector<std::byte>>& states) {
  std::byte* const mirror = idle.addresses[plan_.state_mirror];
  auto merged = states.begin();
  for (const operation& each : plan_.operations) {
    if (!each.state) continue;
    std::ranges::copy(std::holds_alternative<splits::by_merging>(each.code->split) ? *merged++ : each.code->state,
                      mirror + plan_.buffers[each.state.buffer].offset);
  }
  copy_lane(idle, lane_base(idle), mirror, direction::up);
}

void engine::copy_lane(slot& idle, std::byte* to, const std::byte* from, direction way) {
  const auto held = hold_streams(idle);
  on_device(idle, [&] { device_->copy(idle.streams.front(), to, from, plan_.lane_bytes, way); });
}

std::string engine::stuck_in(slot& busy) {
  const bool has_stamps = plan_.asked.timed && device_->about().kind != device_kind::cpu;
  for (const step& each : plan_.steps) {
    if (has_stamps && each.operation != none && !device_->seen_done(busy.stamps[2 * each.operation + 1])) {
      return title_of(plan_.operations[each.operation]);
    }
  }
  const int issuing = busy.issuing;
  return issuing != none ? title_of(plan_.operations[issuing]) : "the device " + device_->about().name;
}

std::vector<std::string> engine::notices() {
  const std::lock_guard lock(capture_mutex_);
  return notices_;
}

}  // namespace sluice::detail
