// What a user's stage can declare, typed and untyped.
#include <algorithm>
#include <atomic>

#include "shapes.hpp"
#include "sluice/flow/untyped.hpp"

namespace {

using sluice::context;
using sluice::dims;
using test::ints;
using number = std::int32_t;
using reads = sluice::device_span<const number>;
using writes = sluice::device_span<number>;

/// What a loop needs of a `context`.
struct facts {
  sluice::extent input;
  sluice::extent output;
  bool last;
  number* state;
  std::uint64_t* records;
};

#ifdef __CUDACC__
template <class Loop>
__global__ void in_one_thread(Loop loop, facts told, reads from, writes to) {
  loop(told, from, to);
}
#endif

/// A stage whose kernel and CPU twin run the same plain loop.
template <class Loop, bool HasState = false>
struct looping {
  Loop loop;

  static facts facts_of(const context& chunk) {
    return {chunk.input.known, chunk.output.known, chunk.last, HasState ? chunk.state<number>() : nullptr,
            chunk.records};
  }
  void operator()(const context& chunk, std::span<const number> from, std::span<number> to) const {
    loop(facts_of(chunk), {from.data(), from.size()}, {to.data(), to.size()});
  }
#ifdef __CUDACC__
  void operator()(const context& chunk, reads from, writes to) const {
    in_one_thread<<<1, 1, 0, chunk.stream>>>(loop, facts_of(chunk), from, to);
  }
#endif
};

/// The last item of each output's reach, less the first.
struct difference {
  SLUICE_FN void operator()(facts, reads from, writes to) const {
    for (std::size_t k = 0; k < to.size(); ++k) to[k] = from[k + from.size() - to.size()] - from[k];
  }
};

struct sum_of_group {
  std::size_t size;

  SLUICE_FN void operator()(facts told, reads from, writes to) const {
    for (std::size_t k = 0; k < to.size(); ++k) {
      const std::size_t first = (told.output.position + k) * size + size - 1 - told.input.position;
      to[k] = 0;
      for (std::size_t at = first; at < first + size; ++at) to[k] += at < from.size() ? from[at] : -1000000;
    }
  }
};

struct keep_odd {
  SLUICE_FN void operator()(facts told, reads from, writes to) const {
    for (std::size_t k = 0; k < from.size(); ++k) {
      if (from[k] % 2 != 0 && (*told.records)++ < to.size()) to[*told.records - 1] = from[k];
    }
  }
};

/// The sum of each stretch that ends with a multiple of 10, and of the one that is open at the end.
struct sum_of_stretch {
  SLUICE_FN void operator()(facts told, reads from, writes to) const {
    for (std::size_t k = 0; k <= from.size(); ++k) {
      if (k < from.size()) *told.state += from[k];
      if (k < from.size() ? from[k] % 10 != 0 : !told.last) continue;
      to[(*told.records)++] = *told.state;
      *told.state = 0;
    }
  }
};

#ifdef __CUDACC__
__global__ void count_kernel(sluice::device_span<const number> values, unsigned long long* count) {
  const std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int found = __syncthreads_count(at < values.size() && values[at] > 500);
  if (threadIdx.x == 0) atomicAdd(count, found);
}
#endif

struct count_large {
  using total = unsigned long long;

#ifdef __CUDACC__
  void operator()(const context& chunk, sluice::device_span<const number> in, sluice::device_span<total> out) const {
    count_kernel<<<in.size() / 256 + 1, 256, 0, chunk.stream>>>(in, chunk.state<total>());
    if (out.size() == 0) return;
    cudaMemcpyAsync(out.data(), chunk.state<total>(), sizeof(total), cudaMemcpyDefault, chunk.stream);
  }
#endif
  void operator()(const context& chunk, std::span<const number> in, std::span<total> out) const {
    *chunk.state<total>() += std::ranges::count_if(in, [](number value) { return value > 500; });
    if (!out.empty()) out[0] = *chunk.state<total>();
  }
};

const auto x = sluice::input<number>("x");

std::string failure_of(const sluice::signal<number>& y, const sluice::device& device = test::accelerator()) {
  ints found;
  return test::error_from(
      [&] { sluice::pipeline(sluice::inputs(x), sluice::outputs(y)).run({ints(9, 1)}, {found}, {.device = device}); });
}

}  // namespace

TEST_CASE("a custom stage looks ahead, keeps its last group, gives records and a summary") {
  std::mt19937_64 random(31);
  for (int round = 0; round < 12; ++round) {
    const ints given = test::integers(round == 0 ? 0 : random() % 300, round);
    const auto at = [&](std::size_t index) { return index < given.size() ? given[index] : 0; };
    const std::size_t history = random() % 9;
    const std::size_t ahead = random() % 30;
    const std::size_t size = 1 + random() % 20;
    ints differences;
    ints groups((given.size() + size - 1) / size);
    ints odd;
    ints stretches{0};
    unsigned long long large_values = 0;
    for (std::size_t k = 0; k < given.size(); ++k) {
      differences.push_back(at(k + ahead) - at(k - history));
      groups[k / size] += given[k];
      if (given[k] % 2 != 0) odd.push_back(given[k]);
      stretches.back() += given[k];
      if (given[k] % 10 == 0) stretches.push_back(0);
      large_values += given[k] > 500 ? 1 : 0;
    }
    using sluice::custom;
    test::check_everywhere(
        x, custom<number>({.history = history, .capturable = true, .ahead = ahead}, looping<difference>{}, x), given,
        differences, round);
    const sluice::stage_options grouping{
        .rate = {1, size, size - 1}, .history = size - 1, .leftover = sluice::leftover::pad};
    test::check_everywhere(x, custom<number>(grouping, looping<sum_of_group>{{size}}, x), given, groups, round);
    test::check_everywhere(x, custom<number>({.yield = sluice::yield::records}, looping<keep_odd>{}, x), given, odd,
                           round);
    const sluice::stage_options holding{.state = sluice::carried(0), .yield = sluice::yield::records};
    test::check_everywhere(x, custom<number>(holding, looping<sum_of_stretch, true>{}, x), given, stretches, round,
                           false);
    const sluice::stage_options counting{.name = "count",
                                         .state = sluice::carried(0ULL),
                                         .yield = sluice::yield::summary,
                                         .merge = sluice::merged<unsigned long long>(std::plus())};
    const auto large = sluice::custom<unsigned long long>(counting, count_large{}, x);
    test::check_everywhere(x, large, given, {large_values}, round);
  }
}

TEST_CASE("more records than a custom stage has room for fail the run") {
  const sluice::stage_options declared{
      .name = "odd", .yield = sluice::yield::records, .records_per_item = 0, .extra_records = 8};
  for (const sluice::device& device : test::devices()) {
    CHECK(test::contains(failure_of(sluice::custom<number>(declared, looping<keep_odd>{}, x), device),
                         "stage 'odd' failed at item 0: it gave more records"));
  }
}

TEST_CASE("state and resources that were not declared are refused") {
  const auto asking = [](const sluice::stage_options& declared, bool for_state) {
    const auto ask = [for_state](const context& chunk, auto, auto) {
      return for_state ? chunk.state<double>() : &chunk.resource<double>();
    };
    return failure_of(sluice::custom<number>(declared, ask, x));
  };
  CHECK(test::contains(asking({.state = sluice::carried(0)}, true), "a type of 8 bytes, but declared 4 bytes"));
  CHECK(
      test::contains(asking({.state = sluice::carried(0), .yield = sluice::yield::records}, true), "declared 4 bytes"));
  CHECK(test::contains(asking({}, true), "declared none"));
  CHECK(test::contains(asking({}, false), "no `setup` made one"));
  CHECK(test::contains(asking({.setup = [](std::size_t, bool) { return nullptr; }}, false), "no `setup` made one"));
}

TEST_CASE("options that do not go together are refused") {
  const auto refusal = [](const sluice::stage_options& declared) {
    return test::error_from([&] { sluice::custom<number>(declared, looping<difference>{}, x); });
  };
  CHECK(test::contains(refusal({.yield = sluice::yield::summary}), "needs a state"));
  CHECK(test::contains(refusal({.state = sluice::carried(0), .merge = sluice::merged<number>(std::plus())}),
                       "only a summary"));
  CHECK(test::contains(refusal({.rate = {1, 2}, .yield = sluice::yield::records}), "cannot have a rate"));
  CHECK(test::contains(refusal({.shape = sluice::shape{2}, .dims = {2}}), "both a shape and dimensions"));
  CHECK(test::contains(refusal({.rate = {1, 4, 3}, .leftover = sluice::leftover::pad}), "at least `rate.lead`"));
}

TEST_CASE("scratch_bytes learns the device") {
  std::atomic<std::size_t> given = 0;
  const auto note = [&](const context& chunk, auto, auto) { given = chunk.scratch_bytes; };
  const sluice::stage_options declared{.scratch_bytes = [](std::size_t, bool on_gpu) { return on_gpu ? 768 : 256; }};
  CHECK(failure_of(sluice::custom<number>(declared, note, x)).empty());
  CHECK(given == (test::on_gpu() ? 768 : 256));
  CHECK(declared.scratch_bytes.on_device(1, true) == 768);
  const std::function<std::size_t(std::size_t)> of_items = declared.scratch_bytes;
  CHECK(of_items(1) == 256);
}

TEST_CASE("an untyped definition runs, and joins typed stages" * doctest::test_suite("simulated")) {
  using sluice::any_constant;
  using sluice::element_type;
  const ints factors{2, 3};
  const number first_offset = 5;
  const auto table = any_constant::table(element_type::i32, std::as_bytes(std::span(factors)), {2});
  const auto offset = any_constant::parameter(element_type::i32, std::as_bytes(std::span(&first_offset, 1)));
  const sluice::any_signal pairs = sluice::input("pairs", element_type::i32, {2});
  const auto scale_earlier = [](const context&, std::span<const sluice::any_view> views) {
    const auto values = [&](int index) { return reinterpret_cast<number*>(views[index].data); };
    if (views[0].on_gpu || views[0].bytes != views[3].bytes + 8 || views[1].bytes != 8 ||
        views[4].port->type != element_type::f64 || views[4].port->dims != dims{2}) {
      throw std::logic_error("wrong views");
    }
    for (std::size_t k = 0; k < views[3].bytes / 4; ++k) {
      values(3)[k] = values(0)[k] * values(1)[k % 2] + *values(2);
      reinterpret_cast<double*>(views[4].data)[k] = 0.5;
    }
  };
  const auto made =
      sluice::custom({.history = 1}, {element_type::i32, element_type::f64}, scale_earlier, {pairs, table, offset});
  REQUIRE(made.size() == 2);
  const auto typed_offset = offset.as<sluice::parameter<number>>();
  const sluice::any_signal y = made[0].as<number>() - table.as<sluice::table<number, dims>>();
  CHECK(y.port().dims == dims{2});
  test::check_everywhere(pairs.as<number>(), y.as<number>(), ints{1, 10, 2, 20, 3, 30}, ints{3, 2, 5, 32, 7, 62}, 1);

  const sluice::pipeline subject(sluice::inputs(pairs.as<number>()), sluice::outputs(y.as<number>()));
  subject.set(typed_offset, 100);
  ints found;
  subject.run({ints{1, 10}}, {found}, {.device = test::accelerator()});
  CHECK(found == ints{98, 97});

  CHECK(test::contains(test::error_from([&] { (void)pairs.as<float>(); }), "'pairs' are i32, not f32"));
  CHECK(test::contains(test::error_from([&] { (void)table.as<sluice::parameter<number[]>>(); }),
                       "cannot be used as a parameter"));
  CHECK(test::contains(test::error_from([&] { sluice::input("odd", element_type::opaque); }), "size is known"));
  CHECK(test::contains(test::error_from([&] { any_constant::table(element_type::f64, {}, {3}); }), "24 bytes, not 0"));
}
