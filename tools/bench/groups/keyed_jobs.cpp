// The examples that use keys and text, against the link on a GPU and against their plain loops on one core.
#include <random>

#include "examples/flows.hpp"
#include "examples/log.hpp"
#include "examples/neighbours.hpp"
#include "examples/ticks.hpp"
#include "groups/jobs.hpp"
#include "work/folds.hpp"

namespace bench {
namespace {

struct log_work {
  static constexpr const char* word = "error";
  static constexpr std::size_t field = 2;

  log_job::pipeline pipeline = log_job::define(word, field);
  std::span<char> input;
  log_job::results found;
  log_job::results plain;

  log_work(arena from, std::size_t bytes) : input(from.take<char>(bytes)) { log_job::make_up(input); }

  void solve() { log_job::by_plain_loop(input, word, field, plain); }
  void run(const sluice::schedule& how) { pipeline.run({input}, {found.offsets, found.values}, how); }
  [[nodiscard]] std::size_t result_bytes() const { return std::span(plain.offsets).size_bytes(); }
  expectation expected() {
    return {[this] { poison(std::span(found.offsets)), found.values.clear(); },
            [this] { require(log_job::agree(found, plain), "an offset or a count is wrong"); }};
  }
};

template <std::uint32_t Snapshot>
struct flows_work {
  flows_job::pipeline pipeline = flows_job::define();
  std::span<char> input;
  std::vector<flows_job::flow> found;
  std::vector<flows_job::flow> plain;

  flows_work(arena from, std::size_t bytes) : input(flows_job::make_up(from.take<char>(bytes), Snapshot)) {}

  void solve() { flows_job::by_plain_loop(input, plain); }
  void run(const sluice::schedule& how) { pipeline.run({input}, {found}, how); }
  [[nodiscard]] std::size_t result_bytes() const { return std::span(plain).size_bytes(); }
  expectation expected() {
    return {[this] { found.clear(); }, [this] { require(found == plain, "a flow is wrong"); }};
  }
};

template <unsigned HotPercent>
struct ticks_work {
  ticks_job::pipeline pipeline = ticks_job::define();
  std::span<ticks_job::tick> input;
  std::span<double> weighted;
  std::span<double> detrended;
  std::vector<ticks_job::bar> bars;
  ticks_job::results plain;

  ticks_work(arena from, std::size_t bytes)
      : input(from.take<ticks_job::tick>(bytes / sizeof(ticks_job::tick))),
        weighted(from.take<double>(input.size())),
        detrended(from.take<double>(input.size())) {
    ticks_job::make_up(input, HotPercent);
  }

  void solve() { ticks_job::by_plain_loop(input, plain); }
  void run(const sluice::schedule& how) { pipeline.run({input}, {weighted, detrended, bars}, how); }
  [[nodiscard]] std::size_t result_bytes() const {
    return 2 * weighted.size_bytes() + std::span(plain.bars).size_bytes();
  }
  expectation expected() {
    return {[this] { poison(weighted), poison(detrended), bars.clear(); },
            [this] { require(ticks_job::agree(weighted, detrended, bars, plain), "a price or a bar is wrong"); }};
  }
};

/// The plain loop is slow, so the rows repeat, and it is run on one repeat.
struct neighbours_work {
  static constexpr std::size_t most_distinct_rows = 4099;

  std::vector<float> matrix = made_up_matrix();
  neighbours_job::pipeline pipeline = neighbours_job::define(matrix);
  std::size_t distinct_rows;
  std::size_t repeats;
  std::span<float> input;
  std::span<std::uint64_t> columns;
  neighbours_job::results found;
  neighbours_job::results plain;

  neighbours_work(arena from, std::size_t bytes)
      : distinct_rows(std::min(most_distinct_rows, bytes / sizeof(float) / neighbours_job::features)),
        repeats(bytes / sizeof(float) / neighbours_job::features / distinct_rows),
        input(from.take<float>(repeats * distinct_rows * neighbours_job::features)),
        columns(from.take<std::uint64_t>(repeats * distinct_rows)) {
    const std::span first = input.first(input.size() / repeats);
    neighbours_job::make_up(first, 2);
    fill_with(input.subspan(first.size()), [first](std::size_t at) { return first[at % first.size()]; });
  }

  static std::vector<float> made_up_matrix() {
    std::vector<float> values(neighbours_job::features * neighbours_job::centres);
    neighbours_job::make_up(values, 1);
    return values;
  }

  void solve() { neighbours_job::by_plain_loop(input.first(input.size() / repeats), matrix, plain); }
  void run(const sluice::schedule& how) { pipeline.run({input}, {columns, found.best_rows, found.sums}, how); }
  [[nodiscard]] std::size_t result_bytes() const { return columns.size_bytes(); }
  expectation expected() {
    return {[this] { poison(columns), found = {}; }, [this] { verify(); }};
  }

  void verify() const {
    require_each(
        columns.size(), [&](std::size_t row) { return columns[row] == plain.columns[row % distinct_rows]; },
        "a row's column is wrong");
    require(std::ranges::equal(found.sums, plain.sums, {}, {}, [&](double sum) { return sum * repeats; }),
            "a sum is wrong");
    std::vector<sluice::indexed<float>> best;
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      for (const auto [row, score] : plain.best_rows[0]) best.push_back({repeat * distinct_rows + row, score});
    }
    std::ranges::stable_sort(best, std::greater<>(), &sluice::indexed<float>::value);
    best.resize(neighbours_job::leaders);
    require(found.best_rows.size() == 1 && std::ranges::equal(found.best_rows[0], best), "the best rows are wrong");
  }
};

void count_keys_on_device(workbench& bench) {
  using entry = sluice::keyed<std::uint64_t>;
  std::vector<entry> expected;
  std::vector<std::size_t> places(bench.scaled(5'000'000));  // One past each key's.
  const std::span keys = bench.pageable().take<std::uint64_t>(2 * bench.array_bytes() / sizeof(std::uint64_t));
  std::mt19937_64 random(1);
  for (std::uint64_t& key : keys) {
    const std::size_t drawn = random() % places.size();
    key = drawn * 0x9E37'79B9'7F4A'7C15U;
    if (places[drawn] == 0) {
      expected.push_back({key, 0, 0});
      places[drawn] = expected.size();
    }
    entry& own = expected[places[drawn] - 1];
    own = {key, own.count + 1, own.total + key};
  }
  expected.resize(places.size());

  const sluice::schedule where = bench.on_gpu();
  const sluice::device_array<std::uint64_t> input(keys, where.device);
  sluice::device_array<entry> output;
  const expectation right{
      [&] { output = sluice::device_array<entry>(std::vector<entry>(expected.size()), where.device); },
      [&] { require(output.to_vector() == expected, "a key's count is wrong"); }};
  const auto counting = [&](std::string name, bool sorted) {
    return rate(
        std::move(name), keys.size_bytes(),
        [&, pipeline = counts_of_keys(expected.size(), sorted)] { pipeline.run({input}, {output}, where); }, right);
  };
  const auto [sorted, summed] =
      bench.race(bench.rounds(3), counting("a reducer that needs the sort", true), counting(device_arrays_row, false));
  bench.compare("a sum / the sort", summed / sorted, {at_least(2), at_least(4)});
}

}  // namespace

std::vector<bench_case> keyed_job_cases() {
  // As many rows as the plain loop takes.
  constexpr std::size_t rows_bytes = neighbours_work::most_distinct_rows * neighbours_job::features * sizeof(float);
  return {
      {"log", needs::gpu, [](workbench& bench) { against_the_link<log_work>(bench, 0.9, 0.7); }},
      {"flows, whole frames", needs::gpu,
       [](workbench& bench) { against_the_link<flows_work<1514>>(bench, 0.8, 0.8); }},
      {"flows, 64 bytes of each frame", needs::gpu,
       [](workbench& bench) { against_the_link<flows_work<64>>(bench, 0.8, 0.8); }},
      {"ticks, even keys", needs::gpu, [](workbench& bench) { against_the_link<ticks_work<0>>(bench, 0.8, 0.55); }},
      {"ticks, one hot key", needs::gpu, [](workbench& bench) { against_the_link<ticks_work<90>>(bench, 0.8, 0.55); }},
      {"neighbours", needs::gpu, [](workbench& bench) { against_the_link<neighbours_work>(bench, 0.9, 0.7); }},
      {"five million keys", needs::gpu, count_keys_on_device},
      {"log on one core", needs::nothing, [](workbench& bench) { on_one_core<log_work>(bench, 128 * MiB); }},
      {"flows on one core", needs::nothing, [](workbench& bench) { on_one_core<flows_work<1514>>(bench, 128 * MiB); }},
      {"ticks on one core", needs::nothing, [](workbench& bench) { on_one_core<ticks_work<0>>(bench, 128 * MiB); }},
      {"neighbours on one core", needs::nothing,
       [](workbench& bench) { on_one_core<neighbours_work>(bench, rows_bytes); }},
  };
}

}  // namespace bench
