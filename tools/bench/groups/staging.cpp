// Users' own stages on pageable arrays, against the link and against staging by hand.
#include "baselines/staging.hpp"

#include <bit>

#include "groups/groups.hpp"
#include "work/chain_work.hpp"
#include "work/staging.hpp"

namespace bench {
namespace {

using input_arrays = std::vector<std::span<const float>>;

std::span<float> noise_of(arena& from, std::size_t bytes) {
  return fill_with(from.take<float>(bytes / sizeof(float)), [](std::size_t at) { return noise_value(at) - 128; });
}

std::size_t long_input_bytes(const workbench& bench) { return 2 * bench.array_bytes(); }

/// Returns the figures of `ours`, then of the link, then of the better staging by hand.
std::vector<figure> race_staging(workbench& bench, std::vector<contender> ours, const input_arrays& inputs,
                                 std::span<float> output, const expectation& expected, std::uint64_t& bits) {
  const std::size_t up_bytes = inputs.size() * inputs.front().size_bytes();
  arena pinned = bench.pinned();
  const auto up = pinned.take<std::byte>(up_bytes);
  ours.push_back(link(bench, "link", up, pinned.take<std::byte>(output.size_bytes())));
  const std::size_t first_by_hand = ours.size();
  const auto by_hand = open_staging(sluice::usable_cores());
  for (const std::size_t piece : {MiB, MiB / 2}) {
    if (inputs.front().size_bytes() % staged_chunk_bytes != 0) break;
    ours.push_back(rate(
        "by hand, pieces of " + std::to_string(piece / KiB) + " KiB", up_bytes,
        [&, piece] { bits = by_hand->add(inputs, output, piece); }, expected));
  }
  std::vector<figure> figures = bench.race_all(ours, bench.rounds(9));
  const std::vector<figure> hands(figures.begin() + static_cast<std::ptrdiff_t>(first_by_hand), figures.end());
  figures.resize(first_by_hand);
  figures.push_back(hands.empty() ? figure{} : best_of(hands));
  return figures;
}

void compare_staging(workbench& bench, const std::vector<figure>& figures, double link_goal) {
  if (!figures.back().samples.empty()) {
    bench.compare("sluice / by hand", figures.front() / figures.back(), {at_least(0.95)});
  }
  bench.compare("sluice / link", figures.front() / figures[figures.size() - 2], {at_least(link_goal)});
}

void up_only(workbench& bench) {
  arena memory = bench.pageable();
  const std::span x = noise_of(memory, long_input_bytes(bench));
  std::uint64_t right = 0;
  for (const float value : x) right += std::bit_cast<std::uint32_t>(value);
  std::uint64_t bits = 0;
  const expectation expected{[&] { bits = 0; }, [&] { require(bits == right, "the sum is wrong"); }};
  const auto run = [&, subject = sum_of_bits()] { subject.run({x}, {std::span(&bits, 1)}, bench.on_gpu()); };
  compare_staging(bench, race_staging(bench, {rate("sluice", x.size_bytes(), run, expected)}, {x}, {}, expected, bits),
                  0.97);
}

void three_up_one_down(workbench& bench) {
  const chain_arrays chain = pageable_chain(bench);
  std::uint64_t bits = 0;
  const auto figures = race_staging(bench,
                                    {chain_by_sluice("sluice", chain, bench.on_gpu(), chain_by_functor()),
                                     chain_by_sluice("sluice, a + b + d", chain, bench.on_gpu())},
                                    {chain.a, chain.b, chain.d}, chain.result, expect_chain(chain), bits);
  compare_staging(bench, figures, 0.92);
  bench.compare("a functor / a + b + d", figures[0] / figures[1], {at_least(0.95), at_least(1)});
}

void one_up_one_down(workbench& bench) {
  arena memory = bench.pageable();
  const std::span x = noise_of(memory, long_input_bytes(bench));
  const std::span y = memory.take<float>(x.size());
  const auto is_right = [&](std::size_t at) { return y[at] == x[at] - (at == 0 ? 0 : x[at - 1]); };
  const contender ours =
      rate("sluice", x.size_bytes(), [&, subject = differences()] { subject.run({x}, {y}, bench.on_gpu()); },
           {[&] { poison(y); }, [&] { require_each(y.size(), is_right, "a difference is wrong"); }});
  std::uint64_t bits = 0;
  compare_staging(bench, race_staging(bench, {ours}, {x}, y, expect_copy(x, y), bits), 0.8);
}

void half_survive(workbench& bench) {
  arena memory = bench.pinned();
  const std::span x = noise_of(memory, long_input_bytes(bench));
  std::vector<float> right;
  std::ranges::copy_if(x, std::back_inserter(right), [](float value) { return value > 0; });
  const std::span pinned = memory.take<float>(right.size());
  std::vector<float> vector;
  const auto into = [&](std::string name, auto& found) {
    const auto verify = [&] {
      require(found.size() == right.size(), "the number of records is wrong");
      require_each(right.size(), [&](std::size_t at) { return found[at] == right[at]; }, "a record is wrong");
    };
    return rate(std::move(name), x.size_bytes(),
                [&, subject = positive_floats()] { subject.run({x}, {found}, bench.on_gpu()); },
                {[&] { poison(std::span(found)); }, verify});
  };
  const auto [ceiling, to_vector, to_pinned] =
      bench.race(bench.rounds(5), link(bench, "link, 2 up : 1 down", std::as_bytes(x), std::as_writable_bytes(pinned)),
                 into("sluice, into a vector", vector), into("sluice, into pinned memory", pinned));
  bench.compare("into a vector / link", to_vector / ceiling, {at_least(0.45), at_least(0.7)});
  bench.compare("into pinned memory / link", to_pinned / ceiling, {at_least(0.8), at_least(0.95)});
}

template <class Right>
void device_to_device(workbench& bench, const float_pipeline<float>& subject, Right right) {
  arena memory = bench.pinned();
  const std::span x = noise_of(memory, long_input_bytes(bench));
  const std::span y = memory.take<float>(x.size());
  const sluice::schedule how = bench.on_gpu();
  sluice::cuda_stream stream = bench.by_hand().own_stream();
  const sluice::device_array<float> input(x, how.device);
  sluice::device_array<float> output(x.size(), how.device);
  const auto prepare = [&] {
    poison(y);
    bench.by_hand().copy(output.span().data(), y.data(), y.size_bytes());
  };
  const auto verify = [&] {
    bench.by_hand().copy(y.data(), output.span().data(), y.size_bytes());
    require_each(y.size(), [&](std::size_t at) { return y[at] == right(x, at); }, "a result is wrong");
  };

  // Only an untimed run copies its results out, to be checked.
  bool keeps_results = true;
  std::uint64_t next = 0;
  const auto take = [&](sluice::device_chunk<float> part) {
    require(std::exchange(next, next + part.size()) == part.position, "a result is out of order");
    if (keeps_results) bench.by_hand().copy(output.span().data() + part.position, part.data(), 4 * part.size());
  };
  std::optional<sluice::live<sluice::in<float>, sluice::out<float>>> live;
  const auto start = [&] {
    live.reset();
    next = 0;
    live = subject.start_on_device(stream, take, how);
  };
  const auto push_all = [&] {
    const std::size_t piece = bench.scaled(16 * MiB) / sizeof(float);
    for (std::size_t at = 0; at < x.size(); at += piece) live->push(stream, input.span().subspan(at, piece));
    live->finish();
  };
  start();
  seconds_of(push_all, {prepare, verify});
  keeps_results = false;

  const auto [whole, pieces] = bench.race(
      bench.rounds(5), rate("run", x.size_bytes(), [&] { subject.run({input}, {output}, how); }, {prepare, verify}),
      rate("a live run, pieces of 16 MiB", x.size_bytes(), push_all,
           {start, [&] { require(next == x.size(), "results are missing"); }}));
  bench.compare("live / run", pieces / whole, {at_least(0.8)});
}

void live_map(workbench& bench) {
  device_to_device(bench, halves(), [](std::span<float> x, std::size_t at) { return x[at] / 2; });
}

void live_window(workbench& bench) {
  device_to_device(bench, differences(),
                   [](std::span<float> x, std::size_t at) { return x[at] - (at == 0 ? 0 : x[at - 1]); });
}

}  // namespace

std::vector<bench_case> staging_cases() {
  return {
      {"up only", needs::gpu, up_only},
      {"3 up : 1 down", needs::gpu, three_up_one_down},
      {"1 up : 1 down", needs::gpu, one_up_one_down},
      {"records from pinned memory, half survive", needs::gpu, half_survive},
      {"a live map from device to device", needs::gpu, live_map},
      {"a live window from device to device", needs::gpu, live_window},
  };
}

}  // namespace bench
