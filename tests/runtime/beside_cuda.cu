// sluice beside an application's own use of CUDA: its captures, its registered memory, its context and Thrust.
#include <cuda.h>
#include <thrust/device_vector.h>

#include <atomic>

#include "sluice/sluice.hpp"
#include "subjects.hpp"

using namespace test;

namespace {

constexpr std::size_t page_values = 4096 / sizeof(number);

__global__ void fill_after(long long cycles, number* to, std::size_t count, number value) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
  for (std::size_t at = threadIdx.x; at < count; at += blockDim.x) to[at] = value;
}

class own_stream {
 public:
  own_stream() { REQUIRE(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking) == cudaSuccess); }
  own_stream(const own_stream&) = delete;
  own_stream& operator=(const own_stream&) = delete;
  ~own_stream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

template <class Function>
Function* from_driver(const char* name) {
  void* found = nullptr;
  REQUIRE(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault, nullptr) == cudaSuccess);
  return reinterpret_cast<Function*>(found);
}

/// Doubles through a table of 4 KiB in shared memory.
struct double_through_shared {
  SLUICE_FN void operator()(const sluice::block& team, sluice::device_span<const number> in,
                            sluice::device_span<number> out) const {
#ifdef __CUDA_ARCH__
    __shared__ number twos[1024];
#else
    number twos[1024];
#endif
    for (unsigned at = team.thread; at < 1024; at += team.threads) twos[at] = 2;
    team.sync();
    for (std::size_t at = team.thread; at < in.size(); at += team.threads) out[at] = twos[at * 7 % 1024] * in[at];
  }
};

}  // namespace

TEST_SUITE("gpu") {
  TEST_CASE("the application's capture in global mode and a busy live run leave each other alone") {
    const own_stream stream;
    fill_after<<<1, 1, 0, stream>>>(0, nullptr, 0, 0);
    const ints x = integers(100'000, 1);
    std::atomic<std::size_t> results = 0;
    auto live = sum_of_three().start([&](sluice::chunk<number> more) { results += more.size(); },
                                     {.device = sluice::device::cuda(), .chunk = 30'000});
    std::atomic<bool> captured = false;
    std::jthread feeder([&] {
      while (!captured) live.push(x);
    });
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    fill_after<<<1, 1, 0, stream>>>(0, nullptr, 0, 0);
    for (const std::size_t before = results; results < before + 100 * x.size();) std::this_thread::yield();
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    cudaGraphDestroy(graph);
    captured = true;
    feeder.join();
    CHECK(live.finish().items == results);
  }

  TEST_CASE("a stream that is being captured is refused, and its capture goes on") {
    const own_stream stream;
    const auto subject = doubler();
    const sluice::device_array<number> in(ints(1000, 1));
    sluice::device_array<number> out(in.size());
    auto live = subject.start([](sluice::chunk<number>) {}, {.device = sluice::device::cuda()});
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) == cudaSuccess);
    CHECK(contains(error_from([&] { subject.enqueue(stream, {in}, {out}); }), "being captured"));
    CHECK(contains(error_from([&] { subject.run({in}, {out}, {.after = stream}); }), "being captured"));
    CHECK(contains(error_from([&] { live.push(stream, in); }), "being captured"));
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    cudaGraphDestroy(graph);
  }

  TEST_CASE("the first chunk sees what a stage's setup left in a default stream") {
    constexpr std::size_t items = 100;
    sluice::device_array<number> table(items);
    number* const entries = table.span().data();
    number value = 0;
    // Twice, since loading a kernel for its first launch may itself wait for the device.
    for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread, cudaStreamLegacy, cudaStreamPerThread}) {
      const auto fill_late = [=, given = ++value](std::size_t, bool) {
        fill_after<<<1, 32, 0, stream>>>(200'000'000, entries, items, given);
        return std::shared_ptr<void>();
      };
      const auto read_table = [=](const sluice::context& chunk, sluice::device_span<const number>,
                                  sluice::device_span<number> out) {
        cudaMemcpyAsync(out.data(), entries, items * sizeof(number), cudaMemcpyDeviceToDevice, chunk.stream);
      };
      const auto x = sluice::input<number>("x");
      const auto read = sluice::custom<number>({.name = "table", .setup = fill_late}, read_table, x);
      const ints zeros(items);
      ints found;
      int_pipeline(sluice::inputs(x), sluice::outputs(read)).run({zeros}, {found}, {.device = sluice::device::cuda()});
      CHECK(found == ints(items, value));
    }
  }

  TEST_CASE("an array that is registered in parts is right in every mode") {
    constexpr std::size_t pages = 600;
    using parts = std::vector<std::pair<std::size_t, std::size_t>>;
    const ints values = integers(pages * page_values, 2);
    ints room(values.size() + page_values);
    void* first = room.data();
    std::size_t bytes = room.size() * sizeof(number);
    const std::span x(static_cast<number*>(std::align(4096, 1, first, bytes)), values.size());
    std::ranges::copy(values, x.begin());
    for (const parts& registered : {parts{{0, 301}, {301, pages}}, parts{{0, 1}, {pages - 1, pages}}, parts{{0, 5}}}) {
      for (const auto& [begin, end] : registered) {
        REQUIRE(cudaHostRegister(&x[begin * page_values], (end - begin) * 4096, 0) == cudaSuccess);
      }
      for (const sluice::mode how :
           {sluice::mode::automatic, sluice::mode::streams, sluice::mode::graph, sluice::mode::mapped}) {
        ints found;
        doubler().run({x}, {found}, {.device = sluice::device::cuda(), .mode = how});
        CHECK(found == times(2, values));
      }
      for (const auto& part : registered) REQUIRE(cudaHostUnregister(&x[part.first * page_values]) == cudaSuccess);
    }
  }

  TEST_CASE("the caller's own context is current after every call") {
    using create = CUresult(CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice);
    const auto current = from_driver<CUresult(CUcontext*)>("cuCtxGetCurrent");
    CUcontext own = nullptr;
    REQUIRE(from_driver<create>("cuCtxCreate")(&own, nullptr, 0, 0, 0) == CUDA_SUCCESS);
    const auto is_current = [&] {
      CUcontext now = nullptr;
      return current(&now) == CUDA_SUCCESS && now == own;
    };
    {
      const sluice::schedule how{.device = sluice::device::current()};
      const auto subject = sum_of_three();
      const ints x = integers(1'000'000, 3);
      ints found;
      subject.run({x}, {found}, how);
      CHECK((is_current() && found == sums_of_three(x)));
      found.clear();
      auto live = subject.start(append_to(found), how);
      live.push(x);
      CHECK(is_current());
      live.finish();
      CHECK((is_current() && found == sums_of_three(x)));
      subject.serve(how).connect().call({x}, {found});
      CHECK((is_current() && found == sums_of_three(x)));
      const sluice::pinned_array<number> pinned(1000, how.device);
    }
    CHECK(is_current());
    CHECK(from_driver<CUresult(CUcontext)>("cuCtxDestroy")(own) == CUDA_SUCCESS);
  }

  TEST_CASE("a resident stage keeps its own shared memory at the largest chunk") {
    const auto x = sluice::input<number>("x");
    const int_pipeline subject{sluice::inputs(x),
                               sluice::outputs(sluice::per_message<number>("double", 256, double_through_shared{}, x))};
    const ints message = integers(5888, 4);
    ints found;
    subject.serve({.device = sluice::device::cuda(), .chunk = message.size(), .mode = sluice::mode::resident})
        .connect()
        .call({message}, {found});
    CHECK(found == times(2, message));
  }

  TEST_CASE("Thrust vectors are arguments, and a run waits for the stream that it is told of") {
    const own_stream stream;
    thrust::device_vector<number> x(100'000, 1);
    thrust::device_vector<number> result(x.size());
    const auto subject = doubler();
    subject.run({x}, {result});
    fill_after<<<1, 256, 0, stream>>>(50'000'000, thrust::raw_pointer_cast(x.data()), x.size(), 4);
    subject.run({x}, {result}, {.after = stream});
    ints found(x.size());
    thrust::copy(result.begin(), result.end(), found.begin());
    CHECK(found == ints(x.size(), 8));
  }

  TEST_CASE("a run on device arrays says so if the default stream is still busy") {
    sluice::device_array<number> x(ints(1000, 1));
    sluice::device_array<number> result(x.size());
    const auto subject = doubler();
    CHECK(subject.run({x}, {result}).notices.empty());
    fill_after<<<1, 1>>>(200'000'000, nullptr, 0, 0);
    CHECK(contains(subject.run({x}, {result}).notices.at(0), "default stream"));
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
  }
}
