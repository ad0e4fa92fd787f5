// The CUDA device.
#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "device/backend.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/exchange.hpp"
#include "device/cuda/status.hpp"

namespace sluice::detail {
namespace {

/// A CUDA event, or a word of pinned memory to which a stream writes rising tickets.
struct event_state {
  cudaEvent_t event = nullptr;
  std::uint32_t* word = nullptr;
  std::atomic<std::uint32_t> ticket = 0;
  std::atomic<cudaStream_t> stream = nullptr;
  std::atomic<double> next_query = 0;
};

/// Set-up code, such as cuFFT's planner, may wait for the whole device, which fails while any thread is capturing.
/// That rule is the process's, so this lock is too: captures share it, and set-up code has it alone.
constinit std::shared_mutex capture_rule;
constinit thread_local bool sets_up = false;  // Set-up code may itself run a pipeline.

cudaStream_t native(stream_id stream) { return reinterpret_cast<cudaStream_t>(stream); }
event_state& state(event_id event) { return *reinterpret_cast<event_state*>(event); }

capabilities inspect(int index) {
  cudaDeviceProp about{};
  check(cudaGetDeviceProperties(&about, index), "describing a GPU");
  return {device_kind::cuda,
          fmt::format("cuda:{} ({})", index, about.name),
          about.asyncEngineCount,
          false,
          {static_cast<unsigned>(about.multiProcessorCount), static_cast<unsigned>(about.sharedMemPerBlockOptin)}};
}

/// What the driver knows of the allocation or registration at an address. Ordinary memory leaves all of it zero.
struct allocation_facts {
  unsigned type = 0;
  unsigned is_managed = 0;
  int gpu = 0;
  CUdeviceptr on_device = 0;
  CUdeviceptr first = 0;
  std::size_t bytes = 0;
  unsigned long long number = 0;
};

/// Every run asks this of every array, so it is one call.
allocation_facts allocation_at(CUdeviceptr address) {
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_BUFFER_ID};
  allocation_facts found;
  std::array<void*, 7> answers{&found.type,  &found.is_managed, &found.gpu,   &found.on_device,
                               &found.first, &found.bytes,      &found.number};
  const CUresult status = driver().pointer_attributes(asked.size(), asked.data(), answers.data(), address);
  check(static_cast<cudaError_t>(status), "asking where an array lies");
  return found;
}

/// Every call runs in a scope of driver.hpp, so that it neither depends on the calling thread's CUDA state nor changes
/// it.
class cuda_backend final : public backend {
 public:
  cuda_backend(int index, CUcontext primary) : backend(inspect(index)), index_(index), context_(primary) {}

  ~cuda_backend() override {
    const context_scope scope(context_);
    for (void* page : word_pages_) ignore(cudaFreeHost(page));
    if (epoch_ != nullptr) ignore(cudaEventDestroy(epoch_));
  }

  void adopt_thread() override { check(cudaSetDevice(index_), "selecting a GPU"); }

  std::size_t free_bytes() override {
    const context_scope scope(context_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
    return free;
  }

  std::byte* allocate(memory where, std::size_t bytes) override {
    const context_scope scope(context_);
    void* address = nullptr;
    const bool pinned = where == memory::pinned;
    check(pinned ? cudaHostAlloc(&address, bytes, cudaHostAllocPortable | cudaHostAllocMapped)
                 : cudaMalloc(&address, bytes),
          fmt::format("allocating {} bytes of {} memory", bytes, pinned ? "pinned" : "device"));
    return static_cast<std::byte*>(address);
  }

  void release(memory where, std::byte* address) noexcept override {
    const context_scope scope(context_);
    ignore(where == memory::pinned ? cudaFreeHost(address) : cudaFree(address));
  }

  /// No copy or kernel may span two registrations, or the gap between them, so only one allocation counts as pinned.
  memory locate(const void* address, std::size_t bytes) override {
    const context_scope scope(context_);
    const auto start = reinterpret_cast<CUdeviceptr>(address);
    const allocation_facts found = allocation_at(start);
    if (found.is_managed != 0) return memory::device;
    if (found.type == CU_MEMORYTYPE_DEVICE) {
      if (found.gpu == index_) return memory::device;
      throw usage_error(fmt::format("an array lies on cuda:{} but the run is on {}", found.gpu, about().name));
    }
    const bool is_mapped = found.type == CU_MEMORYTYPE_HOST && found.on_device == start;
    return is_mapped && start + bytes <= found.first + found.bytes ? memory::pinned : memory::pageable;
  }

  std::uint64_t allocation_number(const void* address) override {
    const context_scope scope(context_);
    const allocation_facts found = allocation_at(reinterpret_cast<CUdeviceptr>(address));
    return found.number != 0 ? found.number : --unknown_number_;
  }

  stream_id create_stream(const std::string& name, stream_priority priority) override {
    constexpr int highest = -100;  // CUDA takes the nearest priority that the GPU has.
    const context_scope scope(context_);
    cudaStream_t stream = nullptr;
    check(
        cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority == stream_priority::first ? highest : 0),
        "creating a stream");
    nvtxNameCudaStreamA(stream, name.c_str());
    return reinterpret_cast<stream_id>(stream);
  }

  stream_id borrow_stream(cuda_stream stream) override {
    const context_scope scope(context_);
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &capture), "asking about the caller's stream");
    if (capture != cudaStreamCaptureStatusNone) refuse_capturing_stream();
    return reinterpret_cast<stream_id>(stream);
  }

  stream_activity look_at(cuda_stream stream) override { return look_at_cuda_stream(stream); }

  event_id create_event(event_use use) override {
    const context_scope scope(context_);
    auto event = std::make_unique<event_state>();
    if (use == event_use::completion) {
      event->word = new_word();
    } else {
      check(cudaEventCreateWithFlags(&event->event, use == event_use::timing ? 0 : cudaEventDisableTiming),
            "creating an event");
    }
    return reinterpret_cast<event_id>(event.release());
  }

  void destroy(stream_id stream) noexcept override {
    const context_scope scope(context_);
    ignore(cudaStreamDestroy(native(stream)));
  }
  void destroy(event_id event) noexcept override {
    const context_scope scope(context_);
    if (state(event).event != nullptr) ignore(cudaEventDestroy(state(event).event));
    if (state(event).word != nullptr) {
      const std::lock_guard lock(mutex_);
      free_words_.push_back(state(event).word);
    }
    delete &state(event);
  }
  void destroy(graph_id graph) noexcept override {
    const context_scope scope(context_);
    ignore(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph)));
  }

  void copy(stream_id stream, void* to, const void* from, std::size_t bytes, direction way) override {
    const context_scope scope(context_);
    const cudaMemcpyKind kind = way == direction::up     ? cudaMemcpyHostToDevice
                                : way == direction::down ? cudaMemcpyDeviceToHost
                                                         : cudaMemcpyDeviceToDevice;
    check(cudaMemcpyAsync(to, from, bytes, kind, native(stream)), "queueing a copy");
  }

  void clear(stream_id stream, void* to, std::size_t bytes) override {
    const context_scope scope(context_);
    check(cudaMemsetAsync(to, 0, bytes, native(stream)), "queueing a fill");
  }

  /// A kernel reads the pinned buffer out of the core's cache, where a copy engine would be a fifth slower.
  void exchange(stream_id stream, const piece_exchange& piece, event_id done) override {
    const current_context scope(context_);
    launch_exchange(piece, delegate(done, stream), native(stream));
    check(cudaGetLastError(), "queueing a piece");
  }

  double exchange_seconds(event_id done) override { return state(done).word[1] * 1e-9; }

  void launch(stream_id stream, const kernel& what, call& arguments) override {
    const current_context scope(context_);
    std::optional<relaxed_capture_scope> relaxed;
    if (!what.only_queues) relaxed.emplace();
    arguments.stream = native(stream);
    cudaGetLastError();                // An error that the application handled is not this kernel's.
    nvtxRangePushA(what.name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a whole string.
    try {
      (*what.cuda)(arguments);
    } catch (...) {
      nvtxRangePop();
      cudaGetLastError();
      throw;
    }
    nvtxRangePop();
    check(cudaGetLastError(), "launching");
  }

  void with_device(const std::function<void()>& body) override {
    const context_scope scope(context_);
    if (sets_up) return body();
    const std::lock_guard alone(capture_rule);
    const std::unique_ptr<bool, void (*)(bool*)> reset(&sets_up, [](bool* flag) { *flag = false; });
    sets_up = true;
    body();
  }

  /// cuFFT's planner uploads the address of its tables there, and returns before the copy has crossed a busy link.
  void finish_set_up() override {
    const context_scope scope(context_);
    for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread}) {
      if (look_at(stream) == stream_activity::capturing) continue;
      check(cudaStreamSynchronize(stream), "waiting for the stages' set-up");
    }
  }

  void record(event_id event, stream_id stream) override {
    const current_context scope(context_);
    event_state& mark = state(event);
    if (mark.word == nullptr) return check(cudaEventRecord(mark.event, native(stream)), "recording an event");
    const std::uint32_t ticket = delegate(event, stream).ticket;
    const CUresult status = driver().write_value(native(stream), reinterpret_cast<CUdeviceptr>(mark.word), ticket, 0);
    check(static_cast<cudaError_t>(status), "queueing a completion flag");
  }

  end_flag delegate(event_id event, stream_id stream) override {
    event_state& mark = state(event);
    if (mark.word == nullptr) return {};
    mark.stream.store(native(stream), std::memory_order_relaxed);
    return {.word = mark.word, .ticket = mark.ticket.fetch_add(1, std::memory_order_relaxed) + 1};
  }

  void wait(stream_id stream, event_id event) override {
    const current_context scope(context_);
    check(cudaStreamWaitEvent(native(stream), state(event).event), "queueing a wait");
  }

  bool done(event_id event, bool thorough) override {
    event_state& mark = state(event);
    if (mark.word == nullptr) return has_passed(mark, thorough);
    const std::uint32_t seen = std::atomic_ref(*mark.word).load(std::memory_order_acquire);
    if (seen == mark.ticket.load(std::memory_order_relaxed)) return true;
    if (!thorough) return false;
    const context_scope scope(context_);
    finished(cudaStreamQuery(mark.stream.load(std::memory_order_relaxed)));
    return false;
  }

  double seconds(event_id event) override {
    if (state(event).word != nullptr) return host_seconds();
    const context_scope scope(context_);
    const std::lock_guard lock(mutex_);
    // Elapsed times are floats of milliseconds, which keep a microsecond for some seconds only.
    if (epoch_ == nullptr || host_seconds() - epoch_seconds_ > 4) renew_epoch();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, epoch_, state(event).event), "reading the GPU's clock");
    return epoch_seconds_ + milliseconds * 1e-3;
  }

  std::string drain(stream_id stream) noexcept override {
    const context_scope scope(context_);
    const cudaError_t status = cudaStreamSynchronize(native(stream));
    ignore(status);
    return status == cudaSuccess ? "" : describe(status);
  }

  graph_id capture(stream_id origin, const std::function<void()>& issue) override {
    const auto capturing = sets_up ? std::shared_lock<std::shared_mutex>() : std::shared_lock(capture_rule);
    const context_scope scope(context_);
    check(cudaStreamBeginCapture(native(origin), cudaStreamCaptureModeThreadLocal), "starting a capture");
    cudaGraph_t graph = nullptr;
    try {
      issue();
    } catch (...) {
      ignore(cudaStreamEndCapture(native(origin), &graph));
      if (graph != nullptr) ignore(cudaGraphDestroy(graph));
      throw;
    }
    check(cudaStreamEndCapture(native(origin), &graph), "ending a capture");
    cudaGraphExec_t instance = nullptr;
    const cudaError_t status = cudaGraphInstantiate(&instance, graph, 0);
    ignore(cudaGraphDestroy(graph));
    check(status, "instantiating a graph");
    return reinterpret_cast<graph_id>(instance);
  }

  void replay(graph_id graph, stream_id stream) override {
    const context_scope scope(context_);
    check(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), native(stream)), "replaying a graph");
  }

 private:
  /// A query holds the driver's lock, so a thread that asked without a pause would slow those that launch.
  bool has_passed(event_state& mark, bool thorough) const {
    constexpr double pause_seconds = 4e-6;
    if (!thorough && host_seconds() < mark.next_query.load(std::memory_order_relaxed)) return false;
    const context_scope scope(context_);
    if (finished(cudaEventQuery(mark.event))) return true;
    mark.next_query.store(host_seconds() + pause_seconds, std::memory_order_relaxed);
    return false;
  }

  /// A zeroed word on a cache line of its own.
  std::uint32_t* new_word() {
    constexpr std::size_t page_bytes = 8192;
    constexpr std::size_t word_stride = 128;
    const std::lock_guard lock(mutex_);
    if (free_words_.empty()) {
      word_pages_.push_back(allocate(memory::pinned, page_bytes));
      for (std::size_t at = 0; at < page_bytes; at += word_stride) free_words_.push_back(word_pages_.back() + at);
    }
    void* const place = free_words_.back();
    free_words_.pop_back();
    return new (place) std::uint32_t(0);
  }

  void renew_epoch() {
    if (epoch_ == nullptr) check(cudaEventCreate(&epoch_), "creating an event");
    const auto stream = new_stream(*this, "sluice clock");
    check(cudaEventRecord(epoch_, native(stream)), "recording an event");
    check(cudaEventSynchronize(epoch_), "reading the GPU's clock");
    epoch_seconds_ = host_seconds();
  }

  int index_;
  CUcontext context_;
  std::atomic<std::uint64_t> unknown_number_ = 0;  // Counts down, so that it matches nothing.
  std::mutex mutex_;                               // Guards all below.
  std::vector<std::byte*> word_pages_;
  std::vector<void*> free_words_;
  cudaEvent_t epoch_ = nullptr;
  double epoch_seconds_ = 0;
};

}  // namespace

std::shared_ptr<backend> open_cuda(int index) {
  return std::make_shared<cuda_backend>(index, open_primary_context(index));
}

}  // namespace sluice::detail
