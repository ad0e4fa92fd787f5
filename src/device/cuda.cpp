// The CUDA device.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "device/backend.hpp"
#include "device/cuda_status.hpp"

namespace sluice::detail {
namespace {

/// A CUDA event, or a word of pinned memory to which a stream writes rising tickets.
struct event_state {
  cudaEvent_t event = nullptr;
  std::uint32_t* word = nullptr;
  std::atomic<std::uint32_t> ticket = 0;
  std::atomic<cudaStream_t> stream = nullptr;
};

/// Set-up code, such as cuFFT's planner, may wait for the whole device, which fails while any thread is capturing.
/// That rule is the process's, so this lock is too: captures share it, and set-up code has it alone.
constinit std::shared_mutex capture_rule;
constinit thread_local bool sets_up = false;  // Set-up code may itself run a pipeline.

cudaStream_t native(stream_id stream) { return reinterpret_cast<cudaStream_t>(stream); }
event_state& state(event_id event) { return *reinterpret_cast<event_state*>(event); }

/// For calls made while cleaning up, whose failure nobody can act on.
void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
}

bool finished(cudaError_t status) {
  if (status == cudaErrorNotReady) return false;
  check(status, "running on the GPU");
  return true;
}

/// Taken from the runtime, because a program linked to the driver library does not start without a driver.
template <class Function>
void find_in_driver(const char* name, Function*& found) {
  void* address = nullptr;
  ignore(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
  found = reinterpret_cast<Function*>(address);
}

capabilities inspect(int index) {
  require_gpu(index);
  cudaDeviceProp about{};
  check(cudaGetDeviceProperties(&about, index), "describing a GPU");
  return {device_kind::cuda, "cuda:" + std::to_string(index) + " (" + about.name + ")", about.asyncEngineCount};
}

class cuda_backend final : public backend {
 public:
  explicit cuda_backend(int index) : backend(inspect(index)), index_(index) {
    find_in_driver("cuStreamWriteValue32", write_value_);
    find_in_driver("cuPointerGetAttribute", pointer_attribute_);
  }

  ~cuda_backend() override {
    for (void* page : word_pages_) ignore(cudaFreeHost(page));
    if (epoch_ != nullptr) ignore(cudaEventDestroy(epoch_));
  }

  void adopt_thread() override { check(cudaSetDevice(index_), "selecting a GPU"); }

  std::size_t free_bytes() override {
    const device_scope scope(index_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
    return free;
  }

  std::byte* allocate(memory where, std::size_t bytes) override {
    const device_scope scope(index_);
    void* address = nullptr;
    const bool pinned = where == memory::pinned;
    check(pinned ? cudaHostAlloc(&address, bytes, cudaHostAllocPortable | cudaHostAllocMapped)
                 : cudaMalloc(&address, bytes),
          "allocating " + std::to_string(bytes) + " bytes of " + (pinned ? "pinned" : "device") + " memory");
    return static_cast<std::byte*>(address);
  }

  void release(memory where, std::byte* address) noexcept override {
    ignore(where == memory::pinned ? cudaFreeHost(address) : cudaFree(address));
  }

  memory locate(const void* address, std::size_t bytes) override {
    const memory first = locate_byte(address);
    if (first != memory::pinned) return first;
    return locate_byte(static_cast<const std::byte*>(address) + bytes - 1) == first ? first : memory::pageable;
  }

  std::uint64_t allocation_number(const void* address) override {
    unsigned long long number = 0;
    const bool known =
        pointer_attribute_ != nullptr && pointer_attribute_(&number, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                                            reinterpret_cast<CUdeviceptr>(address)) == CUDA_SUCCESS;
    return known ? number : --unknown_number_;
  }

  stream_id create_stream(const std::string& name) override {
    const device_scope scope(index_);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    nvtxNameCudaStreamA(stream, name.c_str());
    return reinterpret_cast<stream_id>(stream);
  }

  event_id create_event(event_use use) override {
    const device_scope scope(index_);
    auto made = std::make_unique<event_state>();
    if (use == event_use::completion && write_value_ != nullptr) {
      made->word = new_word();
    } else {
      check(cudaEventCreateWithFlags(&made->event, use == event_use::timing ? 0 : cudaEventDisableTiming),
            "creating an event");
    }
    return reinterpret_cast<event_id>(made.release());
  }

  void destroy(stream_id stream) noexcept override { ignore(cudaStreamDestroy(native(stream))); }
  void destroy(event_id event) noexcept override {
    if (state(event).event != nullptr) ignore(cudaEventDestroy(state(event).event));
    if (state(event).word != nullptr) {
      const std::lock_guard lock(mutex_);
      free_words_.push_back(state(event).word);
    }
    delete &state(event);
  }
  void destroy(graph_id graph) noexcept override {
    ignore(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph)));
  }

  void copy(stream_id stream, void* to, const void* from, std::size_t bytes, direction way) override {
    const cudaMemcpyKind kind = way == direction::up     ? cudaMemcpyHostToDevice
                                : way == direction::down ? cudaMemcpyDeviceToHost
                                                         : cudaMemcpyDeviceToDevice;
    check(cudaMemcpyAsync(to, from, bytes, kind, native(stream)), "queueing a copy");
  }

  void launch(stream_id stream, const kernel& what, call& arguments) override {
    const device_scope scope(index_);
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
    const device_scope scope(index_);
    if (sets_up) return body();
    const std::lock_guard alone(capture_rule);
    const std::unique_ptr<bool, void (*)(bool*)> reset(&sets_up, [](bool* flag) { *flag = false; });
    sets_up = true;
    body();
  }

  void record(event_id event, stream_id stream) override {
    event_state& mark = state(event);
    if (mark.word == nullptr) return check(cudaEventRecord(mark.event, native(stream)), "recording an event");
    const device_scope scope(index_);
    const std::uint32_t ticket = delegate(event, stream).ticket;
    const auto write = [&] {
      return write_value_(native(stream), reinterpret_cast<CUdeviceptr>(mark.word), ticket, 0);
    };
    CUresult status = write();
    if (status == CUDA_ERROR_INVALID_CONTEXT) {  // This thread has not used the runtime yet.
      adopt_thread();
      status = write();
    }
    check(static_cast<cudaError_t>(status), "queueing a completion flag");
  }

  end_flag delegate(event_id event, stream_id stream) override {
    event_state& mark = state(event);
    if (mark.word == nullptr) return {};
    mark.stream.store(native(stream), std::memory_order_relaxed);
    return {.word = mark.word, .ticket = mark.ticket.fetch_add(1, std::memory_order_relaxed) + 1};
  }

  void wait(stream_id stream, event_id event) override {
    check(cudaStreamWaitEvent(native(stream), state(event).event), "queueing a wait");
  }

  bool done(event_id event, bool thorough) override {
    event_state& mark = state(event);
    if (mark.word == nullptr) return finished(cudaEventQuery(mark.event));
    const std::uint32_t seen = std::atomic_ref(*mark.word).load(std::memory_order_acquire);
    if (seen == mark.ticket.load(std::memory_order_relaxed)) return true;
    if (thorough) finished(cudaStreamQuery(mark.stream.load(std::memory_order_relaxed)));
    return false;
  }

  double seconds(event_id event) override {
    const std::lock_guard lock(mutex_);
    // Elapsed times are floats of milliseconds, which keep a microsecond for some seconds only.
    if (epoch_ == nullptr || host_seconds() - epoch_seconds_ > 4) renew_epoch();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, epoch_, state(event).event), "reading the GPU's clock");
    return epoch_seconds_ + milliseconds * 1e-3;
  }

  std::string drain(stream_id stream) noexcept override {
    const cudaError_t status = cudaStreamSynchronize(native(stream));
    ignore(status);
    return status == cudaSuccess ? "" : describe(status);
  }

  graph_id capture(stream_id origin, const std::function<void()>& issue) override {
    const auto capturing = sets_up ? std::shared_lock<std::shared_mutex>() : std::shared_lock(capture_rule);
    const device_scope scope(index_);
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
    const device_scope scope(index_);
    check(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), native(stream)), "replaying a graph");
  }

 private:
  memory locate_byte(const void* address) const {
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, address), "asking where an array lies");
    switch (found.type) {
      case cudaMemoryTypeHost: return found.devicePointer == address ? memory::pinned : memory::pageable;
      case cudaMemoryTypeManaged: return memory::device;
      case cudaMemoryTypeDevice:
        if (found.device == index_) return memory::device;
        throw usage_error("an array lies on cuda:" + std::to_string(found.device) + " but the run is on " +
                          about().name);
      default: return memory::pageable;
    }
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
    const device_scope scope(index_);
    if (epoch_ == nullptr) check(cudaEventCreate(&epoch_), "creating an event");
    const auto stream = new_stream(*this, "sluice clock");
    check(cudaEventRecord(epoch_, native(stream)), "recording an event");
    check(cudaEventSynchronize(epoch_), "reading the GPU's clock");
    epoch_seconds_ = host_seconds();
  }

  int index_;
  CUresult (*write_value_)(CUstream, CUdeviceptr, cuuint32_t, unsigned) = nullptr;
  CUresult (*pointer_attribute_)(void*, CUpointer_attribute, CUdeviceptr) = nullptr;
  std::atomic<std::uint64_t> unknown_number_ = 0;  // Counts down, so that it matches nothing.
  std::mutex mutex_;                               // Guards all below.
  std::vector<std::byte*> word_pages_;
  std::vector<void*> free_words_;
  cudaEvent_t epoch_ = nullptr;
  double epoch_seconds_ = 0;
};

}  // namespace

std::shared_ptr<backend> open_cuda(int index) { return std::make_shared<cuda_backend>(index); }

}  // namespace sluice::detail
