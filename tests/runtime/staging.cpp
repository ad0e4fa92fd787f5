// How data crosses: in pieces, at its true size, and without copying a long history again.
#include <algorithm>

#include "subjects.hpp"

using namespace test;

namespace {

constexpr std::size_t MiB = std::size_t{1} << 20U;

/// So little pinned memory that a chunk of some thousand values takes several pieces.
sluice::schedule in_small_pieces(std::mt19937_64& random, std::size_t most_items) {
  return {.device = accelerator(random()),
          .chunk = 1100 + random() % most_items,
          .streams = 1 + random() % 4,
          .mode = random() % 2 == 0 ? sluice::mode::streams : sluice::mode::graph,
          .threads = 1 + random() % 3,
          .memory = 30'000};
}

}  // namespace

TEST_CASE("any stage takes arrays and files in pieces that are smaller than its chunk, on one device or two") {
  const ints x = integers(30'011, 1);
  const std::array<std::pair<int_pipeline, ints>, 4> cases{{{sum_of_three(), sums_of_three(x)},
                                                            {fork_and_join(), times(5, x)},
                                                            {plus_later(777), plus_later(x, 777)},
                                                            {sums_of_groups(3), sums_of_groups(x, 3)}}};
  std::mt19937_64 random(1);
  for (int round = 0; round < 24; ++round) {
    const auto& [subject, expected] = cases[round % cases.size()];
    sluice::schedule how = in_small_pieces(random, x.size());
    if (round % 3 == 0) how.device = sluice::device::several({accelerator(1), accelerator(2)});
    INFO(round, ": ", describe(how));
    ints found;
    CHECK(contains(subject.explain({x}, {found}, how).text, "input    x, in pieces"));
    subject.run({x}, {found}, how);
    CHECK(found == expected);
    memory_file from(x);
    memory_file to(ints(expected.size()));
    subject.run({from}, {to}, how);
    CHECK(to.values == expected);
  }
}

TEST_CASE("a file that fails in one piece is named, after a correct prefix") {
  const ints x = integers(30'000, 2);
  std::mt19937_64 random(2);
  for (const bool in_source : {true, false}) {
    memory_file from(x);
    memory_file to(ints(x.size()));
    (in_source ? from : to).before_access = [](std::uint64_t end) {
      if (end > 100'000) throw std::runtime_error("bad sector");
    };
    const auto failed = run_error_from([&] { doubler().run({from}, {to}, in_small_pieces(random, 3000)); });
    CHECK(failed.where() == (in_source ? "source 'x'" : "sink 'double'"));
    to.values.resize(failed.delivered());
    CHECK(to.values == times(2, {x.begin(), x.begin() + std::ssize(to.values)}));
  }
}

TEST_CASE("a long push goes in pieces, and can be overwritten at once") {
  const ints x = integers(200'000, 3);
  std::mt19937_64 random(3);
  const sluice::schedule how{.device = accelerator(),
                             .chunk = 5000,
                             .mode = sluice::mode::streams,
                             .slots = 2,
                             .threads = 4,
                             .memory = 250'000};
  CHECK(contains(sum_of_three().explain_start(how).text, "staging thread"));
  ints found;
  auto live = sum_of_three().start(append_to(found), how);
  in_random_pieces(x, random, 25'000, [&](auto values) {
    ints piece = to_vector(values);
    live.push(piece);
    std::ranges::fill(piece, -1);
  });
  live.finish();
  CHECK(found == sums_of_three(x));
}

TEST_CASE("records come down at their true size, few or many, to every kind of output") {
  std::mt19937_64 random(4);
  for (int round = 0; round < 8; ++round) {
    ints x = integers(20'000, round);
    for (std::size_t at = 0; at < x.size(); ++at) x[at] *= at / 5000 % 2 == 0 && at % 500 != 0 ? 2 : 1;
    const ints expected = odd_values(x);
    sluice::schedule how = in_small_pieces(random, 5000);
    if (round == 0 && !on_gpu()) how = {.device = sluice::device::cpu(), .chunk = 999};
    INFO(round, ": ", describe(how));
    const auto subject = odd_values();

    ints found(random() % 30'000, -1);
    subject.run({x}, {found}, how);
    CHECK(found == expected);
    collector to;
    subject.run({x}, {to}, how);
    CHECK(to.values == expected);
    sluice::pinned_array<number> pinned(expected.size(), how.device);
    CHECK(subject.run({x}, {pinned}, how).outputs.at(0) == expected.size());
    CHECK(to_vector(pinned) == expected);
    sluice::device_array<number> on_device(expected.size(), how.device);
    subject.run({x}, {on_device}, how);
    CHECK(on_device.to_vector() == expected);
    CHECK(contains(error_from([&] { subject.run({x}, {on_device.span().subspan(0, expected.size() - 1)}, how); }),
                   "is full"));

    how.memory = 120'000;
    how.chunk = 3000;
    how.slots = 2;
    for (const front_end& through : std::span(front_ends).last(2)) {
      found.clear();
      through.put(subject, only(x), found, how);
      CHECK(found == expected);
    }
  }
}

TEST_DEVICES("a large summary comes out of every snapshot and every producer") {
  constexpr std::size_t width = 3000;
  const ints x = integers(4 * width, 5);
  const auto sums_of_rows = [&](std::size_t rows) {
    std::vector<std::int64_t> sums(width);
    for (std::size_t at = 0; at < rows * width; ++at) sums[at % width] += x[at];
    return sums;
  };
  const auto subject = column_sums(width);
  const sluice::schedule how{.device = device, .chunk = 1, .slots = 3, .threads = 2, .memory = 150'000};
  std::vector<std::int64_t> found;
  subject.run({x}, {found}, how);
  CHECK(found == sums_of_rows(4));
  auto producer = subject.serve(how).connect();
  producer.call({std::span(x).first(2 * width)}, {found});
  producer.finish({found});
  CHECK(found == sums_of_rows(2));

  auto live = subject.start(how);
  for (std::size_t row = 0; row < 4; ++row) {
    live.push(std::span(x).subspan(row * width, width));
    live.snapshot();
  }
  live.finish();
  for (const std::size_t rows : {1, 2, 3, 4, 4}) CHECK(to_vector(live.next().value()) == sums_of_rows(rows));
}

TEST_CASE("a history of many chunks gives the same results, also across a gap") {
  const ints x = integers(70'001, 6);
  constexpr std::size_t reach = 17'000;
  for_random_schedules(6, 6, x.size(), [&](sluice::schedule how) {
    how.chunk = 400 + *how.chunk % 8000;
    ints found;
    CHECK(contains(plus_later(reach).explain({x}, {found}, how).text, "append to the history of x") ==
          (2 * *how.chunk <= reach));
    plus_later(reach).run({x}, {found}, how);
    CHECK(found == plus_later(x, reach));

    ints with_zeros = x;
    std::fill_n(with_zeros.begin() + 20'000, 45'000, 0);
    const ints expected = plus_later(with_zeros, reach);
    std::size_t real_items = 0;
    auto live = plus_later(reach).start(
        [&](sluice::chunk<number> part) {
          CHECK(std::ranges::equal(part, std::span(expected).subspan(part.position, part.size())));
          for (std::size_t at = part.position; at < part.position + part.size(); ++at)
            real_items += at < 20'000 || at >= 65'000 ? 1 : 0;
        },
        how);
    live.push(std::span(x).first(20'000));
    live.skip(45'000);
    live.push(std::span(x).subspan(65'000));
    live.finish();
    CHECK(real_items == x.size() - 45'000);
  });
}

TEST_SUITE("simulated") {
  TEST_CASE("pinned memory depends on the threads, and not on the chunk, the stages or their worst case") {
    const ints x(64 * MiB / sizeof(number));
    const sluice::schedule how{.device = sluice::device::simulated(), .threads = 8};
    ints found;
    const sluice::explanation plain = doubler().explain({x}, {found}, how);
    CHECK(plain.pinned_bytes == 16 * MiB);
    for (const int_pipeline& subject : {sum_of_three(), fork_and_join(), odd_values()}) {
      const sluice::explanation plan = subject.explain({x}, {found}, how);
      CHECK(plan.chunk == plain.chunk);
      CHECK(plan.pinned_bytes <= plain.pinned_bytes + plan.slots * MiB / 2);
    }
    sluice::schedule one_chunk = how;
    one_chunk.chunk = sluice::whole;
    CHECK(doubler().explain({x}, {found}, one_chunk).pinned_bytes == plain.pinned_bytes);
    std::vector<std::int64_t> sums;
    CHECK(column_sums(x.size() / 4).explain({x}, {sums}, how).pinned_bytes == plain.pinned_bytes);
  }

  TEST_CASE("only the records that there are cross the link") {
    ints x(100'000, 2);
    std::fill_n(x.begin() + 50'000, 7000, 1);
    const sluice::simulator gpu;
    ints found;
    const sluice::report done = odd_values().run({x}, {found}, {.device = gpu, .chunk = 25'000, .memory = 30'000});
    CHECK(found == ints(7000, 1));
    CHECK(gpu.downloaded_bytes() == 7000 * sizeof(x[0]));
    CHECK(part_named(done, "download").bytes == gpu.downloaded_bytes());
  }

  TEST_CASE("workspaces are kept by recent use, within the schedule's memory") {
    const sluice::simulator gpu;
    const auto subject = sum_of_three();
    const auto run_with = [&](std::size_t items, std::size_t memory) {
      ints found;
      const std::uint64_t before = gpu.allocations();
      subject.run({ints(items)}, {found}, {.device = gpu, .chunk = items, .memory = memory});
      CHECK(gpu.pinned_bytes() <= memory);
      return gpu.allocations() != before;
    };
    constexpr std::size_t for_two = 17'000;  // Each takes two pages.
    CHECK(run_with(640, for_two));
    CHECK(run_with(704, for_two));
    CHECK_FALSE(run_with(640, for_two));
    CHECK_FALSE(run_with(704, for_two));
    CHECK_FALSE(run_with(640, for_two));
    CHECK(run_with(768, for_two));
    CHECK_FALSE(run_with(640, for_two));
    CHECK(run_with(704, for_two));
  }
}
