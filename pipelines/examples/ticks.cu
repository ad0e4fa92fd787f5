// Trades of many symbols: a running weighted price for each symbol, bars of one second, and a detrended price.
#include "ticks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <random>

#include "sluice/flow/keys.hpp"
#include "sluice/flow/window.hpp"

namespace ticks_job {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;
constexpr std::size_t reach = 10;

template <auto Member>
struct get {
  SLUICE_FN auto operator()(const tick& trade) const { return trade.*Member; }
};

struct weighted_price {
  struct sums {
    double money;
    double size;
  };

  SLUICE_FN sums identity() const { return {}; }
  SLUICE_FN sums lift(const tick& trade) const { return {trade.price * trade.size, 1.0 * trade.size}; }
  SLUICE_FN sums combine(sums a, sums b) const { return {a.money + b.money, a.size + b.size}; }
  SLUICE_FN double finish(sums all) const { return all.money / all.size; }
};

/// Every trade has a size, so a candle without volume is empty.
struct candles {
  SLUICE_FN candle identity() const { return {0, -INFINITY, INFINITY, 0, 0}; }
  SLUICE_FN candle lift(const tick& trade) const {
    return {trade.price, trade.price, trade.price, trade.price, trade.size};
  }
  SLUICE_FN candle combine(const candle& a, const candle& b) const {
    return {a.volume != 0 ? a.open : b.open, a.high > b.high ? a.high : b.high, a.low < b.low ? a.low : b.low,
            b.volume != 0 ? b.close : a.close, a.volume + b.volume};
  }
  SLUICE_FN candle finish(const candle& all) const { return all; }
};

/// Its sum is no loop, so that a CPU's vectors can take several ticks at once.
struct average {
  template <std::size_t... At>
  SLUICE_FN static double sum(sluice::recent<double> prices, std::index_sequence<At...>) {
    return (... + prices[At]);
  }
  SLUICE_FN double operator()(sluice::recent<double> prices) const {
    return sum(prices, std::make_index_sequence<2 * reach + 1>()) / (2 * reach + 1);
  }
};

}  // namespace

pipeline define() {
  const auto ticks = sluice::input<tick>("ticks");
  const auto symbol = sluice::stage("symbol", sluice::cast<std::uint64_t>(sluice::map(get<&tick::symbol>{}, ticks)));
  const auto price = sluice::stage("price", sluice::map(get<&tick::price>{}, ticks));
  const auto seconds = sluice::period(sluice::map(get<&tick::time_ns>{}, ticks), second_ns);

  const auto weighted = sluice::scan_by_key(symbol, ticks, weighted_price{}, {.keys = symbols});
  const auto detrended = price - sluice::window({.history = reach, .ahead = reach}, average{}, price);
  const auto bars = sluice::reduce_by_key(symbol, ticks, candles{}, {.keys = symbols, .per = seconds});
  return {sluice::inputs(ticks), sluice::outputs(weighted, detrended, bars)};
}

void by_plain_loop(std::span<const tick> ticks, results& found) {
  std::array<double, symbols> money{}, size{};
  std::array<std::size_t, symbols> bars_so_far{};  // With the symbol's latest.
  found.weighted.resize(ticks.size());
  found.detrended.resize(ticks.size());
  found.bars.clear();
  for (std::size_t at = 0; at < ticks.size(); ++at) {
    const auto [time_ns, price, symbol, traded] = ticks[at];
    found.weighted[at] = (money[symbol] += price * traded) / (size[symbol] += traded);

    double sum = 0;
    for (std::size_t near = at - std::min(at, reach); near < std::min(at + reach + 1, ticks.size()); ++near) {
      sum += ticks[near].price;
    }
    found.detrended[at] = price - sum / (2 * reach + 1);

    const std::int64_t start = time_ns / second_ns * second_ns;
    if (bars_so_far[symbol] == 0 || found.bars[bars_so_far[symbol] - 1].start != start) {
      found.bars.push_back({start, symbol, 0, {price, price, price, price, 0}});
      bars_so_far[symbol] = found.bars.size();
    }
    bar& open = found.bars[bars_so_far[symbol] - 1];
    ++open.count;
    open.total = {open.total.open, std::max(open.total.high, price), std::min(open.total.low, price), price,
                  open.total.volume + traded};
  }
}

bool agree(std::span<const double> weighted, std::span<const double> detrended, std::span<const bar> bars,
           const results& expected) {
  const auto close = [](double a, double b) { return std::abs(a - b) < 1e-7; };
  return std::ranges::equal(weighted, expected.weighted, close) &&
         std::ranges::equal(detrended, expected.detrended, close) && std::ranges::equal(bars, expected.bars);
}

void make_up(std::span<tick> ticks, unsigned hot_percent) {
  std::mt19937_64 random(1);
  std::int64_t now = 1'700'000'000 * second_ns;
  for (tick& trade : ticks) {
    const std::uint64_t bits = random();
    const auto draw = [bits](unsigned part, std::uint32_t below) {
      return static_cast<std::uint16_t>(bits >> 12 * part) % below;
    };
    now += draw(0, 20'000);
    trade = {now, 100 + 0.01 * draw(1, 1000), draw(2, 100) < hot_percent ? 7 : draw(3, symbols), 1 + draw(4, 500)};
  }
}

void run_example(const sluice::device& device) {
  std::vector<tick> ticks(350'000);
  make_up(ticks, 30);
  results found, expected;
  define().run({ticks}, {found.weighted, found.detrended, found.bars}, {.device = device});
  by_plain_loop(ticks, expected);
  if (!agree(found.weighted, found.detrended, found.bars, expected)) {
    throw std::runtime_error("the results are not those of a plain loop");
  }
  std::printf("%zu ticks gave %zu bars\n", ticks.size(), found.bars.size());
}

}  // namespace ticks_job
