#include "work/chain_work.hpp"

namespace bench {

chain_arrays make_chain(arena from, std::size_t items) {
  const chain_arrays made{from.take<float>(items), from.take<float>(items), from.take<float>(items),
                          from.take<float>(items)};
  fill_with(made.a, [](std::size_t at) { return noise_value(3 * at); });
  fill_with(made.b, [](std::size_t at) { return noise_value(3 * at + 1); });
  fill_with(made.d, [](std::size_t at) { return noise_value(3 * at + 2); });
  return made;
}

chain_arrays pinned_chain(workbench& bench) { return make_chain(bench.pinned(), bench.array_bytes() / sizeof(float)); }

chain_arrays pageable_chain(workbench& bench) {
  return make_chain(bench.pageable(), bench.array_bytes() / sizeof(float));
}

void verify_chain(const chain_arrays& arrays) {
  const auto is_right = [&](std::size_t at) {
    return arrays.result[at] == (arrays.a[at] + arrays.b[at]) + arrays.d[at];
  };
  require_each(arrays.items(), is_right, "Result is not (A + B) + D");
}

expectation expect_chain(const chain_arrays& arrays) {
  return {[arrays] { poison(arrays.result); }, [arrays] { verify_chain(arrays); }};
}

contender chain_by_sluice(std::string name, const chain_arrays& arrays, const sluice::schedule& how,
                          const sluice::ready::chain_pipeline& chain) {
  const auto run = [=] { chain.run({arrays.a, arrays.b, arrays.d}, {arrays.result}, how); };
  return rate(std::move(name), arrays.input_bytes(), run, expect_chain(arrays));
}

contender chain_by_loop(workbench& bench, const chain_arrays& arrays, std::size_t chunk_items, unsigned streams) {
  const auto run = [=, &bench] { bench.by_hand().loop(arrays, chunk_items, streams); };
  return rate("the loop, " + std::to_string(streams) + " streams", arrays.input_bytes(), run, expect_chain(arrays));
}

contender chain_by_bulk_loop(workbench& bench, const chain_arrays& arrays) {
  return chain_by_loop(bench, arrays, bench.scaled(4 * MiB), 4);
}

contender link(workbench& bench, const std::string& name, std::span<const std::byte> up, std::span<std::byte> down) {
  const auto run = [up, down, &bench] { bench.by_hand().fill_link(up, down); };
  return rate(name, up.empty() ? down.size() : up.size(), run);
}

contender chain_link(workbench& bench, const chain_arrays& arrays) {
  const std::span inputs(std::as_bytes(arrays.a).data(), arrays.input_bytes());
  return link(bench, "link, 3 up : 1 down", inputs, std::as_writable_bytes(arrays.result));
}

std::vector<figure> race_best_loop(workbench& bench, std::vector<contender> others, const chain_arrays& pinned,
                                   std::size_t chunk_items) {
  const auto count = std::ssize(others);
  const chain_arrays sample = pinned.part(0, std::min(pinned.items(), bench.scaled(2048) * chunk_items));
  for (const unsigned streams : {2, 4, 8}) others.push_back(chain_by_loop(bench, sample, chunk_items, streams));
  std::vector<figure> figures = bench.race_all(others, bench.rounds(5));
  figures[count] = best_of({figures.begin() + count, figures.end()});
  figures.resize(count + 1);
  return figures;
}

}  // namespace bench
