// The chain on whole arrays, on small pieces and on files.
#include <fcntl.h>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

constexpr std::size_t items_in_4_kib = 4 * KiB / sizeof(float);

contender chain_on_copy_engines(const workbench& bench, const chain_arrays& arrays) {
  sluice::schedule how = bench.on_gpu();
  how.mode = sluice::mode::streams;
  return chain_by_sluice("sluice, mode streams", arrays, how);
}

void link_ceilings(workbench& bench) {
  const chain_arrays arrays = pinned_chain(bench);
  const auto up = std::as_bytes(arrays.a);
  const auto down = std::as_writable_bytes(arrays.result);
  bench.race(bench.rounds(5), link(bench, "up alone", up, {}), link(bench, "down alone", {}, down),
             link(bench, "both ways, each", up, down), chain_link(bench, arrays));
}

void pinned_arrays(workbench& bench) {
  const chain_arrays arrays = pinned_chain(bench);
  const auto [ceiling, loop, fused, copied, four_stage] =
      bench.race(bench.rounds(15), chain_link(bench, arrays), chain_by_bulk_loop(bench, arrays),
                 chain_by_sluice("sluice", arrays, bench.on_gpu()), chain_on_copy_engines(bench, arrays),
                 chain_by_sluice("sluice, four stages", arrays, bench.on_gpu(), sluice::ready::four_stage_chain()));
  bench.compare("fused / link", fused / ceiling, {at_least(0.95)});
  bench.compare("four stages / link", four_stage / ceiling, {at_least(0.95)});
  bench.compare("mode streams / link", copied / ceiling);
  bench.compare("fused / loop", fused / loop);
}

void pageable_arrays(workbench& bench) {
  const chain_arrays arrays = pageable_chain(bench);
  const chain_arrays pinned = pinned_chain(bench);
  const auto [ceiling, loop, ours, copied] =
      bench.race(bench.rounds(), chain_link(bench, pinned), chain_by_loop(bench, arrays, bench.scaled(MiB), 2),
                 chain_by_sluice("sluice", arrays, bench.on_gpu()), chain_on_copy_engines(bench, arrays));
  bench.compare("sluice / link", ours / ceiling, {at_least(0.80), at_least(0.92)});
  bench.compare("sluice / loop", ours / loop, {at_least(6)});
  bench.compare("mode streams / link", copied / ceiling);
}

void small_pushes(workbench& bench) {
  const chain_arrays arrays = make_chain(bench.pageable(), bench.scaled(16 * MiB));
  const auto chain = sluice::ready::fused_chain();
  const auto keep = [&](sluice::chunk<float> part) {
    std::ranges::copy(part, arrays.result.subspan(part.position).begin());
  };
  const auto push_all = [&] {
    auto run = chain.start(keep, bench.on_gpu());
    for (std::size_t at = 0; at < arrays.items(); at += items_in_4_kib) {
      const chain_arrays piece = arrays.part(at, items_in_4_kib);
      run.push(piece.a, piece.b, piece.d);
    }
    run.finish();
  };
  const auto figures = race_best_loop(bench, {rate("sluice", arrays.input_bytes(), push_all, expect_chain(arrays))},
                                      pinned_chain(bench), items_in_4_kib);
  bench.compare("sluice / best loop", figures.front() / figures.back(), {at_least(6)});
}

void fixed_chunks(workbench& bench, std::size_t chunk_bytes, goal over_loop, const std::vector<goal>& over_link) {
  const std::size_t chunk_items = chunk_bytes / sizeof(float);
  const chain_arrays all = pinned_chain(bench);
  const chain_arrays arrays = all.part(0, bench.scaled(2048) * chunk_items);
  sluice::schedule how = bench.on_gpu();
  how.chunk = chunk_items;
  const auto mapped = [&] { bench.by_hand().mapped(arrays, chunk_items); };
  const auto figures = race_best_loop(bench,
                                      {chain_by_sluice("sluice", arrays, how), chain_link(bench, all),
                                       rate("mapped by hand", arrays.input_bytes(), mapped, expect_chain(arrays))},
                                      arrays, chunk_items);
  bench.compare("sluice / best loop", figures[0] / figures.back(), {over_loop});
  bench.compare("sluice / link", figures[0] / figures[1], over_link);
  bench.compare("sluice / mapped by hand", figures[0] / figures[2]);
}

void cpu_device(workbench& bench) {
  const chain_arrays arrays = pageable_chain(bench);
  const auto threaded_loop = [&] {
    on_all_cores(arrays.items(), [&](std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; ++at) arrays.result[at] = (arrays.a[at] + arrays.b[at]) + arrays.d[at];
    });
  };
  const auto [loop, ours] =
      bench.race(bench.rounds(), rate("threaded loop", arrays.input_bytes(), threaded_loop, expect_chain(arrays)),
                 chain_by_sluice("sluice", arrays, {.device = sluice::device::cpu()}));
  bench.compare("sluice / threaded loop", ours / loop, {at_least(0.85)});
}

/// Reads three files and writes the last one's bytes to a fourth.
void move_files(const std::array<std::string, 3>& inputs, const std::string& output, std::span<std::byte> buffers) {
  const std::array<descriptor, 3> from{{{inputs[0], O_RDONLY}, {inputs[1], O_RDONLY}, {inputs[2], O_RDONLY}}};
  const descriptor to(output, O_WRONLY | O_CREAT);
  for_each_block(std::filesystem::file_size(inputs[0]), [&](unsigned thread, std::size_t offset, std::size_t bytes) {
    const auto block = buffers.subspan(thread * file_block_bytes, bytes);
    for (const descriptor& each : from) each.read_at(offset, block);
    to.write_at(offset, block);
  });
}

void cached_files(workbench& bench) {
  const chain_arrays arrays = make_chain(bench.pageable(), bench.scaled(32 * MiB));
  const sluice::io::stream_format format{.shape = std::vector<std::uint64_t>{arrays.items()}};
  const scratch_folder folder;
  const std::array inputs{save(folder / "a.npy", std::as_bytes(arrays.a), format),
                          save(folder / "b.npy", std::as_bytes(arrays.b), format),
                          save(folder / "d.npy", std::as_bytes(arrays.d), format)};
  const std::string output = folder / "result.npy";
  const auto remove_output = [&] { std::filesystem::remove(output); };
  const auto load_output = [&] {
    const std::size_t header_bytes = std::filesystem::file_size(output) - arrays.result.size_bytes();
    descriptor(output, O_RDONLY).read_at(header_bytes, std::as_writable_bytes(arrays.result));
  };
  const auto verify_copy = [&] {
    load_output();
    require(std::ranges::equal(arrays.result, arrays.d), "the copy differs from its file");
  };
  const auto verify_result = [&] {
    load_output();
    verify_chain(arrays);
  };

  const auto chain = sluice::ready::fused_chain();
  const auto run_chain = [&] {
    const auto a = sluice::io::open_reader(inputs[0]);
    const auto b = sluice::io::open_reader(inputs[1]);
    const auto d = sluice::io::open_reader(inputs[2]);
    const auto result = sluice::io::open_writer(output, format);
    chain.run({*a, *b, *d}, {*result});
    result->commit();
  };
  std::vector<std::byte> buffers(sluice::usable_cores() * file_block_bytes);
  const auto only_move = [&] { move_files(inputs, output, buffers); };
  const auto [bare, ours] = bench.race(
      bench.rounds(9), rate("pread and pwrite", arrays.input_bytes(), only_move, {remove_output, verify_copy}),
      rate("sluice", arrays.input_bytes(), run_chain, {remove_output, verify_result}));
  bench.compare("sluice / pread and pwrite", ours / bare, {at_least(0.8)});
}

}  // namespace

std::vector<bench_case> chain_cases() {
  return {
      {"link ceilings", needs::gpu, link_ceilings},
      {"pinned arrays", needs::gpu, pinned_arrays},
      {"pageable arrays", needs::gpu, pageable_arrays},
      {"one thread pushing 4 KiB an array", needs::gpu, small_pushes},
      {"64 KiB chunks", needs::gpu,
       [](workbench& bench) { fixed_chunks(bench, 64 * KiB, at_least(2.4), {at_least(0.85)}); }},
      {"4 KiB chunks", needs::gpu, [](workbench& bench) { fixed_chunks(bench, 4 * KiB, at_least(2.5), {}); }},
      {"CPU device", needs::nothing, cpu_device},
      {"cached files in, file out", needs::nothing, cached_files},
      {"memory", needs::nothing, peak_memory},
      {"a live run that waits", needs::nothing, cost_of_waiting},
  };
}

}  // namespace bench
