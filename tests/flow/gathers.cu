// `gather` and what stands on it, against loops over indices.
#include <algorithm>
#include <numeric>

#include "shapes.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/stencil.hpp"
#include "sluice/flow/unpack.hpp"

namespace {

using sluice::dims;
using test::ints;
using test::sizes;
using number = std::int32_t;

/// Every read, and every part of the index, changes the result.
struct mix {
  int first;
  int last;

  SLUICE_FN number operator()(sluice::gather_index at, sluice::signal_view<number> x, sluice::signal_view<number> y,
                              sluice::table_view<number> weights, number offset) const {
    number total = offset + static_cast<number>(at.position % 7 + at.items) + at[0] + 3 * at[1] + 5 * at[2] + 7 * at[3];
    for (int k = first; k <= last; ++k)
      total += x(k, (at.column + k - first) % x.width()) * weights(k - first, at.column % 2);
    return total + y(first, 0, y.width() / 2 - 1) - y(last, 1, 0);
  }
};

/// Each channel at the offset that a table has for it and for this column.
struct shift_and_add {
  SLUICE_FN number operator()(sluice::gather_index at, sluice::signal_view<number> x,
                              sluice::table_view<number> offsets) const {
    number total = static_cast<number>(at.position);
    for (int channel = 0; channel < x.width(); ++channel) total += x(offsets(at[0], channel) - 5, channel);
    return total;
  }
};

struct read_at {
  int item;
  int column;

  SLUICE_FN number operator()(sluice::gather_index, sluice::signal_view<number> x) const { return x(item, column); }
};

struct weigh {
  int rank;
  int stray = 0;

  SLUICE_FN number operator()(sluice::neighbours<number> near) const {
    const auto first = [&](int axis) { return axis + rank < 3 ? 0 : near.first(axis + rank - 3); };
    const auto last = [&](int axis) { return axis + rank < 3 ? 0 : near.last(axis + rank - 3); };
    number total = 0;
    number weight = 0;
    for (int plane = first(0); plane <= last(0); ++plane) {
      for (int row = first(1); row <= last(1); ++row) {
        for (int column = first(2); column <= last(2) + stray; ++column) total += ++weight * near(plane, row, column);
      }
    }
    return total;
  }
};

/// Walks from the edge one step at a time. -1 stands for a zero.
std::ptrdiff_t beyond_edge(std::ptrdiff_t index, std::ptrdiff_t size, sluice::edge rule) {
  using sluice::edge;
  while (index < 0 || index >= size) {
    if (rule == edge::zero) return -1;
    if (rule == edge::nearest || size == 1) return std::clamp<std::ptrdiff_t>(index, 0, size - 1);
    const std::ptrdiff_t twice = rule == edge::reflect ? 1 : 0;
    if (rule == edge::wrap) {
      index += index < 0 ? size : -size;
    } else {
      index = index < 0 ? -index - twice : 2 * (size - 1) + twice - index;
    }
  }
  return index;
}

ints plus_one(ints values) {
  for (number& value : values) ++value;
  return values;
}

/// Each item's values at the columns that `source(index)` picks, for each index of `result`.
template <class Source>
ints picked(const ints& given, const sizes& item, const sizes& result, const Source& source) {
  ints made;
  for (std::size_t start = 0; start < given.size(); start += test::product(item)) {
    for (std::size_t column = 0; column < test::product(result); ++column) {
      made.push_back(given[start + test::ravel(source(test::unravel(column, result)), item)]);
    }
  }
  return made;
}

template <unsigned Bits, class Out>
void check_unpacking(std::mt19937_64& random) {
  for (const auto order : {sluice::bit_order::lowest_first, sluice::bit_order::highest_first}) {
    const std::size_t row_bytes = Bits / std::gcd(Bits, 8U) * (1 + random() % 9);
    std::vector<std::uint8_t> given(random() % 90 * 2 * row_bytes);
    for (std::uint8_t& byte : given) byte = static_cast<std::uint8_t>(random());
    std::vector<Out> expected;
    for (std::size_t start = 0; start < 8 * given.size(); start += Bits) {
      int value = 0;
      for (std::size_t at = start; at < start + Bits; ++at) {
        const bool lowest = order == sluice::bit_order::lowest_first;
        value |= (given[at / 8] >> (lowest ? at % 8 : 7 - at % 8) & 1) << (lowest ? at - start : start + Bits - 1 - at);
      }
      expected.push_back(
          static_cast<Out>(std::is_signed_v<Out> && value >> (Bits - 1) != 0 ? value - (1 << Bits) : value));
    }
    const auto x = sluice::input<std::uint8_t>("x", dims{2, row_bytes});
    const auto samples = sluice::unpack<Bits, Out>(x, order);
    CHECK(samples.dims() == dims{2, 8 * row_bytes / Bits});
    test::check_everywhere(x, samples, given, expected, random());
  }
}

}  // namespace

TEST_CASE("a gather reads across items and columns at any rate, with tables and other signals") {
  using sluice::leftover;
  std::mt19937_64 random(21);
  for (int round = 0; round < 60; ++round) {
    INFO("round ", round);
    const std::size_t width = 2 * (round % 10 == 9 ? 3000 : 1 + random() % 8);
    const sizes result = test::random_sizes(random, round % 5, 5);
    const auto out = static_cast<std::uint32_t>(round % 3 == 0 ? 1 + random() % 4 : 1);
    const sluice::gather_options declared{.dims = dims(result),
                                          .rate = {out, 1 + random() % 2 * random() % 9, random() % 2 * random() % 12},
                                          .history = random() % 2 * random() % 20,
                                          .ahead = random() % 2 * random() % 20,
                                          .leftover = out == 1 ? static_cast<leftover>(random() % 3) : leftover::drop};
    const auto [ignored, in, lead] = declared.rate;
    const mix function{-static_cast<int>(declared.history), static_cast<int>(lead + declared.ahead)};
    const std::size_t items = random() % (width > 100 ? 30 : round % 7 == 0 ? 4000 : 120);
    const ints given = test::integers(items * width, round);
    const ints mapped = plus_one(given);
    const std::size_t reach = function.last - function.first + 1;
    const ints weights = test::integers(2 * reach, round, 9);

    ints expected;
    std::size_t covered = 0;  // Items that whole groups took or passed over.
    for (std::size_t j = 0;; ++j) {
      const std::size_t start = j * in / out;
      const bool whole = start + lead < items;
      if (!whole && (declared.leftover == leftover::drop || std::max(covered, start) >= items)) break;
      const auto at = [&](const ints& of, int k, std::size_t column) {
        return start + k < items ? of[(start + k) * width + column] : 0;
      };
      for (std::size_t column = 0; column < test::product(result); ++column) {
        sizes index = test::unravel(column, result);
        index.resize(4);
        const std::size_t group = whole || declared.leftover == leftover::pad ? lead + 1 : items - start;
        auto total = static_cast<number>(11 + j % 7 + group + index[0] + 3 * index[1] + 5 * index[2] + 7 * index[3]);
        for (std::size_t k = 0; k < reach; ++k)
          total += at(mapped, function.first + static_cast<int>(k), (column + k) % width) * weights[2 * k + column % 2];
        expected.push_back(total + at(given, function.first, width / 2 - 1) - at(given, function.last, width / 2));
      }
      covered = whole ? start + lead + 1 : items;
    }
    const auto x = sluice::input<number>("x", dims{2, width / 2});
    const auto y = sluice::gather<number>(declared, function, x + 1, x, sluice::table(weights, dims{reach, 2}),
                                          sluice::parameter(11));
    CHECK(y.dims() == dims(result));
    test::check_everywhere(x, y, given, expected, round);
  }
}

TEST_CASE("offsets may come from a table") {
  std::mt19937_64 random(25);
  for (int round = 0; round < 8; ++round) {
    const std::size_t width = 1 + random() % 20;
    const std::size_t trials = 1 + random() % 40;
    const std::size_t items = 100 + random() % 2000;
    const ints given = test::integers(items * width, round);
    const ints offsets = test::integers(trials * width, round, 16);
    ints expected(items * trials);
    for (std::size_t at = 0; at < expected.size(); ++at) {
      expected[at] = static_cast<number>(at / trials);
      for (std::size_t channel = 0; channel < width; ++channel) {
        const std::size_t item = at / trials + offsets[at % trials * width + channel] - 5;
        if (item < items) expected[at] += given[item * width + channel];
      }
    }
    const auto x = sluice::input<number>("x", width);
    const auto y = sluice::gather<number>({.dims = {trials}, .history = 5, .ahead = 10}, shift_and_add{}, x,
                                          sluice::table(offsets, dims{trials, width}));
    test::check_everywhere(x, y, given, expected, round);
  }
}

TEST_CASE("a stencil has SciPy's edges, in one to three dimensions, also where it is larger than the item") {
  std::mt19937_64 random(22);
  for (int round = 0; round < 45; ++round) {
    const std::size_t rank = 1 + round % 3;
    const auto rule = static_cast<sluice::edge>(round / 3 % 5);
    const std::array<sizes, 3> large{sizes{9000}, sizes{70, 1100}, sizes{20, 40, 50}};
    const sizes item = round < 3 ? large[round] : test::random_sizes(random, rank + random() % 2, 9);
    const sizes extent = test::random_sizes(random, rank, round < 3 ? 4 : rank == 3 ? 4 : 12);
    const std::size_t width = test::product(item);
    const ints given = test::integers((round < 3 ? 2 : random() % 12) * width, round);
    const ints flat = test::integers(item.back(), round + 1);
    ints expected(given.size());
    for (std::size_t at = 0; at < given.size(); ++at) {
      for (std::size_t k = 0; k < test::product(extent); ++k) {
        sizes index = test::unravel(at % width, item);
        const sizes offset = test::unravel(k, extent);
        bool inside = true;
        for (std::size_t axis = 0, own = item.size() - rank; axis < rank; ++axis, ++own) {
          const std::ptrdiff_t moved =
              beyond_edge(static_cast<std::ptrdiff_t>(index[own] + offset[axis] - extent[axis] / 2),
                          static_cast<std::ptrdiff_t>(item[own]), rule);
          inside = inside && moved >= 0;
          index[own] = moved;
        }
        if (inside)
          expected[at] +=
              static_cast<number>(k + 1) * (given[at - at % width + test::ravel(index, item)] - flat[index.back()]);
      }
    }
    const auto x = sluice::input<number>("x", dims(item));
    const auto y =
        sluice::stencil(dims(extent), weigh{static_cast<int>(rank)}, x - sluice::table(flat, dims{item.back()}), rule);
    test::check_everywhere(x, y, given, expected, round);
  }
}

TEST_CASE("transpose, slice and unframe move values as NumPy does") {
  std::mt19937_64 random(23);
  for (int round = 0; round < 32; ++round) {
    const sizes item = test::random_sizes(random, 1 + round % 4, round % 4 == 1 ? 150 : 7);
    const ints given = test::integers(random() % 12 * test::product(item), round);
    const ints mapped = plus_one(given);
    const auto x = sluice::input<number>("x", dims(item));

    std::vector<unsigned> order(item.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::shuffle(order, random);
    const auto in_order = [&](const std::vector<unsigned>& axes) {
      sizes result;
      for (const unsigned axis : axes) result.push_back(item[axis]);
      return picked(mapped, item, result, [&](const sizes& index) {
        sizes source(item.size());
        for (std::size_t axis = 0; axis < item.size(); ++axis) source[axes[axis]] = index[axis];
        return source;
      });
    };
    test::check_everywhere(x, sluice::transpose(x + 1, std::vector<int>(order.begin(), order.end())), given,
                           in_order(order), round);

    std::ranges::sort(order);
    std::ranges::rotate(order, order.end() - 1);
    CHECK(sluice::unframe(x + 1).dims() == dims(std::span(item).first(item.size() - 1)));
    test::check_everywhere(x, sluice::unframe(x + 1), given, in_order(order), round);

    const auto axis = static_cast<int>(random() % item.size());
    const std::size_t first = random() % item[axis];
    const std::size_t end = first + 1 + random() % (item[axis] - first);
    const std::size_t step = 1 + random() % 3;
    sizes result = item;
    result[axis] = (end - first + step - 1) / step;
    const auto source = [&](sizes index) { return index[axis] = first + index[axis] * step, index; };
    CHECK(sluice::slice(x + 1, axis - static_cast<int>(item.size()), first, end, step).dims() == dims(result));
    test::check_everywhere(x, sluice::slice(x + 1, axis, first, end, step), given, picked(mapped, item, result, source),
                           round);
  }
}

TEST_CASE("frames of frames gain an axis each, and unframe takes them back") {
  const auto x = sluice::input<number>("x", 2);
  const auto nested = sluice::frames(sluice::frames(x, 3), 2);
  CHECK(nested.dims() == dims{2, 3, 2});
  CHECK(sluice::transpose(nested).dims() == dims{2, 3, 2});
  CHECK(sluice::transpose(nested, {-2, 0, -1}).dims() == dims{3, 2, 2});
  const ints given{0, 10, 1, 11, 2, 12, 3, 13, 4, 14, 5, 15};
  test::check_everywhere(x, nested, given, ints{0, 3, 1, 4, 2, 5, 10, 13, 11, 14, 12, 15}, 1);
  const auto back = sluice::unframe(sluice::unframe(nested));
  CHECK(back.shape() == x.shape());
  test::check_everywhere(x, back, given, given, 2);
}

TEST_CASE("reshape runs nothing, and its dimensions reach maps, outputs and outer pipelines") {
  const auto x = sluice::input<number>("x", 2);
  const auto column = sluice::reshape(x, {2, 1});
  CHECK(wire_of(column).from == wire_of(x).from);
  const sluice::pipeline inner(sluice::inputs(x), sluice::outputs(column));
  CHECK(inner.outputs()[0].dims == dims{2, 1});
  const auto y = sluice::input<number>("y", 2);
  test::check_everywhere<number, number>(y, inner(y) * y, {2, 3, 4, 5}, {4, 6, 6, 9, 16, 20, 20, 25}, 3);
}

TEST_CASE("packed samples come out in both bit orders, with and without a sign") {
  std::mt19937_64 random(24);
  check_unpacking<1, std::uint8_t>(random);
  check_unpacking<2, std::uint8_t>(random);
  check_unpacking<4, std::int8_t>(random);
  check_unpacking<10, std::uint16_t>(random);
  check_unpacking<12, std::int16_t>(random);
}

TEST_CASE("axes that an item does not have are refused") {
  const auto x = sluice::input<number>("x", dims{4, 3});
  const auto refuses = [](const char* words, const auto& build) {
    return test::contains(test::error_from(build), words);
  };
  CHECK(refuses("'x' of dimensions (4, 3) cannot be reshaped to (5, 2)", [&] { sluice::reshape(x, {5, 2}); }));
  CHECK(refuses("once, not (1, 1)", [&] { sluice::transpose(x, {1, 1}); }));
  CHECK(refuses("no slice from 1 to 4 on axis 1", [&] { sluice::slice(x, 1, 1, 4); }));
  CHECK(refuses("no slice from 0 to 1 on axis 2", [&] { sluice::slice(x, 2, 0, 1); }));
  CHECK(refuses("(3, 3, 3) does not fit items of dimensions (4, 3)", [&] { sluice::stencil({3, 3, 3}, weigh{3}, x); }));
  CHECK(refuses("does not fit a tile", [&] { sluice::stencil({200, 200}, weigh{2}, x); }));
  CHECK(refuses("at most 4", [&] { sluice::frames(sluice::reshape(x, {2, 2, 3, 1}), 2); }));
  CHECK(refuses("that has 4 bytes", [] { sluice::unpack<12, std::int16_t>(sluice::input<std::uint8_t>("y", 4)); }));
  CHECK(refuses("a rate of 1 out for 0 in", [&] { sluice::gather<number>({.rate = {1, 0}}, read_at{}, x); }));
}

TEST_CASE("the simulated device reports a read outside what was declared" * doctest::test_suite("simulated")) {
  const auto x = sluice::input<number>("x", 3);
  const auto failure_of = [&](const sluice::signal<number>& y) {
    ints found;
    return test::error_from([&] {
      sluice::pipeline(sluice::inputs(x), sluice::outputs(y)).run({ints(30)}, {found}, {.device = test::accelerator()});
    });
  };
  const auto reading = [&](read_at where) {
    return failure_of(sluice::gather<number>({.name = "peek", .history = 2, .ahead = 1}, where, x));
  };
  CHECK(reading({-2, 2}).empty());
  CHECK(test::contains(reading({-3, 0}), "stage 'peek' failed at item 0: it read item -3, but only -2 to 1"));
  CHECK(test::contains(reading({2, 0}), "it read item 2"));
  CHECK(test::contains(reading({0, 3}), "it read index 3, but only 0 to 2"));
  CHECK(test::contains(failure_of(sluice::stencil({3}, weigh{1, 1}, x)), "it read offset 2, but only -1 to 1"));
}
