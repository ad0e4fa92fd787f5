// Whatever fails, the caller gets one clear error and a correct prefix, and nothing hangs or leaks.
#include "subjects.hpp"

using namespace test;
using sluice::mode;

namespace {

struct disk_full : std::runtime_error {
  disk_full() : std::runtime_error("the disk is full") {}
};

void fail_from_50(std::uint64_t position) {
  if (position >= 50) throw disk_full();
}

/// Requires that `body` throws the error of a `disk_full` in `where`, and returns the prefix that it states.
std::uint64_t delivered_before_failure(const std::string& where, const std::function<void()>& body) {
  const sluice::run_error failed = run_error_from(body);
  CHECK(failed.where() == where);
  CHECK(failed.position() >= 50);
  CHECK(contains(failed.what(), "the disk is full"));
  CHECK_THROWS_AS(std::rethrow_exception(failed.cause()), disk_full);
  return failed.delivered();
}

bool starts_alike(const ints& found, const ints& expected, std::size_t count) {
  return count <= found.size() && count <= expected.size() &&
         std::equal(found.begin(), found.begin() + static_cast<std::ptrdiff_t>(count), expected.begin());
}

/// Fails each device call of `attempt` in turn. It fills its vector with what was delivered.
void fail_every_call(const std::function<int_pipeline()>& make, const ints& expected,
                     const std::function<void(const int_pipeline&, const sluice::device&, ints&)>& attempt) {
  for (std::uint64_t number = 0;; ++number) {
    CAPTURE(number);
    sluice::simulator gpu({.seed = number});
    gpu.fail_call(number);
    ints found;
    {
      const int_pipeline subject = make();
      try {
        attempt(subject, gpu, found);
        CHECK(found == expected);  // Either it made fewer calls, or it got round a failed capture.
        if (gpu.calls() <= number) return;
      } catch (const sluice::run_error& failed) {
        CHECK(contains(failed.what(), "simulated fault"));
        CHECK(starts_alike(found, expected, failed.delivered()));
      } catch (const sluice::error& failed) {
        CHECK(contains(failed.what(), "simulated fault"));
      }
      found.clear();
      attempt(subject, gpu, found);
      CHECK(found == expected);
    }
    CHECK(gpu.resources() == 0);
  }
}

}  // namespace

TEST_DEVICES("an exception in a source, a stage or a sink reaches the caller, after a correct prefix") {
  const ints x = integers(1000, 1);
  const sluice::schedule how{.device = device, .chunk = 10, .threads = 3};
  trickle from(std::as_bytes(std::span(x)), {40}, [](std::size_t offset) { fail_from_50(offset / 4); });
  collector to;
  std::uint64_t delivered = delivered_before_failure("source 'x'", [&] { doubler().run({from}, {to}, how); });
  CHECK(starts_alike(to.values, times(2, x), delivered));

  ints out;
  delivered = delivered_before_failure("stage 'hook'", [&] { with_host_hook(fail_from_50).run({x}, {out}, how); });
  CHECK(starts_alike(out, times(4, x), delivered));

  collector full(fail_from_50);
  CHECK(delivered_before_failure("sink 'double'", [&] { doubler().run({x}, {full}, how); }) == 50);
  CHECK(full.values == times(2, {x.begin(), x.begin() + 50}));
}

TEST_DEVICES("a failure wakes a producer that is blocked on a full ring") {
  const sluice::schedule how{.device = device, .chunk = 10, .slots = 2};
  auto live = doubler().start([](sluice::chunk<number> result) { fail_from_50(result.position); }, how);
  CHECK(delivered_before_failure("the result callback", [&] { live.push(ints(1000)); }) == 50);
  CHECK(delivered_before_failure("the result callback", [&] { live.finish(); }) == 50);

  auto producer = with_host_hook(fail_from_50).serve(how).connect();
  ints out;
  delivered_before_failure("stage 'hook'", [&] { producer.call({ints(1000)}, {out}); });
}

TEST_SUITE("simulated") {
  TEST_DEVICES("a device stage that throws is named") {
    const auto x = pinned_copy(integers(1000, 1), device);
    sluice::pinned_array<number> out(x.size(), device);
    const std::uint64_t delivered = delivered_before_failure(
        "stage 'hook'", [&] { with_device_hook(fail_from_50).run({x}, {out}, {.device = device, .chunk = 10}); });
    CHECK(starts_alike(to_vector(out), to_vector(x), delivered));
  }

  TEST_CASE("every device call can fail, in every mode and kind of run") {
    const ints x = integers(25, 2);
    const auto no_hook = [] { return with_host_hook(); };
    const std::array<std::pair<std::function<int_pipeline()>, ints>, 3> cases{
        {{sum_of_three, sums_of_three(x)}, {fork_and_join, times(5, x)}, {no_hook, times(4, x)}}};
    for (const mode how : {mode::streams, mode::graph, mode::mapped}) {
      const auto on = [&](const sluice::device& gpu) {
        return sluice::schedule{
            .device = gpu, .chunk = 10, .streams = 2, .mode = how, .slots = 2, .threads = 2, .spin = {}};
      };
      for (const auto& [make, expected] : cases) {
        for (const front_end& through : front_ends) {
          fail_every_call(make, expected, [&](const int_pipeline& subject, const sluice::device& gpu, ints& found) {
            through.put(subject, only(x), found, on(gpu));
          });
        }
      }
      fail_every_call(sum_of_three, sums_of_three(x),
                      [&](const int_pipeline& subject, const sluice::device& gpu, ints& found) {
                        const auto in = pinned_copy(x, gpu);
                        sluice::pinned_array<number> out(x.size(), gpu);
                        const std::shared_ptr<void> copy_out(nullptr, [&](void*) { found = to_vector(out); });
                        sluice::schedule alone = on(gpu);
                        alone.threads = 1;
                        subject.run({in}, {out}, alone);
                      });
    }
    fail_every_call(doubler, times(2, x), [&](const int_pipeline& subject, const sluice::device& gpu, ints& found) {
      subject.serve({.device = gpu, .mode = mode::resident, .slots = 2, .spin = 1s}).connect().call({x}, {found});
    });
  }
}
