#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "baselines/cuda_handles.cuh"
#include "baselines/gpu.hpp"
#include "baselines/kernels.cuh"
#include "harness/measure.hpp"

namespace bench {
namespace {

using kernels::block_threads;
using kernels::blocks_for;
using kernels::mailbox;

class polling_kernel final : public resident_kernel {
 public:
  polling_kernel(const stream& on, std::span<mailbox> boxes, bool computes, long long patience_cycles)
      : stream_(on), boxes_(boxes) {
    for (mailbox& box : boxes) box.bell = box.answer = 0;
    kernels::resident<<<boxes.size(), kernels::message_threads, 0, on>>>(boxes.data(), computes, patience_cycles);
    check(cudaGetLastError(), "launching the resident kernel");
  }

  ~polling_kernel() override {
    for (mailbox& box : boxes_) std::atomic_ref(box.bell).store(mailbox::closed);
    cudaStreamSynchronize(stream_);
  }

  void call(unsigned lane, const chain_arrays& message) override {
    mailbox& box = boxes_[lane];
    std::memcpy(box.a, message.a.data(), sizeof box.a);
    std::memcpy(box.b, message.b.data(), sizeof box.b);
    std::memcpy(box.d, message.d.data(), sizeof box.d);
    ring(lane);
    std::memcpy(message.result.data(), box.result, sizeof box.result);
  }

  void ring(unsigned lane) override {
    constexpr unsigned spins_between_queries = 1U << 26U;
    const std::atomic_ref bell(boxes_[lane].bell);
    const std::atomic_ref answer(boxes_[lane].answer);
    const unsigned ticket = bell.load(std::memory_order_relaxed) + 1;
    bell.store(ticket, std::memory_order_release);
    for (unsigned spins = 1; answer.load(std::memory_order_acquire) != ticket; ++spins) {
      if (spins % spins_between_queries != 0) continue;
      require(cudaStreamQuery(stream_) == cudaErrorNotReady, "the resident kernel left without answering");
    }
  }

 private:
  const stream& stream_;
  std::span<mailbox> boxes_;
};

class cuda_baselines final : public gpu_baselines {
 public:
  explicit cuda_baselines(std::size_t bytes) : scratch_bytes_(std::max(bytes, 16 * MiB)) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, scratch_bytes_), "allocating device memory");
    scratch_.reset(memory);
    check(cudaMallocHost(&memory, most_lanes * sizeof(mailbox)), "allocating pinned memory");
    mailboxes_.reset(static_cast<mailbox*>(memory));
    check(cudaDeviceGetAttribute(&clock_khz_, cudaDevAttrClockRate, 0), "asking for the clock rate");
  }

  sluice::device device() const override { return sluice::device::cuda(); }
  sluice::cuda_stream own_stream() const override { return streams_[1]; }

  void copy(void* to, const void* from, std::size_t bytes) override {
    streams_[0].copy(to, from, bytes, cudaMemcpyDefault);
    wait_for(1);
  }

  void fill_link(std::span<const std::byte> up, std::span<std::byte> down) override {
    auto* const landing = scratch<std::byte>(up.size() + down.size());
    if (!up.empty()) streams_[0].copy(landing, up.data(), up.size(), cudaMemcpyHostToDevice);
    if (!down.empty()) streams_[1].copy(down.data(), landing + up.size(), down.size(), cudaMemcpyDeviceToHost);
    wait_for(2);
  }

  void loop(const chain_arrays& arrays, std::size_t chunk_items, unsigned streams) override {
    for (std::size_t chunk = 0; chunk * chunk_items < arrays.items(); ++chunk) {
      issue_chain(chunk % streams, chunk_of(arrays, chunk, chunk_items), chunk_items);
    }
    wait_for(streams);
  }

  void mapped(const chain_arrays& arrays, std::size_t chunk_items) override {
    constexpr unsigned streams = 4;
    const auto quads = [](std::span<float> values) { return reinterpret_cast<float4*>(values.data()); };
    for (std::size_t chunk = 0; chunk * chunk_items < arrays.items(); ++chunk) {
      const chain_arrays part = chunk_of(arrays, chunk, chunk_items);
      const std::size_t count = part.items() / 4;
      kernels::fused<<<blocks_for(count), block_threads, 0, streams_[chunk % streams]>>>(
          quads(part.a), quads(part.b), quads(part.d), quads(part.result), count);
    }
    wait_for(streams);
  }

  void round_trip(unsigned lane, const chain_arrays& message) override {
    issue_chain(lane, message, message.items());
    streams_[lane].wait();
  }

  std::unique_ptr<resident_kernel> start_resident(unsigned lanes, bool computes) override {
    return std::make_unique<polling_kernel>(streams_[0], std::span(mailboxes_.get(), lanes), computes,
                                            cycles_in(1'000'000));
  }

  void launch(cudaStream_t on, const timed_sum& kernel) override {
    kernels::sum_slowly<<<1, 1, 0, on>>>(kernel, cycles_in(kernel.microseconds));
  }

  void fork_join_with_host_waits(const fork_join& work) override {
    issue_fork_join(work, [](const stream&, const stream& earlier) { earlier.wait(); });
    wait_for(1);
  }

  std::function<void()> fork_join_graph(const fork_join& work) override {
    return streams_[0].capture(
        [&] { issue_fork_join(work, [](const stream& later, const stream& earlier) { later.follow(earlier); }); });
  }

  std::function<void()> replay_graph(std::span<const float> input, std::span<float> output) override {
    const stream& on = streams_[0];
    const std::size_t count = input.size();
    auto* const values = scratch<float>(count);
    return on.capture([&] {
      on.copy(values, input.data(), input.size_bytes(), cudaMemcpyHostToDevice);
      kernels::scale_and_shift<<<blocks_for(count), block_threads, 0, on>>>(values, count, 2, 0);
      kernels::scale_and_shift<<<blocks_for(count), block_threads, 0, on>>>(values, count, 1, 100);
      on.copy(output.data(), values, output.size_bytes(), cudaMemcpyDeviceToHost);
    });
  }

  void churn(cudaStream_t on, const std::uint32_t* input, std::uint32_t* output, std::size_t count,
             unsigned steps) override {
    kernels::churn<<<blocks_for(count), block_threads, 0, on>>>(input, output, count, steps, churn_factor);
  }

  void churn_and_wait(const std::uint32_t* input, std::uint32_t* output, std::size_t count, unsigned steps) override {
    churn(streams_[0], input, output, count, steps);
    wait_for(1);
  }

 private:
  template <class T>
  T* scratch(std::size_t count) const {
    require(count * sizeof(T) <= scratch_bytes_, "the baselines' device memory is too small");
    return static_cast<T*>(scratch_.get());
  }

  long long cycles_in(long long microseconds) const { return microseconds * clock_khz_ / 1000; }

  void wait_for(unsigned streams) const {
    for (unsigned index = 0; index < streams; ++index) streams_[index].wait();
  }

  static chain_arrays chunk_of(const chain_arrays& arrays, std::size_t chunk, std::size_t chunk_items) {
    return arrays.part(chunk * chunk_items, std::min(chunk_items, arrays.items() - chunk * chunk_items));
  }

  /// Each lane has five device buffers of `capacity` items.
  void issue_chain(unsigned lane, const chain_arrays& host, std::size_t capacity) const {
    const stream& on = streams_[lane];
    const std::size_t count = host.items();
    float* const a = scratch<float>((lane + 1) * 5 * capacity) + lane * 5 * capacity;
    float* const b = a + capacity;
    float* const c = b + capacity;
    float* const d = c + capacity;
    float* const result = d + capacity;
    on.copy(a, host.a.data(), host.a.size_bytes(), cudaMemcpyHostToDevice);
    on.copy(b, host.b.data(), host.b.size_bytes(), cudaMemcpyHostToDevice);
    on.copy(d, host.d.data(), host.d.size_bytes(), cudaMemcpyHostToDevice);
    kernels::add<<<blocks_for(count), block_threads, 0, on>>>(a, b, c, count);
    kernels::add<<<blocks_for(count), block_threads, 0, on>>>(c, d, result, count);
    on.copy(host.result.data(), result, host.result.size_bytes(), cudaMemcpyDeviceToHost);
  }

  /// Begins and ends on stream 0. `order(later, earlier)` holds one stream's next work back until another's is done.
  void issue_fork_join(const fork_join& work, void (*order)(const stream&, const stream&)) {
    constexpr unsigned branches = fork_join::branches;
    const stream& trunk = streams_[0];
    const stream& aside = streams_[branches];
    auto* const forked = scratch<std::uint32_t>(branches);
    order(aside, trunk);
    launch(aside, {fork_join::long_microseconds, 0, work.long_result, {work.seed}});
    for (unsigned round = 0; round < fork_join::rounds; ++round) {
      const std::uint32_t* const from = round == 0 ? work.seed : work.joined_result;
      for (unsigned branch = 1; branch < branches; ++branch) order(streams_[branch], trunk);
      for (unsigned branch = 0; branch < branches; ++branch) {
        launch(streams_[branch], {fork_join::short_microseconds, branch, forked + branch, {from}});
      }
      for (unsigned branch = 1; branch < branches; ++branch) order(trunk, streams_[branch]);
      launch(trunk,
             {fork_join::short_microseconds, 0, work.joined_result, {forked, forked + 1, forked + 2, forked + 3}});
    }
    order(trunk, aside);
  }

  std::array<stream, most_lanes> streams_;
  std::size_t scratch_bytes_;
  std::unique_ptr<void, destroy_with<cudaFree>> scratch_;
  std::unique_ptr<mailbox, destroy_with<cudaFreeHost>> mailboxes_;
  int clock_khz_ = 0;
};

}  // namespace

std::unique_ptr<gpu_baselines> open_gpu(std::size_t bytes) { return std::make_unique<cuda_baselines>(bytes); }

}  // namespace bench
