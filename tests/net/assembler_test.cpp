#include <algorithm>
#include <set>

#include "fuzz_assembler.hpp"
#include "net/sequence.hpp"
#include "support.hpp"

using namespace net_test;

namespace {

constexpr std::size_t payload_bytes = 6;
constexpr std::byte fill{0x80};

bytes payload_of(std::uint64_t label) {
  bytes result(payload_bytes);
  for (std::size_t i = 0; i < payload_bytes; ++i) result[i] = static_cast<std::byte>(label >> (8 * i));
  return result;
}

struct outcome {
  bytes stream;
  counters totals;
  std::vector<gap> gaps;
};

/// The rule as the manual states it, on true positions that never wrap.
outcome model(const std::vector<int>& arrivals, std::size_t window) {
  outcome result;
  std::set<int> waiting;
  std::set<int> delivered;
  const auto next = [&] { return *delivered.rbegin() + 1; };
  const auto release = [&] {
    const int first = waiting.extract(waiting.begin()).value();
    if (const std::size_t missing = delivered.empty() ? 0 : first - next(); missing > 0) {
      result.gaps.push_back({result.stream.size(), missing * payload_bytes, missing});
      result.stream.resize(result.stream.size() + missing * payload_bytes, fill);
      result.totals.lost += missing;
    }
    append(result.stream, payload_of(first));
    delivered.insert(first);
  };
  for (const int position : arrivals) {
    if (delivered.contains(position) || waiting.contains(position)) {
      ++result.totals.repeated;
    } else if (!delivered.empty() && position < next()) {
      ++result.totals.late;
    } else {
      waiting.insert(position);
      if (position != *waiting.rbegin()) ++result.totals.reordered;
    }
    while (waiting.size() > window || (!delivered.empty() && waiting.contains(next()))) release();
  }
  while (!waiting.empty()) release();
  result.totals.bytes = result.stream.size();
  result.totals.delivered = delivered.size();
  result.totals.gaps = result.gaps.size();
  return result;
}

struct harness : outcome {
  harness(const sequence_field& its_field, std::size_t window, std::uint64_t max_gap_bytes = 1 << 20)
      : field(its_field),
        subject({.layout = {8, field}, .window_datagrams = window, .fill = fill, .max_gap_bytes = max_gap_bytes}) {}

  void drain() {
    bytes buffer(pull_bytes);
    while (const std::size_t count = subject.read(buffer, at_once, {}).value_or(0))
      append(stream, std::span(buffer).first(count));
    totals = subject.counters();
    totals.received = 0;
    gaps = subject.gaps();
  }

  void feed(std::uint64_t number, const bytes& payload, bool try_shortcut = false) {
    bytes datagram(8);
    detail::encode(field, number, datagram);
    append(datagram, payload);
    if (try_shortcut && subject.try_shortcut(datagram)) return append(stream, payload);
    subject.queue(0, datagram);
    subject.step(0);
    drain();
  }

  void feed(std::initializer_list<std::uint64_t> numbers) {
    for (const std::uint64_t number : numbers) feed(number, payload_of(number));
  }

  void finish() {
    subject.end();
    drain();
  }

  sequence_field field;
  scripted_source subject;
  std::size_t pull_bytes = 64;
};

bytes stream_of(std::initializer_list<std::uint64_t> labels) {
  bytes result;
  for (const std::uint64_t label : labels) append(result, payload_of(label));
  return result;
}

/// Positions 0 to 599 after a network that loses bursts, repeats and delays.
std::vector<int> mistreated(std::mt19937_64& random) {
  const auto percent = [&](std::uint64_t chance) { return random() % 100 < chance; };
  const auto trouble = random() % 20;
  std::vector<std::pair<std::uint64_t, int>> timed;
  for (int position = 0; position < 600; ++position) {
    if (percent(trouble)) position += static_cast<int>(random() % 5);
    do {
      timed.emplace_back(position + (percent(trouble) ? random() % 20 : 0), position);
    } while (percent(trouble));
  }
  std::ranges::sort(timed);
  std::vector<int> arrivals;
  arrivals.reserve(timed.size());
  for (const auto& each : timed) arrivals.push_back(each.second);
  return arrivals;
}

}  // namespace

TEST_CASE("reordering agrees with a simple model, whatever the counter and wherever it wraps") {
  const std::vector<sequence_field> fields{{.width_bytes = 1},
                                           {.width_bytes = 2, .step = 16},
                                           {.width_bytes = 2, .step = 7, .wrap = 1000},
                                           {.width_bytes = 4, .step = 1461},
                                           {.width_bytes = 8, .step = 3}};
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const sequence_field& field = fields[seed % fields.size()];
    const __uint128_t modulus = field.wrap != 0 ? field.wrap : __uint128_t{1} << (8 * field.width_bytes);
    const __uint128_t first_number = modulus - random() % 200;
    const std::size_t window = random() % 24;
    const std::vector<int> arrivals = mistreated(random);

    harness actual(field, window);
    actual.pull_bytes = 1 + random() % 20;
    for (const int position : arrivals) {
      actual.feed((first_number + position * field.step) % modulus, payload_of(position), random() % 4 != 0);
    }
    actual.finish();

    const outcome expected = model(arrivals, window);
    REQUIRE(actual.stream == expected.stream);
    REQUIRE(actual.totals == expected.totals);
    REQUIRE(actual.gaps == expected.gaps);
  }
}

TEST_CASE("whatever comes, in whatever turns, is accounted for and never misplaced") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    const bytes script = noise(100 + seed, seed);
    REQUIRE_NOTHROW(assembler_fuzzer({reinterpret_cast<const std::uint8_t*>(script.data()), script.size()}).play());
  }
}

TEST_CASE("a long loss is believed once a second datagram confirms it, or at the end") {
  harness actual({}, 2);
  actual.feed({0, 1, 5000, 2, 3, 1000, 1001, 2000});
  actual.finish();
  CHECK(actual.totals == counters{.bytes = 2001 * payload_bytes, .delivered = 7, .stray = 1, .lost = 1994, .gaps = 2});
  CHECK(places_of(actual.subject.missing({0, 2001 * payload_bytes})) ==
        places{{4 * payload_bytes, 996 * payload_bytes}, {1002 * payload_bytes, 998 * payload_bytes}});
}

TEST_CASE("a wild first number does not shift the stream") {
  harness actual({}, 4);
  actual.feed({900'000'000, 7, 8, 9});
  actual.finish();
  CHECK(actual.stream == stream_of({7, 8, 9}));
  CHECK(actual.totals == counters{.bytes = 18, .delivered = 3, .stray = 1});
}

TEST_CASE("losses that nobody asks for take bounded memory, and none is forgotten") {
  counters totals;
  detail::loss_ledger losses({}, totals);
  constexpr std::size_t most = detail::loss_ledger::most_missing_extents;
  for (std::uint64_t gap = 0; gap < most + 10; ++gap) losses.lose_stretches(2 * gap, 1, 1);
  const places found = places_of(losses.take_missing({0, 4 * most}));
  CHECK(found.size() == most);
  CHECK(found.front() == places::value_type{0, 21});
}

TEST_CASE("a lone wild number is discarded") {
  harness actual({.step = 2}, 2);
  actual.feed({0, 2, 2'000'000'000, 4, 7, 6, 4'000'000'000, 8, 1'000'000'000});
  actual.finish();
  CHECK(actual.stream == stream_of({0, 2, 4, 6, 8}));
  CHECK(actual.totals == counters{.bytes = 30, .delivered = 5, .stray = 4});
}

TEST_CASE("a sender that starts counting anew loses nothing") {
  harness actual({}, 2);
  actual.feed({50'000, 50'001, 50'002, 1, 0, 2, 900'000'000, 900'000'001});
  actual.finish();
  CHECK(actual.stream == stream_of({50'000, 50'001, 50'002, 0, 1, 2, 900'000'000, 900'000'001}));
  CHECK(actual.totals == counters{.bytes = 48, .delivered = 8, .reordered = 1, .restarts = 2, .gaps = 2});
  CHECK(actual.gaps == std::vector<gap>{{18, 0, 0}, {36, 0, 0}});
}

TEST_CASE("patience runs from the last progress") {
  harness actual({}, 3);
  const auto start = actual.subject.now;
  actual.feed({0, 1, 2, 3});
  CHECK(actual.subject.impatient_at() == never);
  actual.feed({6, 8});
  CHECK(actual.subject.impatient_at() == start + 100ms);
  actual.subject.wait(70ms);
  actual.feed({4, 10});
  CHECK(actual.subject.impatient_at() == start + 170ms);
  actual.subject.wait(99ms);
  actual.feed({5});
  actual.subject.wait(100ms);
  actual.feed({7});
  CHECK(actual.totals == counters{.bytes = 66, .delivered = 9, .reordered = 2, .late = 1, .lost = 2, .gaps = 2});
}

TEST_CASE("after a silence, a sender that goes back or round to zero is believed") {
  for (const std::uint64_t last : {3, 500, 40'000}) {
    CAPTURE(last);
    harness actual({.width_bytes = 2}, 0);
    actual.feed({last - 2, last - 1, last});
    actual.subject.wait(300ms);
    actual.feed({0, 1, 2});
    actual.finish();
    CHECK(actual.stream == stream_of({last - 2, last - 1, last, 0, 1, 2}));
    CHECK(actual.totals == counters{.bytes = 36, .delivered = 6, .restarts = 1, .gaps = 1});
  }
}

TEST_CASE("a sender that restarts with no pause loses nothing") {
  for (const std::size_t window : {0, 4, 64}) {
    CAPTURE(window);
    harness actual({.width_bytes = 2}, window);
    bytes sent;
    for (std::uint64_t label = 0; label < 30; ++label) {
      actual.feed(label % 10, payload_of(label), label % 3 == 0);
      append(sent, payload_of(label));
    }
    actual.finish();
    CHECK(actual.stream == sent);
    CHECK(actual.totals == counters{.bytes = 180, .delivered = 30, .restarts = 2, .gaps = 2});
  }
}

TEST_CASE("after a silence, latecomers, a lone repeat and a loss are still what they are") {
  harness actual({}, 0);
  for (const auto burst : {std::initializer_list<std::uint64_t>{0, 1, 4}, {2, 3}, {4, 5}, {30}}) {
    actual.feed(burst);
    actual.subject.wait(300ms);
  }
  CHECK(actual.totals == counters{.bytes = 186, .delivered = 5, .repeated = 1, .late = 2, .lost = 26, .gaps = 2});
}
