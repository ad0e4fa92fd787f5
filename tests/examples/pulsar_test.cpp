// The pulsar example on a filterbank file whose answers are known.
#include "examples/pulsar.hpp"

#include <doctest/doctest.h>

#include <fstream>

#include "support/data.hpp"
#include "support/devices.hpp"

TEST_CASE("a filterbank file gives its known series and peak" * doctest::test_suite("data")) {
  constexpr int header_bytes = 244;
  constexpr int measure = 30;
  std::ifstream file(test::data_file("astro/tutorial.fil"), std::ios::binary);
  file.ignore(header_bytes);
  const std::vector<std::uint8_t> packed(std::istreambuf_iterator<char>(file), {});
  const std::size_t whole =
      packed.size() / pulsar_job::item_bytes - pulsar_job::delay_of(measure, pulsar_job::channels - 1);
  CHECK(whole == 187'503);

  const auto bytes = sluice::input<std::uint8_t>("packed", pulsar_job::item_bytes);
  const pulsar_job::pipeline search = pulsar_job::define();
  const sluice::pipeline both(sluice::inputs(bytes), sluice::outputs(pulsar_job::dedispersed(bytes), search(bytes)));
  const sluice::device several = sluice::device::several({test::accelerator(1), test::accelerator(2)});
  for (const sluice::schedule& how : {sluice::schedule{test::devices().front()}, sluice::schedule{several, 30'011}}) {
    std::vector<std::uint8_t> series;
    std::vector<pulsar_job::peak> peaks;
    both.run({packed}, {series, peaks}, how);
    std::uint64_t total = 0;
    for (std::size_t time = 0; time < whole; ++time) total += series.at(time * pulsar_job::trials + measure);
    CHECK(total == 19'636'988);
    CHECK(static_cast<double>(peaks.at(measure).index) / pulsar_job::frame / pulsar_job::sample_seconds ==
          doctest::Approx(4));
  }
}
