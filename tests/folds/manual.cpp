// The examples of docs/reductions.md and docs/records.md, with the results that those pages state.
#include <doctest/doctest.h>

#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/text.hpp"
#include "sluice/sluice.hpp"

namespace {

template <class T>
using list = std::vector<T>;

template <class In, class X>
auto results(const sluice::signal<In>& from, const X& to, const list<In>& values) {
  list<typename X::value_type> found;
  sluice::pipeline(sluice::inputs(from), sluice::outputs(to)).run({values}, {found}, {.device = sluice::device::cpu()});
  return found;
}

/// The last value that is not zero.
struct last_set {
  SLUICE_FN int identity() const { return 0; }
  SLUICE_FN int lift(int value) const { return value; }
  SLUICE_FN int combine(int earlier, int later) const { return later != 0 ? later : earlier; }
  SLUICE_FN int finish(int last) const { return last; }
};

struct above {
  int limit;
  SLUICE_FN bool operator()(int value) const { return value > limit; }
};

struct peaks {
  SLUICE_FN void operator()(sluice::sample<int> at, sluice::emitter<std::uint64_t>& emit) const {
    if (at.value() > at.value(1) && at.value() > at.ahead(1)) emit(at.position());
  }
};

struct length_of_name {
  SLUICE_FN std::size_t operator()(sluice::text_view line) const { return line.field(1, ',').size(); }
};

/// A byte for the type, and two for the length of what follows.
struct message_length {
  SLUICE_FN int operator()(sluice::text_view header) const { return 3 + header.big_endian<std::uint16_t>(1); }
};

struct type_of {
  SLUICE_FN char operator()(sluice::text_view message) const { return message[0]; }
};

struct route {
  std::uint64_t from;
  std::uint64_t to;
  char kind;
};

}  // namespace

TEST_CASE("the manual's reductions") {
  const auto x = sluice::input<int>("x");                                                // 3 0 0 5 0
  const auto energy = sluice::reduce(x * x, sluice::sum<int>{});                         // 34
  const auto pairs = sluice::reduce_every(x, 2, last_set{}, sluice::leftover::shorten);  // 3 5 0
  const auto held = sluice::scan(x, last_set{});                                         // 3 3 3 5 5
  const auto counts = sluice::histogram(x, 2, 0, 6);                                     // 3 2
  const list<int> values{3, 0, 0, 5, 0};
  CHECK(results(x, energy, values) == list<std::int64_t>{34});
  CHECK(results(x, pairs, values) == list<int>{3, 5, 0});
  CHECK(results(x, held, values) == list<int>{3, 3, 3, 5, 5});
  CHECK(results(x, counts, values) == list<std::uint64_t>{3, 2});

  const auto rows = sluice::input<int>("rows", sluice::dims{3});           // (1 7 2) (9 4 9)
  const auto best = sluice::reduce_axis(rows, 0, sluice::argmax<int>{});   // {1, 7} {0, 9}
  const auto most = sluice::reduce_axis(rows, 0, sluice::maximum<int>{});  // 7 9
  const auto calm = rows - most;                                           // (-6 0 -5) (0 -5 0)
  const auto leaders = sluice::reduce(most, sluice::top_k<int, 10>{});     // {1, 9} {0, 7}
  const list<int> matrix{1, 7, 2, 9, 4, 9};
  CHECK(results(rows, best, matrix) == list<sluice::indexed<int>>{{1, 7}, {0, 9}});
  CHECK(results(rows, calm, matrix) == list<int>{-6, 0, -5, 0, -5, 0});
  CHECK(std::ranges::equal(results(rows, leaders, matrix).at(0), list<sluice::indexed<int>>{{1, 9}, {0, 7}}));
}

TEST_CASE("the manual's keys") {
  const auto time = sluice::input<int>("time");    //  3  8 12 14
  const auto shop = sluice::input<int>("shop");    //  2  0  2  2
  const auto sales = sluice::input<int>("sales");  // 10 20 30 40
  const sluice::sum<int> add;

  const auto so_far = sluice::scan_by_key(shop, sales, add, {.keys = 3});      // 10 20 40 80
  const auto by_shop = sluice::reduce_by_key(shop, sales, add, {.keys = 3});   // 20 0 80
  const auto seen = sluice::reduce_by_key(shop, sales, add, {.capacity = 3});  // {2, 3, 80} {0, 1, 20} {0, 0, 0}
  const auto periods = sluice::reduce_by_key(shop, sales, add, {.keys = 3, .per = sluice::period(time, 10)});
  // {0, 2, 1, 10} {0, 0, 1, 20} {10, 2, 2, 70}

  list<std::int64_t> running, totals;
  list<sluice::keyed<std::int64_t>> entries;
  list<sluice::keyed_period<std::int64_t>> records;
  sluice::pipeline(sluice::inputs(time, shop, sales), sluice::outputs(so_far, by_shop, seen, periods))
      .run({list<int>{3, 8, 12, 14}, list<int>{2, 0, 2, 2}, list<int>{10, 20, 30, 40}},
           {running, totals, entries, records}, {.device = sluice::device::cpu()});
  CHECK(running == list<std::int64_t>{10, 20, 40, 80});
  CHECK(totals == list<std::int64_t>{20, 0, 80});
  CHECK(entries == list<sluice::keyed<std::int64_t>>{{2, 3, 80}, {0, 1, 20}, {0, 0, 0}});
  CHECK(records == list<sluice::keyed_period<std::int64_t>>{{0, 2, 1, 10}, {0, 0, 1, 20}, {10, 2, 2, 70}});

  const auto at = sluice::input<int>("at");          // 9 11 8 14
  const auto trip = sluice::input<route>("trip");    // A  A A  B
  const auto riders = sluice::input<int>("riders");  // 1  2 3  4
  const auto by_route = sluice::reduce_by_key(trip, riders, add, {.capacity = 9, .per = sluice::period(at, 10, 5)});
  // {0, A, 2, 4} {10, A, 1, 2} {10, B, 1, 4}
  list<sluice::keyed_period<std::int64_t, route>> routes;
  sluice::pipeline(sluice::inputs(at, trip, riders), sluice::outputs(by_route))
      .run({list<int>{9, 11, 8, 14}, list<route>{{1, 2, 'A'}, {1, 2, 'A'}, {1, 2, 'A'}, {1, 2, 'B'}},
            list<int>{1, 2, 3, 4}},
           {routes}, {.device = sluice::device::cpu()});
  const auto brief = [](const auto& each) {
    return sluice::keyed_period<std::int64_t>{each.start, static_cast<std::uint64_t>(each.key.kind), each.count,
                                              each.total};
  };
  CHECK(std::ranges::equal(routes, decltype(records){{0, 'A', 2, 4}, {10, 'A', 1, 2}, {10, 'B', 1, 4}}, {}, brief));
}

TEST_CASE("the manual's records") {
  const auto x = sluice::input<int>("x");                                                 // 1 6 8 2 7
  const auto large = sluice::filter(x, above{5});                                         // 6 8 7
  const auto hits = sluice::find(x, above{7});                                            // {2, 0, 0, 8}
  const auto bursts = sluice::runs(x, above{5}, sluice::maximum<int>{});                  // {1, 2, 8} {4, 1, 7}
  const auto tops = sluice::emit<std::uint64_t>({.history = 1, .ahead = 1}, peaks{}, x);  // 2 4
  const list<int> values{1, 6, 8, 2, 7};
  CHECK(results(x, large, values) == list<int>{6, 8, 7});
  CHECK(results(x, hits, values) == list<sluice::hit<int>>{{2, 0, 0, 8}});
  CHECK(results(x, bursts, values) == list<sluice::run<int>>{{1, 2, 8}, {4, 1, 7}});
  CHECK(results(x, tops, values) == list<std::uint64_t>{2, 4});

  const auto text = sluice::input<char>("text");  // "ok,fan\r\nerror,disk"
  const auto lines = sluice::split(text);
  const auto lengths = sluice::map(length_of_name{}, lines);           // 3 4
  const auto errors = sluice::find(lines, sluice::contains("error"));  // line 1, of 10 bytes at offset 8
  const std::string letters = "ok,fan\r\nerror,disk";
  CHECK(results(text, lengths, {letters.begin(), letters.end()}) == list<std::size_t>{3, 4});
  CHECK(results(text, errors, {letters.begin(), letters.end()}) ==
        list<sluice::hit<sluice::text_place>>{{1, 0, 0, {8, 10}}});

  const auto bytes = sluice::input<char>("bytes");  // "v1", 'A' 0 2 "hi", 'B' 0 0
  const auto messages = sluice::split(bytes, message_length{}, {.header = 3, .skip = 2});
  const auto types = sluice::map(type_of{}, messages);  // 'A' 'B'
  CHECK(results(bytes, types, {'v', '1', 'A', 0, 2, 'h', 'i', 'B', 0, 0}) == list<char>{'A', 'B'});
}
