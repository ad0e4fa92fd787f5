// FIR filters, against their definition.
#include <doctest/doctest.h>

#include "filters/devices.hpp"
#include "filters/reference.hpp"
#include "sluice/sluice.hpp"

namespace {

using sluice::detail::vector_unit;
using test::numbers;
using cf = std::complex<float>;
using cd = std::complex<double>;

struct filter_case {
  std::size_t items;
  std::size_t channels;
  std::size_t taps;
  std::size_t up = 1;
  std::size_t down = 1;
};

/// `resample`, with the CPU code for a narrower unit than this machine's if one is given.
template <class T, class Tap>
sluice::any_pipeline resampler(const filter_case& form, const std::vector<Tap>& taps, std::optional<vector_unit> unit) {
  namespace detail = sluice::detail;
  const auto x = sluice::input<T>("x", form.channels);
  auto y = sluice::resample(x, sluice::table(taps), form.up, form.down);
  if (unit) {
    const auto filter = detail::define_filter("resample", x, sluice::table(taps), form.up, form.down);
    detail::stage made = detail::filter_stage(filter);
    made.setup = nullptr;
    made.history = (form.taps - 1) / form.up;
    detail::add_cpu_filter(made, filter, *unit);
    y = decltype(y)(detail::connect(std::move(made), filter.operands()));
  }
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(y));
}

/// With a NaN and an infinity among the samples for odd seeds: they must spoil exactly the outputs that they reach.
template <class T, class Tap>
void check_filter(const filter_case& form, std::uint64_t seed, std::optional<vector_unit> unit = {}) {
  using Out = decltype(T{} * Tap{});
  using limits = std::numeric_limits<decltype(std::abs(T{}))>;
  INFO(form.channels, " channels of ", sizeof(T), " bytes, ", form.taps, " taps of ", sizeof(Tap), " bytes, up ",
       form.up, ", down ", form.down);
  std::vector<T> x = test::noise_of<T>(form.items * form.channels, seed);
  if (seed % 2 == 1) {
    x[x.size() / 2 + seed % 7] = limits::quiet_NaN();
    x[x.size() * 7 / 8] = limits::infinity();
  }
  const std::vector<Tap> taps = test::noise_of<Tap>(form.taps, seed + 1000);
  const sluice::any_pipeline tested = resampler<T>(form, taps, unit);
  const auto result = [&](const sluice::schedule& how) { return test::widened(test::result_of<Out>(tested, x, how)); };
  const numbers whole = result({.device = unit ? sluice::device::cpu() : test::accelerator(), .chunk = sluice::whole});
  const std::size_t products = form.taps / form.up + 2;
  const double rounding = std::max<double>(limits::epsilon(), 0x1p-52) * static_cast<double>(products);
  CHECK(test::largest_error(whole, test::upfirdn(test::widened(x), test::widened(taps), form.channels, form.up,
                                                 form.down)) < 4 * rounding);
  test::for_random_schedules(seed, 2, form.items, [&](sluice::schedule how) {
    if (unit) how.device = sluice::device::cpu();
    CHECK(test::same_values(result(how), whole));
  });
}

void check_random_filters(std::uint64_t seed, std::size_t rounds, std::optional<vector_unit> unit) {
  constexpr std::array checks{check_filter<float, float>, check_filter<cf, float>,      check_filter<float, cf>,
                              check_filter<cf, cf>,       check_filter<double, double>, check_filter<cd, double>,
                              check_filter<double, cd>,   check_filter<cd, cd>};
  std::mt19937_64 random(seed);
  const auto up_to = [&](std::size_t most) { return 1 + random() % most; };
  for (std::size_t round = 0; round < rounds; ++round) {
    const filter_case form{.items = 100 + up_to(300),
                           .channels = up_to(random() % 4 == 0 ? 20 : 3),
                           .taps = up_to(random() % 4 == 0 ? 4 : 120),
                           .up = random() % 2 == 0 ? 1 : up_to(7),
                           .down = random() % 3 == 0 ? 1 : up_to(9)};
    checks[round % checks.size()](form, random(), unit);
  }
}

TEST_CASE("filters match their definition, with the same bits for every chunk size") {
  check_random_filters(9, 96, {});
}

TEST_CASE("so does the code for each narrower vector unit") {
  for (const vector_unit unit : {vector_unit::baseline, vector_unit::avx2}) {
    if (unit < sluice::detail::best_vector_unit()) check_random_filters(10, 48, unit);
  }
}

TEST_CASE("so do filters that take several tiles and passes") {
  check_filter<float, float>({.items = 9000, .channels = 1, .taps = 2100}, 1);
  check_filter<float, float>({.items = 70'000, .channels = 1, .taps = 5}, 3);
  check_filter<cf, float>({.items = 20'000, .channels = 1, .taps = 1024, .down = 32}, 5);
  check_filter<cf, cf>({.items = 3000, .channels = 1, .taps = 700, .down = 300}, 2);
  check_filter<float, float>({.items = 5000, .channels = 1, .taps = 3200, .up = 160, .down = 147}, 7);
  check_filter<float, float>({.items = 5000, .channels = 2, .taps = 200, .up = 6, .down = 4}, 9);
  check_filter<cf, float>({.items = 30'000, .channels = 1, .taps = 900, .up = 3, .down = 100}, 13);
  check_filter<double, cd>({.items = 400, .channels = 37, .taps = 90}, 11);
  check_filter<cd, cd>({.items = 2000, .channels = 1, .taps = 600}, 4);
}

TEST_CASE("a checkpoint does not depend on the vector unit") {
  for (const std::size_t channels : {1, 3, 8, 16}) {
    const filter_case form{.channels = channels, .taps = 9, .up = 3, .down = 2};
    const auto checkpoint = [&](vector_unit unit) {
      return resampler<float>(form, std::vector<float>(9, 1), unit)
          .start(nullptr, {sluice::device::cpu()})
          .checkpoint();
    };
    CHECK(checkpoint(vector_unit::baseline) == checkpoint(vector_unit::avx512));
    CHECK(checkpoint(vector_unit::avx2) == checkpoint(vector_unit::avx512));
  }
}

TEST_CASE("long double is filtered on the CPU") {
  check_filter<long double, long double>({.items = 99, .channels = 2, .taps = 20, .up = 3, .down = 2}, 1,
                                         vector_unit::baseline);
}

TEST_CASE("taps change while running, at the position that the caller is told") {
  using floats = std::vector<float>;
  const auto in = sluice::input<float>("x");
  const sluice::parameter<float[]> taps(floats{1, 1, 0});
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::fir(in, taps), sluice::fir(in, taps, 2)));
  test::for_random_schedules(3, 12, 8, [&](const sluice::schedule& how) {
    floats all;
    floats halved;
    auto live = subject.start(
        [&](sluice::chunk<float> y, sluice::chunk<float> z) {
          all.insert(all.end(), y.begin(), y.end());
          halved.insert(halved.end(), z.begin(), z.end());
        },
        how);
    live.push(floats{1, 2, 3, 4, 5});
    CHECK(live.set(taps, floats{0, 0, 10}) == 5);
    live.push(floats{6, 7, 8});
    live.finish();
    CHECK(all == floats{1, 3, 5, 7, 9, 40, 50, 60});
    CHECK(halved == floats{1, 5, 9, 50});
  });
}

TEST_CASE("filters that make no sense are refused") {
  const auto x = sluice::input<float>("x");
  const sluice::table one(std::vector<float>{1});
  CHECK(test::contains(test::error_from([&] { sluice::fir(x, sluice::table(std::vector<float>{})); }), "taps"));
  CHECK(test::contains(test::error_from([&] { sluice::fir(x, one, 0); }), "a factor of at least 1"));
  CHECK(test::contains(test::error_from([&] { sluice::resample(x, one, 1ULL << 31U, 1); }), "not 2147483648"));
}

}  // namespace
