// A run converts the values of a source or a sink where none changes, and refuses the rest.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sluice/flow/untyped.hpp>
#include <sluice/sluice.hpp>

#include "support/devices.hpp"

namespace {

using namespace test;
using enum sluice::element_type;
using sluice::element_type;
using sluice::item_format;
using bytes = std::vector<std::byte>;

struct described_source : sluice::source {
  described_source(bytes its_values, item_format its_format)
      : values(std::move(its_values)), format(std::move(its_format)) {}

  [[nodiscard]] item_format carries() const override { return format; }
  [[nodiscard]] std::vector<std::string> notices() const override { return lines; }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    if (offset == values.size()) return std::nullopt;
    const std::size_t count = std::min(into.size(), values.size() - offset);
    std::memcpy(into.data(), &values[std::exchange(offset, offset + count)], count);
    return count;
  }

  bytes values;
  item_format format;
  std::vector<std::string> lines;
  std::size_t offset = 0;
};

struct described_sink : sluice::sink {
  explicit described_sink(item_format its_format) : format(std::move(its_format)) {}

  [[nodiscard]] item_format carries() const override { return format; }
  void write(std::span<const std::byte> more, const std::stop_token&) override {
    values.insert(values.end(), more.begin(), more.end());
  }

  item_format format;
  bytes values;
};

/// What a component can hold: so many binary digits, and perhaps a sign or fractions.
struct capacity {
  int digits;
  bool is_signed;
  bool is_floating;
};

capacity capacity_of(element_type type) {
  const std::string name(to_string(component_of(type)));
  if (type == boolean) return {1, false, false};
  const int bits = std::stoi(name.substr(1));
  if (name[0] == 'f') return {bits == 16 ? 11 : bits == 32 ? 24 : 53, true, true};
  return {name[0] == 'i' ? bits - 1 : bits, name[0] == 'i', false};
}

bool holds_all_of(element_type to, element_type from) {
  const capacity wide = capacity_of(to);
  const capacity narrow = capacity_of(from);
  return is_complex(to) == is_complex(from) && wide.digits >= narrow.digits && wide.is_signed >= narrow.is_signed &&
         wide.is_floating >= narrow.is_floating;
}

template <class T>
long double load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

std::vector<long double> components_of(element_type type, const bytes& stored) {
  const element_type part = component_of(type);
  std::vector<long double> all;
  for (const std::byte* at = stored.data(); at != stored.data() + stored.size(); at += size_of(part)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, at, size_of(part));
    const capacity kind = capacity_of(part);
    const bool is_negative = kind.is_signed && bits >> (8 * size_of(part) - 1) != 0;
    if (part == f16) {
      const int exponent = static_cast<int>(bits >> 10U & 31U);
      const long double size = std::ldexp((bits & 1023U) + (exponent != 0 ? 1024.0L : 0), std::max(exponent, 1) - 25);
      all.push_back(is_negative ? -size : size);
    } else if (kind.is_floating) {
      all.push_back(part == f32 ? load<float>(at) : load<double>(at));
    } else {
      all.push_back(bits - (is_negative ? std::ldexp(1.0L, kind.digits + 1) : 0));
    }
  }
  return all;
}

/// Floating-point ones are finite.
bytes random_values(element_type type, std::size_t count, std::mt19937_64& random) {
  bytes all(count * size_of(type));
  const std::size_t part = size_of(component_of(type));
  for (std::size_t at = 0; at < all.size(); ++at) {
    const bool has_exponent = is_floating(type) && at % part == part - 1;
    all[at] = static_cast<std::byte>(random() & (type == boolean ? 1U : has_exponent ? 0xBFU : 0xFFU));
  }
  return all;
}

sluice::any_pipeline copy_of(element_type type, const sluice::dims& sizes = {}) {
  const sluice::any_signal x = sluice::input("x", type, sizes);
  return {{x}, {x}};
}

sluice::report run(const sluice::any_pipeline& subject, sluice::any_input from, sluice::any_output to,
                   const sluice::schedule& how = {.device = accelerator()}) {
  return subject.run(std::array{from}, std::array{to}, how);
}

std::vector<element_type> number_types() {
  std::vector<element_type> all;
  for (int code = static_cast<int>(boolean); code <= static_cast<int>(cf64); ++code)
    all.push_back(static_cast<element_type>(code));
  return all;
}

TEST_CASE("a source or a sink of another type gives exactly the same numbers, or is refused") {
  std::mt19937_64 random(1);
  for (const element_type from : number_types()) {
    for (const element_type to : number_types()) {
      const sluice::schedule how = random_schedule(random, 20);
      INFO(to_string(from), " to ", to_string(to), ", ", describe(how));
      described_source stored(random_values(from, 3 * 101, random), {.type = from, .name = "the recording"});
      described_sink written({.type = to});
      bytes read;
      const std::string of_source = error_from([&] { run(copy_of(to, {3}), stored, read, how); });
      const std::string of_sink = error_from([&] { run(copy_of(from, {3}), stored.values, written, how); });
      if (holds_all_of(to, from)) {
        CHECK(of_source + of_sink == "");
        CHECK(components_of(to, read) == components_of(from, stored.values));
        CHECK(written.values == read);
      } else {
        CHECK(contains(of_source, "but the recording holds " + std::string(to_string(from))));
        CHECK(contains(of_sink, "but its sink holds " + std::string(to_string(to))));
        CHECK((stored.offset == 0 && written.values.empty()));
      }
    }
  }
}

TEST_CASE("a declared scale rounds into any floating-point input") {
  std::mt19937_64 random(2);
  for (const auto& [from, to] :
       {std::pair{i16, f16}, {i32, f32}, {u64, f32}, {i64, f64}, {cu8, cf32}, {ci32, cf64}, {f64, f32}}) {
    INFO(to_string(from), " to ", to_string(to));
    const sluice::scaling scale{3.5, std::ldexp(0.75, capacity_of(from).digits)};
    described_source stored(random_values(from, 5000, random), {.type = from, .scale = scale});
    bytes read;
    run(copy_of(to), stored, read, random_schedule(random, 5000));
    const std::vector<long double> raw = components_of(from, stored.values);
    const std::vector<long double> found = components_of(to, read);
    REQUIRE(found.size() == raw.size());
    long double worst = 0;
    for (std::size_t at = 0; at < raw.size(); ++at)
      worst = std::max(worst, std::abs(found[at] - (raw[at] - scale.zero) / scale.full_scale));
    CHECK(worst <= std::ldexp(4.0L, -capacity_of(to).digits));
  }
}

TEST_CASE("items must have the input's shape, unless they are flat or plain bytes") {
  const auto error_for = [](const item_format& format, const sluice::dims& sizes) {
    described_source stored(bytes(48 * sizeof(float)), format);
    bytes read;
    return error_from([&] { run(copy_of(f32, sizes), stored, read); });
  };
  CHECK(error_for({.type = f32}, {2, 3}).empty());
  CHECK(error_for({.dims = sluice::dims{5}}, {2, 3}).empty());
  CHECK(error_for({.type = f32, .dims = sluice::dims{6}}, {2, 3}).empty());
  CHECK(contains(error_for({.type = f32, .dims = sluice::dims{3, 2}}, {2, 3}), "has items of the shape (3, 2)"));
  CHECK(contains(error_for({.type = f32, .dims = sluice::dims{2}}, {}), "has items of the shape (2,)"));
  CHECK(contains(error_for({.type = f32, .dims = sluice::dims()}, {2}), "has items of the shape ()"));
}

TEST_CASE("an array must have its port's type, or that of its components") {
  bytes read;
  CHECK(
      contains(error_from([&] { run(copy_of(f32), std::vector{1, 2}, read); }), "holds f32, but its array holds i32"));
  std::vector<double> wrong;
  CHECK(contains(error_from([&] { run(copy_of(f32), std::vector{1.0F}, wrong); }), "its array holds f64"));
  CHECK(run(copy_of(cf32), std::vector{1.0F, 2.0F}, read).items == 1);
}

TEST_CASE("sources must agree on their rate, and the report has their notices") {
  const sluice::any_signal a = sluice::input("a", u8);
  const sluice::any_signal b = sluice::input("b", u8);
  const sluice::any_pipeline both({a, b}, {a, b});
  described_source first(bytes(4), {.rate_hz = 8000, .name = "first"});
  described_source second(bytes(4), {.rate_hz = 16000, .name = "second"});
  second.lines = {"second: is cut off"};
  std::array<bytes, 2> read;
  const auto run_both = [&] {
    return both.run(std::array<sluice::any_input, 2>{first, second},
                    std::array<sluice::any_output, 2>{read[0], read[1]}, {.device = accelerator()});
  };
  CHECK(contains(error_from(run_both), "first has a rate of 8000 Hz, but second has 16000 Hz"));
  second.format.rate_hz.reset();
  const sluice::report done = run_both();
  CHECK(done.warnings == second.lines);
  CHECK(std::ranges::count(done.notices, second.lines[0]) == 1);
}

}  // namespace
