// The simulated device is only worth trusting if it catches real mistakes, so these tests make them.
#include "runtime/pipeline/pipeline_state.hpp"
#include "subjects.hpp"

using namespace test;
using plan = sluice::detail::execution_plan;
using sluice::detail::step;

namespace {

/// The run's error, with `spoil` applied to its plan.
std::string run_spoiled(const int_pipeline& subject, sluice::mode how, const std::function<void(plan&)>& spoil,
                        int copy_engines = 2) {
  const sluice::simulator gpu({.copy_engines = copy_engines});
  const auto x = pinned_copy(integers(64, 1), gpu);
  sluice::pinned_array<number> out(x.size(), gpu);
  definition_of(subject)->edit_plan = spoil;
  std::string outcome = error_from([&] {
    subject.run({x}, {out}, {.device = gpu, .chunk = 4, .streams = 2, .mode = how, .slots = 2, .threads = 1});
  });
  subject.release();
  return outcome;
}

/// Every list of waits in a plan, those within graphs too.
std::vector<std::vector<int>*> wait_lists(plan& made) {
  std::vector<std::vector<int>*> lists;
  const auto add = [&](std::vector<step>& steps) {
    for (step& each : steps) lists.insert(lists.end(), {&each.waits, &each.host_waits});
  };
  add(made.steps);
  for (auto& each : made.operations) add(each.inner);
  return lists;
}

/// Removes each wait in turn, requires a hazard each time, and returns how many there were.
std::size_t remove_each_wait(const int_pipeline& subject, sluice::mode how, int copy_engines = 2) {
  for (std::size_t victim = 0;; ++victim) {
    bool removed = false;
    const auto remove = [&](plan& made) {
      std::size_t index = victim;
      for (std::vector<int>* waits : wait_lists(made)) {
        if (index < waits->size()) {
          waits->erase(waits->begin() + static_cast<std::ptrdiff_t>(index));
          removed = true;
          return;
        }
        index -= waits->size();
      }
    };
    const std::string outcome = run_spoiled(subject, how, remove, copy_engines);
    INFO("wait ", victim, ": ", outcome);
    CHECK(removed ? contains(outcome, "hazard") : outcome.empty());
    if (!removed) return victim;
  }
}

}  // namespace

TEST_SUITE("simulated") {
  TEST_CASE("every wait at a fork or a join is needed, and its loss is reported") {
    for (const sluice::mode how : {sluice::mode::streams, sluice::mode::graph, sluice::mode::mapped}) {
      CHECK(remove_each_wait(fork_and_join(), how) == 2);
    }
  }

  TEST_CASE("so is the wait before a host stage, and the one that holds a download back") {
    CHECK(remove_each_wait(with_host_hook(), sluice::mode::streams) == 1);
    CHECK(run_spoiled(
              doubler(), sluice::mode::streams, [](plan& made) { CHECK(made.steps.back().host_waits.size() == 1); }, 1)
              .empty());
  }

  TEST_CASE("so is the wait for the chunk before, at a stage with history") {
    const auto forget = [](plan& made) {
      for (auto& each : made.operations) each.takes_turn = sluice::detail::none;
    };
    CHECK(contains(run_spoiled(sum_of_three(), sluice::mode::streams, forget), "hazard: history of x writes"));
  }

  TEST_CASE("so is the host's wait before it reads a result or refills a slot") {
    using namespace sluice::detail;
    const sluice::device gpu = sluice::device::simulated();
    const auto on = targets_of(gpu).front().simulation;
    const allocation host({on}, memory::pinned, 64);
    const allocation remote({on}, memory::device, 64);
    const auto stream = new_stream(*on, "test");
    const auto done = new_event(*on, event_use::completion);
    on->copy(stream, remote.data(), host.data(), 32, direction::up);
    on->copy(stream, host.data() + 32, remote.data(), 32, direction::down);
    on->record(done, stream);
    CHECK(contains(error_from([&] { on->host_access({host.data(), 1, true}, "the host"); }),
                   "the host writes memory that an upload reads"));
    CHECK(contains(error_from([&] { on->host_access({host.data() + 63, 1}, "the host"); }),
                   "the host reads memory that a download writes"));
    REQUIRE(on->done(done, true));
    CHECK_NOTHROW(on->host_access({host.data(), 64, true}, "the host"));
  }

  TEST_CASE("an enqueued run comes after the caller's earlier work, and before its later work") {
    using namespace sluice::detail;
    const sluice::simulator gpu;
    const auto on = targets_of(sluice::device(gpu)).front().simulation;
    const auto x = pinned_copy(integers(1000, 1), gpu);
    sluice::device_array<number> in(x.size(), gpu);
    sluice::device_array<number> out(x.size(), gpu);
    sluice::pinned_array<number> back(x.size(), gpu);
    const auto own = new_stream(*on, "the caller's");
    const auto subject = sum_of_three();
    for (int again = 0; again < 2; ++again) {
      on->copy(own, in.span().data(), x.data(), 4000, direction::up);
      subject.enqueue(reinterpret_cast<sluice::cuda_stream>(static_cast<stream_id>(own)), {in}, {out},
                      {.device = gpu, .chunk = 99});
      on->copy(own, back.data(), out.span().data(), 4000, direction::down);
    }
    CHECK(contains(error_from([&] { (void)out.to_vector(); }), "hazard"));  // It has not been waited for.
    CHECK(on->drain(own).empty());
    CHECK(to_vector(back) == sums_of_three(to_vector(x)));
  }

  TEST_CASE("on the virtual clock, uploads, kernels and downloads overlap") {
    constexpr std::size_t items = 1 << 16;
    const chain_data data(items);
    const auto seconds_on = [&](unsigned streams, sluice::mode how = sluice::mode::streams) {
      // For the whole input: three seconds of uploads, one for each of two kernels, and one of download.
      const sluice::simulator gpu(
          {.link_bytes_per_second = items * sizeof(float), .kernel_bytes_per_second = 3 * items * sizeof(float)});
      const auto a = pinned_copy(data.a, gpu);
      sluice::pinned_array<float> result(items, gpu);
      sluice::ready::four_stage_chain().run({a, a, a}, {result},
                                            {.device = gpu, .chunk = items / 64, .streams = streams, .mode = how});
      return gpu.virtual_seconds();
    };
    CHECK(seconds_on(1) == doctest::Approx(6).epsilon(0.001));
    CHECK(seconds_on(4) == doctest::Approx(3 + 3.0 / 64).epsilon(0.001));
    CHECK(seconds_on(4, sluice::mode::mapped) == doctest::Approx(3).epsilon(0.001));  // The link's time alone.
  }
}
