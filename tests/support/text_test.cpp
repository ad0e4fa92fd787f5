#include "support/text.hpp"

#include <doctest/doctest.h>

using namespace sluice;

TEST_CASE("only a count of one is singular, and digits are grouped on request") {
  CHECK(counted(0, "byte") == "0 bytes");
  CHECK(counted(1, "spare byte") == "1 spare byte");
  CHECK(counted(65536, "item") == "65536 items");
  CHECK(counted(999, "item", digit_style::grouped) == "999 items");
  CHECK(counted(UINT64_MAX, "item", digit_style::grouped) == "18,446,744,073,709,551,615 items");
}

TEST_CASE("a quantity has three figures, also where it rounds up to the next prefix") {
  struct example {
    double value;
    const char *unit, *table, *sentence;
  };
  for (const auto& [value, unit, table, sentence] : {
           example{0, "B", "0 B", "0 B"},
           example{48e9, "B/s", "48.0 GB/s", "48 GB/s"},
           example{999.4, "B", "999 B", "999 B"},
           example{999.6, "B", "1.00 kB", "1 kB"},
           example{9.996e6, "", "10.0 M", "10 M"},
           example{0.9996, "s", "1.00 s", "1 s"},
           example{1.25e-3, "s", "1.25 ms", "1.25 ms"},
           example{75e-6, "s", "75.0 µs", "75 us"},
           example{5e-7, "s", "500 ns", "0.5 us"},
           example{7200, "s", "7.20 ks", "7200 s"},
           example{2e18, "B", "2000 PB", "2000 PB"},
       }) {
    CHECK(with_si_prefix(value, unit) == table);
    CHECK(with_si_prefix(value, unit, si_style::sentence) == sentence);
  }
}
