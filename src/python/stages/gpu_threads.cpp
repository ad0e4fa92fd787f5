#include "python/stages/gpu_threads.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "jit/cuda_status.hpp"
#include "support/wait_policy.hpp"

namespace sluice::binding {

using jit::current_gpu;
using jit::require;

namespace {

using event_pointer = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

event_pointer make_event() {
  cudaEvent_t made = nullptr;
  require(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "creating an event");
  return {made, cudaEventDestroy};
}

void order_by(const event_pointer& event, cuda_stream earlier, cuda_stream later) {
  require(cudaEventRecord(event.get(), earlier), "recording an event");
  require(cudaStreamWaitEvent(later, event.get()), "waiting for an event");
}

/// It lasts as long as the process, as does what the libraries keep for it.
class gpu_thread {
 public:
  explicit gpu_thread(int gpu) : gpu_(gpu) {
    require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
    std::thread([this] {
      while (true) {
        wait_until_busy_is(true);
        task_();
        set_busy(false);
      }
    }).detach();
  }

  void call(cuda_stream ordered_in, const std::function<void(cuda_stream)>& work) {
    order_by(event_, ordered_in, stream_);
    task_ = std::packaged_task<void()>([&] {
      require(cudaSetDevice(gpu_), "choosing a GPU");
      work(stream_);
    });
    std::future<void> done = task_.get_future();
    set_busy(true);
    wait_until_busy_is(false);
    order_by(event_, stream_, ordered_in);  // What a failed call has enqueued also uses the chunk.
    done.get();
  }

 private:
  void set_busy(bool now) {
    is_busy_ = now;
    changed_.wake();
  }

  /// Waking a thread takes as long as a short stage does.
  void wait_until_busy_is(bool wanted) {
    changed_.wait([&] { return is_busy_ == wanted; }, {.spin = std::chrono::microseconds(200)});
  }

  int gpu_;
  event_pointer event_ = make_event();
  cudaStream_t stream_ = nullptr;
  std::packaged_task<void()> task_;
  std::atomic<bool> is_busy_ = false;
  detail::gate changed_;
};

/// A stage keeps to one thread while that is free, since the interpreter takes twice as long on a core that is cold.
class gpu_threads {
 public:
  gpu_thread& take(int gpu, unsigned stage_number) {
    std::unique_lock lock(mutex_);
    while (all_.size() < usual_count) idle_.push_back(&all_.emplace_back(gpu));
    if (!given_back_.wait_for(lock, patience, [&] { return !idle_.empty(); })) return all_.emplace_back(gpu);
    const auto own = std::ranges::find(idle_, &all_[stage_number % usual_count]);
    gpu_thread* const chosen = own != idle_.end() ? *own : idle_.back();
    std::erase(idle_, chosen);
    return *chosen;
  }

  void give_back(gpu_thread& taken) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(&taken);
    given_back_.notify_one();
  }

 private:
  /// The kernels of two stages then overlap, and more threads would only queue for the GIL.
  static constexpr std::size_t usual_count = 2;
  /// After that there is one more, since the stages that hold the others may be waiting for this one.
  static constexpr std::chrono::seconds patience{1};

  std::mutex mutex_;
  std::condition_variable given_back_;
  std::deque<gpu_thread> all_;
  std::deque<gpu_thread*> idle_;
};

gpu_threads& threads_of(int gpu) {
  static std::mutex mutex;
  static auto* const all = new std::map<int, gpu_threads>();
  const std::lock_guard lock(mutex);
  return (*all)[gpu];
}

}  // namespace

void call_on_gpu_thread(unsigned stage_number, cuda_stream ordered_in, std::span<const std::span<std::byte>> cleared,
                        const std::function<void(cuda_stream)>& work) {
  for (const std::span<std::byte> each : cleared)
    require(cudaMemsetAsync(each.data(), 0, each.size(), ordered_in), "clearing an output");
  const int gpu = current_gpu();
  gpu_threads& threads = threads_of(gpu);
  const auto give_back = [&](gpu_thread* taken) { threads.give_back(*taken); };
  const std::unique_ptr<gpu_thread, decltype(give_back)> taken(&threads.take(gpu, stage_number), give_back);
  taken->call(ordered_in, work);
}

void order_streams(int gpu, cuda_stream earlier, cuda_stream later) {
  const int before = current_gpu();
  const std::unique_ptr<const int, void (*)(const int*)> on_leaving(&before,
                                                                    [](const int* own) { cudaSetDevice(*own); });
  require(cudaSetDevice(gpu), "choosing a GPU");
  order_by(make_event(), earlier, later);
}

}  // namespace sluice::binding
