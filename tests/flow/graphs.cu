// Task graphs: users' own stages, host stages, branches and composition, in every mode.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <latch>

#include "sluice/flow/check.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using word = std::uint32_t;
using words = std::vector<word>;
using wire = sluice::signal<word>;

#ifdef __CUDACC__
template <class Body>
__global__ void each_kernel(Body body, std::size_t count) {
  if (const std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < count) body(index);
}
#endif

/// Makes a user's stage, with its twin, out of a `Body` of a context and pointers that is called for each output.
template <class Body, bool Serial = false>
struct both {
  template <class... T>
  void operator()(const sluice::context& chunk, std::span<T>... spans) const {
    const Body body{chunk, spans.data()...};
    for (std::size_t index = 0; index < (Serial ? 1 : chunk.output.known.count); ++index) body(index);
  }
#ifdef __CUDACC__
  template <class... T>
  void operator()(const sluice::context& chunk, sluice::device_span<T>... spans) const {
    const std::size_t count = Serial ? 1 : chunk.output.known.count;
    each_kernel<<<(count + 63) / 64, 64, 0, chunk.stream>>>(Body{chunk, spans.data()...}, count);
  }
#endif
};

/// Two outputs, one of which passes through scratch memory and depends on the position.
struct butterfly {
  sluice::context chunk;
  const word* a;
  const word* b;
  word* sum;
  word* mixed;

  SLUICE_FN void operator()(std::size_t at) const {
    word& kept = static_cast<word*>(chunk.scratch)[at];
    kept = a[at] - b[at];
    sum[at] = a[at] + b[at];
    mixed[at] = kept + static_cast<word>(chunk.input.get().position + at);
  }
};

struct scramble {
  sluice::context chunk;
  word* values;
  const word* by;

  SLUICE_FN void operator()(std::size_t at) const { values[at] = values[at] * 5 ^ by[at]; }
};

/// Its input starts two items before the chunk.
struct delay {
  sluice::context chunk;
  const word* in;
  word* out;

  SLUICE_FN void operator()(std::size_t at) const { out[at] = in[at] + 7 * in[at + 2]; }
};

struct accumulate {
  accumulate(const sluice::context& chunk, const word* from, word* to)
      : total(chunk.state<word>()), count(chunk.input.known.count), in(from), out(to) {}
  word* total;
  std::size_t count;
  const word* in;
  word* out;

  SLUICE_FN void operator()(std::size_t) const {
    for (std::size_t at = 0; at < count; ++at) out[at] = *total = *total * 3 + in[at];
  }
};

/// Three outputs for every two inputs: each is the newest input.
struct hold {
  sluice::context chunk;
  const word* in;
  word* out;

  SLUICE_FN void operator()(std::size_t at) const {
    out[at] = in[(chunk.output.get().position + at) * 2 / 3 - chunk.input.get().position];
  }
};

/// Takes each chunk for the start of the stream, which is wrong.
struct forgetful {
  sluice::context chunk;
  const word* in;
  word* out;

  SLUICE_FN void operator()(std::size_t at) const { out[at] = in[at] + (at == 0 ? 0 : in[at - 1]); }
};

/// A signal, and what a plain evaluation gives for it.
struct value {
  wire signal;
  words expected;
};

template <class F>
words tabulate(std::size_t count, F at_index) {
  words made(count);
  for (std::size_t at = 0; at < count; ++at) made[at] = at_index(at);
  return made;
}

void add_random_stage(std::vector<value>& pool, std::mt19937_64& random) {
  const auto pick = [&] { return pool[pool.size() - 1 - random() % std::min<std::size_t>(pool.size(), 5)]; };
  const value first = pick();
  const value second = pick();
  const words& a = first.expected;
  const words& b = second.expected;
  const auto add = [&](const wire& signal, auto at_index) { pool.push_back({signal, tabulate(a.size(), at_index)}); };
  sluice::stage_options declared{.capturable = random() % 4 != 0, .reads_position = true};
  if (random() % 6 == 0) declared.stream = random() % 4;
  word total = 11;
  switch (random() % 9) {
    case 0: {
      declared.scratch_bytes = [](std::size_t items) { return items * sizeof(word); };
      const auto [sum, mixed] = sluice::custom<word, word>(declared, both<butterfly>{}, first.signal, second.signal);
      add(sum, [&](std::size_t at) { return a[at] + b[at]; });
      return add(mixed, [&](std::size_t at) { return a[at] - b[at] + static_cast<word>(at); });
    }
    case 1:
      return add(sluice::update(declared, both<scramble>{}, first.signal, second.signal),
                 [&](std::size_t at) { return a[at] * 5 ^ b[at]; });
    case 2:
      declared.history = 2;
      return add(sluice::custom<word>(declared, both<delay>{}, first.signal),
                 [&](std::size_t at) { return (at < 2 ? 0 : a[at - 2]) + 7 * a[at]; });
    case 3:
      declared.state = sluice::carried(total);
      return add(sluice::custom<word>(declared, both<accumulate, true>{}, first.signal),
                 [&](std::size_t at) { return total = total * 3 + a[at]; });
    case 4: {
      const auto in_order = [next = std::uint64_t{0}](std::uint64_t position, std::span<const word> in,
                                                      std::span<word> out) mutable {
        const word slip = position == 0 || position == next ? 0 : 1;
        next = position + in.size();
        std::ranges::transform(in, out.begin(), [&](word x) { return ~x + slip; });
      };
      const auto anyhow = [](std::uint64_t position, std::span<const word> x, std::span<const word> y,
                             std::span<word> out) {
        for (std::size_t at = 0; at < out.size(); ++at) out[at] = x[at] + y[at] * static_cast<word>(position + at);
      };
      if (random() % 2 == 0)
        return add(sluice::on_host<word>("serial", sluice::order::serial, in_order, first.signal),
                   [&](std::size_t at) { return ~a[at]; });
      return add(sluice::on_host<word>("parallel", sluice::order::parallel, anyhow, first.signal, second.signal),
                 [&](std::size_t at) { return a[at] + b[at] * static_cast<word>(at); });
    }
    default:
      return add(sluice::stage("map", first.signal * 3 + second.signal, {declared.stream}),
                 [&](std::size_t at) { return a[at] * 3 + b[at]; });
  }
}

/// An array in pageable, pinned or device memory.
class anywhere {
 public:
  anywhere(const words& values, const sluice::device& device, std::uint64_t kind)
      : pageable_(values), pinned_(kind % 3 == 1 ? values.size() : 0, device), kind_(kind % 3) {
    if (kind_ == 1) std::ranges::copy(values, pinned_.begin());
    if (kind_ == 2) remote_ = sluice::device_array<word>(values, device);
  }
  template <class Argument>
  Argument as() {
    return kind_ == 0 ? Argument(pageable_) : kind_ == 1 ? Argument(pinned_) : Argument(remote_);
  }
  [[nodiscard]] words read() const {
    return kind_ == 0 ? pageable_ : kind_ == 1 ? words(pinned_.begin(), pinned_.end()) : remote_.to_vector();
  }

 private:
  words pageable_;
  sluice::pinned_array<word> pinned_;
  sluice::device_array<word> remote_;
  std::uint64_t kind_;
};

constexpr int simulated_graphs = 250;

words random_words(std::size_t count, std::mt19937_64& random) {
  return tabulate(count, [&](std::size_t) { return static_cast<word>(random()); });
}

}  // namespace

TEST_CASE("random graphs give a sequential evaluation's bits in every mode, wherever their arrays lie") {
  for (std::uint64_t seed = 0; seed < (test::on_gpu() ? 120 : simulated_graphs); ++seed) {
    std::mt19937_64 random(seed);
    const std::size_t items = random() % 300;
    std::vector<value> pool{{sluice::input<word>("A"), random_words(items, random)},
                            {sluice::input<word>("B"), random_words(items, random)}};
    for (std::size_t stages = random() % 14; stages != 0; --stages) add_random_stage(pool, random);
    const std::array<value, 3> wanted{pool.back(), pool[random() % pool.size()], pool[random() % pool.size()]};
    const sluice::any_pipeline subject =
        sluice::pipeline(sluice::inputs(pool[0].signal, pool[1].signal),
                         sluice::outputs(wanted[0].signal, wanted[1].signal, wanted[2].signal));
    test::for_random_schedules(seed, 3, items, [&](const sluice::schedule& how) {
      const std::uint64_t same_kind = random() % 6;
      const bool in_place = random() % 4 == 0;
      std::vector<anywhere> arrays;
      arrays.reserve(5);
      for (std::size_t index = 0; index < 5; ++index) {
        arrays.emplace_back(index < 2 ? pool[index].expected : words(items, 0xBAD), how.device,
                            same_kind < 3 ? same_kind : random());
      }
      const std::array results{in_place ? &arrays[0] : &arrays[2], &arrays[3], &arrays[4]};
      const std::array inputs{arrays[0].as<sluice::any_input>(), arrays[1].as<sluice::any_input>()};
      const std::array outputs{results[0]->as<sluice::any_output>(), results[1]->as<sluice::any_output>(),
                               results[2]->as<sluice::any_output>()};
      INFO(subject.explain(inputs, outputs, how).text);
      for (int again = 0; again < (in_place ? 1 : 2); ++again) subject.run(inputs, outputs, how);
      for (std::size_t index = 0; index < 3; ++index) CHECK(results[index]->read() == wanted[index].expected);
      CHECK(arrays[1].read() == pool[1].expected);
    });
  }
}

TEST_CASE("a user's stage can declare a rate") {
  const auto x = sluice::input<word>("x");
  const sluice::pipeline subject(sluice::inputs(x),
                                 sluice::outputs(sluice::custom<word>(
                                     {.rate = {3, 2}, .capturable = true, .reads_position = true}, both<hold>{}, x)));
  test::for_random_schedules(4, 12, 5, [&](const sluice::schedule& how) {
    words found;
    subject.run({words{1, 2, 3, 4, 5}}, {found}, how);
    CHECK(found == words{1, 1, 2, 3, 3, 4, 5, 5});
  });
}

TEST_CASE("a pipeline is a stage of another, with state of its own each time") {
  const auto x = sluice::input<word>("x");
  const sluice::pipeline inner(
      sluice::inputs(x),
      sluice::outputs(sluice::custom<word>({.state = sluice::carried(word{0})}, both<accumulate, true>{}, x)));
  const auto y = sluice::input<word>("y");
  const sluice::pipeline outer(sluice::inputs(y), sluice::outputs(sluice::repeat(3, inner, y)));
  test::for_random_schedules(5, 8, 4, [&](const sluice::schedule& how) {
    words found;
    outer.run({words{1, 0, 0, 0}}, {found}, how);
    CHECK(found == words{1, 9, 54, 270});  // The series of 1 / (1 - 3z)^3.
  });
}

TEST_CASE("check finds a stage that forgets at a seam, and passes one that does not") {
  const auto x = sluice::input<word>("x");
  const words ones(500, 1);
  const sluice::check_options options{.schedules = 15,
                                      .device = test::on_gpu() ? std::optional(test::accelerator()) : std::nullopt};
  const sluice::pipeline wrong(sluice::inputs(x),
                               sluice::outputs(sluice::custom<word>({"pairs"}, both<forgetful>{}, x)));
  const sluice::check_result found = sluice::check(wrong, {ones}, options);
  CHECK_FALSE(found);
  CHECK(found.position == found.schedule.chunk);
  CHECK(test::contains(found.problem, "'pairs' differs"));

  const sluice::pipeline right(sluice::inputs(x),
                               sluice::outputs(sluice::custom<word>({.history = 2}, both<delay>{}, x)));
  CHECK(sluice::check(right, {ones}, options).problem == "");
}

TEST_CASE("a stage that cannot be captured falls back, and the plan says so") {
  const auto x = sluice::input<word>("x");
  const wire middle = sluice::custom<word>({.name = "opaque", .history = 2}, both<delay>{}, x * 3 + x);
  const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(middle * 3 + middle));
  const std::string plan = subject.explain_start({.device = test::accelerator(), .mode = sluice::mode::graph}).text;
  CHECK(test::contains(plan, "stage 'opaque' falls back to streams"));
  CHECK(test::contains(plan, "graph of upload"));
}

TEST_CASE("a host stage gets each run's own device array, even at the address of a freed one") {
  const auto add_one = [](std::uint64_t, std::span<const word> in, std::span<word> out) {
    std::ranges::transform(in, out.begin(), [](word value) { return value + 1; });
  };
  const auto x = sluice::input<word>("x");
  const sluice::pipeline subject(sluice::inputs(x),
                                 sluice::outputs(sluice::on_host<word>("add", sluice::order::serial, add_one, x)));
  const sluice::device gpu = test::accelerator();
  for (word value = 0; value < 200; value += 2) {
    sluice::device_array<word> out(2, gpu);
    const sluice::device_array<word> in(words(2, value), gpu);
    subject.run({in}, {out}, {.device = gpu, .chunk = 2, .mode = sluice::mode::graph});
    REQUIRE(out.to_vector() == words(2, value + 1));
  }
}

TEST_CASE("chunks may pass a slow one by more than the ring, but are not delivered before it") {
  constexpr std::size_t slots = 2;
  for (const bool fails : {false, true}) {
    std::latch passed(2 * slots);
    std::atomic<std::size_t> others = 0;
    std::atomic<std::uint64_t> delivered = 0;
    std::uint64_t delivered_early = 0;
    const auto hold_first = [&](std::uint64_t position, std::span<const word> in, std::span<word> out) {
      out[0] = in[0];
      if (position != 0 && others++ < 2 * slots) passed.count_down();
      if (position != 0) return;
      passed.wait();
      delivered_early = delivered;
      if (fails) throw std::runtime_error("too slow");
    };
    const auto x = sluice::input<word>("x");
    const sluice::pipeline subject(
        sluice::inputs(x), sluice::outputs(sluice::on_host<word>("hold", sluice::order::parallel, hold_first, x)));
    const words given = tabulate(100, [](std::size_t at) { return static_cast<word>(at); });
    words found;
    try {
      subject.run({given}, {found},
                  {.device = test::accelerator(),
                   .chunk = 1,
                   .slots = slots,
                   .threads = 2,
                   .progress = [&](std::uint64_t items) { delivered = items; }});
      CHECK(found == given);
    } catch (const sluice::run_error& failed) {
      CHECK(failed.delivered() == 0);
      CHECK(others <= 5 * slots);
    }
    CHECK(delivered_early == 0);
    CHECK(delivered == (fails ? 0 : given.size()));
  }
}

TEST_CASE("other chunks keep moving while one is in a host stage") {
  std::latch all_there(3);
  const auto meet = [&](std::uint64_t, std::span<const word> in, std::span<word> out) {
    all_there.arrive_and_wait();
    out[0] = in[0];
  };
  const auto x = sluice::input<word>("x");
  const wire met = sluice::on_host<word>("meet", sluice::order::parallel, meet, x * 3 + x);
  words found;
  sluice::pipeline(sluice::inputs(x), sluice::outputs(met * 3 + met))
      .run({words{1, 2, 3}}, {found}, {.device = test::accelerator(), .chunk = 1});
  CHECK(found == words{16, 32, 48});
}

TEST_SUITE("simulated") {
  TEST_CASE("a stage without a CPU twin is refused by name") {
    const auto x = sluice::input<word>("x");
    const auto gpu_only = [](const sluice::context&, sluice::device_span<const word>, sluice::device_span<word>) {};
    const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(sluice::custom<word>({"gemm"}, gpu_only, x)));
    words out;
    CHECK(test::contains(test::error_from([&] { subject.run({words{1}}, {out}, {.device = sluice::device::cpu()}); }),
                         "'gemm' has no CPU twin"));
  }

  TEST_CASE("branches run side by side, on few events and few buffers") {
    const auto x = sluice::input<word>("x");
    const auto round = [](const wire& in) {
      const wire left = in * 3 + in;
      const wire right = in * 3 + in;
      return wire(left * 3 + right);
    };
    const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(sluice::repeat(20, round, x)));
    constexpr std::size_t items = 1024;
    const sluice::simulator gpu({.kernel_bytes_per_second = 3 * items * sizeof(word)});  // A second a kernel.
    const sluice::schedule how{.device = gpu, .chunk = sluice::whole, .mode = sluice::mode::streams};
    const words in(items, 1);
    words out;
    subject.run({in}, {out}, how);
    CHECK(gpu.virtual_seconds() == doctest::Approx(40).epsilon(0.01));
    const sluice::explanation plan = subject.explain({in}, {out}, how);
    CHECK(plan.device_bytes == 3 * items * sizeof(word));
    CHECK(test::contains(plan.text, "records e39"));
    CHECK_FALSE(test::contains(plan.text, "records e40"));
  }

  TEST_CASE("a graph is not replayed on arrays that took the place of freed ones") {
    const auto x = sluice::input<word>("x");
    const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(x * 2));
    const sluice::simulator gpu;
    const auto replays_in_new_arrays = [&](word value, int runs) {
      const sluice::device_array<word> in(words(10, value), gpu);
      sluice::device_array<word> out(10, gpu);
      const std::uint64_t before = gpu.replays();
      for (int run = 0; run < runs; ++run) subject.run({in}, {out}, {.device = gpu, .mode = sluice::mode::graph});
      CHECK(out.to_vector() == words(10, 2 * value));
      return gpu.replays() - before;
    };
    CHECK(replays_in_new_arrays(1, 3) == 3);
    for (word value = 2; value < 50; ++value) CHECK(replays_in_new_arrays(value, 1) == 0);
    CHECK(replays_in_new_arrays(50, 3) == 2);
  }

  TEST_CASE("a one-shot graph is replayed with new inputs and parameters, and nothing is rebuilt") {
    const sluice::parameter<word> gain(1);
    const auto x = sluice::input<word>("x");
    const sluice::pipeline subject(sluice::inputs(x),
                                   sluice::outputs(sluice::repeat(5, [&](const wire& in) { return in * gain; }, x)));
    const sluice::simulator gpu;
    std::uint64_t allocations = 0;
    for (word round = 0; round < 100; ++round) {
      subject.set(gain, round % 3);
      words out;
      CHECK(subject.run({words(10, round)}, {out}, {.device = gpu}).mode == sluice::mode::graph);
      CHECK(out == words(10, round * std::array<word, 3>{0, 1, 32}[round % 3]));
      if (round == 0) allocations = gpu.allocations();
    }
    CHECK(gpu.replays() == 100);
    CHECK(gpu.launches() == 0);
    CHECK(gpu.allocations() == allocations);
  }
}
