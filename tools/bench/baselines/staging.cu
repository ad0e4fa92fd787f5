#include <emmintrin.h>

#include <array>
#include <atomic>
#include <cstring>
#include <deque>

#include "baselines/cuda_handles.cuh"
#include "baselines/staging.hpp"
#include "harness/measure.hpp"

namespace bench {
namespace {

constexpr std::size_t chunk_values = staged_chunk_bytes / sizeof(float);
constexpr std::size_t largest_piece_bytes = MiB;
constexpr unsigned pieces = 2;
constexpr unsigned most_inputs = 3;

__global__ void carry_piece(const uint4* from, uint4* to, std::size_t words, volatile unsigned* landed,
                            unsigned number) {
  for (std::size_t at = threadIdx.x; at < words; at += 2 * blockDim.x) {
    const uint4 first = __ldcv(from + at);
    const uint4 second = __ldcv(from + at + blockDim.x);
    to[at] = first;
    to[at + blockDim.x] = second;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence_system();
  *landed = number;
}

__global__ void add_chunk(const float* inputs, unsigned count, float* sums, unsigned long long* bits) {
  unsigned long long own = 0;
  for (std::size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < chunk_values; at += gridDim.x * blockDim.x) {
    float sum = inputs[at];
    for (unsigned input = 1; input < count; ++input) sum += inputs[input * chunk_values + at];
    sums[at] = sum;
    own += __float_as_uint(sum);
  }
  for (unsigned apart = 16; apart != 0; apart /= 2) own += __shfl_down_sync(~0U, own, apart);
  if (threadIdx.x % 32 == 0) atomicAdd(bits, own);
}

template <class T>
auto pinned_memory(std::size_t count) {
  T* made = nullptr;
  check(cudaMallocHost(&made, count * sizeof(T)), "pinning");
  return std::unique_ptr<T, destroy_with<cudaFreeHost>>(made);
}

template <class T>
auto device_memory(std::size_t count) {
  T* made = nullptr;
  check(cudaMalloc(&made, count * sizeof(T)), "allocating");
  return std::unique_ptr<T, destroy_with<cudaFree>>(made);
}

/// One direction of one thread.
class piece_ring {
 public:
  piece_ring() { *landed_ = 0; }

  [[nodiscard]] const stream& queue() const { return stream_; }
  [[nodiscard]] unsigned sent() const { return sent_; }
  [[nodiscard]] float* piece(unsigned number, std::size_t values) const {
    return room_.get() + number % pieces * values;
  }
  void send(const float* from, float* to, std::size_t values) {
    carry_piece<<<1, 1024, 0, stream_>>>(reinterpret_cast<const uint4*>(from), reinterpret_cast<uint4*>(to), values / 4,
                                         landed_.get(), ++sent_);
  }
  void await(unsigned count) const {
    for (const double start = now_seconds(); std::atomic_ref(*landed_).load(std::memory_order_acquire) < count;) {
      require(now_seconds() - start < 10, "a piece did not land");
      _mm_pause();
    }
  }

 private:
  stream stream_;
  decltype(pinned_memory<float>(0)) room_ = pinned_memory<float>(pieces * largest_piece_bytes / sizeof(float));
  decltype(pinned_memory<unsigned>(0)) landed_ = pinned_memory<unsigned>(1);
  unsigned sent_ = 0;
};

void copy_past_cache(float* to, const float* from, std::size_t count) {
  for (std::size_t at = 0; at < count; at += 4) _mm_stream_ps(to + at, _mm_load_ps(from + at));
  _mm_sfence();
}

/// One thread. The results of its last chunk come down between the pieces of its next one.
class stager {
 public:
  void run(const std::vector<std::span<const float>>& inputs, std::span<float> output, std::size_t piece_values,
           std::atomic<std::size_t>& next_chunk, unsigned long long* bits) {
    values_ = piece_values;
    float* due = nullptr;
    for (unsigned side = 0;; side ^= 1U) {
      const std::size_t first = next_chunk.fetch_add(chunk_values);
      const bool has_input = first < inputs.front().size();
      for (std::size_t at = 0; at < chunk_values; at += values_) {
        for (std::size_t input = 0; has_input && input < inputs.size(); ++input) {
          upload(&inputs[input][first + at], on_device(side, input) + at);
        }
        if (due == nullptr) continue;
        if (at == 0) check(cudaEventSynchronize(computed_.get()), "waiting for a kernel");
        download(on_device(side ^ 1U, most_inputs) + at, due + at);
      }
      if (!has_input) break;
      add_chunk<<<128, 256, 0, up_.queue()>>>(on_device(side, 0), inputs.size(), on_device(side, most_inputs), bits);
      check(cudaEventRecord(computed_.get(), up_.queue()), "recording an event");
      if (!output.empty()) due = &output[first];
    }
    while (!targets_.empty()) take_oldest();
    up_.queue().wait();
  }

 private:
  static std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>> new_event() {
    cudaEvent_t made = nullptr;
    check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "creating an event");
    return std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>>(made);
  }

  [[nodiscard]] float* on_device(unsigned side, std::size_t array) const {
    return chunks_.get() + (side * (most_inputs + 1) + array) * chunk_values;
  }

  void upload(const float* from, float* to) {
    if (up_.sent() >= pieces) up_.await(up_.sent() - pieces + 1);
    float* const piece = up_.piece(up_.sent(), values_);
    std::memcpy(piece, from, values_ * sizeof(float));
    up_.send(piece, to, values_);
  }

  void download(const float* from, float* to) {
    if (targets_.size() == pieces) take_oldest();
    targets_.push_back(to);
    down_.send(from, down_.piece(down_.sent(), values_), values_);
  }

  void take_oldest() {
    const unsigned oldest = down_.sent() - static_cast<unsigned>(targets_.size());
    down_.await(oldest + 1);
    copy_past_cache(targets_.front(), down_.piece(oldest, values_), values_);
    targets_.pop_front();
  }

  piece_ring up_;
  piece_ring down_;
  std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>> computed_ = new_event();
  decltype(device_memory<float>(0)) chunks_ = device_memory<float>(2 * (most_inputs + 1) * chunk_values);
  std::deque<float*> targets_;
  std::size_t values_ = 0;
};

class staging_on_all_cores final : public staging_by_hand {
 public:
  explicit staging_on_all_cores(unsigned threads) : stagers_(threads) {}

  std::uint64_t add(const std::vector<std::span<const float>>& inputs, std::span<float> output,
                    std::size_t piece_bytes) override {
    check(cudaMemsetAsync(bits_.get(), 0, sizeof *bits_, stream_), "clearing");
    stream_.wait();
    std::atomic<std::size_t> next_chunk = 0;
    on_threads(stagers_.size(), [&](unsigned thread) {
      stagers_[thread].run(inputs, output, piece_bytes / sizeof(float), next_chunk, bits_.get());
    });
    std::uint64_t bits = 0;
    stream_.copy(&bits, bits_.get(), sizeof bits, cudaMemcpyDeviceToHost);
    stream_.wait();
    return bits;
  }

 private:
  std::vector<stager> stagers_;
  stream stream_;
  decltype(device_memory<unsigned long long>(0)) bits_ = device_memory<unsigned long long>(1);
};

}  // namespace

std::unique_ptr<staging_by_hand> open_staging(unsigned threads) {
  return std::make_unique<staging_on_all_cores>(threads);
}

}  // namespace bench
