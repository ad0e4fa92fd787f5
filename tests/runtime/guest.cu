// sluice inside a real CUDA application: its streams, its allocations, its faults and its exit.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "sluice/sluice.hpp"
#include "subjects.hpp"

using namespace test;

namespace {

const sluice::schedule on_cuda{.device = sluice::device::cuda(), .chunk = 100};

/// Runs until the flag is set, or for some seconds.
__global__ void hold(const volatile number* flag) {
  for (const long long start = clock64(); *flag == 0 && clock64() - start < 20'000'000'000LL;) {
  }
}

__global__ void copy_with_stride(const number* in, number* out, std::size_t stride) {
  out[threadIdx.x] = in[threadIdx.x * stride];
}

/// A stage named "mine" on chunks of 100 items, whose GPU code is `launch(stream, in, out)`.
template <class Launch>
int_pipeline launching(Launch launch) {
  const auto body = [launch](const sluice::context& chunk, sluice::device_span<const number> in,
                             sluice::device_span<number> out) { launch(chunk.stream, in.data(), out.data()); };
  return pipeline_of(
      [&](const auto& x) { return sluice::custom<number>({.name = "mine", .capturable = true}, body, x); });
}

int_pipeline copying(unsigned threads, std::size_t stride) {
  return launching([=](cudaStream_t stream, const number* in, number* out) {
    copy_with_stride<<<1, threads, 0, stream>>>(in, out, stride);
  });
}

void require_that_a_pipeline_works() {
  const ints x = integers(1000, 1);
  ints found;
  sum_of_three().run({x}, {found}, on_cuda);
  REQUIRE(found == sums_of_three(x));
  REQUIRE(cudaGetLastError() == cudaSuccess);
}

/// Runs one test case of the suite "child" in a new process, and returns its exit status. It must leave its mark.
int in_child(const std::string& name) {
  const std::string mark = std::filesystem::temp_directory_path() / ("sluice-child-" + std::to_string(getpid()));
  setenv("SLUICE_CHILD_MARK", mark.c_str(), 1);
  std::array<std::string, 6> words{"/proc/self/exe",     "--gpu", "--no-skip", "--minimal", "--test-suite=child",
                                   "--test-case=" + name};
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  int status = -1;
  REQUIRE(posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0);
  waitpid(child, &status, 0);
  CHECK(std::filesystem::remove(mark));
  return status;
}

struct leaves_mark {
  leaves_mark() {
    if (const char* const mark = std::getenv("SLUICE_CHILD_MARK")) std::ofstream{mark};
  }
};

}  // namespace

TEST_SUITE("gpu") {
  TEST_CASE("a stage's download is replayed while the caller's array lasts, and no longer") {
    sluice::pinned_array<number> seen(100);
    int issued = 0;
    const auto subject = launching([&](cudaStream_t stream, const number* in, number* out) {
      ++issued;
      cudaMemcpyAsync(seen.data(), in, seen.size() * sizeof(number), cudaMemcpyDeviceToHost, stream);
      copy_with_stride<<<1, 100, 0, stream>>>(in, out, 1);
    });
    for (int round = 0; round < 100; ++round) {
      const ints x = integers(100, round);
      sluice::device_array<number> out(100);
      const sluice::device_array<number> in(x);
      issued = 0;
      for (int run = 0; run < 10; ++run) subject.run({in}, {out}, {.chunk = 100, .mode = sluice::mode::graph});
      REQUIRE(issued == (round == 0 ? 1 : 2));  // Once on streams, and once for the capture.
      REQUIRE(std::ranges::equal(seen, x));
      REQUIRE(out.to_vector() == x);
    }
  }

  TEST_CASE("a long kernel on the default stream does not stop a pipeline") {
    const auto subject = sum_of_three();
    const ints x = integers(10'000, 1);
    ints found;
    auto flag = pinned_copy(ints{1}, {});
    hold<<<1, 1>>>(flag.data());
    subject.run({x}, {found}, on_cuda);  // Loads the kernels and sets the ring up, which may wait for the device.
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    flag[0] = 0;
    hold<<<1, 1>>>(flag.data());
    found.assign(x.size(), 0);
    subject.run({x}, {found}, on_cuda);
    CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
    std::atomic_ref(flag[0]).store(1);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    CHECK(found == sums_of_three(x));
  }

  TEST_CASE("enqueue returns before the caller's stream gets to it, and is ordered on that stream") {
    const auto subject = sum_of_three();
    const auto x = pinned_copy(integers(1000, 2), {});
    sluice::device_array<number> in(ints(x.size()));
    sluice::device_array<number> out(x.size());
    sluice::pinned_array<number> back(x.size());
    auto flag = pinned_copy(ints{1}, {});
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    subject.enqueue(stream, {in}, {out}, on_cuda);
    hold<<<1, 1, 0, stream>>>(flag.data());
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
    flag[0] = 0;
    hold<<<1, 1, 0, stream>>>(flag.data());
    cudaMemcpyAsync(in.span().data(), x.data(), 4000, cudaMemcpyHostToDevice, stream);
    subject.enqueue(stream, {in}, {out}, on_cuda);
    cudaMemcpyAsync(back.data(), out.span().data(), 4000, cudaMemcpyDeviceToHost, stream);
    CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
    std::atomic_ref(flag[0]).store(1);
    CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    CHECK(to_vector(back) == sums_of_three(to_vector(x)));
    cudaStreamDestroy(stream);
  }

  TEST_CASE("captures and a busy resident kernel get along with a thread that allocates and frees") {
    std::atomic<int> rounds = 0;
    std::atomic<bool> captures = false;
    const std::jthread allocator([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++rounds) {
        const sluice::device_array<char> remote(1 << 22);
        const sluice::pinned_array<char> host(1 << 16);
        // CUDA forbids waiting for the whole device during a capture.
        if (!captures) CHECK(cudaDeviceSynchronize() == cudaSuccess);
      }
    });
    const ints x = integers(1000, 3);
    ints found;
    auto producer = doubler().serve({.device = sluice::device::cuda(), .mode = sluice::mode::resident}).connect();
    for (const int first = rounds; rounds < first + 10;) {
      producer.call({x}, {found});
      REQUIRE(found == times(2, x));
    }
    captures = true;
    for (const int first = rounds; rounds == first;) std::this_thread::yield();
    for (int again = 0; again < 10; ++again) {
      fork_and_join().run({x}, {found}, {.device = sluice::device::cuda(), .chunk = 100, .mode = sluice::mode::graph});
      CHECK(found == times(5, x));
    }
  }

  TEST_CASE("nothing is queued on a stream while another thread may be launching a graph there") {
    std::atomic<int> inside = 0;
    std::atomic<bool> met = false;
    const auto slow_launch = [&](const sluice::context& chunk, sluice::device_span<const number> in,
                                 sluice::device_span<number> out) {
      if (++inside > 1) met = true;
      std::this_thread::sleep_for(200us);
      copy_with_stride<<<1, 100, 0, chunk.stream>>>(in.data(), out.data(), 1);
      --inside;
    };
    const auto subject = pipeline_of([&](const auto& x) { return sluice::custom<number>({}, slow_launch, x * 2); });
    const ints values = integers(10'000, 5);
    ints found;
    subject.run(
        {values}, {found},
        {.device = sluice::device::cuda(), .chunk = 100, .streams = 1, .mode = sluice::mode::graph, .threads = 4});
    CHECK(found == times(2, values));
    CHECK_FALSE(met);
  }

  TEST_CASE("a stage that breaks its capture falls back, and the report says so") {
    const auto subject = launching([](cudaStream_t stream, const number* in, number* out) {
      copy_with_stride<<<1, 100, 0, stream>>>(in, out, 1);
      cudaStreamSynchronize(stream);
    });
    const ints x = integers(3000, 4);
    ints found;
    const sluice::report done =
        subject.run({x}, {found}, {.device = sluice::device::cuda(), .chunk = 100, .mode = sluice::mode::graph});
    CHECK(found == x);
    CHECK(contains(done.notices.at(0), "stage 'mine' falls back to streams"));
    require_that_a_pipeline_works();
  }

  TEST_CASE("a bad launch names its stage, and leaves no error behind") {
    const auto subject = copying(5000, 1);
    ints found;
    CHECK(contains(error_from([&] { subject.run({ints(100)}, {found}, on_cuda); }),
                   "stage 'mine' failed at item 0: launching"));
    require_that_a_pipeline_works();
  }

  TEST_CASE("exhausted memory, an error that the application handled and a read-only mapping leave no trace") {
    CHECK(contains(error_from([] { sluice::device_array<char>(std::size_t{1} << 44U); }), "out of memory"));
    CHECK(contains(error_from([] { (void)doubler().start({.chunk = std::size_t{1} << 38U, .memory = SIZE_MAX}); }),
                   "would fit"));
    void* nothing = nullptr;
    CHECK(cudaMalloc(&nothing, std::size_t{1} << 50U) != cudaSuccess);
    void* const zeros = mmap(nullptr, 4000, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ints found;
    doubler().run({std::span(static_cast<const number*>(zeros), 1000)}, {found}, {.device = sluice::device::cuda()});
    CHECK(found == ints(1000));
    munmap(zeros, 4000);
    require_that_a_pipeline_works();
  }

  TEST_CASE("after fork, a pipeline gives an error that names fork") {
    const auto subject = doubler();
    ints found;
    subject.run({ints(1000)}, {found}, on_cuda);
    const pid_t child = fork();
    if (child == 0) _exit(contains(error_from([&] { subject.run({ints(1000)}, {found}); }), "fork") ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }

  TEST_CASE("what ruins a process is tried in a child") {
    for (const std::string name :
         {"out of bounds", "polled fault", "endless kernel", "endless message", "busy global"}) {
      CAPTURE(name);
      CHECK(in_child(name) == 0);
    }
  }
}

TEST_SUITE("child" * doctest::skip()) {
  TEST_CASE_FIXTURE(leaves_mark, "out of bounds") {
    const auto subject = copying(100, std::size_t{1} << 38U);
    ints found;
    CHECK(contains(error_from([&] { subject.run({ints(10'000)}, {found}, on_cuda); }), "cannot use the GPU again"));
  }

  TEST_CASE_FIXTURE(leaves_mark, "polled fault") {
    const auto subject = copying(100, std::size_t{1} << 38U);
    auto producer = subject.serve(on_cuda).connect();
    ints found;
    const auto send_and_poll = [&] {
      sluice::future sent = producer.submit({ints(100)}, {found});
      while (!sent.ready()) std::this_thread::yield();
      sent.get();
    };
    CHECK(contains(error_from(send_and_poll), "cannot use the GPU again"));
  }

  TEST_CASE_FIXTURE(leaves_mark, "endless message") {
    auto flag = pinned_copy(ints{0}, {});
    cudaStream_t held = nullptr;
    const auto subject =
        launching([&](cudaStream_t stream, const number*, number*) { hold<<<1, 1, 0, held = stream>>>(flag.data()); });
    ints found;
    (void)subject.serve({.chunk = 100, .timeout = 200ms}).connect().submit({ints(100)}, {found});
    CHECK(cudaStreamQuery(held) == cudaErrorNotReady);
    std::atomic_ref(flag[0]).store(1);
  }

  TEST_CASE_FIXTURE(leaves_mark, "endless kernel") {
    auto flag = pinned_copy(ints{0}, {});
    const auto subject =
        launching([&](cudaStream_t stream, const number*, number*) { hold<<<1, 1, 0, stream>>>(flag.data()); });
    ints found;
    const std::string message =
        error_from([&] { subject.run({ints(100)}, {found}, {.mode = sluice::mode::streams, .timeout = 200ms}); });
    CHECK(contains(message, "stage 'mine' failed at item 0: it did not end"));
    std::atomic_ref(flag[0]).store(1);
  }

  TEST_CASE_FIXTURE(leaves_mark, "busy global") {
    // Made before CUDA starts, so it is destroyed after the runtime has begun to unload.
    static std::optional<decltype(doubler().start())> global;
    global = sum_of_three().start([](sluice::chunk<number>) { std::this_thread::sleep_for(5ms); },
                                  {.chunk = 1000, .slots = 64});
    CHECK(global->push(ints(60'000)) == 60'000);
  }
}
