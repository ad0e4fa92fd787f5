// Runs over whole arrays, sources and sinks.
#include <cstring>

#include "subjects.hpp"

using namespace test;
using sluice::ready::four_stage_chain;
using sluice::ready::fused_chain;

TEST_CASE("the chain loses no tail, fused or in four stages") {
  for (const auto& chain : {fused_chain(), four_stage_chain()}) {
    for (const std::size_t items : {0, 1, 999, 1000, 1001, 40'003}) {
      const chain_data data(items);
      for (const sluice::device& device : devices()) {
        for (const unsigned streams : {1, 3, 32}) {
          floats found{1, 2, 3};
          const sluice::report done =
              chain.run({data.a, data.b, data.d}, {found},
                        {.device = device, .chunk = 1000, .streams = streams, .mode = sluice::mode::streams});
          CHECK(found == data.result);
          CHECK(done.items == items);
          CHECK(done.chunks == (items + 999) / 1000);
          CHECK(done.outputs.at(0) == items);
        }
      }
    }
  }
}

TEST_DEVICES("the default schedule handles large arrays, pageable and pinned, in place and unaligned") {
  const chain_data data(3'000'001);
  const auto chain = fused_chain();
  floats over_a = data.a;
  chain.run({over_a, data.b, data.d}, {over_a}, {.device = device});
  CHECK(over_a == data.result);

  auto a = pinned_copy(data.a, device);
  const auto b = pinned_copy(data.b, device);
  const auto d = pinned_copy(data.d, device);
  const auto odd = [](auto& array) { return std::span(array.data() + 1, array.size() - 1); };
  std::uint64_t progress = 0;
  chain.run({odd(a), odd(b), odd(d)}, {odd(a)},
            {.device = device, .progress = [&](std::uint64_t items) { progress = items; }});
  a[0] = data.result[0];
  CHECK(to_vector(a) == data.result);
  CHECK(progress == 3'000'000);
}

TEST_DEVICES("an array that is not aligned for its type is staged") {
  const ints x = integers(1000, 3);
  sluice::pinned_array<std::byte> memory(4001, device);
  const std::span<std::byte> odd(memory.data() + 1, 4000);
  std::ranges::copy(std::as_bytes(std::span(x)), odd.begin());
  const sluice::any_pipeline subject = doubler();
  subject.run(std::array{sluice::any_input(odd)}, std::array{sluice::any_output(odd)},
              {.device = device, .chunk = 300});
  const ints expected = times(2, x);
  CHECK(std::ranges::equal(odd, std::as_bytes(std::span(expected))));
}

TEST_CASE("a chunk whose size in bytes would wrap is refused") {
  const auto wide = sluice::input<number>("wide", 1U << 22U);
  const int_pipeline subject{sluice::inputs(wide), sluice::outputs(wide)};
  CHECK(contains(error_from([&] { (void)subject.start({.chunk = std::size_t{1} << 40U}); }), "too large"));
}

TEST_CASE("reads that split an item change nothing, and spare bytes are reported") {
  const ints x = integers(9269, 1);
  const auto bytes = std::as_bytes(std::span(x)).first(37'075);
  const ints expected = sums_of_three({x.begin(), x.end() - 1});
  unsigned round = 0;
  for_random_schedules(2, 10, x.size(), [&](sluice::schedule how) {
    if (++round % 3 == 0) how.device = sluice::device::several({accelerator(1), accelerator(2)});
    if (round % 2 == 0) how.max_delay = {};
    trickle from(bytes, {1, 3, 7, 1461});
    collector to;
    CHECK(sum_of_three().run({from}, {to}, how).spare_bytes == 3);
    CHECK(to.values == expected);
  });
}

TEST_DEVICES("a slow sink gets everything in order") {
  const ints x = integers(4000, 2);
  collector to([](std::size_t values) {
    std::this_thread::sleep_for(std::chrono::microseconds(values / 100 % 2 == 0 ? 1000 : 100));
  });
  doubler().run({x}, {to}, {.device = device, .chunk = 100, .threads = 4});
  CHECK(to.values == times(2, x));
}

TEST_CASE("threads run one pipeline at once") {
  const auto subject = sum_of_three();
  const sluice::schedule how{.device = accelerator(), .chunk = 64, .streams = 8};
  std::vector<ints> found(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (std::size_t thread = 0; thread < found.size(); ++thread) {
      threads.emplace_back([&, thread] {
        for (int again = 0; again < 5; ++again) subject.run({integers(1000, thread)}, {found[thread]}, how);
      });
    }
  }
  for (std::size_t thread = 0; thread < found.size(); ++thread)
    CHECK(found[thread] == sums_of_three(integers(1000, thread)));
}

TEST_CASE("bad arguments are refused before anything changes, with the value and what would work") {
  const auto chain = fused_chain();
  chain_data data(100);
  floats out{42};
  const auto refusal = [&](sluice::schedule how) {
    if (how.device == sluice::device()) how.device = accelerator();
    return error_from([&] { chain.run({data.a, data.b, data.d}, {out}, how); });
  };
  CHECK(contains(refusal({.chunk = 0}), "chunk size is 0; give 1 to"));
  CHECK(contains(refusal({.streams = 0}), "streams is 0"));
  CHECK(contains(refusal({.chunk = 100, .memory = 1100}), "a chunk of 50 would fit"));
  CHECK(contains(refusal({.device = sluice::device::cuda(77)}), "cuda:77"));
  CHECK(contains(refusal({.mode = sluice::mode::resident}), "use it with serve"));
  CHECK(contains(error_from([&] { chain.run({data.a, data.b, data.d}, {std::span(out)}); }),
                 "room for 1 items but gets 100"));
  const std::span a(data.a);
  CHECK(contains(error_from([&] { chain.run({a.first(50), a.first(50), a.first(50)}, {a.subspan(1, 50)}); }),
                 "overlaps input 'A'"));
  CHECK(out == floats{42});
  CHECK(contains(error_from([] { sluice::device::parse("cuda:0,"); }), "unknown device 'cuda:0,'"));
  CHECK(sluice::device::parse("cuda:0,1").name() == "cuda:0,1");
}

TEST_CASE("sources of unequal length fail the run and say which") {
  const chain_data data(100);
  const auto bytes = std::as_bytes(std::span(data.a));
  for (const std::size_t items : {60, 100}) {
    trickle a(bytes.first(80 * sizeof(float)), {64});
    trickle b(bytes.first(items * sizeof(float)), {64});
    trickle d(bytes.first(80 * sizeof(float)), {64});
    floats out;
    const std::string message =
        error_from([&] { fused_chain().run({a, b, d}, {out}, {.device = accelerator(), .chunk = 16}); });
    CHECK(contains(message, items == 60 ? "source 'B' failed at item 60: it ended before"
                                        : "source 'B' failed at item 80: it is longer"));
  }
}

TEST_CASE("the automatic device says so if it is the CPU") {
  ints out;
  const sluice::report done = doubler().run({ints{4}}, {out});
  CHECK(out == ints{8});
  CHECK((done.device == "cpu") == sluice::list_gpus().gpus.empty());
  CHECK((done.device == "cpu") == (!done.notices.empty() && contains(done.notices[0], "running on the CPU")));
}

TEST_CASE("names stay text in a plan") {
  const auto x = sluice::input<number>("a\"];\x1b[2J\n");
  const auto copy = copying_after([](std::uint64_t) {});
  const sluice::pipeline subject(sluice::inputs(x),
                                 sluice::outputs(sluice::on_host<number>(x.name(), sluice::order::serial, copy, x)));
  const sluice::explanation plan = subject.explain_start({.device = accelerator()});
  CHECK(contains(plan.text, R"(a"];\x1b[2J\x0a)"));
  CHECK(contains(plan.dot, R"("a\"];\\x1b[2J\\x0a )"));
}

TEST_SUITE("simulated") {
  TEST_CASE("device arrays are never copied, and tables go up once") {
    const chain_data data(10'000);
    const sluice::simulator gpu;
    const sluice::device_array<float> d(data.d, gpu);
    sluice::device_array<float> result(data.a.size(), gpu);
    const std::uint64_t before = gpu.uploaded_bytes();
    four_stage_chain().run({data.a, data.b, d}, {result}, {.device = gpu, .chunk = 999, .mode = sluice::mode::streams});
    CHECK(gpu.uploaded_bytes() - before == 2 * data.a.size() * sizeof(float));
    CHECK(gpu.downloaded_bytes() == 0);
    CHECK(result.to_vector() == data.result);

    const sluice::simulator other;
    const auto subject = lookup(ints(1024, 5));
    ints out;
    for (int again = 0; again < 3; ++again)
      subject.run({ints(100)}, {out}, {.device = other, .chunk = 10, .mode = sluice::mode::mapped});
    CHECK(other.uploaded_bytes() == 1024 * sizeof(number));
    CHECK(contains(error_from([&] { fused_chain().run({d, d, d}, {result}, {.device = sluice::device::cpu()}); }),
                   "is in device memory"));
  }

  TEST_CASE("a run takes the memory that it announced, allocates nothing later, and gives it all back") {
    std::mt19937_64 random(1);
    sluice::simulator gpu;
    for (int round = 0; round < 200; ++round) {
      const ints x = integers(random() % 3000, round);
      sluice::schedule how = random_schedule(random, x.size());
      how.device = gpu;
      ints out;
      const auto subject = round % 2 == 0 ? sum_of_three() : fork_and_join();
      if (round % 5 == 0) {
        gpu.fail_call(gpu.calls() + random() % 12);
        CHECK(contains(error_from([&] { subject.run({x}, {out}, how); }), "simulated fault"));
        CHECK(gpu.resources() == 0);
        continue;
      }
      out.resize(x.size());
      const sluice::explanation plan = subject.explain({x}, {out}, how);
      std::optional<std::uint64_t> allocations;
      how.progress = [&](std::uint64_t) { allocations = allocations.value_or(gpu.allocations()); };
      subject.run({x}, {out}, how);
      subject.run({x}, {out}, how);
      CHECK(gpu.allocations() == allocations.value_or(gpu.allocations()));
      CHECK(gpu.pinned_bytes() == plan.pinned_bytes);
      CHECK(gpu.device_bytes() == plan.device_bytes);
      subject.release();
      CHECK(gpu.resources() == 0);
    }
  }

  TEST_CASE("the default ring pins the same memory, within 256 MiB, for any long input") {
    struct sized : trickle {
      explicit sized(std::uint64_t length) : trickle({}, {}), bytes(length) {}
      [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes; }
      std::uint64_t bytes;
    };
    const auto pinned_for = [](std::uint64_t bytes) {
      sized from(bytes);
      collector to;
      return fused_chain()
          .explain({from, from, from}, {to}, {.device = sluice::device::simulated(), .threads = 14})
          .pinned_bytes;
    };
    CHECK(pinned_for(std::uint64_t{100} << 20U) == pinned_for(std::uint64_t{10} << 30U));
    CHECK(pinned_for(std::uint64_t{10} << 30U) <= std::size_t{256} << 20U);
  }

  TEST_CASE("a faster device takes more of the input") {
    const ints x = integers(6000, 3);
    const sluice::simulator fast;
    const sluice::simulator slow({.link_bytes_per_second = 4000, .paced = true});  // A tenth of a second a copy.
    ints out;
    sum_of_three().run({x}, {out},
                       {.device = sluice::device::several({slow, fast}),
                        .chunk = 100,
                        .mode = sluice::mode::streams,
                        .slots = 32,
                        .threads = 4});
    CHECK(out == sums_of_three(x));
    CHECK(slow.uploaded_bytes() > 0);
    CHECK(fast.uploaded_bytes() > 3 * slow.uploaded_bytes());
  }
}

TEST_CASE("a pipeline gives the reports of the runs that exist, also of one that has not returned") {
  const auto subject = doubler();
  const ints x = integers(1000, 1);
  ints found;
  std::uint64_t midway = 0;
  {
    const auto idle = subject.start({.device = accelerator()});
    const auto look = [&](std::uint64_t items) {
      const std::vector<sluice::report> all = subject.reports();
      if (items == 500 && all.size() == 2 && all[0].items == 0) midway = all[1].items;
    };
    subject.run({x}, {found}, {.device = accelerator(), .chunk = 100, .slots = 1, .threads = 1, .progress = look});
    CHECK(subject.reports().size() == 1);
  }
  CHECK(midway == 500);
  CHECK(subject.reports().empty());
}

TEST_CASE("stages of one name are numbered in plans, reports and errors") {
  const auto fail_at_4 = [](std::uint64_t, std::span<const number> in, std::span<number> out) {
    if (in[0] == 4) throw std::runtime_error("it is 4");
    out[0] = in[0] + 1;
  };
  const auto subject = pipeline_of([&](sluice::signal<number> x) {
    for (const char* name : {"f", "f", "f #2"}) x = sluice::on_host<number>(name, sluice::order::serial, fail_at_4, x);
    return x;
  });
  for (const auto& [first, where] : {std::pair(4, "stage 'f'"), {3, "stage 'f #3'"}, {2, "stage 'f #2'"}}) {
    ints found;
    CHECK(run_error_from([&] { subject.run({ints{first}}, {found}, {.device = accelerator()}); }).where() == where);
  }
  CHECK(contains(subject.explain_start().text, "f #3 (on the host)"));
}

TEST_CASE("a stage's bytes are those of the records that it read, whether or not they reach the host") {
  const ints x = integers(1000, 1);
  const std::size_t odd_bytes = odd_values(x).size() * sizeof(number);
  for_random_schedules(3, 8, x.size(), [&](sluice::schedule how) {
    if (how.mode != sluice::mode::mapped) how.mode = sluice::mode::streams;  // A graph is one part.
    how.observe = sluice::observe::timing;
    std::array<std::vector<std::int64_t>, 2> totals;
    const sluice::report done = total_and_odd_total().run({x}, {totals[0], totals[1]}, how);
    CHECK(part_named(done, "reduce").bytes == x.size() * sizeof(number));
    CHECK(part_named(done, "reduce #2").bytes == odd_bytes);
    ints odd;
    CHECK(part_named(odd_values().run({x}, {odd}, how), "gather filter").bytes == odd_bytes);
  });
}
