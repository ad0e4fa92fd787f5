// One long kernel runs beside 20 rounds of four short kernels and a joining one. No event is written by hand, and the
// host never waits between stages.
#include <cstdio>
#include <numeric>
#include <vector>

#include "example.hpp"
#include "sluice/sluice.hpp"

namespace {

constexpr unsigned rounds = 20;
constexpr unsigned runs = 100;
constexpr unsigned long_steps = 400;

/// Work whose length is `steps`.
struct scramble {
  unsigned steps;

  SLUICE_FN unsigned operator()(unsigned value) const {
    for (unsigned step = 0; step < steps; ++step) value = (value ^ value >> 15U) * 2654435761U + 1;
    return value;
  }
};

sluice::signal<unsigned> one_round(const sluice::signal<unsigned>& x) {
  const auto branch = [&](unsigned steps) { return sluice::stage("short", sluice::map(scramble{steps}, x)); };
  return sluice::stage("join", branch(4) + branch(5) + branch(6) + branch(7));
}

unsigned all_rounds_on_host(unsigned x) {
  for (unsigned round = 0; round < rounds; ++round) {
    x = scramble{4}(x) + scramble{5}(x) + scramble{6}(x) + scramble{7}(x);
  }
  return x;
}

}  // namespace

void run_example(const sluice::device& device) {
  const auto x = sluice::input<unsigned>("X");
  const auto slow = sluice::stage("long", sluice::map(scramble{long_steps}, x));
  const sluice::pipeline fork_join{sluice::inputs(x), sluice::outputs(slow, sluice::repeat(rounds, one_round, x))};

  std::vector<unsigned> values(256), from_long, from_rounds;
  sluice::report done;
  for (unsigned run = 0; run < runs; ++run) {
    std::iota(values.begin(), values.end(), run * 1000);
    done = fork_join.run({values}, {from_long, from_rounds}, {.device = device, .chunk = sluice::whole});
    for (std::size_t index = 0; index < values.size(); ++index) {
      expect(from_long[index] == scramble{long_steps}(values[index]), "the long kernel's result is right");
      expect(from_rounds[index] == all_rounds_on_host(values[index]), "each round saw the join before it");
    }
  }
  std::printf("%u runs on %s, the last in %.0f us\n", runs, done.device.c_str(), done.seconds * 1e6);
}
