#pragma once

#include <span>
#include <vector>

#include "sluice/flow/keyed.hpp"
#include "sluice/flow/pipeline.hpp"

namespace ticks_job {

inline constexpr std::size_t symbols = 512;

struct tick {
  std::int64_t time_ns;
  double price;
  std::uint32_t symbol;
  std::uint32_t size;
};

struct candle {
  double open;
  double high;
  double low;
  double close;
  std::uint64_t volume;

  bool operator==(const candle&) const = default;
};

/// The candle of one symbol in one second.
using bar = sluice::keyed_period<candle>;
using pipeline = sluice::pipeline<sluice::in<tick>, sluice::out<double, double, bar>>;

struct results {
  std::vector<double> weighted;
  std::vector<double> detrended;
  std::vector<bar> bars;
};

/// Gives each tick's running volume-weighted price for its symbol, its price less the mean of the 21 around it, and
/// the bars.
pipeline define();
void by_plain_loop(std::span<const tick> ticks, results& found);
bool agree(std::span<const double> weighted, std::span<const double> detrended, std::span<const bar> bars,
           const results& expected);

/// About 100,000 ticks a second, `hot_percent` of them for one symbol and the others spread evenly.
void make_up(std::span<tick> ticks, unsigned hot_percent);

}  // namespace ticks_job
