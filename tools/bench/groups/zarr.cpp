// A detector's frames from and to Zarr stores in the page cache. Rates count decoded bytes. zarr_peers.py does the same
// in TensorStore.
#include "sluice/stores/zarr.hpp"

#include <blosc.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <zstd.h>

#include <cstring>
#include <fstream>
#include <iostream>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "harness/process.hpp"
#include "work/frame_files.hpp"

namespace bench {
namespace zarr_work {
namespace {

namespace fs = std::filesystem;
using sluice::io::compression;

/// 8 GiB in frames of 2 MiB, or 4 MiB in a quick run.
struct recording {
  explicit recording(const workbench& bench) : side(bench.quick() ? 256 : 1024), count(bench.quick() ? 32 : 4096) {}

  [[nodiscard]] const detector_frames& frames() const {
    static const detector_frames distinct(side);
    return distinct;
  }
  [[nodiscard]] std::size_t bytes() const { return count * frames().frame_bytes(); }
  [[nodiscard]] sluice::io::stream_format format() const {
    return {.type = sluice::element_type::u16, .channels = side * side, .shape = {{count, side, side}}};
  }

  std::size_t side;
  std::size_t count;
};

/// Calls `body(begin, end)` for each core's share, however few the frames are.
void share_frames(std::size_t count, const std::function<void(std::size_t, std::size_t)>& body) {
  const unsigned cores = sluice::usable_cores();
  on_threads(cores, [&](unsigned core) { body(count * core / cores, count * (core + 1) / cores); });
}

enum class codec : std::uint8_t { bitshuffle, byte_shuffle, zstd };

/// As zarr-python and TensorStore do it by default.
std::vector<std::byte> compressed(std::span<const std::byte> values, codec how) {
  std::vector<std::byte> stored(ZSTD_compressBound(values.size()));
  stored.resize(how == codec::zstd
                    ? ZSTD_compress(stored.data(), stored.size(), values.data(), values.size(), 0)
                    : blosc_compress_ctx(5, how == codec::bitshuffle ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE, 2,
                                         values.size(), values.data(), stored.data(), stored.size(), "lz4", 0, 1));
  return stored;
}

/// Writes Zarr v2 with the libraries alone. A chunk is a frame, or else a tile of a quarter of each of four frames.
void write_store(const std::string& path, const recording& made, codec how, bool in_tiles = false) {
  const std::size_t half = made.side / 2;
  fs::create_directory(path);
  std::ofstream(path + "/.zarray") << fmt::format(
      R"({{"zarr_format": 2, "dtype": "<u2", "shape": [{0}, {1}, {1}], "chunks": [{2}, {3}, {3}], "compressor": {{"id": "{4}"}}}})",
      made.count, made.side, in_tiles ? 4 : 1, in_tiles ? half : made.side, how == codec::zstd ? "zstd" : "blosc");
  std::vector<std::vector<std::byte>> chunks;
  for (std::size_t chunk = 0; chunk < detector_frames::distinct; ++chunk) {
    std::vector<std::byte> tile;
    for (std::size_t row = 0; row < 4 * half; ++row) {
      const std::size_t first = (chunk / 2 % 2 * half + row % half) * made.side + chunk % 2 * half;
      const auto values = made.frames().frame(chunk / 4 * 4 + row / half).subspan(2 * first, 2 * half);
      tile.insert(tile.end(), values.begin(), values.end());
    }
    chunks.push_back(compressed(in_tiles ? tile : made.frames().frame(chunk), how));
  }
  share_frames(made.count, [&](std::size_t chunk, std::size_t end) {
    for (; chunk < end; ++chunk) {
      const std::string key =
          in_tiles ? fmt::format("{}.{}.{}", chunk / 4, chunk / 2 % 2, chunk % 2) : fmt::format("{}.0.0", chunk);
      descriptor(fs::path(path) / key, O_WRONLY | O_CREAT).write_at(0, chunks[chunk % chunks.size()]);
    }
  });
}

double bytes_in(const std::string& store) {
  double bytes = 0;
  for (const auto& file : fs::directory_iterator(store)) bytes += static_cast<double>(file.file_size());
  return bytes;
}

/// Each turn opens the store anew.
void hits_from(workbench& bench, codec how, bool in_tiles) {
  const recording made(bench);
  const scratch_folder folder;
  const std::string path = folder / "frames.zarr";
  write_store(path, made, how, in_tiles);
  bench.note(fmt::format("{} MiB of frames, stored in 1 / {:.2f} of that", made.bytes() / MiB,
                         static_cast<double>(made.bytes()) / bytes_in(path)));
  const sluice::ready::job job = sluice::ready::hits(made.format(), detector_frames::options_for(made.side));
  std::vector<sluice::ready::pixel_hit> found;
  const auto run = [&] {
    job.pipeline.run(std::array{sluice::any_input(*sluice::zarr::open_reader(path))},
                     std::array{sluice::any_output(found)}, {});
  };
  bench.race(bench.rounds(3), rate("sluice", made.bytes(), run,
                                   {[&] { found.clear(); }, [&] { made.frames().verify(found, made.count); }}));
  if (how != codec::zstd) return;

  const std::vector<std::byte> stored = compressed(made.frames().frame(0), how);
  const auto decode = [&](std::size_t frame, std::size_t end) {
    for (std::vector<std::byte> values(made.frames().frame_bytes()); frame < end; ++frame) {
      require(ZSTD_decompress(values.data(), values.size(), stored.data(), stored.size()) == values.size(),
              "zstd failed");
    }
  };
  bench.race(bench.rounds(3),
             rate("libzstd alone, on every core", made.bytes() / 4, [&] { share_frames(made.count / 4, decode); }));
}

void copy_into(const std::string& path, const sluice::any_input& from, const sluice::ready::job& copy,
               const sluice::io::stream_format& format, compression how) {
  const auto store = sluice::zarr::open_writer(path, format, {how});
  copy.pipeline.run(std::array{from}, std::array{sluice::any_output(*store)}, {});
  store->commit();
}

/// From ordinary memory, into a new store each turn.
void writing(workbench& bench, compression how) {
  const recording made(bench);
  const std::size_t frame_bytes = made.frames().frame_bytes();
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(made.bytes());
  share_frames(made.count, [&](std::size_t frame, std::size_t end) {
    for (; frame < end; ++frame)
      std::memcpy(&memory[frame * frame_bytes], made.frames().frame(frame).data(), frame_bytes);
  });
  const std::span<const std::byte> values(memory.get(), made.bytes());
  const scratch_folder folder;
  const std::string path = folder / "frames.zarr";
  const sluice::ready::job copy = sluice::ready::convert(made.format());
  const auto verify = [&] {
    const auto store = sluice::zarr::open_reader(path);
    require(store->size() == values.size(), "the store has another size");
    share_frames(made.count, [&](std::size_t frame, std::size_t end) {
      for (std::vector<std::byte> read(frame_bytes); frame < end; ++frame) {
        store->read_at(frame * frame_bytes, read);
        require(std::memcmp(read.data(), made.frames().frame(frame).data(), frame_bytes) == 0, "a frame is wrong");
      }
    });
  };
  bench.race(bench.rounds(3), rate("sluice", values.size(), [&] { copy_into(path, values, copy, made.format(), how); },
                                   {[&] { fs::remove_all(path); }, verify}));
  const bool is_lz4 = how == compression::lz4;
  const std::size_t usual = compressed(made.frames().frame(0), is_lz4 ? codec::bitshuffle : codec::zstd).size();
  bench.compare("its size / the library's by default", bytes_in(path) / static_cast<double>(usual * made.count),
                is_lz4 ? std::vector{at_most(1.15)} : std::vector<goal>());
}

void memory_for_stores(workbench& bench) {
  const auto peak_for = [&](std::size_t count) {
    recording made(bench);
    made.count = count;
    const scratch_folder folder;
    write_store(folder / "frames.zarr", made, codec::bitshuffle);
    double peak_mib = 0;
    run_program({own_path(), "--probe", "zarr:" + folder / "frames.zarr"},
                [&](const std::string& line) { peak_mib = std::stod(line); });
    bench.add({fmt::format("peak resident, a copy of {} frames", count), "MiB", {peak_mib}});
    return peak_mib;
  };
  const std::size_t few = recording(bench).count / 10;
  const double small = peak_for(few);
  bench.compare("peak for ten times the frames", peak_for(10 * few) / small, {at_most(1.05)});
}

}  // namespace
}  // namespace zarr_work

void probe_zarr(const std::string& path) {
  const auto store = sluice::zarr::open_reader(path);
  zarr_work::copy_into(path + ".copy", *store, sluice::ready::convert(store->format()), store->format(),
                       sluice::io::compression::lz4);
  std::cout << static_cast<double>(peak_resident_bytes()) / MiB << '\n';
}

std::vector<bench_case> zarr_cases() {
  using namespace zarr_work;
  const auto hits = [](codec how, bool in_tiles) { return [=](workbench& bench) { hits_from(bench, how, in_tiles); }; };
  return {
      {"hits, Blosc with bitshuffle", needs::nothing, hits(codec::bitshuffle, false)},
      {"hits, Blosc with the byte shuffle", needs::nothing, hits(codec::byte_shuffle, false)},
      {"hits, Blosc in tiles", needs::nothing, hits(codec::bitshuffle, true)},
      {"hits, zstd", needs::nothing, hits(codec::zstd, false)},
      {"writing lz4", needs::nothing, [](workbench& bench) { writing(bench, compression::lz4); }},
      {"writing zstd", needs::nothing, [](workbench& bench) { writing(bench, compression::zstd); }},
      {"memory", needs::nothing, memory_for_stores},
  };
}

}  // namespace bench
