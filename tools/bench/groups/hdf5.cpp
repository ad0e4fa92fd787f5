// A detector's frames from HDF5 files in the page cache. Rates count decoded bytes. hdf5_peers.py does the same in
// h5py.
#include <fmt/core.h>

#include <iostream>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "harness/process.hpp"
#include "sluice/hdf5/reader.hpp"
#include "work/decoder_work.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

namespace ready = sluice::ready;

constexpr std::size_t full_frames = 1024;

/// Frames of 8 MiB, or of 32 KiB in a quick run.
const detector_frames& frames_for(const workbench& bench) {
  static const detector_frames frames(bench.quick() ? 128 : 2048);
  return frames;
}

std::size_t count_for(const workbench& bench, std::size_t full) { return bench.quick() ? full / 8 : full; }

ready::job hits_job(const sluice::io::reader& file) {
  return ready::hits(file.format(), detector_frames::options_for(file.format().shape->back()));
}

/// Each turn opens the file anew.
template <class Open>
contender find_hits(std::string name, const detector_frames& frames, const sluice::schedule& how, const Open& open) {
  const std::unique_ptr<sluice::io::reader> first = open();
  const std::size_t count = first->format().shape->front();
  const auto found = std::make_shared<std::vector<ready::pixel_hit>>();
  return rate(std::move(name), *first->size(),
              [=, job = hits_job(*first)] {
                job.pipeline.run(std::array{sluice::any_input(*open())}, std::array{sluice::any_output(*found)}, how);
              },
              {[found] { found->clear(); }, [found, &frames, count] { frames.verify(*found, count); }});
}

void compressed_frames(workbench& bench) {
  const detector_frames& frames = frames_for(bench);
  const scratch_folder folder;
  const std::string path = folder / "frames.h5";
  frames.write_bitshuffled(path, count_for(bench, full_frames));
  const auto open = [&] { return sluice::hdf5::open_reader(path); };
  const auto file = open();
  const double ratio = static_cast<double>(*file->size()) / static_cast<double>(std::filesystem::file_size(path));
  bench.note(fmt::format("{} MiB of frames, stored in 1 / {:.2f} of that", *file->size() / MiB, ratio));
  bench.race(bench.rounds(3), find_hits("sluice, CPU device", frames, {.device = sluice::device::cpu()}, open));
  if (!bench.has_gpu()) return;

  const auto pinned = bench.pinned().take<std::byte>(bench.array_bytes());
  const auto [link, ours, decoder] =
      bench.race(bench.rounds(), rate("the link, up", pinned.size(), [&] { bench.by_hand().fill_link(pinned, {}); }),
                 find_hits("sluice", frames, bench.on_gpu(), open), decoder_alone("the decoder alone", *file, frames));
  bench.compare("sluice / link", ours / link, {at_least(3), at_least(5)});
  bench.compare("its stored bytes / link", ours / link / ratio);
  bench.compare("the decoder alone, GB/s", decoder.median(), {at_least(300), at_least(700)});
}

void plain_frames(workbench& bench) {
  const detector_frames& frames = frames_for(bench);
  const scratch_folder folder;
  const std::string path = folder / "frames";
  frames.write_plain(path, count_for(bench, full_frames));
  const auto [as_npy, as_hdf5] =
      bench.race(bench.rounds(5), find_hits("as npy", frames, {}, [&] { return sluice::io::open_reader(path); }),
                 find_hits("as HDF5", frames, {}, [&] { return sluice::hdf5::open_reader(path); }));
  bench.compare("HDF5 / npy", as_hdf5 / as_npy, {at_least(0.9), at_least(1)});
}

void virtual_frames(workbench& bench) {
  const detector_frames& frames = frames_for(bench);
  const scratch_folder folder;
  const std::size_t count = count_for(bench, full_frames);
  const std::size_t most_files = count / detector_frames::distinct;
  frames.write_bitshuffled(folder / "one.h5", count);
  frames.write_virtual(folder / "few.h5", count, most_files / 8);
  frames.write_virtual(folder / "many.h5", count, most_files);
  const auto from = [&](std::string name, const std::string& path) {
    return find_hits(std::move(name), frames, {}, [path] { return sluice::hdf5::open_reader(path); });
  };
  const auto [one, few, many] = bench.race(bench.rounds(), from("one file", folder / "one.h5"),
                                           from("virtual, 128 frames in a file", folder / "few.h5"),
                                           from("virtual, 16 frames in a file", folder / "many.h5"));
  bench.compare("a virtual dataset over one file", few / one, {at_least(0.85), at_least(1)});
  bench.compare("the same with 16 frames in a file", many / one);
}

/// A chunk of the run is a small part of one of the file's, so the threads have to share those.
void gzipped_frames(workbench& bench) {
  const detector_frames& frames = frames_for(bench);
  const scratch_folder folder;
  const std::string path = folder / "frames.h5";
  const std::size_t count = count_for(bench, 128);
  frames.write_gzipped(path, count);
  const ready::job copy = ready::convert(sluice::hdf5::open_reader(path)->format());
  const auto result = bench.pageable().take<std::byte>(count * frames.frame_bytes());
  const auto read = [&] {
    copy.pipeline.run(std::array{sluice::any_input(*sluice::hdf5::open_reader(path))},
                      std::array{sluice::any_output(result)}, {.device = sluice::device::cpu()});
  };
  const auto is_right = [&](std::size_t number) {
    const std::size_t bytes = frames.frame_bytes();
    return std::memcmp(&result[number * bytes], frames.frame(number).data(), bytes) == 0;
  };
  bench.race(bench.rounds(5), rate("sluice, CPU device", result.size(), read,
                                   {[&] { fill_with(result, [](std::size_t) { return std::byte{255}; }); },
                                    [&] { require_each(count, is_right, "a frame is wrong"); }}));
}

void memory_for_frames(workbench& bench) {
  const scratch_folder folder;
  const auto peak_for = [&](std::size_t count) {
    const std::string path = folder / "frames.h5";
    frames_for(bench).write_bitshuffled(path, count);
    double peak_mib = 0;
    run_program({own_path(), "--probe", "hits:" + path}, [&](const std::string& line) { peak_mib = std::stod(line); });
    bench.add({fmt::format("peak resident, {} frames", count), "MiB", {peak_mib}});
    return peak_mib;
  };
  const std::size_t few = count_for(bench, 128);
  const double small = peak_for(few);
  bench.compare("peak for ten times the frames", peak_for(10 * few) / small, {at_most(1.05)});
}

class no_output final : public sluice::sink {
 public:
  void write(std::span<const std::byte>, const std::stop_token&) override {}
};

}  // namespace

void probe_hits(const std::string& path) {
  const auto file = sluice::hdf5::open_reader(path);
  const ready::job job = hits_job(*file);
  no_output discarded;
  const sluice::report done =
      job.pipeline.run(std::array{sluice::any_input(*file)}, std::array{sluice::any_output(discarded)}, {});
  require(done.items == file->format().shape->front(), "some frames are missing");
  std::cout << static_cast<double>(peak_resident_bytes()) / MiB << '\n';
}

std::vector<bench_case> hdf5_cases() {
  return {
      {"hits, bitshuffle and LZ4", needs::nothing, compressed_frames},
      {"hits, uncompressed", needs::nothing, plain_frames},
      {"hits, a virtual dataset", needs::nothing, virtual_frames},
      {"gzip chunks", needs::nothing, gzipped_frames},
      {"memory", needs::nothing, memory_for_frames},
  };
}

}  // namespace bench
