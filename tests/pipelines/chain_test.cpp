#include <doctest/doctest.h>

#include <sstream>

#include "pipelines/samples.hpp"

namespace {

using namespace sluice;
using enum sluice::element_type;
using test::samples;
using test::samples_of;

samples chained(const samples& a, const samples& b, const samples& d, const ready::chain_options& options = {},
                const schedule& how = test::usual_schedule()) {
  const ready::job job = ready::chain(a.format, b.format, d.format, options);
  samples result{job.output};
  job.pipeline.run(std::array<any_input, 3>{a.bytes, b.bytes, d.bytes}, std::array{any_output(result.bytes)}, how);
  return result;
}

template <class T>
bool holds(const samples& got, io::sample_type type, const std::vector<T>& wanted) {
  return got.format.type == type && got.bytes == samples_of(wanted, {type}).bytes;
}

constexpr std::array numpy_types{boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64, cf32, cf64};

// What numpy.promote_types gives for each pair of those.
constexpr const char* promotions = R"(
  bool u8   i8   u16  i16  u32  i32  u64  i64  f16  f32  f64  cf32 cf64
  u8   u8   i16  u16  i16  u32  i32  u64  i64  f16  f32  f64  cf32 cf64
  i8   i16  i8   i32  i16  i64  i32  f64  i64  f16  f32  f64  cf32 cf64
  u16  u16  i32  u16  i32  u32  i32  u64  i64  f32  f32  f64  cf32 cf64
  i16  i16  i16  i32  i16  i64  i32  f64  i64  f32  f32  f64  cf32 cf64
  u32  u32  i64  u32  i64  u32  i64  u64  i64  f64  f64  f64  cf64 cf64
  i32  i32  i32  i32  i32  i64  i32  f64  i64  f64  f64  f64  cf64 cf64
  u64  u64  f64  u64  f64  u64  f64  u64  f64  f64  f64  f64  cf64 cf64
  i64  i64  i64  i64  i64  i64  i64  f64  i64  f64  f64  f64  cf64 cf64
  f16  f16  f16  f32  f32  f64  f64  f64  f64  f16  f32  f64  cf32 cf64
  f32  f32  f32  f32  f32  f64  f64  f64  f64  f32  f32  f64  cf32 cf64
  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  cf64 cf64
  cf32 cf32 cf32 cf32 cf32 cf64 cf64 cf64 cf64 cf32 cf32 cf64 cf32 cf64
  cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64 cf64
)";

TEST_CASE("every pair of types is added in the type that NumPy picks") {
  std::istringstream wanted(promotions);
  for (const io::sample_type left : numpy_types) {
    for (const io::sample_type right : numpy_types) {
      std::string name;
      wanted >> name;
      INFO(io::name_of(left), " + ", io::name_of(right));
      const samples a = test::random_samples({left}, 50, 1);
      const samples b = test::random_samples({right}, 50, 2);
      const samples sum = chained(a, b, samples_of(std::vector<std::uint8_t>(50), {boolean}));
      CHECK(io::name_of(sum.format.type) == name);
      if (left == right) continue;  // Those may wrap.
      test::numbers exact = test::numbers_of(a);
      const test::numbers added = test::numbers_of(b);
      const test::numbers got = test::numbers_of(sum);
      REQUIRE(got.size() == exact.size());
      const double range =
          is_floating(sum.format.type) ? 0 : std::ldexp(1, 8 * static_cast<int>(size_of(sum.format.type)));
      for (std::size_t at = 0; at < exact.size(); ++at) {
        exact[at] += added[at];
        if (range != 0) exact[at] += range * std::round((got[at] - exact[at]).real() / range);
      }
      const io::sample_type part = component_of(sum.format.type);
      CHECK(test::relative_rms(got, exact) < (part == f16 ? 5e-4 : part == f32 ? 1e-7 : 1e-15));
    }
  }
}

TEST_CASE("the first sum wraps or rounds in its own type before the second is made") {
  const samples bytes = samples_of<std::uint8_t>({200, 1}, {u8});
  CHECK(holds<float>(chained(bytes, bytes, samples_of<float>({0.5F, 0}, {f32})), f32, {144.5F, 2}));
  const samples large = samples_of<float>({16777216.0F}, {f32});
  const samples one = samples_of<std::int16_t>({1}, {i16});
  CHECK(holds<double>(chained(large, one, samples_of<double>({0.25}, {f64})), f64, {16777216.25}));
  const samples most = samples_of<std::int64_t>({INT64_MAX}, {i64});
  CHECK(holds<std::int64_t>(chained(most, most, most), i64, {INT64_MAX - 2}));
  const samples truths = samples_of<std::uint8_t>({0, 2}, {boolean});
  CHECK(holds<std::uint8_t>(chained(truths, truths, truths), boolean, {0, 1}));
}

TEST_CASE("scaled samples are added as the fractions that they stand for") {
  const samples audio = samples_of<std::int16_t>({-32768, 16384}, {.type = i16, .scaled = true});
  CHECK(holds<float>(chained(audio, audio, audio), f32, {-3, 1.5F}));
  const samples radio = samples_of<std::uint8_t>({0, 255, 255, 0}, {.type = cu8, .scaled = true});
  CHECK(holds<float>(chained(radio, audio, radio), cf32, {-3, 2, 2.5F, -2}));
}

TEST_CASE("sums of halves round to the nearest half") {
  std::mt19937 random(5);
  std::vector<std::uint16_t> a(1 << 16);
  std::vector<std::uint16_t> b(a.size());
  for (std::size_t at = 0; at < a.size(); ++at) {
    a[at] = static_cast<std::uint16_t>(at);
    b[at] = static_cast<std::uint16_t>(at ^ (random() & 0x9FFFU));
  }
  const samples zeros = samples_of(std::vector<std::uint16_t>(a.size()), {f16});
  const test::numbers got = test::numbers_of(chained(samples_of(a, {f16}), samples_of(b, {f16}), zeros));
  REQUIRE(got.size() == a.size());
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < a.size(); ++at) {
    double sum = test::value_of_half(a[at]) + test::value_of_half(b[at]);
    if (std::isnormal(sum)) {
      const double spacing = std::ldexp(1, std::max(std::ilogb(sum), -14) - 10);
      sum = std::abs(sum) >= 65520 ? sum * INFINITY : std::nearbyint(sum / spacing) * spacing;
    }
    wrong += (std::isnan(sum) ? std::isnan(got[at].real()) : got[at].real() == sum) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("one kernel and two give the same bits") {
  for (const io::sample_type type : numpy_types) {
    INFO(io::name_of(type));
    const auto made = [&](std::uint64_t seed) { return test::random_samples({type, 3}, 500, seed); };
    const samples wanted = chained(made(1), made(2), made(3), {.fuse = false});
    CHECK(wanted.format.shape == std::vector<std::uint64_t>{500, 3});
    test::for_random_schedules(static_cast<std::uint64_t>(type), 2, 500, [&](const schedule& how) {
      CHECK(chained(made(1), made(2), made(3), {}, how).bytes == wanted.bytes);
    });
  }
  const auto plan = [](bool fuse) {
    return ready::chain({}, {}, {}, {fuse}).pipeline.explain_start({.device = device::cpu()}).text;
  };
  CHECK_FALSE(test::contains(plan(true), "C = "));
  CHECK(test::contains(plan(false), "C = "));
}

TEST_CASE("an array's rows may be larger than the memory for chunks") {
  const samples wide = samples_of(std::vector<float>(1'000'000, 1), {f32, 500'000});
  const schedule how{.device = test::accelerator(), .memory = 1 << 20};
  CHECK(holds(chained(wide, wide, wide, {}, how), f32, std::vector<float>(1'000'000, 3)));
  CHECK(test::result_of<std::byte>(ready::convert(wide.format), wide, how) == wide.bytes);
}

TEST_CASE("chain refuses unequal shapes by name") {
  const io::stream_format table{.channels = 3, .shape = {{2, 3}}};
  const io::stream_format list{.shape = {{6}}};
  CHECK(test::contains(test::error_from([&] { ready::chain(table, table, list); }), "A is (2, 3) and D is (6)"));
  CHECK(test::contains(test::error_from([&] { ready::chain({}, table, table); }), "A is (n) and B is (2, 3)"));
  CHECK(ready::chain({}, list, {}).output.shape == list.shape);
}

}  // namespace
