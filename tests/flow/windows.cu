// Stages with history, against loops over the whole input.
#include "shapes.hpp"

namespace {

using ints = std::vector<std::int32_t>;

/// Weights each value by its age, so that order matters.
struct weighted_sum {
  SLUICE_FN std::int32_t operator()(sluice::recent<std::int32_t> last) const {
    std::int32_t total = 0;
    for (std::size_t at = 0; at < last.size(); ++at) total += last[at] * static_cast<std::int32_t>(at + 1);
    return total;
  }
};

/// It does not leave zeros alone, so it shows which side of it the zeros outside the stream are put.
struct lift {
  SLUICE_FN std::int32_t operator()(std::int32_t value, std::uint64_t position) const {
    return value + 1 + static_cast<std::int32_t>(position % 5);
  }
};

ints lifted(ints values, std::size_t width) {
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = lift{}(values[at], at / width);
  return values;
}

/// The stages that a pipeline of one input and one output launches.
std::size_t stages_of(const sluice::signal<std::int32_t>& x, const sluice::signal<std::int32_t>& y) {
  std::size_t count = 0;
  for (const sluice::detail::node* at = wire_of(y).from.get(); at != wire_of(x).from.get(); ++count) {
    at = at->operands.front().signal.from.get();
  }
  return count;
}

}  // namespace

TEST_CASE("a centred window of an expression sees zeros at both ends, and lines up with its input") {
  std::mt19937_64 random(11);
  for (int round = 0; round < 24; ++round) {
    const std::size_t width = round == 0 ? 5000 : 1 + random() % 2 * random() % 6;
    const sluice::window_reach reach{random() % 3 * random() % 40, random() % 3 * random() % 40};
    const std::size_t items = round == 0 ? 9 : random() % (round % 4 == 1 ? 15000 : 60);
    const ints given = test::integers(items * width, round);
    const ints mapped = lifted(given, width);
    ints expected = given;
    for (std::size_t at = 0; at < given.size(); ++at) {
      for (std::size_t k = 0; k <= reach.history + reach.ahead; ++k) {
        const std::size_t from = at + (k - reach.history) * width;
        if (from < given.size()) expected[at] -= mapped[from] * static_cast<std::int32_t>(k + 1);
      }
    }
    const auto x = sluice::input<std::int32_t>("x", width);
    const auto sums = sluice::window(reach, weighted_sum{}, map(lift{}, x, sluice::at::position));
    CHECK(stages_of(x, sums) == (round == 0 ? 2 : 1));  // A tile cannot hold items that wide.
    test::check_everywhere<std::int32_t, std::int32_t>(x, x - sums, given, expected, round);
  }
}

TEST_CASE("frames of an expression are one pass, and the last one is dropped or padded with zeros") {
  std::mt19937_64 random(12);
  for (int round = 0; round < 30; ++round) {
    const test::sizes item = test::random_sizes(random, round % 3, 5);
    const std::size_t width = test::product(item);
    const std::size_t size = 1 + random() % (round % 2 == 0 ? 3 : 150);
    const std::size_t overlap = random() % 2 * random() % size;
    const std::size_t items = random() % 400;
    const bool pads = round % 4 < 2;
    const ints given = test::integers(items * width, round);
    const ints taper = test::integers(size, round + 1);
    ints mapped = lifted(given, width);
    mapped.resize((items + size) * width);
    ints expected;
    for (std::size_t start = 0; pads ? start == 0 ? items != 0 : start + overlap < items : start + size <= items;
         start += size - overlap) {
      for (std::size_t at = 0; at < width * size; ++at)
        expected.push_back(mapped[(start + at % size) * width + at / size] * taper[at % size]);
    }
    const auto x = sluice::input<std::int32_t>("x", sluice::dims(item));
    const auto framed = sluice::frames(map(lift{}, x, sluice::at::position), sluice::table(taper), overlap,
                                       pads ? sluice::leftover::pad : sluice::leftover::drop);
    CHECK(stages_of(x, framed) == 1);
    CHECK(framed.shape() == sluice::shape{width, size});
    test::check_everywhere(x, framed, given, expected, round);
  }
}

TEST_CASE("what a parameter did to earlier items stays as it was") {
  const sluice::parameter gain(1);
  const auto x = sluice::input<std::int32_t>("x");
  const sluice::pipeline subject(
      sluice::inputs(x), sluice::outputs(sluice::window(2, weighted_sum{}, x * gain), sluice::frames(x * gain, 4)));
  for (const sluice::device& device : test::devices()) {
    ints sums;
    ints framed;
    const auto keep = [&](auto first, auto second) {
      sums.insert(sums.end(), first.begin(), first.end());
      framed.insert(framed.end(), second.begin(), second.end());
    };
    auto live = subject.start(keep, {.device = device});
    live.push(ints{1, 1});
    live.set(gain, 10);
    live.push(ints{1, 1});
    live.finish();
    CHECK(sums == ints{2, 3, 21, 30});
    CHECK(framed == ints{1, 1, 10, 10});
  }
}

TEST_CASE("a window cannot tell where chunks begin, even if it is longer than they are") {
  for (const std::size_t channels : {1, 3}) {
    for (const std::size_t size : {1, 2, 37, 900}) {
      const ints x = test::integers(600 * channels, size);
      ints expected(x.size());
      for (std::size_t at = 0; at < x.size(); ++at) {
        for (std::size_t age = 0; age < size && age * channels <= at; ++age) {
          expected[at] += x[at - age * channels] * static_cast<std::int32_t>(size - age);
        }
      }
      const auto in = sluice::input<std::int32_t>("x", channels);
      const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::window(size, weighted_sum{}, in)));
      test::for_random_schedules(size + channels, 10, 600, [&](const sluice::schedule& how) {
        ints found;
        subject.run({x}, {found}, how);
        CHECK(found == expected);
      });
    }
  }
}

TEST_CASE("frames and decimation keep their phase") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 20; ++round) {
    const std::size_t channels = 1 + random() % 3;
    const std::size_t size = 1 + random() % 40;
    const std::size_t overlap = random() % size;
    const std::size_t factor = 1 + random() % 9;
    const std::size_t items = random() % 500;
    const ints x = test::integers(items * channels, round);
    ints framed;
    ints kept;
    for (std::size_t start = 0; start + size <= items; start += size - overlap) {
      for (std::size_t column = 0; column < channels * size; ++column)
        framed.push_back(x[(start + column % size) * channels + column / size]);
    }
    for (std::size_t at = 0; at < x.size(); ++at) {
      if (at / channels % factor == 0) kept.push_back(x[at]);
    }
    const auto in = sluice::input<std::int32_t>("x", channels);
    const sluice::pipeline subject(sluice::inputs(in),
                                   sluice::outputs(sluice::frames(in, size, overlap), sluice::decimate(in, factor)));
    test::for_random_schedules(round, 5, items, [&](const sluice::schedule& how) {
      ints found_frames;
      ints found_kept;
      subject.run({x}, {found_frames, found_kept}, how);
      CHECK(found_frames == framed);
      CHECK(found_kept == kept);
    });
  }
}

TEST_CASE("a taper multiplies each frame") {
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  const auto in = sluice::input<float>("x");
  const sluice::table taper(std::vector<float>{1, 10, 100});
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::frames(in, taper, 1)));
  for (const sluice::device& device : test::devices()) {
    std::vector<float> found;
    subject.run({x}, {found}, {.device = device, .chunk = 2});
    CHECK(found == std::vector<float>{1, 20, 300, 3, 40, 500});
  }
}

TEST_CASE("branches must have one rate to join") {
  const auto x = sluice::input<std::int32_t>("x");
  const std::string refusal = test::error_from(
      [&] { sluice::pipeline(sluice::inputs(x), sluice::outputs(sluice::decimate(x, 2) + sluice::decimate(x, 3))); });
  CHECK(test::contains(refusal, "one item for every 2 input items"));
  CHECK(test::contains(refusal, "one item for every 3 input items"));

  const sluice::pipeline same(sluice::inputs(x),
                              sluice::outputs(sluice::decimate(sluice::decimate(x, 2), 2) + sluice::decimate(x, 4)));
  ints found;
  same.run({ints{1, 2, 3, 4, 5, 6}}, {found}, {.device = test::accelerator(), .chunk = 3});
  CHECK(found == ints{2, 10});
}

TEST_CASE("sizes that make no sense are refused") {
  const auto x = sluice::input<float>("x");
  CHECK(test::contains(test::error_from([&] { sluice::frames(x, 0); }), "at least 1"));
  CHECK(test::contains(test::error_from([&] { sluice::frames(x, 8, 8); }), "overlap by 7 at most"));
  CHECK(test::contains(test::error_from([&] { sluice::frames(x, 8, 0, sluice::leftover::shorten); }), "not shortened"));
  CHECK(test::contains(test::error_from([&] { sluice::decimate(x, 0); }), "at least 1"));
  CHECK(test::contains(test::error_from([&] { sluice::input<float>("y", 0); }), "0 channels"));
}
