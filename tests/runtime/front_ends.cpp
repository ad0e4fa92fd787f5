// `run`, `start` and `serve` stand on one lane, so each of these cases must come out the same through all three.
#include <algorithm>
#include <latch>

#include "subjects.hpp"

using namespace test;
using sluice::any_input;
using sluice::any_output;
using sluice::any_pipeline;

namespace {

struct on_each_front_end {
  on_each_front_end() {
    for (const front_end& each : front_ends) {
      SUBCASE(each.name) {
        through = each;
        device = on_each_device().device;
      }
    }
  }

  front_end through{};
  sluice::device device;
};
#define TEST_FRONT_ENDS(name) TEST_CASE_FIXTURE(on_each_front_end, name)

/// The error of `attempt(stick, found)`, where `stick` is a hook that does not return at that position.
template <class Attempt>
std::string error_when_stuck_at(std::uint64_t stuck_at, Attempt attempt) {
  // The stuck stage outlives the run, so all that it can reach is shared with it.
  const auto released = std::make_shared<std::latch>(1);
  const auto stick = [=](std::uint64_t position) {
    if (position == stuck_at) released->wait();
  };
  ints found;
  std::string message = error_from([&] { attempt(stick, found); });
  released->count_down();
  while (released.use_count() > 2) std::this_thread::sleep_for(1ms);  // Until the run has been taken down.
  return message;
}

}  // namespace

TEST_FRONT_ENDS("every front end gives the same results, totals, progress, times and notices") {
  const ints x = integers(1003, 1);
  const std::array<std::pair<int_pipeline, ints>, 4> cases{{{sum_of_three(), sums_of_three(x)},
                                                            {plus_later(40), plus_later(x, 40)},
                                                            {odd_values(), odd_values(x)},
                                                            {sums_of_groups(10), sums_of_groups(x, 10)}}};
  for (const auto& [subject, expected] : cases) {
    ints found;
    std::uint64_t progress = 0;
    const sluice::report done = through.put(
        subject, only(x), found,
        {.device = device, .chunk = 17, .observe = sluice::observe::timing, .progress = [&](std::uint64_t items) {
           progress = items;
         }});
    CHECK(found == expected);
    CHECK(done.items == x.size());
    CHECK(done.input_bytes == x.size() * sizeof(x[0]));
    CHECK(done.outputs == std::vector<std::uint64_t>{expected.size()});
    CHECK(progress == x.size());
    CHECK(std::ranges::any_of(done.parts, [](const sluice::part& each) {
      return each.what == sluice::part::kind::stage && each.bytes != 0;
    }));
    const std::vector<std::string> dropped{
        "stage 'reduce_every' dropped 3 items left over after its last whole group of 10"};
    CHECK(done.notices == (&subject == &cases[3].first ? dropped : std::vector<std::string>()));
  }
}

TEST_FRONT_ENDS("every front end refuses the same arrays in the same words, and takes one that is not aligned") {
  const ints x = integers(100, 2);
  const chain_data data(100);
  ints found;
  const auto refusal = [&](const any_pipeline& subject, const std::vector<any_input>& inputs) {
    return error_from([&] { through.put(subject, inputs, found, {.device = device}); });
  };
  CHECK(refusal(doubler(), {x, x}) == "the pipeline has 1 inputs but was given 2");
  CHECK(refusal(doubler(), {}) == "the pipeline has 1 inputs but was given 0");
  CHECK(contains(refusal(doubler(), {std::as_bytes(std::span(x)).first(7)}), "has 7 bytes, which is no multiple"));
  CHECK(contains(refusal(sluice::ready::fused_chain(), {data.a, std::span(data.b).first(99), data.d}),
                 "'B' has 99 items but 'A' has 100"));
  CHECK(found.empty());

  std::vector<std::byte> odd(1);
  const auto bytes = std::as_bytes(std::span(x));
  odd.insert(odd.end(), bytes.begin(), bytes.end());
  CHECK(refusal(doubler(), {std::span(odd).subspan(1)}).empty());
  CHECK(found == times(2, x));
}

TEST_DEVICES("an output that overlaps an input is right or refused, and two that overlap each other are refused") {
  const ints x = integers(1500, 3);
  const sluice::schedule how{.device = device, .chunk = 10};
  auto producer = doubler().serve(how).connect();
  ints both = x;
  CHECK(contains(error_from([&] { doubler().run({std::span(both).first(1000)}, {std::span(both).last(1000)}, how); }),
                 "overlaps input"));
  producer.call({std::span(both).first(1000)}, {std::span(both).last(1000)});
  CHECK(ints(both.begin() + 500, both.end()) == times(2, {x.begin(), x.begin() + 1000}));
  both = x;
  producer.call({both}, {both});
  CHECK(both == times(2, x));

  const any_pipeline twice = with_total();
  const std::array<any_output, 2> same{both, std::as_writable_bytes(std::span(both))};
  CHECK(contains(error_from([&] { twice.run(only(x), same, how); }), "overlaps output"));
  CHECK(contains(error_from([&] { twice.serve(how).connect().call(only(x), same); }), "overlaps output"));
}

TEST_DEVICES("a gap is the same zeros to a live run and to a service as they are to run") {
  ints with_zeros(64, 1);
  with_zeros.insert(with_zeros.end(), {0, 0, 0, 0, 0, 7, 8});
  const ints lost(5, 9);
  const ints after{7, 8};
  const sluice::schedule how{.device = device, .chunk = 2, .overload = sluice::overload::drop};
  const auto require_gap = [](const sluice::report& done) {
    CHECK(done.items == 66);
    CHECK(done.dropped == 5);
    REQUIRE(done.gaps.size() == 1);
    CHECK((done.gaps[0].position == 64 && done.gaps[0].count == 5));
  };
  for (const int_pipeline& subject : {running_sum(), ends_of_runs(), sum_of_three()}) {
    ints expected;
    subject.run({with_zeros}, {expected}, how);
    if (expected.size() == with_zeros.size()) expected.erase(expected.begin() + 64, expected.end() - 2);

    ints found;
    auto live = subject.start(append_to(found), {.device = device, .chunk = 2});
    live.push(std::span(with_zeros).first(64));
    live.skip(lost.size());
    live.push(after);
    require_gap(live.finish());
    CHECK(found == expected);

    found.clear();
    std::latch released(1);
    const auto service = subject.serve(how);
    auto producer = service.connect();
    const auto keep = [&](sluice::chunk<number> more) { released.wait(), append_to(found)(more); };
    // These fill the queue of callbacks, one at a time so that the ring has room.
    for (int sent = 0; sent < 64; ++sent) {
      REQUIRE(producer.submit({ints{1}}, keep));
      for (ints nothing; producer.call({ints{}}, {nothing}).dropped;) std::this_thread::yield();
    }
    CHECK_FALSE(producer.submit({lost}, keep));
    released.count_down();
    producer.wait();
    CHECK(producer.submit({after}, keep));
    ints rest;
    CHECK(producer.finish({rest}).position == with_zeros.size());
    found.insert(found.end(), rest.begin(), rest.end());
    require_gap(service.report());
    CHECK(found == expected);
  }
}

TEST_FRONT_ENDS("the timeout is for one chunk's own stages, and not for its wait behind others") {
  const ints x = integers(80, 4);
  ints found;
  through.put(with_host_hook([](std::uint64_t) { std::this_thread::sleep_for(60ms); }), only(x), found,
              {.device = device, .chunk = 10, .threads = 8, .timeout = 400ms});
  CHECK(found == times(4, x));
}

TEST_FRONT_ENDS("a stage that is stuck frees the caller at the timeout, and is named") {
  const ints x(100);
  const std::string message = error_when_stuck_at(50, [&](const auto& stick, ints& found) {
    through.put(with_host_hook(stick), only(x), found, {.device = device, .chunk = 10, .timeout = 300ms});
  });
  CHECK(contains(message, "stage 'hook' failed at item 50: it did not end within the timeout of 0.3 s"));
}

TEST_DEVICES("so is a device stage that never ends" * doctest::test_suite("simulated")) {
  const ints x(100);
  const sluice::schedule how{
      .device = device, .chunk = 10, .mode = sluice::mode::streams, .threads = 1, .timeout = 500ms};
  const auto attempt = [&](const auto& stick, ints& found) { with_device_hook(stick).run({x}, {found}, how); };
  CHECK(
      contains(error_when_stuck_at(50, attempt), "stage 'hook' failed at item 50: it did not end within the timeout"));
}

TEST_CASE("the timeout holds for a pipeline with a parameter, and after a cancel" * doctest::test_suite("simulated")) {
  const ints values(10);
  for (const bool cancels : {false, true}) {
    const std::stop_source stop;
    const std::string message = error_when_stuck_at(0, [&](const auto& stick, ints& found) {
      const auto hook = [=](std::uint64_t position, std::span<const number>, std::span<number>) {
        if (cancels) stop.request_stop();
        stick(position);
      };
      pipeline_of([&](const auto& x) {
        return sluice::on_host<number>("hook", sluice::order::serial, hook,
                                       sluice::map(std::multiplies<>(), x, sluice::parameter<number>(2)));
      }).run({values}, {found}, {.device = accelerator(), .timeout = 300ms, .stop = stop.get_token()});
    });
    CHECK(contains(message, cancels ? "cancelled" : "did not end within the timeout"));
  }
}

TEST_FRONT_ENDS("a stop token cancels every front end, before it starts or midway, and the pipeline runs again") {
  const ints x = integers(1000, 5);
  std::stop_source stop;
  const auto subject = with_host_hook([&](std::uint64_t position) {
    if (position == 50) stop.request_stop();
  });
  for (int attempt = 0; attempt < 2; ++attempt) {
    ints found;
    CHECK_THROWS_AS(through.put(subject, only(x), found, {.device = device, .chunk = 10, .stop = stop.get_token()}),
                    sluice::cancelled);
  }
  ints found;
  through.put(subject, only(x), found, {.device = device, .chunk = 10});
  CHECK(found == times(4, x));
}

TEST_FRONT_ENDS("a fault that a kernel raises names the stage and the item, after all the chunks before it") {
  ints x = integers(1000, 6);
  x[517] = x[519] = x[900] = -1;
  ints found;
  const auto failed =
      run_error_from([&] { through.put(refusing_negatives(), only(x), found, {.device = device, .chunk = 10}); });
  CHECK(contains(failed.what(), "stage 'check' failed at item 517: a value is negative"));
  CHECK(failed.delivered() == (through.name == std::string("serve") ? 0 : 510));
  CHECK(std::equal(x.begin(), x.begin() + 510, found.begin()));
}

TEST_DEVICES("a pipeline or service that was moved from still works, and the other handles say so") {
  const ints x{1, 2};
  auto subject = doubler();
  const auto taken = std::move(subject);
  // NOLINTBEGIN(bugprone-use-after-move)
  auto service = subject.serve({.device = device});
  const auto other_service = std::move(service);
  auto producer = service.connect();
  ints found;
  auto sent = producer.submit({x}, {found});
  auto other_future = std::move(sent);
  other_future.get();
  CHECK(found == ints{2, 4});
  const auto other_producer = std::move(producer);
  auto live = subject.start({.device = device});
  const auto other_live = std::move(live);
  live.cancel();
  CHECK(contains(error_from([&] { sent.get(); }), "moved from"));
  CHECK(contains(error_from([&] { producer.wait(); }), "moved from"));
  CHECK(contains(error_from([&] { live.push(x); }), "moved from"));
  // NOLINTEND(bugprone-use-after-move)
}
