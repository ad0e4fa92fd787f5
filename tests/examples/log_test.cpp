// The log example on a real cluster's log, whose answers are known, and on the ends of a text.
#include "examples/log.hpp"

#include <doctest/doctest.h>

#include <fstream>
#include <map>

#include "support/data.hpp"
#include "support/devices.hpp"

TEST_CASE("a cluster's log gives its known answers" * doctest::test_suite("data")) {
  std::ifstream file(test::data_file("text/HPC_2k.log"), std::ios::binary);
  const std::vector<char> text(std::istreambuf_iterator<char>(file), {});
  const log_job::pipeline job = log_job::define("error", 2);
  const auto agrees = [&](const sluice::schedule& how) {
    log_job::results found;
    job.run({text}, {found.offsets, found.values}, how);
    REQUIRE(found.offsets.size() == 492);
    CHECK((found.offsets.front() == 27'675 && found.offsets.back() == 137'063));
    std::map<std::string, std::uint64_t> lines;
    for (const log_job::field_value& value : found.values) {
      const auto first = text.begin() + static_cast<std::ptrdiff_t>(value.total);
      if (value.count != 0) lines[{first, std::find(first, text.end(), ' ')}] = value.count;
    }
    CHECK(lines.size() == 11);
    CHECK((lines["node"] == 583 && lines["switch_module"] == 582 && lines["gige"] == 431));
  };
  agrees({.device = test::accelerator()});
  agrees({.device = sluice::device::several({test::accelerator(1), test::accelerator(2)}), .chunk = 20'001});
  test::for_random_schedules(1, 6, text.size(), agrees);
}

TEST_CASE("empty lines, missing fields and an unended last line count too") {
  const std::string lines = "a b\r\n\nerror b\nc error";
  const std::vector<char> text(lines.begin(), lines.end());
  test::for_random_schedules(1, 6, text.size(), [&](const sluice::schedule& how) {
    log_job::results found;
    log_job::define("error", 1).run({text}, {found.offsets, found.values}, how);
    CHECK(log_job::agree(found, {{6, 14}, {{0, 2, 2}, {0, 1, 5}, {0, 1, 16}}}));
  });
}

TEST_CASE("several devices count the fields as one does") {
  std::vector<char> text(100'000);
  log_job::make_up(text);
  log_job::results found, expected;
  log_job::by_plain_loop(text, "error", 2, expected);
  log_job::define("error", 2)
      .run({text}, {found.offsets, found.values},
           {.device = sluice::device::several({test::accelerator(1), test::accelerator(2)}), .chunk = 9001});
  CHECK(log_job::agree(found, expected));
}
