#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "device/piece_exchange.hpp"
#include "sluice/device/call.hpp"
#include "sluice/device/device.hpp"
#include "sluice/device/memory.hpp"
#include "sluice/error.hpp"
#include "support/host.hpp"

namespace sluice::detail {

// Opaque handles. Each backend gives them its own meaning.
using stream_id = struct stream_tag*;
using event_id = struct event_tag*;
using graph_id = struct graph_tag*;

enum class direction : std::uint8_t { up, down, within };

enum class event_use : std::uint8_t {
  order,       ///< Streams wait on it, and the host may ask.
  timing,      ///< The same, and `seconds` works.
  completion,  ///< Only the host asks, which costs no driver call.
};

/// Where a stream's work stands in line for the device.
enum class stream_priority : std::uint8_t { usual, first };

enum class stream_activity : std::uint8_t { idle, busy, capturing };

struct access {
  const void* address = nullptr;
  std::size_t bytes = 0;
  bool writes = false;
};

struct kernel {
  std::string_view name;  ///< It and the entries outlive the launch.
  const entry* cpu = nullptr;
  const entry* cuda = nullptr;
  std::span<const access> accesses;  ///< Filled only for a backend that `checks_accesses`.
  bool only_queues = false;          ///< Its code makes no call that a capture forbids.
};

/// A kernel that ran after its launch had returned, and threw.
class kernel_failure : public error {
 public:
  kernel_failure(std::string_view kernel, std::uint64_t chunk_origin, std::exception_ptr thrown)
      : error(std::string(kernel)), origin(chunk_origin) {
    cause = std::move(thrown);
  }

  std::uint64_t origin;
  std::exception_ptr cause;
};

struct capabilities {
  device_kind kind = device_kind::cpu;
  std::string name;
  int copy_engines = 0;
  bool checks_accesses = false;
  gpu_limits gpu;

  /// Its memory is the host's, and its work is done by the time that it has been issued.
  [[nodiscard]] bool is_host() const noexcept { return kind == device_kind::cpu; }
  /// Whether it runs the stages' CUDA entries, rather than their CPU entries.
  [[nodiscard]] bool runs_cuda() const noexcept { return kind == device_kind::cuda; }
};

/// What sluice needs of a device, with CUDA's semantics. Every function is thread-safe, and throws `error`.
class backend {
 public:
  virtual ~backend() = default;

  [[nodiscard]] const capabilities& about() const noexcept { return about_; }

  /// Makes this the device of a thread that sluice owns. Other threads keep theirs.
  virtual void adopt_thread() {}

  virtual std::size_t free_bytes() = 0;
  virtual std::byte* allocate(memory where, std::size_t bytes) = 0;
  virtual void release(memory where, std::byte* address) noexcept = 0;
  virtual memory locate(const void* address, std::size_t bytes) = 0;
  /// Differs between two allocations, even if one took over the other's address.
  virtual std::uint64_t allocation_number(const void* /*address*/) { return 0; }

  virtual stream_id create_stream(const std::string& name, stream_priority priority) = 0;
  /// One of the application's streams. Throws `usage_error` if it is being captured.
  virtual stream_id borrow_stream(cuda_stream stream) = 0;
  /// What one of the application's streams is doing. The default stream is that of the calling thread's context.
  virtual stream_activity look_at(cuda_stream stream) = 0;
  virtual event_id create_event(event_use use) = 0;
  virtual void destroy(stream_id stream) noexcept = 0;
  virtual void destroy(event_id event) noexcept = 0;
  virtual void destroy(graph_id graph) noexcept = 0;

  virtual void copy(stream_id stream, void* to, const void* from, std::size_t bytes, direction way) = 0;
  virtual void clear(stream_id stream, void* to, std::size_t bytes) = 0;
  /// Queues an exchange, and then records a completion event.
  virtual void exchange(stream_id stream, const piece_exchange& piece, event_id done);
  /// How long the exchange before a finished event took, without its wait to start.
  virtual double exchange_seconds(event_id /*done*/) { return 0; }
  virtual void launch(stream_id stream, const kernel& what, call& arguments) = 0;
  /// Runs set-up code, such as planning an FFT, with this device current and no capture under way.
  virtual void with_device(const std::function<void()>& body) { body(); }
  /// Waits for what set-up code on this thread has left in a default stream, which sluice's streams do not follow.
  virtual void finish_set_up() {}

  virtual void record(event_id event, stream_id stream) = 0;
  /// Leaves recording a completion event to the next kernel on that stream. The flag is empty if that cannot be done.
  virtual end_flag delegate(event_id /*event*/, stream_id /*stream*/) { return {}; }
  virtual void wait(stream_id stream, event_id event) = 0;
  /// Whether the work before the event's last record has ended. Only a `thorough` look is sure to throw for
  /// work that failed.
  virtual bool done(event_id event, bool thorough) = 0;
  /// The same without helping the work along, which only the simulated device does.
  virtual bool seen_done(event_id event) { return done(event, false); }
  /// When a finished timing event happened, in seconds on the host's steady clock. A completion event may give the
  /// present time.
  virtual double seconds(event_id event) = 0;
  /// Blocks until the stream is empty. Returns the reason if its work failed.
  virtual std::string drain(stream_id stream) noexcept = 0;

  /// Runs `issue`, and turns what it queues on `origin`, and on streams forked from it, into a graph.
  virtual graph_id capture(stream_id origin, const std::function<void()>& issue) = 0;
  virtual void replay(graph_id graph, stream_id stream) = 0;

  /// Declares that the host is about to touch memory that the device also uses.
  virtual void host_access(const access& /*touched*/, std::string_view /*by*/) {}

 protected:
  explicit backend(capabilities about) : about_(std::move(about)) {}

 private:
  capabilities about_;
};

/// Owns a stream, event or graph. The backend outlives it.
template <class Id>
class owned {
 public:
  owned() = default;
  owned(backend& owner, Id id) : owner_(&owner), id_(id) {}
  owned(owned&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)), id_(std::exchange(other.id_, {})) {}
  owned& operator=(owned other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(id_, other.id_);
    return *this;
  }
  ~owned() {
    if (owner_ != nullptr) owner_->destroy(id_);
  }

  operator Id() const noexcept { return id_; }
  [[nodiscard]] bool empty() const noexcept { return owner_ == nullptr; }

 private:
  backend* owner_ = nullptr;
  Id id_ = nullptr;
};

inline owned<stream_id> new_stream(backend& on, const std::string& name,
                                   stream_priority priority = stream_priority::usual) {
  return {on, on.create_stream(name, priority)};
}
inline owned<event_id> new_event(backend& on, event_use use) { return {on, on.create_event(use)}; }

/// Copies on a stream of its own, and waits.
void copy_and_wait(backend& on, void* to, const void* from, std::size_t bytes, direction way);
void clear_and_wait(backend& on, std::byte* to, std::size_t bytes);

std::shared_ptr<backend> open_cpu();
std::shared_ptr<backend> open_cuda(int index);
/// Why the machine has no GPU, or nothing if it has one. It makes no context.
std::string why_no_gpu();
/// Why this build cannot run on that GPU, or nothing if it can.
std::string why_no_code_for(int index);
/// The GPU of the calling thread's context, or 0 if it has none.
int current_gpu();
/// Idle where there is no GPU.
stream_activity look_at_cuda_stream(cuda_stream stream);
[[noreturn]] void refuse_capturing_stream();
/// Opens one named target; `automatic` is the first GPU if it is usable, else the CPU.
open_device open(const target& which);

}  // namespace sluice::detail
