#include "chain_load.hpp"

#include <fmt/core.h>

#include <array>
#include <future>
#include <thread>

#include "chain.hpp"
#include "dice.hpp"

namespace soak {
namespace {

// An input's value is the top 22 bits of its position times an odd number. So the three add up exactly as floats,
// and the reference needs only integer additions and shifts, which the compiler vectorises.
constexpr std::array<std::uint32_t, 3> strides{0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D};
constexpr unsigned dropped_bits = 10;
constexpr std::size_t bytes_per_item = 4 * sizeof(float);
constexpr std::uint64_t planted_at = 3;  // The pass or piece that gets a planted fault.

/// Where A, B and D start.
using origins = std::array<std::uint64_t, 3>;

void fill(std::span<float> values, std::size_t input, std::uint64_t position) {
  auto phase = static_cast<std::uint32_t>(position * strides[input]);
  for (float& value : values) {
    value = static_cast<float>(static_cast<std::int32_t>(phase >> dropped_bits));
    phase += strides[input];
  }
}

bool is_right(std::span<const float> results, const origins& from, std::uint64_t position) {
  auto a = static_cast<std::uint32_t>((from[0] + position) * strides[0]);
  auto b = static_cast<std::uint32_t>((from[1] + position) * strides[1]);
  auto d = static_cast<std::uint32_t>((from[2] + position) * strides[2]);
  unsigned wrong = 0;
  for (const float result : results) {
    const auto sum = static_cast<std::int32_t>((a >> dropped_bits) + (b >> dropped_bits) + (d >> dropped_bits));
    wrong |= static_cast<unsigned>(result != static_cast<float>(sum));
    a += strides[0];
    b += strides[1];
    d += strides[2];
  }
  return wrong == 0;
}

void check(std::span<const float> results, const origins& from, std::uint64_t position, ledger& book) {
  book.checked_elements += results.size();
  if (is_right(results, from, position)) return;
  std::size_t at = 0;
  while (at + 1 < results.size() && is_right(results.subspan(at, 1), from, position + at)) ++at;
  throw wrong_result(fmt::format("element {} is wrong: {:f}", position + at, results[at]));
}

/// Starts threads that check a slice each.
std::vector<std::future<void>> start_checks(std::span<const float> results, const origins& from, ledger& book) {
  const std::size_t slice = results.size() / std::clamp(sluice::usable_cores() / 2, 1U, 8U) + 1;
  std::vector<std::future<void>> checks;
  for (std::size_t first = 0; first < results.size(); first += slice) {
    const std::span<const float> own = results.subspan(first, std::min(slice, results.size() - first));
    checks.push_back(std::async(std::launch::async, [own, from, first, &book] {
      const double start = now_seconds();
      check(own, from, first, book);
      book.note({.control_bytes_per_second = static_cast<double>(own.size_bytes()) / (now_seconds() - start)});
    }));
  }
  return checks;
}

}  // namespace

void run_chain(const options& chosen, const sluice::device& where, ledger& book, post& mine) {
  // Each pass starts each input at another place, so all its results differ from those that it overwrites.
  constexpr std::size_t places = 4096;
  constexpr std::size_t place_items = 64;
  const std::size_t items = chosen.gpus.empty() ? 1U << 20U : 1U << 25U;
  mine.begin("the chain");
  std::array<sluice::pinned_array<float>, 3> inputs;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    inputs[input] = sluice::pinned_array<float>(items + places * place_items, where);
    fill(inputs[input], input, 0);
  }
  std::array results{sluice::pinned_array<float>(items, where), sluice::pinned_array<float>(items, where)};

  const sluice::ready::chain_pipeline chain = sluice::ready::four_stage_chain();
  std::atomic<std::uint64_t> done = 0;
  const post::detail progress(mine, [&] { return fmt::format("{} items of this pass are done\n", done.load()); });
  const sluice::schedule how{.device = where, .progress = [&](std::uint64_t so_far) { done = so_far; }};
  dice roll(chosen.seed);
  std::vector<std::future<void>> checks;
  for (std::uint64_t pass = 0; !book.stop.stop_requested(); ++pass) {
    const origins from{pass % places * place_items, roll.any() % places * place_items,
                       roll.any() % places * place_items};
    const auto part = [&](std::size_t input) {
      return std::span<const float>(inputs[input]).subspan(from[input], items);
    };
    const std::span<float> result = results[pass % 2];
    done = 0;
    const double seconds = chain.run({part(0), part(1), part(2)}, {result}, how).seconds;
    book.chain_bytes += items * bytes_per_item;
    book.note({.chain_bytes_per_second = static_cast<double>(items * bytes_per_item) / seconds});
    if (pass == planted_at && chosen.churners == 0) sabotage(chosen.plant, result);
    for (std::future<void>& each : checks) each.get();
    checks = start_checks(result, from, book);
    ++mine.beats;
  }
  for (std::future<void>& each : checks) each.get();
}

void run_probe(const options& chosen, const sluice::device& where, ledger& book, post& mine) {
  constexpr std::size_t items = 256;
  mine.begin("the live probe");
  auto live = sluice::ready::four_stage_chain().start({.device = where, .chunk = items});
  const post::detail slots(mine, [&] { return live.status(); });
  std::array<std::array<float, items>, 3> inputs{};
  const auto push = [&] { live.push(inputs[0], inputs[1], inputs[2]); };
  for (std::uint64_t position = 0; !book.stop.stop_requested(); position += items) {
    for (std::size_t input = 0; input < inputs.size(); ++input) fill(inputs[input], input, position);
    // Nobody takes the results, so the ring fills and `push` waits for ever.
    while (chosen.plant == fault::stall && position == planted_at * items) push();
    const double start = now_seconds();
    push();
    const sluice::chunk<float> got = live.next().value();
    book.note({.latency_seconds = now_seconds() - start});
    if (got.position != position || got.size() != items) {
      throw wrong_result(
          fmt::format("{} elements came at {}, not {} at {}", got.size(), got.position, items, position));
    }
    check(got, {}, position, book);
    ++book.probes;
    ++mine.beats;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  live.finish();
  if (live.next()) throw wrong_result("results came after the last input's");
}

}  // namespace soak
