#pragma once

#include <algorithm>
#include <array>
#include <sluice/flow/check.hpp>
#include <sluice/flow/custom.hpp>
#include <sluice/flow/per_message.hpp>

#include "folds.cuh"

namespace released {

using reads = device_span<const float>;
using writes = device_span<float>;

/// What a body needs of a `context`.
struct facts {
  extent_ref input;
  extent_ref output;
  bool last;
  double* state;
  float* scratch;
};

#ifdef __CUDACC__
template <class Body, class... Spans>
__global__ void in_one_thread(Body body, facts told, Spans... spans) {
  body(told, spans...);
}
#endif

/// A stage with a kernel and a CPU twin that both run `Body`, a plain loop.
template <class Body>
struct looping {
  Body body;
  bool has_state = false;

  [[nodiscard]] facts facts_of(const context& given) const {
    return {given.input, given.output, given.last, has_state ? given.state<double>() : nullptr,
            static_cast<float*>(given.scratch)};
  }
  template <class... T>
  void operator()(const context& given, std::span<T>... spans) const {
    body(facts_of(given), device_span<T>(spans.data(), spans.size(), device_kind::cpu)...);
  }
#ifdef __CUDACC__
  template <class... T>
  void operator()(const context& given, device_span<T>... spans) const {
    in_one_thread<<<1, 1, 0, given.stream>>>(body, facts_of(given), spans...);
  }
#endif
};

struct add_three {
  SLUICE_FN void operator()(facts, reads from, writes to) const {
    for (std::size_t k = 0; k + 2 < from.size(); ++k) to[k] = from[k] + from[k + 1] + from[k + 2];
  }
};

/// Each output is its newest input less the one before that.
struct step_at_rate {
  rate pace;

  SLUICE_FN void operator()(facts told, reads from, writes to) const {
    for (std::size_t k = 0; k < to.size(); ++k) {
      const std::size_t newest = 1 + pace.newest_input(told.output.get().position + k) - told.input.get().position;
      to[k] = from[newest] - from[newest - 1];
    }
  }
};

/// The running sum, by way of the scratch space; and which item is the last.
struct accumulate {
  SLUICE_FN void operator()(facts told, reads from, device_span<double> totals, device_span<std::int32_t> ends) const {
    for (std::size_t k = 0; k < from.size(); ++k) told.scratch[k] = from[k];
    for (std::size_t k = 0; k < from.size(); ++k) {
      totals[k] = *told.state += told.scratch[k];
      ends[k] = told.last && k + 1 == from.size() ? 1 : 0;
    }
  }
};

/// An item of two values for each value.
struct spread {
  SLUICE_FN void operator()(facts told, reads from, reads factors, writes to) const {
    for (std::size_t k = 0; k < 2 * told.input.get().count; ++k) to[k] = from[k / 2] * factors[k % factors.size()];
  }
};

struct add_in_place {
  SLUICE_FN void operator()(facts, writes values, reads other, reads offset) const {
    for (std::size_t k = 0; k < values.size(); ++k) values[k] += other[k] + offset[0];
  }
};

struct reverse_message {
  SLUICE_FN void operator()(const block& team, reads from, writes to) const {
    for (std::size_t k = team.thread; k < team.message.count; k += team.threads) to[k] = from[from.size() - 1 - k];
    team.sync();
    if (team.thread == 0) to[to.size() - 1] += static_cast<float>(team.message.position);
  }
};

TEST_CASE("a custom stage with history") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const auto y = custom<float>({.name = "three", .history = 2, .stream = 1, .capturable = true, .padded = true},
                               looping<add_three>{}, x);
  CHECK(y.name() == "three");
  CHECK(gives(x, y, a, sums_of_three(a)));
  const stage_options in_order{"three", rate{}, 2, {}, shape{}, nullptr, nullptr, 0, true, false, false, false};
  CHECK(gives(x, custom<float>(in_order, looping<add_three>{}, x), a, sums_of_three(a)));
}

TEST_CASE("a custom stage at any rate and lead") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  for (const rate pace : {rate{1, 4}, rate{1, 4, 3}, rate{3, 2}, rate{.out = 2, .in = 3, .lead = 45}, rate{1, 1, 2}}) {
    INFO(pace.out, " for ", pace.in, " after ", pace.lead);
    floats wanted;
    for (std::size_t n = pace.lead; n < 500; n = wanted.size() * pace.in / pace.out + pace.lead) {
      wanted.push_back(a[n] - before(a, n, 1));
    }
    CHECK(pace.count(500) == wanted.size());
    const stage_options declared{.rate = pace, .history = 1, .reads_position = true};
    CHECK(gives(x, custom<float>(declared, looping<step_at_rate>{{pace}}, x), a, wanted));
  }
}

TEST_CASE("a custom stage with state, scratch space and two outputs") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const auto room = [](std::size_t items) { return items * sizeof(float); };
  // State may be larger than what is read of it.
  for (const auto& state : {carried(0.0), carried(std::array{0.0, 1.0}), std::vector<std::byte>(24)}) {
    const auto [totals, ends] =
        custom<double, std::int32_t>({.state = state, .scratch_bytes = room}, looping<accumulate>{{}, true}, x);
    CHECK(gives(x, totals, a, running_sums(a)));
    CHECK(gives(x, ends, a, tabulate(500, [](std::size_t n) { return n == 499 ? 1 : 0; })));
  }
}

TEST_CASE("a custom stage with a table and a shape, also after records") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const table factors(floats{1, -3});
  const stage_options declared{.shape = shape{2, 1}, .takes_records = true};
  const auto spread_of = [](const floats& values) {
    return tabulate(2 * values.size(), [&](std::size_t n) { return values[n / 2] * (n % 2 == 0 ? 1.0F : -3.0F); });
  };
  CHECK(gives(x, custom<float>(declared, looping<spread>{}, x, factors), a, spread_of(a)));
  floats kept;
  std::copy_if(a.begin(), a.end(), std::back_inserter(kept), above{5});
  CHECK(gives(x, custom<float>(declared, looping<spread>{}, filter(x, above{5}), factors), a, spread_of(kept)));
}

TEST_CASE("twins, and what a slot sets up") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const auto on_gpu = []([[maybe_unused]] const context& given, [[maybe_unused]] reads from,
                         [[maybe_unused]] writes to) {
#ifdef __CUDACC__
    if (given.resource<std::size_t>() < from.size()) throw std::length_error("set up for less");
    cudaMemcpyAsync(to.data(), from.data(), from.size() * sizeof(float), cudaMemcpyDeviceToDevice, given.stream);
#endif
  };
  const auto on_cpu = [](const context& given, std::span<const float> from, std::span<float> to) {
    if (given.resource<std::size_t>() < from.size() || given.scratch_bytes < 64) throw std::length_error("too little");
    std::copy(from.begin(), from.end(), to.begin());
  };
  const stage_options declared{.scratch_bytes = [](std::size_t) { return 64; },
                               .setup = [](std::size_t items, bool) { return std::make_shared<std::size_t>(items); }};
  CHECK(gives(x, custom<float>(declared, twins{on_gpu, on_cpu}, x), a, a));
  CHECK_THROWS_AS(results(x, custom<float>(declared, on_gpu, x), a, {device::cpu()}), usage_error);
}

TEST_CASE("an update leaves other readers the old values") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const sluice::signal<float> twice = x + x;
  const auto changed = update({.name = "add"}, looping<add_in_place>{}, twice, x, parameter<float>(1));
  CHECK(gives(x, changed + twice, a, tabulate(500, [&](std::size_t n) { return 5 * a[n] + 1; })));
  CHECK_THROWS_AS(update({.history = 1}, looping<add_in_place>{}, twice, x, parameter<float>(1)), usage_error);
}

TEST_CASE("stages on the host") {
  const floats a = made_up(500);
  const auto x = input<float>("x");
  const auto serial = [total = 0.0](std::uint64_t position, std::span<const float> from, std::span<double> to) mutable {
    if (position == 0) total = 0;
    for (std::size_t k = 0; k < from.size(); ++k) to[k] = total += from[k];
  };
  CHECK(gives(x, on_host<double>("total", order::serial, serial, x), a, running_sums(a)));
  const auto parallel = [](std::uint64_t position, auto left, auto right, std::span<float> to) {
    for (std::size_t k = 0; k < to.size(); ++k) to[k] = left[k] + right[k] + static_cast<float>(position + k);
  };
  CHECK(gives(x, on_host<float>("ramp", order::parallel, parallel, x, x + x) + x, a,
              tabulate(500, [&](std::size_t n) { return 4 * a[n] + static_cast<float>(n); })));
}

TEST_CASE("a block for each message, and resident kernels") {
  const floats a = made_up(100);
  const auto x = input<float>("x");
  const pipeline reversing{inputs(x), outputs(per_message<float>("reverse", 64, reverse_message{}, x))};
  const pipeline doubling{inputs(x), outputs(x + x)};
  for (const device& where : devices()) {
    for (const mode issue : {mode::automatic, mode::resident}) {
      const schedule how{.device = where, .chunk = 128, .mode = issue};
      floats found;
      floats wanted(a.rbegin(), a.rend());
      {
        auto sender = reversing.serve(how).connect();
        for (int message = 0; message < 3; ++message, wanted.back() += 100) {
          sender.call({a}, {found});
          CHECK(found == wanted);
        }
      }
      doubling.serve(how).connect().call({a}, {found});
      CHECK(found == tabulate(100, [&](std::size_t n) { return 2 * a[n]; }));
    }
  }
  CHECK_THROWS_AS(per_message<float>("none", 0, reverse_message{}, x), usage_error);
  const block alone{.thread = 0, .threads = 1, .message = {7, 2}};
  CHECK((alone.message.position == 7 && block{}.threads == 1));
}

TEST_CASE("check finds a stage that hides its dependence on the chunk") {
  const floats a = made_up(300);
  const check_options options{.schedules = 8, .seed = 2, .tolerance = 1e-6, .device = accelerator()};
  const check_result passed = sluice::check(three_yields(), {a}, options);
  CHECK((static_cast<bool>(passed) && passed.problem.empty() && !passed.position));
  CHECK(static_cast<bool>(sluice::check(accumulating(), {floats(5, 1)})));

  const auto x = input<float>("x");
  const auto index_in_chunk = [](const context&, std::span<const float>, std::span<float> to) {
    for (std::size_t k = 0; k < to.size(); ++k) to[k] = static_cast<float>(k);
  };
  const check_result failed = sluice::check(pipeline{inputs(x), outputs(x + x, custom<float>({}, index_in_chunk, x))},
                                            {a}, check_options{20, 1, 0, std::nullopt});
  CHECK((!failed && !failed.problem.empty() && failed.output == 1));
  CHECK(failed.position == failed.schedule.chunk);
}

}  // namespace released
