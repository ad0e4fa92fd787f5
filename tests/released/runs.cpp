// Devices, memory, schedules and `run`.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <sluice/device/call.hpp>
#include <sluice/device/device.hpp>
#include <sluice/device/memory.hpp>
#include <sluice/device/simulator.hpp>
#include <sluice/error.hpp>
#include <sluice/flow/pipeline.hpp>
#include <sluice/flow/ports.hpp>
#include <sluice/plan/schedule.hpp>
#include <sluice/plan/stage.hpp>
#include <sluice/runtime/any_pipeline.hpp>
#include <sluice/runtime/arguments.hpp>
#include <sluice/runtime/endpoint.hpp>
#include <sluice/runtime/report.hpp>
#include <sluice/version.hpp>

#include "common.hpp"
#include "endpoints.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;

floats weighted(const floats& a, float gain, const floats& b) {
  return tabulate(a.size(), [&](std::size_t n) { return a[n] * gain + b[n]; });
}

TEST_CASE("small values") {
  CHECK(std::ranges::count(std::string(version()), '.') == 2);

  const auto [position, count] = extent{.position = 1, .count = 2};
  CHECK((position == 1 && count == 2 && extent{}.count == 0));
  const extent on_device{5, 6};
  CHECK((extent_ref{.known = {3, 4}}.get().count == 4 && extent_ref{{3, 4}, &on_device}.get().position == 5));
  CHECK(extent_ref{.live = &on_device}.get().count == 6);

  const auto [channels, length] = shape{.channels = 2, .length = 3};
  CHECK((channels == 2 && length == 3 && shape{2, 3}.width() == 6 && shape{} == shape{1, 1} && shape{2} != shape{}));

  const auto [given, taken, lead] = rate{.out = 2, .in = 3, .lead = 4};
  CHECK((given == 2 && taken == 3 && lead == 4 && rate{} == rate{1, 1, 0}));
  CHECK((rate{2, 3, 4}.newest_input(3) == 8 && rate{2, 3, 4}.count(9) == 4 && rate{2, 3, 4}.count(4) == 0));

  const port named{.name = "p", .value_bytes = 4, .alignment = 4, .yield = yield::records, .dims = {2, 3}};
  CHECK(named.item_bytes() == 24);

  using z = sluice::complex<float>;
  static_assert(sizeof(z) == 8 && alignof(z) == 8 && std::is_same_v<z::value_type, float>);
  static_assert(z(1, 2) * z(3, 4) == z(-5, 10) && z(1, 2) + z(3) - z() == z(4, 2) && -z(1, 2) == z(-1, -2));
  static_assert(2.0F * z(1, 2) * 3.0F / 2.0F == z(3, 6) && conj(z(1, 2)).im == -2 && norm(z(3, 4)) == 25);
  const auto [re, im] = sluice::complex<double>(z(1, 2));
  CHECK((re == 1 && im == 2));

  const std::array names{"auto", "streams", "graph", "mapped", "resident"};
  const std::array modes{mode::automatic, mode::streams, mode::graph, mode::mapped, mode::resident};
  for (std::size_t n = 0; n < names.size(); ++n) {
    CHECK((parse_mode(names[n]) == modes[n] && to_string(modes[n]) == names[n]));
  }
  CHECK_THROWS_AS(parse_mode("no such mode"), usage_error);
}

TEST_CASE("errors") {
  static_assert(std::is_base_of_v<std::runtime_error, sluice::error> && std::is_base_of_v<sluice::error, usage_error>);
  static_assert(std::is_base_of_v<sluice::error, run_error> && std::is_base_of_v<sluice::error, cancelled>);
  CHECK(std::string(sluice::error("mine").what()) == usage_error(std::string("mine")).what());
  const run_error failed("the reason", "here", 7, 5, std::make_exception_ptr(cancelled()));
  CHECK((failed.where() == "here" && failed.position() == 7 && failed.delivered() == 5));
  CHECK(contains(failed.what(), "the reason"));
  CHECK_THROWS_AS(std::rethrow_exception(failed.cause()), cancelled);
}

TEST_CASE("devices") {
  CHECK((device().kind() == device_kind::automatic && device::parse("auto") == device() && device().name() == "auto"));
  CHECK((device::cpu().kind() == device_kind::cpu && device::parse("cpu") == device::cpu()));
  CHECK((device::cuda().kind() == device_kind::cuda && device::parse("cuda") == device::cuda(0)));
  CHECK((device::cuda(1).name() == "cuda:1" && device::cuda(1) != device::cuda(0)));
  CHECK((device::parse("simulated").kind() == device_kind::simulated && device::simulated().name() == "simulated"));
  const device two = device::several({device::cuda(0), device::cuda(1)});
  CHECK((device::parse("cuda:0,1") == two && two.name() == "cuda:0,1" && targets_of(two).size() == 2));
  CHECK_THROWS_AS(device::parse("abacus"), usage_error);
  CHECK(usable_cores() >= 1);

  const gpu_list found = list_gpus();
  CHECK(found.gpus.empty() != found.problem.empty());
  for (const gpu_info& gpu : found.gpus) CHECK((!gpu.model.empty() && gpu.memory_bytes > 0));
  const gpu_info described{
      .index = 1, .model = "m", .compute_capability = 90, .copy_engines = 2, .memory_bytes = 3, .problem = "p"};
  CHECK(gpu_list{.gpus = {described, {2, "m", 80, 1, 3, "p"}}, .problem = ""}.gpus[1].compute_capability == 80);

  const auto [up, down] = measure_link(device::cpu());
  CHECK((up == 0 && down == 0));
  const link_speed measured = measure_link(accelerator());
  CHECK((measured.up > 0 && measured.down > 0));

  doubles sums;
  CHECK_THROWS_AS(accumulating().run({floats{1}}, {sums}, {device::cuda(99)}), usage_error);
}

TEST_CASE("every kind of array") {
  const floats a = made_up(1000, 1);
  const floats b = made_up(1000, 2);
  const floats wanted = weighted(a, 2, b);
  const auto subject = weighted_sum(parameter<float>(2));
  for (const device& where : devices()) {
    const schedule how{.device = where, .chunk = 300};
    pinned_array<float> pinned(1000, where);
    static_assert(std::is_same_v<pinned_array<float>::value_type, float>);
    std::copy(a.begin(), a.end(), pinned.begin());
    const pinned_array<float>& fixed = pinned;
    CHECK((fixed.size() == 1000 && fixed[5] == a[5] && &pinned[5] == fixed.data() + 5 && fixed.end() == pinned.end()));
    const device_array<float> remote(b, where);
    device_array<float> result(1000, where);
    subject.run({pinned, remote}, {result}, how);
    CHECK((result.size() == 1000 && result.to_vector() == wanted));

    const device_span<const float> view = result.span();
    CHECK((view.size() == 1000 && view.kind() == where.kind() && view.subspan(3, 4).data() == view.data() + 3));
    subject.run({std::span(a).first(10), remote.span().subspan(0, 10)}, {result.span().subspan(990, 10)}, how);
    CHECK(result.to_vector()[999] == wanted[9]);

    pinned_array<float> moved = std::move(pinned);
    subject.run({a, b}, {moved}, how);
    CHECK(floats(moved.begin(), moved.end()) == wanted);

    const float plain[] = {1, 2, 3};
    std::array<float, 3> three{};
    subject.run({plain, std::array{1.0F, 1.0F, 1.0F}}, {three}, how);
    CHECK(three == std::array{3.0F, 5.0F, 7.0F});
    floats in_place = a;
    subject.run({in_place, b}, {std::span(in_place)}, how);
    CHECK(in_place == wanted);
    subject.run({floats{}, floats{}}, {in_place}, how);
    CHECK(in_place.empty());

    CHECK_THROWS_AS(subject.run({a, b}, {three}, how), usage_error);
    CHECK_THROWS_AS(subject.run({a, plain}, {in_place}, how), usage_error);
  }
  CHECK((pinned_array<int>().size() == 0 && device_array<int>().size() == 0 && device_span<int>().data() == nullptr));
  CHECK((pinned_array<int>(3).size() == 3 && device_array<int>(3).size() == 3));
  CHECK((device_array<float>(a).to_vector() == a && device_span<int>(nullptr, 0).kind() == device_kind::cuda));
  floats anywhere;
  subject.run({a, b}, {anywhere});
  CHECK(anywhere == wanted);
  CHECK_THROWS_AS(subject.enqueue(nullptr, {a, b}, {anywhere}, {device::cpu()}), usage_error);
}

TEST_CASE("every field of a schedule, and the report") {
  const floats a = made_up(1000);
  const std::stop_source never;
  counts told;
  const schedule how{.device = accelerator(),
                     .chunk = 100,
                     .streams = 2,
                     .mode = mode::streams,
                     .slots = 4,
                     .threads = 2,
                     .memory = std::size_t{64} << 20U,
                     .max_delay = 5ms,
                     .overload = overload::block,
                     .timeout = 5min,
                     .spin = 10us,
                     .observe = observe::trace,
                     .stop = never.get_token(),
                     .progress = [&](std::uint64_t done) { told.push_back(done); }};
  const auto subject = weighted_sum(parameter<float>(2));
  floats found;
  const explanation plan = subject.explain({a, a}, {found}, how);
  CHECK(
      (plan.device.starts_with(how.device.name()) && plan.mode == mode::streams && plan.chunk == 100 && found.empty()));
  CHECK((plan.streams == 2 && plan.slots == 4 && plan.threads == 2 && plan.pinned_bytes <= how.memory));
  CHECK((plan.device_bytes > 0 && contains(plan.text, "Sum") && contains(plan.dot, "digraph")));
  CHECK((subject.explain_start({accelerator(), 50}).chunk == 50 && subject.explain_start().chunk > 0));
  CHECK((subject.explain_serve({accelerator(), 60}).chunk == 60 && subject.explain_serve().chunk > 0));
  CHECK(explanation{"d", mode::graph, 1, 2, 3, 4, 5, 6, "text", "dot"}.device_bytes == 6);

  const report done = subject.run({a, a}, {found}, how);
  CHECK(found == weighted(a, 2, a));
  CHECK((!told.empty() && std::ranges::is_sorted(told) && told.back() == 1000));
  CHECK((done.device == plan.device && done.mode == mode::streams && done.chunk == 100));
  CHECK((done.streams == 2 && done.slots == 4 && done.threads == 2 && done.ring_depth <= 4));
  CHECK((done.items == 1000 && done.input_bytes == 8000 && done.chunks == 10 && done.outputs == counts{1000}));
  CHECK((done.spare_bytes == 0 && done.dropped == 0 && done.gaps.empty() && done.seconds > 0 && done.timed));
  const auto [median, p99, worst] = done.latency;
  CHECK((median <= p99 && worst >= 0));
  const auto sum_part = std::ranges::find_if(
      done.parts, [](const part& each) { return each.what == part::kind::stage && contains(each.name, "Sum"); });
  REQUIRE(sum_part != done.parts.end());
  CHECK((sum_part->bytes > 0 && sum_part->seconds >= 0 && sum_part->busy_seconds >= 0));
  CHECK(!done.timeline.empty());
  for (const interval& bar : done.timeline) CHECK((bar.part < done.parts.size() && bar.start <= bar.end));

  const schedule in_order{accelerator(),  whole, 1,  mode::streams,   1,  1,      1U << 26U, 1ms,
                          overload::fail, 0s,    0s, observe::timing, {}, nullptr};
  CHECK(subject.run({a, a}, {found}, in_order).chunks == 1);
  const schedule plain;
  CHECK((plain.device == device() && !plain.chunk && !plain.streams && !plain.slots && !plain.threads));
  CHECK((plain.mode == mode::automatic && plain.overload == overload::block && plain.observe == observe::counters));
  CHECK_THROWS_AS(subject.run({a, a}, {found}, {.device = accelerator(), .chunk = 0}), usage_error);
}

TEST_CASE("parameters, copies and release") {
  const floats a = made_up(200);
  const parameter<float> gain(2);
  const auto subject = weighted_sum(gain);
  const parameter<float[]> taps(floats{1, 0, 0});
  const auto smoothing = filtered(taps);
  floats found;
  for (const schedule& how : schedules()) {
    auto copy = subject;
    CHECK(definition_of(copy) == definition_of(subject));
    copy.set(gain, 5);
    subject.run({a, a}, {found}, how);
    CHECK(found == weighted(a, 5, a));
    subject.release();
    subject.set(gain, -1);
    copy.run({a, a}, {found}, how);
    CHECK(found == floats(200, 0));
    copy = weighted_sum(parameter<float>(3));
    copy.run({a, a}, {found}, how);
    CHECK(found == weighted(a, 3, a));

    smoothing.set(taps, floats{1, 1, 1});
    smoothing.run({a}, {found}, how);
    CHECK(found == sums_of_three(a));
  }
  CHECK_THROWS_AS(smoothing.set(taps, floats{1}), usage_error);
}

TEST_CASE("a pipeline from a plain C++ compiler runs on the CPU") {
  const auto x = input<std::int32_t>("x");
  const pipeline halving{inputs(x), outputs(map([](std::int32_t value) { return value / 2.0; }, x) + 1)};
  const ints given{1, 2, 3};
  doubles found;
  CHECK(halving.run({given}, {found}).device == "cpu");
  CHECK(found == doubles{1.5, 2, 2.5});
}

TEST_CASE("untyped calls") {
  const floats a = made_up(1000);
  const any_pipeline subject = three_yields();
  const std::vector<port> takes = subject.inputs();
  const std::vector<port> makes = subject.outputs();
  REQUIRE((takes.size() == 1 && makes.size() == 3));
  CHECK((takes[0].name == "x" && takes[0].value_bytes == 4 && takes[0].alignment == 4 && takes[0].shape() == shape{}));
  CHECK((makes[0].yield == yield::fixed && makes[1].yield == yield::summary && makes[2].yield == yield::records));
  CHECK((makes[2].item_bytes() == sizeof(hit<float>) && subject.output_items(0, 77) == 77));
  CHECK(subject.output_items(1, 77) == 1);

  for (const schedule& how : schedules()) {
    // Arrays of bytes stand for any type.
    std::vector<std::byte> bytes;
    doubles total;
    std::vector<hit<float>> hits;
    const std::vector<any_input> from{std::as_bytes(std::span(a))};
    const std::vector<any_output> to{bytes, total, hits};
    CHECK(subject.explain(from, to, how).device.starts_with(how.device.name()));
    CHECK(subject.run(from, to, how).outputs == counts{1000, 1, hits_above_five(a).size()});
    CHECK((values_in(bytes) == sums_of_three(a) && total == doubles{running_sums(a).back()}));
    CHECK(hits == hits_above_five(a));
    CHECK_THROWS_AS(subject.run(from, std::span(to).first(2), how), usage_error);
  }

  floats found;
  const pipeline<in<float, float>, out<float>>::input_list from{a, a};
  const pipeline<in<float, float>, out<float>>::output_list to{found};
  weighted_sum(parameter<float>(2)).run(from, to);
  CHECK(found == weighted(a, 2, a));

  const chunk<float> typed(any_chunk{.data = std::as_bytes(std::span(a)).data(), .bytes = 12, .position = 9});
  const std::span<const float> values = typed;
  CHECK((typed.position == 9 && values.size() == 3 && typed[2] == a[2] && any_chunk{nullptr, 1, 2}.position == 2));
}

TEST_CASE("sources and sinks of one's own") {
  const floats a = made_up(1000);
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    trickle in_order(a, 3);
    appender sums;
    appender total;
    std::vector<hit<float>> hits;
    const report done = three_yields().run({in_order}, {sums, total, hits}, how);
    CHECK((done.items == 1000 && done.spare_bytes == 3 && hits == hits_above_five(a)));
    CHECK((values_in(sums.bytes) == sums_of_three(a) && values_in<double>(total.bytes)[0] == running_sums(a).back()));

    seekable anywhere(a);
    trickle beside(a);
    placer placed(4000);
    weighted_sum(parameter<float>(2)).run({anywhere, a}, {placed}, how);
    CHECK(values_in(placed.bytes) == weighted(a, 2, a));
    floats found;
    weighted_sum(parameter<float>(3)).run({anywhere, beside}, {found}, how);
    CHECK(found == weighted(a, 3, a));
  }
  trickle in_order(a);
  appender onward;
  CHECK((!in_order.size() && !in_order.random_access() && !onward.random_access()));
  CHECK_THROWS_AS(in_order.read_at(0, {}), usage_error);
  CHECK_THROWS_AS(onward.write_at(0, {}), usage_error);
}

TEST_CASE("a failure names its place and keeps its cause, and a stop request cancels") {
  const floats a = made_up(1000);
  const auto x = input<float>("x");
  const auto copy = [](std::uint64_t position, std::span<const float> from, std::span<float> to) {
    if (position == 500) throw std::out_of_range("mine");
    std::ranges::copy(from, to.begin());
  };
  const pipeline failing{inputs(x), outputs(on_host<float>("fragile", order::serial, copy, x))};
  for (const device& where : devices()) {
    appender kept;
    try {
      failing.run({a}, {kept}, {where, 100});
      FAIL("it did not throw");
    } catch (const run_error& failed) {
      CHECK((contains(failed.where(), "fragile") && failed.position() == 500 && failed.delivered() <= 500));
      CHECK_THROWS_AS(std::rethrow_exception(failed.cause()), std::out_of_range);
      const floats prefix = values_in(kept.bytes);
      CHECK((prefix.size() >= failed.delivered() && std::equal(prefix.begin(), prefix.end(), a.begin())));
    }

    std::stop_source stop;
    silence stopping(stop);
    CHECK_THROWS_AS(accumulating().run({stopping}, {kept}, {.device = where, .stop = stop.get_token()}), cancelled);
  }
}

TEST_CASE("ranges, and several devices") {
  const floats a = made_up(1000);
  const auto subject = three_yields();
  floats sums(1000);
  doubles total;
  std::vector<hit<float>> hits;
  const auto complete = [&] {
    return sums == sums_of_three(a) && total == doubles{running_sums(a).back()} && hits == hits_above_five(a);
  };
  const std::array from{any_input(a)};
  const std::array<any_output, 3> to{std::span(sums), total, hits};
  std::vector<std::vector<std::byte>> partials;
  std::uint64_t next = 0;
  for (const extent range : subject.split(1000, 3)) {
    CHECK(range.position == std::exchange(next, range.position + range.count));
    const partial made = subject.run_range(range, from, to, {accelerator(), 64});
    CHECK(made.report.items == range.count);
    partials.push_back(made.bytes);
  }
  CHECK((next == 1000 && partials.size() == 3 && partial{.report = {}, .bytes = partials[0]}.bytes == partials[0]));
  subject.merge(partials, to, {accelerator()});
  CHECK(complete());
  CHECK_THROWS_AS((void)accumulating().split(1000, 2), usage_error);

  sums.clear(), total.clear(), hits.clear();
  subject.run({a}, {sums, total, hits}, {device::several({device::simulated(), device::simulated()}), 64});
  CHECK(complete());
}

TEST_CASE("the simulator") {
  const floats a = made_up(1000);
  floats found;
  simulator fake(
      {.seed = 3, .copy_engines = 1, .link_bytes_per_second = 1e9, .kernel_bytes_per_second = 1e11, .paced = false});
  const auto subject = weighted_sum(parameter<float>(2));
  {
    const pinned_array<float> near(100, fake);
    const device_array<float> far(100, fake);
    CHECK((fake.pinned_bytes() >= 400 && fake.device_bytes() >= 400 && fake.resources() >= 2));
    CHECK((fake.allocations() >= 2 && fake.calls() >= 2));
  }
  subject.run({a, a}, {found}, {.device = fake, .chunk = 100, .mode = mode::streams});
  CHECK((found == weighted(a, 2, a) && fake.uploaded_bytes() >= 8000 && fake.downloaded_bytes() >= 4000));
  CHECK((fake.launches() >= 10 && fake.virtual_seconds() > 0));
  subject.run({a, a}, {found}, {.device = fake, .chunk = 10, .mode = mode::graph, .slots = 2});
  CHECK(fake.replays() > 0);

  subject.release();
  fake.fail_call(fake.calls());
  CHECK_THROWS_AS(subject.run({a, a}, {found}, {fake}), sluice::error);
  for (const simulator& other : {simulator(), simulator(simulation{7, 2, 50e9, 1e12, true})}) {
    CHECK(device(other).kind() == device_kind::simulated);
    found.clear();
    subject.run({a, a}, {found}, {other});
    CHECK(found == weighted(a, 2, a));
  }
}

}  // namespace
}  // namespace released
