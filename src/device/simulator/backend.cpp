// The simulated device: the backend's calls, turned into work on simulated queues.
#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <limits>
#include <map>
#include <thread>

#include "device/simulator/queues.hpp"
#include "support/host.hpp"

namespace sluice {
namespace detail {
namespace {

constexpr int poison = 0xA5;
constexpr std::size_t memory_bytes = std::size_t{4} << 30U;

struct graph_state;

struct stream_state {
  std::size_t queue = 0;
  graph_state* capture = nullptr;
  std::size_t branch = 0;  ///< Its number within the capture; the origin is 0.
};

struct event_state {
  std::shared_ptr<milestone> last;
  graph_state* capture = nullptr;
  std::size_t node = 0;  ///< Its record within the capture.
  double exchange_seconds = 0;
};

struct graph_state {
  struct node {
    std::size_t branch = 0;
    std::optional<simulated_work> work;
    std::optional<std::size_t> waits_for;  ///< A node with neither this nor work records an event.
  };
  std::vector<node> nodes;
  std::vector<stream_state*> members;
  std::vector<event_state*> events;
  std::vector<std::size_t> queues;  ///< For branches 1 and up.
};

struct totals {
  std::uint64_t uploaded = 0, downloaded = 0, allocations = 0, launches = 0, replays = 0, calls = 0;
  std::size_t pinned = 0, device = 0, resources = 0;
  double virtual_seconds = 0;
};

stream_state& state(stream_id stream) { return *reinterpret_cast<stream_state*>(stream); }
event_state& state(event_id event) { return *reinterpret_cast<event_state*>(event); }
graph_state& state(graph_id graph) { return *reinterpret_cast<graph_state*>(graph); }

class simulated_backend final : public backend {
 public:
  explicit simulated_backend(const simulation& setup)
      : backend({device_kind::simulated, "simulated", setup.copy_engines, true}), setup_(setup), queues_(setup) {}

  totals read_totals() {
    const std::lock_guard lock(mutex_);
    totals_.virtual_seconds = queues_.end_time();
    return totals_;
  }

  void fail_call(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    failing_call_ = number;
  }

  ~simulated_backend() override {
    for (const auto& [address, freed_too_early] : blocks_) std::free(const_cast<std::byte*>(address));
  }

  std::size_t free_bytes() override {
    const auto lock = enter("asking for free memory");
    return memory_bytes - totals_.device;
  }

  std::byte* allocate(memory where, std::size_t bytes) override {
    const auto lock = enter("allocating memory");
    if (bytes > memory_bytes - held(where)) throw error(fmt::format("allocating {} bytes: out of memory", bytes));
    std::byte* address = allocate_pages(bytes);
    std::memset(address, poison, bytes);
    blocks_[address] = {bytes, where, totals_.allocations};
    held(where) += bytes;
    ++totals_.allocations;
    ++totals_.resources;
    return address;
  }

  void release(memory where, std::byte* address) noexcept override {
    const std::lock_guard lock(mutex_);
    const std::size_t bytes = blocks_.at(address).bytes;
    if (queues_.in_use({address, bytes})) return;  // Freed too early. It stays, and shows in the totals.
    blocks_.erase(address);
    std::free(address);
    held(where) -= bytes;
    --totals_.resources;
  }

  memory locate(const void* address, std::size_t bytes) override {
    const auto lock = enter("asking where an array lies");
    return find(address, bytes);
  }

  std::uint64_t allocation_number(const void* address) override {
    const std::lock_guard lock(mutex_);
    const auto after = blocks_.upper_bound(static_cast<const std::byte*>(address));
    return after == blocks_.begin() ? 0 : std::prev(after)->second.number;
  }

  stream_id create_stream(const std::string&, stream_priority) override {
    const auto lock = enter("creating a stream");
    ++totals_.resources;
    return reinterpret_cast<stream_id>(new stream_state{queues_.open_stream()});
  }

  stream_id borrow_stream(cuda_stream stream) override {
    if (stream == nullptr) return reinterpret_cast<stream_id>(&default_stream_);
    if (state(reinterpret_cast<stream_id>(stream)).capture != nullptr) refuse_capturing_stream();
    return reinterpret_cast<stream_id>(stream);
  }

  /// Looking lets the stream's work run, so the next look finds it idle.
  stream_activity look_at(cuda_stream stream) override {
    stream_state& looked_at = stream == nullptr ? default_stream_ : state(reinterpret_cast<stream_id>(stream));
    if (looked_at.capture != nullptr) return stream_activity::capturing;
    if (const std::lock_guard lock(mutex_); queues_.is_seen_idle(looked_at.queue)) return stream_activity::idle;
    drain(reinterpret_cast<stream_id>(&looked_at));
    return stream_activity::busy;
  }

  event_id create_event(event_use) override {
    const auto lock = enter("creating an event");
    ++totals_.resources;
    return reinterpret_cast<event_id>(new event_state);
  }

  void destroy(stream_id stream) noexcept override { dispose(state(stream), {state(stream).queue}); }
  void destroy(event_id event) noexcept override { dispose(state(event), {}); }
  void destroy(graph_id graph) noexcept override { dispose(state(graph), state(graph).queues); }

  void copy(stream_id stream, void* to, const void* from, std::size_t bytes, direction way) override {
    const auto lock = enter("queueing a copy");
    if ((find(from, bytes) == memory::device) != (way != direction::up) ||
        (find(to, bytes) == memory::device) != (way != direction::down)) {
      throw error("a copy's ends do not lie where its direction says");
    }
    const char* name = way == direction::up ? "an upload" : way == direction::down ? "a download" : "a device copy";
    submit(state(stream), {name,
                           [=] { std::memcpy(to, from, bytes); },
                           {{from, bytes, false}, {to, bytes, true}},
                           way == direction::within ? std::nullopt : std::optional(way)});
  }

  void clear(stream_id stream, void* to, std::size_t bytes) override {
    const auto lock = enter("queueing a fill");
    submit(state(stream), {"a fill", [=] { std::memset(to, 0, bytes); }, {{to, bytes, true}}});
  }

  void exchange(stream_id stream, const piece_exchange& piece, event_id done) override {
    backend::exchange(stream, piece, done);
    state(done).exchange_seconds = (piece.up_bytes + piece.down_bytes) / setup_.link_bytes_per_second;
  }

  double exchange_seconds(event_id done) override { return state(done).exchange_seconds; }

  void launch(stream_id stream, const kernel& what, call& arguments) override {
    std::this_thread::sleep_for(std::chrono::duration<double>(setup_.issue_seconds));
    const auto lock = enter("launching");
    std::array<std::size_t, 2> mapped_bytes{};
    for (const access& touched : what.accesses) {
      const memory where = touched.bytes == 0 ? memory::device : find(touched.address, touched.bytes);
      if (where == memory::pageable) throw error("a kernel reaches outside device and pinned memory");
      if (where == memory::pinned) mapped_bytes[touched.writes ? 1 : 0] += touched.bytes;
    }
    if (state(stream).capture == nullptr) ++totals_.launches;
    const auto run = [name = what.name, body = what.cpu, arguments] {
      try {
        (*body)(arguments);
      } catch (...) {
        throw kernel_failure(name, arguments.origin, std::current_exception());
      }
    };
    submit(state(stream),
           {std::string(what.name), run, {what.accesses.begin(), what.accesses.end()}, {}, mapped_bytes});
    // On a GPU the kernel raises the flag, so it tells of that kernel and of nothing that is queued later.
    if (arguments.flag.word != nullptr) {
      *reinterpret_cast<event_state*>(arguments.flag.word) = {queues_.mark(state(stream).queue)};
    }
  }

  void record(event_id event, stream_id stream) override {
    const auto lock = enter("recording an event");
    graph_state* graph = state(stream).capture;
    if (graph == nullptr) {
      state(event) = {queues_.mark(state(stream).queue)};
      return;
    }
    state(event) = {nullptr, graph, graph->nodes.size()};
    graph->events.push_back(&state(event));
    graph->nodes.push_back({state(stream).branch});
  }

  void wait(stream_id stream, event_id event) override {
    const auto lock = enter("queueing a wait");
    stream_state& waiter = state(stream);
    if (graph_state* graph = state(event).capture) {
      if (waiter.capture == nullptr) join(*graph, waiter);
      graph->nodes.push_back({waiter.branch, std::nullopt, state(event).node});
    } else if (waiter.capture != nullptr) {
      throw error("a capture cannot wait for work outside it");
    } else if (state(event).last) {
      queues_.wait(waiter.queue, state(event).last);
    }
  }

  end_flag delegate(event_id event, stream_id) override {
    const auto lock = enter("lending a completion flag");
    return {.word = reinterpret_cast<std::uint32_t*>(&state(event))};  // Only `launch` looks at it.
  }

  bool done(event_id event, bool) override {
    auto lock = enter("asking about an event");
    const std::shared_ptr<milestone> goal = state(event).last;
    if (!goal) return true;
    if (!queues_.advance(*goal, lock, false)) return false;
    if (goal->failure) std::rethrow_exception(goal->failure);
    return true;
  }

  bool seen_done(event_id event) override {
    const std::lock_guard lock(mutex_);
    return !state(event).last || state(event).last->reached;
  }

  double seconds(event_id event) override {
    const auto lock = enter("reading the clock");
    return queues_.start_seconds() + state(event).last->time;
  }

  std::string drain(stream_id stream) noexcept override {
    std::unique_lock lock(mutex_);
    const auto goal = queues_.mark(state(stream).queue);
    while (!queues_.advance(*goal, lock, true)) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      lock.lock();
    }
    return goal->failure ? "a kernel failed" : "";
  }

  graph_id capture(stream_id origin, const std::function<void()>& issue) override {
    auto graph = std::make_unique<graph_state>();
    {
      const auto lock = enter("starting a capture");
      join(*graph, state(origin));
    }
    std::exception_ptr failure;
    try {
      issue();
    } catch (...) {
      failure = std::current_exception();
    }
    for (stream_state* member : graph->members) member->capture = nullptr;
    for (event_state* event : graph->events) event->capture = nullptr;
    if (failure) std::rethrow_exception(failure);
    const auto lock = enter("instantiating a graph");
    while (graph->queues.size() + 1 < graph->members.size()) graph->queues.push_back(queues_.open_stream());
    ++totals_.resources;
    return reinterpret_cast<graph_id>(graph.release());
  }

  void replay(graph_id id, stream_id stream) override {
    const auto lock = enter("replaying a graph");
    ++totals_.replays;
    const graph_state& graph = state(id);
    std::vector<std::shared_ptr<milestone>> marks(graph.nodes.size());
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
      const graph_state::node& node = graph.nodes[index];
      const std::size_t queue = node.branch == 0 ? state(stream).queue : graph.queues[node.branch - 1];
      if (node.work) {
        enqueue(queue, *node.work);
      } else if (node.waits_for) {
        queues_.wait(queue, marks[*node.waits_for]);
      } else {
        marks[index] = queues_.mark(queue);
      }
    }
  }

  void host_access(const access& touched, std::string_view by) override {
    const std::lock_guard lock(mutex_);
    queues_.check_host_access(touched, by);
  }

 private:
  struct block {
    std::size_t bytes;
    memory where;
    std::uint64_t number;
  };

  /// Starts a call that can fail.
  std::unique_lock<std::mutex> enter(const char* doing) {
    std::unique_lock lock(mutex_);
    if (totals_.calls++ == failing_call_) throw error(std::string(doing) + ": simulated fault");
    return lock;
  }

  std::size_t& held(memory where) { return where == memory::pinned ? totals_.pinned : totals_.device; }

  [[nodiscard]] memory find(const void* address, std::size_t bytes) const {
    const auto* first = static_cast<const std::byte*>(address);
    auto found = blocks_.upper_bound(first);
    if (found == blocks_.begin()) return memory::pageable;
    --found;
    const bool inside = std::less_equal()(first + bytes, found->first + found->second.bytes);
    return inside ? found->second.where : memory::pageable;
  }

  static void join(graph_state& graph, stream_state& member) {
    member.capture = &graph;
    member.branch = graph.members.size();
    graph.members.push_back(&member);
  }

  void submit(stream_state& stream, simulated_work work) {
    if (stream.capture == nullptr) return enqueue(stream.queue, std::move(work));
    stream.capture->nodes.push_back({stream.branch, std::move(work)});
  }

  void enqueue(std::size_t queue, simulated_work work) {
    if (work.link) (work.link == direction::up ? totals_.uploaded : totals_.downloaded) += work.accesses[0].bytes;
    queues_.submit(queue, std::move(work));
  }

  template <class State>
  void dispose(State& gone, const std::vector<std::size_t>& its_queues) noexcept {
    const std::lock_guard lock(mutex_);
    for (const std::size_t queue : its_queues) queues_.close_stream(queue);
    --totals_.resources;
    delete &gone;
  }

  simulation setup_;
  std::mutex mutex_;  // Guards all below.
  simulated_queues queues_;
  stream_state default_stream_{queues_.open_stream()};
  std::map<const std::byte*, block> blocks_;
  totals totals_;
  std::uint64_t failing_call_ = std::numeric_limits<std::uint64_t>::max();
};

simulated_backend& backend_of(const device& simulated) {
  return static_cast<simulated_backend&>(*targets_of(simulated).front().simulation);
}

std::shared_ptr<backend> open_simulated(const simulation& setup) {
  if (setup.copy_engines < 1 || setup.copy_engines > 2) {
    throw usage_error(fmt::format("a simulated device has 1 or 2 copy engines, not {}", setup.copy_engines));
  }
  if (!(setup.link_bytes_per_second > 0) || !(setup.kernel_bytes_per_second > 0)) {
    throw usage_error("a simulated device's speeds must be above zero");
  }
  return std::make_shared<simulated_backend>(setup);
}

}  // namespace
}  // namespace detail

simulator::simulator(const simulation& setup)
    : device_(detail::target{device_kind::simulated, 0, detail::open_simulated(setup)}) {}

double simulator::virtual_seconds() const { return detail::backend_of(device_).read_totals().virtual_seconds; }
std::uint64_t simulator::uploaded_bytes() const { return detail::backend_of(device_).read_totals().uploaded; }
std::uint64_t simulator::downloaded_bytes() const { return detail::backend_of(device_).read_totals().downloaded; }
std::size_t simulator::pinned_bytes() const { return detail::backend_of(device_).read_totals().pinned; }
std::size_t simulator::device_bytes() const { return detail::backend_of(device_).read_totals().device; }
std::size_t simulator::resources() const { return detail::backend_of(device_).read_totals().resources; }
std::uint64_t simulator::allocations() const { return detail::backend_of(device_).read_totals().allocations; }
std::uint64_t simulator::launches() const { return detail::backend_of(device_).read_totals().launches; }
std::uint64_t simulator::replays() const { return detail::backend_of(device_).read_totals().replays; }
std::uint64_t simulator::calls() const { return detail::backend_of(device_).read_totals().calls; }
void simulator::fail_call(std::uint64_t number) { detail::backend_of(device_).fail_call(number); }

}  // namespace sluice
