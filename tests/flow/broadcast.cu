// Maps of operands whose dimensions differ, and maps of values of any size at any address.
#include <algorithm>

#include "shapes.hpp"

namespace {

using test::ints;
using test::sizes;

/// `whole` without some of its first axes, and with others set to 1.
sizes narrowed(std::mt19937_64& random, sizes whole) {
  whole.erase(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(random() % 2 * random() % (whole.size() + 1)));
  for (std::size_t& size : whole) size = random() % 3 == 0 ? 1 : size;
  return whole;
}

/// The column of an operand that goes with a column of the result.
std::size_t source_of(std::size_t column, const sizes& result, const sizes& operand) {
  sizes index = test::unravel(column, result);
  index.erase(index.begin(), index.end() - static_cast<std::ptrdiff_t>(operand.size()));
  for (std::size_t axis = 0; axis < operand.size(); ++axis) index[axis] %= operand[axis];
  return test::ravel(index, operand);
}

struct add_bin {
  SLUICE_FN std::int32_t operator()(std::int32_t value, std::size_t bin) const {
    return value + 7 * static_cast<std::int32_t>(bin);
  }
};

struct colour {
  std::uint8_t red, green, blue;

  bool operator==(const colour&) const = default;
};

struct paint {
  SLUICE_FN colour operator()(std::uint8_t level, colour old) const { return {old.blue, level, old.red}; }
};

}  // namespace

TEST_CASE("division by a product is exact") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20000; ++round) {
    const std::uint64_t divisor =
        1 + (round % 2 == 0 ? random() >> 33U : (1ULL << random() % 32) - 1) / (1 + round % 3);
    const std::uint64_t wide = (round % 5 == 0 ? INT64_MAX : random() >> 1U) / divisor * divisor - round % 2;
    const auto narrow = static_cast<std::uint32_t>(wide >> 32U);
    REQUIRE(sluice::detail::divider64(divisor).quotient(wide) == wide / divisor);
    REQUIRE(sluice::detail::divider64(divisor).remainder(wide) == wide % divisor);
    REQUIRE(sluice::detail::divider32(divisor).quotient(narrow) == narrow / divisor);
  }
}

TEST_CASE("signals and tables broadcast as in NumPy, and a bin is that of the map that reads it") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 60; ++round) {
    const sizes whole = test::random_sizes(random, round % 5, round % 5 < 3 ? 70 : 6);
    const std::array operands{narrowed(random, whole), narrowed(random, whole), narrowed(random, whole)};
    sizes result;
    for (const sizes& each : operands) {
      result.insert(result.begin(), std::max(result.size(), each.size()) - result.size(), 1);
      std::transform(each.rbegin(), each.rend(), result.rbegin(), result.rbegin(), std::ranges::max);
    }
    const std::size_t items = random() % 40;
    const std::array widths{test::product(operands[0]), test::product(operands[1]), test::product(result)};
    const ints a = test::integers(items * widths[0], round);
    const ints b = test::integers(items * widths[1], round + 100);
    const ints entries = test::integers(test::product(operands[2]), round + 200);
    ints expected;
    for (std::size_t at = 0; at < items * widths[2]; ++at) {
      const auto column = [&](int operand) { return source_of(at % widths[2], result, operands[operand]); };
      const std::size_t bin = operands[0].empty() ? 0 : column(0) % operands[0].back();
      expected.push_back(add_bin{}(a[at / widths[2] * widths[0] + column(0)], bin) *
                             b[at / widths[2] * widths[1] + column(1)] -
                         entries[column(2)]);
    }
    const auto x = sluice::input<std::int32_t>("x", sluice::dims(operands[0]));
    const auto y = sluice::input<std::int32_t>("y", sluice::dims(operands[1]));
    const auto z = map(add_bin{}, x, sluice::at::bin) * y - sluice::table(entries, sluice::dims(operands[2]));
    const sluice::pipeline subject(sluice::inputs(x, y), sluice::outputs(z));
    CHECK(z.dims() == sluice::dims(result));
    CHECK(subject.outputs()[0].dims == sluice::dims(result));
    test::for_random_schedules(round, 3, items, [&](const sluice::schedule& how) {
      ints found;
      subject.run({a, b}, {found}, how);
      CHECK(found == expected);
    });
  }
}

TEST_CASE("one value goes with each channel of its item, and the result keeps the channels") {
  const auto gain = sluice::input<std::int32_t>("gain");
  const auto pairs = sluice::input<std::int32_t>("pairs", 2);
  const sluice::pipeline subject(sluice::inputs(gain, pairs), sluice::outputs(gain * pairs));
  CHECK(subject.outputs()[0].shape() == sluice::shape{2, 1});
  for (const sluice::device& device : test::devices()) {
    ints found;
    subject.serve({.device = device}).connect().call({ints{2, 3}, ints{1, 10, 100, 1000}}, {found});
    CHECK(found == ints{2, 20, 300, 3000});
  }
}

TEST_CASE("dimensions that do not go together are refused, with both") {
  const auto x = sluice::input<std::int32_t>("x", sluice::dims{4, 3});
  const std::string refusal = test::error_from([&] { sluice::stage("sum", x * sluice::input<std::int32_t>("y", 4)); });
  CHECK(test::contains(refusal, "stage 'sum' joins 'x' of dimensions (4, 3) with 'y' of dimensions (4,)"));
  CHECK(test::contains(test::error_from([&] { (void)(x * sluice::table(ints(6), sluice::dims{2, 3})).dims(); }),
                       "a table of dimensions (2, 3)"));
  CHECK(test::contains(test::error_from([] { sluice::table(ints(5), sluice::dims{2, 3}); }), "6 values, not 5"));
  CHECK(sluice::table(ints(2), {2}).dims() == sluice::dims{2});
}

TEST_CASE("a map reads and writes small and odd values at any address") {
  const auto level = sluice::input<std::uint8_t>("level");
  const auto old = sluice::input<colour>("old");
  const sluice::pipeline subject(sluice::inputs(level, old), sluice::outputs(map(paint{}, level, old), level + 1));
  constexpr std::size_t room = 5000;
  std::vector<std::uint8_t> levels;
  std::vector<colour> colours;
  for (const std::int32_t bits : test::integers(room, 3, 1 << 24)) {
    levels.push_back(bits % 251);
    colours.push_back({std::uint8_t(bits), std::uint8_t(bits >> 8), std::uint8_t(bits >> 16)});
  }
  const sluice::device device = test::accelerator();
  const sluice::device_array<std::uint8_t> given_levels(levels, device);
  const sluice::device_array<colour> given_colours(colours, device);
  std::mt19937_64 random(4);
  for (int round = 0; round < 40; ++round) {
    const std::size_t count = 1 + random() % (round % 2 == 0 ? 40 : room - 40);
    const std::array<std::size_t, 3> at{random() % 2 * random() % 17, random() % 17, random() % 17};
    sluice::device_array<colour> painted(colours, device);
    sluice::device_array<std::uint8_t> raised(levels, device);
    subject.run({given_levels.span().subspan(at[0], count), given_colours.span().subspan(at[1], count)},
                {painted.span().subspan(at[2], count), raised.span().subspan(at[2], count)}, {.device = device});
    std::vector<colour> expected_colours = colours;
    std::vector<std::uint8_t> expected_levels = levels;
    for (std::size_t each = 0; each < count; ++each) {
      expected_colours[at[2] + each] = paint{}(levels[at[0] + each], colours[at[1] + each]);
      expected_levels[at[2] + each] = levels[at[0] + each] + 1;
    }
    CHECK(painted.to_vector() == expected_colours);
    CHECK(raised.to_vector() == expected_levels);
  }
}

TEST_CASE("an expression that was moved from is unchanged") {
  const auto x = sluice::input<std::int32_t>("x");
  auto first = x * x;
  const auto second = std::move(first);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  test::check_everywhere<std::int32_t, std::int32_t>(x, first - second + x, {1, 2, 3}, {1, 2, 3}, 5);
}
