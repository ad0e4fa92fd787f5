// The files in stored/ are checkpoints of each format version. They never change: every release must go on from them.
#include <doctest/doctest.h>

#include <fstream>
#include <iterator>
#include <numeric>

#include "reference.hpp"
#include "support/devices.hpp"

using soak::word;
using kind = soak::step::kind;

namespace {

constexpr std::size_t saved_at = 1237;
constexpr std::size_t versions = 2;

const std::array<soak::recipe, 4> recipes{{
    {{{kind::window, 5}, {kind::scan}, {kind::keys, 7}, {kind::keys, 9, true}, {kind::fork, 3}}, false, true},
    {{{kind::look_ahead, 4, true}, {kind::decimate, 3}, {kind::gather, 5, true}, {kind::stencil, 6}}, false, true},
    {{{kind::convolve, 11}, {kind::convolve, 40, true}, {kind::serial_host}}},
    {{{kind::text, 5}, {kind::filter, 2}, {kind::window, 4}}, false, true},
}};

}  // namespace

TEST_CASE("the built-in stages go on from stored checkpoints") {
  std::vector<word> x(3000);
  for (word at = 0; at < x.size(); ++at) x[at] = at * at * 2654435761U;
  for (std::size_t number = 0; number < versions * recipes.size(); ++number) {
    const soak::recipe& chosen = recipes[number % recipes.size()];
    INFO("version ", 1 + number / recipes.size(), ": ", soak::describe(chosen));
    std::ifstream file(STORED_FILES "/" + std::to_string(number) + ".checkpoint", std::ios::binary);
    const std::vector<char> stored(std::istreambuf_iterator<char>(file), {});
    const std::span saved = std::as_bytes(std::span(stored));
    REQUIRE(sluice::inspect_checkpoint(saved).position == saved_at);

    const std::vector<word> expected = soak::reference(chosen, x).values;
    std::vector<word> found = expected;
    std::vector<word> summary;
    found.resize(sluice::inspect_checkpoint(saved).outputs.at(0));
    REQUIRE(found.size() < expected.size());
    std::vector<sluice::any_output> outputs{found};
    if (chosen.has_summary) outputs.emplace_back(summary);
    soak::build(chosen).pipeline.run(std::array{sluice::any_input(x)}, outputs,
                                     {.device = test::accelerator(), .chunk = 500, .resume = saved});
    CHECK(found == expected);
    if (chosen.has_summary)
      CHECK(summary == std::vector{std::accumulate(found.begin(), found.end(), word{0}, soak::digest)});
  }
}
