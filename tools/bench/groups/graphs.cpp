// Branches, replays, and a stage that is as slow as the link.
#include <cmath>

#include "groups/groups.hpp"
#include "work/chain_work.hpp"
#include "work/pipelines.hpp"

namespace bench {
namespace {

using word = std::uint32_t;
using words_in = sluice::device_span<const word>;
using words_out = sluice::device_span<word>;
using fork_join_pipeline = sluice::pipeline<sluice::in<word>, sluice::out<word, word>>;

sluice::schedule as_one_chunk(const workbench& bench) {
  sluice::schedule how = bench.on_gpu();
  how.chunk = sluice::whole;
  return how;
}

fork_join_pipeline define_fork_join(gpu_baselines& gpu) {
  const auto add = [&gpu](const char* name, unsigned microseconds, word increment, const sluice::signal<word>& to) {
    const auto launch = [=, &gpu](const sluice::context& chunk, words_in term, words_out sum) {
      gpu.launch(chunk.stream, {microseconds, increment, sum.data(), {term.data()}});
    };
    return sluice::custom<word>({.name = name, .capturable = true}, launch, to);
  };
  const auto join = [&gpu](const sluice::context& chunk, words_in a, words_in b, words_in c, words_in d,
                           words_out sum) {
    gpu.launch(chunk.stream, {fork_join::short_microseconds, 0, sum.data(), {a.data(), b.data(), c.data(), d.data()}});
  };
  const auto round = [&](const sluice::signal<word>& from) {
    const auto branch = [&](word number) { return add("branch", fork_join::short_microseconds, number, from); };
    const std::array forked{branch(0), branch(1), branch(2), branch(3)};
    return sluice::custom<word>({.name = "join", .capturable = true}, join, forked[0], forked[1], forked[2], forked[3]);
  };
  const auto seed = sluice::input<word>("seed");
  const auto aside = add("long", fork_join::long_microseconds, 0, seed);
  return {sluice::inputs(seed), sluice::outputs(aside, sluice::repeat(fork_join::rounds, round, seed))};
}

word joined_from(word value) {
  for (unsigned round = 0; round < fork_join::rounds; ++round) {
    value = value + (value + 1) + (value + 2) + 2 * (value + 3);
  }
  return value;
}

void fork_and_join(workbench& bench) {
  gpu_baselines& gpu = bench.by_hand();
  sluice::device_array<word> seed(1, gpu.device());
  sluice::device_array<word> aside(1, gpu.device());
  sluice::device_array<word> joined(1, gpu.device());
  const fork_join work{seed.span().data(), aside.span().data(), joined.span().data()};
  word next_seed = 0;  // New for each run, so that what the last run left is wrong.
  const expectation expected{[&] { gpu.copy(seed.span().data(), &++next_seed, sizeof(word)); },
                             [&] {
                               require(aside.to_vector().front() == next_seed, "the long kernel's result is wrong");
                               require(joined.to_vector().front() == joined_from(next_seed),
                                       "the last join's result is wrong");
                             }};
  const std::size_t runs = bench.scaled(30);
  const auto by_sluice = [&](const char* name, const sluice::schedule& how) {
    const auto run = [&, how, graph = define_fork_join(gpu)] { graph.run({seed}, {aside, joined}, how); };
    return duration(name, runs, run, expected);
  };
  sluice::schedule spinning = as_one_chunk(bench);
  spinning.spin = std::chrono::milliseconds(1);
  const auto host_waits = [&] { gpu.fork_join_with_host_waits(work); };
  const auto [waits, graph, sleeps, spins] =
      bench.race(bench.rounds(), duration("host waits", runs, host_waits, expected),
                 duration("graph by hand", runs, gpu.fork_join_graph(work), expected),
                 by_sluice("sluice", as_one_chunk(bench)), by_sluice("sluice, spinning for 1 ms", spinning));
  for (const figure& ours : {sleeps, spins}) {
    bench.compare(ours.name + " / graph by hand", ours / graph, {at_most(1.05)});
    bench.compare(ours.name + " / critical path", ours.median() / fork_join::long_microseconds, {at_most(1.10)});
    bench.compare(ours.name + " / host waits", ours / waits);
  }
}

void replay(workbench& bench) {
  constexpr std::size_t items = 1024;
  sluice::pinned_array<float> input(items, bench.by_hand().device());
  sluice::pinned_array<float> output(items, bench.by_hand().device());
  std::size_t next_index = 0;
  const expectation expected{[&] {
                               for (float& value : input) value = noise_value(next_index++);
                               poison(std::span<float>(output));
                             },
                             [&] {
                               const auto follows = [](float from, float to) { return to == from * 2 + 100; };
                               require(std::ranges::equal(input, output, follows), "the result is not 2x + 100");
                             }};
  const std::size_t runs = bench.scaled(500);
  const auto by_sluice = [&](const char* name, sluice::mode mode) {
    sluice::schedule how = as_one_chunk(bench);
    how.mode = mode;
    return duration(name, runs, [&, how, graph = replay_pipeline()] { graph.run({input}, {output}, how); }, expected);
  };
  const auto [graph, automatic, replayed] =
      bench.race(bench.rounds(), duration("graph by hand", runs, bench.by_hand().replay_graph(input, output), expected),
                 by_sluice("sluice", sluice::mode::automatic), by_sluice("sluice, graph mode", sluice::mode::graph));
  bench.compare("sluice / graph by hand", automatic / graph, {at_most(1.05)});
  bench.compare("graph mode / graph by hand", replayed / graph);
}

void verify_churn(std::span<const word> input, std::span<const word> output, unsigned steps) {
  word factor = 1;  // Many steps amount to one, with these constants.
  word increment = 0;
  for (unsigned step = 0; step < steps; ++step) {
    factor *= churn_factor;
    increment = increment * churn_factor + churn_increment;
  }
  const auto is_right = [&](std::size_t at) { return output[at] == input[at] * factor + increment; };
  require_each(input.size(), is_right, "the stage's result is wrong");
}

/// The result stays on the device, so that the upload and the stage are all there is to overlap.
void balanced_stage(workbench& bench) {
  gpu_baselines& gpu = bench.by_hand();
  const std::size_t bytes = bench.array_bytes();
  const std::size_t items = bytes / sizeof(word);
  arena pinned = bench.pinned();
  const auto input = fill_with(pinned.take<word>(items), [](std::size_t at) { return noise(at); });
  const auto fetched = pinned.take<word>(items);
  const sluice::device_array<word> uploaded(input, gpu.device());
  sluice::device_array<word> output(items, gpu.device());

  unsigned steps = 1000;
  const auto upload = [&] { gpu.fill_link(std::as_bytes(input), {}); };
  const auto compute = [&] { gpu.churn_and_wait(uploaded.span().data(), output.span().data(), items, steps); };
  for (int pass = 0; pass < 2; ++pass) {
    const auto alone = interleave({duration("upload", 1, upload), duration("stage", 1, compute)}, 3);
    require(std::isfinite(alone[0] / alone[1]), "the stage could not be timed");
    steps = static_cast<unsigned>(std::ceil(steps * (alone[0] / alone[1])));
  }

  const auto churn = [&](const sluice::context& chunk, words_in from, words_out to) {
    gpu.churn(chunk.stream, from.data(), to.data(), from.size(), steps);
  };
  const auto values = sluice::input<word>("values");
  const sluice::pipeline graph{sluice::inputs(values),
                               sluice::outputs(sluice::custom<word>({.name = "churn"}, churn, values))};
  const expectation expected{[&] {
                               poison(fetched);
                               gpu.copy(output.span().data(), fetched.data(), bytes);
                             },
                             [&] {
                               gpu.copy(fetched.data(), output.span().data(), bytes);
                               verify_churn(input, fetched, steps);
                             }};
  const auto [link_alone, stage_alone, ours] =
      bench.race(bench.rounds(), duration("upload alone", 1, upload), duration("stage alone", 1, compute, expected),
                 duration("sluice", 1, [&] { graph.run({input}, {output}, bench.on_gpu()); }, expected));
  bench.compare("sluice / the slower alone", std::min(ours / link_alone, ours / stage_alone), {at_most(1.1)});
}

}  // namespace

std::vector<bench_case> graph_cases() {
  return {
      {"fork and join, with a critical path of 400 us", needs::gpu, fork_and_join},
      {"replay on 1024 floats", needs::gpu, replay},
      {"a stage as slow as its upload", needs::gpu, balanced_stage},
  };
}

}  // namespace bench
