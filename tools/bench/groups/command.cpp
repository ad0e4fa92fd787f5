// The program `sluice` on files, timed as a whole process.
#include <cstdlib>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "harness/process.hpp"
#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;
using command_line = std::vector<std::string>;

constexpr const char* numpy_chain =
    "import sys, numpy as np; a, b, d = map(np.load, sys.argv[1:4]); np.save(sys.argv[4], (a + b) + d)";

void run_quietly(const command_line& command) {
  run_program(command, [](const std::string&) {});
}

std::string program_path() { return fs::path(own_path()).replace_filename("sluice"); }

/// Input 0, 1 or 2 of the chain.
std::string save_input(const std::string& path, std::size_t bytes, unsigned input) {
  const auto file = sluice::io::open_writer(path, {});
  for_each_block(bytes, [&](unsigned, std::size_t offset, std::size_t size) {
    std::vector<float> values(size / sizeof(float));
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = noise_value(3 * (offset / sizeof(float) + at) + input);
    file->write_at(offset, std::as_bytes(std::span(values)));
  });
  file->commit();
  return path;
}

void verify_result(const std::string& path, std::size_t bytes) {
  const auto file = sluice::io::open_reader(path);
  require(file->size() == bytes, "the result has the wrong length");
  for_each_block(bytes, [&](unsigned, std::size_t offset, std::size_t size) {
    std::vector<float> values(size / sizeof(float));
    file->read_at(offset, std::as_writable_bytes(std::span(values)));
    unsigned wrong = 0;
    for (std::size_t at = 0, index = 3 * (offset / sizeof(float)); at < values.size(); ++at, index += 3) {
      wrong += values[at] != (noise_value(index) + noise_value(index + 1)) + noise_value(index + 2) ? 1 : 0;
    }
    require(wrong == 0, "Result is not (A + B) + D");
  });
}

void chain_on_files(workbench& bench) {
  const char* const chosen = std::getenv("SLUICE_PYTHON");
  const std::string python = chosen != nullptr ? chosen : "python3";
  if (!fs::exists(program_path())) return bench.skip("the program sluice is not beside this one");
  try {
    run_quietly({python, "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec('numpy'))"});
  } catch (const std::exception&) {
    return bench.skip(python + " has no NumPy");
  }
  const scratch_folder folder;
  const std::size_t bytes = 2 * bench.array_bytes();
  const std::string a = save_input(folder / "A.npy", bytes, 0);
  const std::string b = save_input(folder / "B.npy", bytes, 1);
  const std::string d = save_input(folder / "D.npy", bytes, 2);
  const std::string result = folder / "Result.npy";
  const auto process = [&](std::string name, const command_line& command) {
    return rate(std::move(name), 3 * bytes, [command] { run_quietly(command); },
                {[&] { fs::remove(result); }, [&] { verify_result(result, bytes); }});
  };
  std::vector contenders{process("NumPy", {python, "-c", numpy_chain, a, b, d, result}),
                         process("sluice", {program_path(), "run", "chain", a, b, d, "-o", result})};
  if (bench.has_gpu()) {
    contenders.push_back(
        process("sluice on the CPU", {program_path(), "run", "chain", a, b, d, "-o", result, "--device", "cpu"}));
  }
  const std::vector<figure> figures = bench.race_all(contenders, bench.rounds(3), 0);
  bench.compare("sluice / NumPy", figures[1] / figures[0], {at_least(1.5), at_least(3)});
  if (!bench.has_gpu()) return;
  bench.compare("sluice on the CPU / NumPy", figures[2] / figures[0]);
  bench.note("this process holds the GPU open, so the driver is already awake");
}

}  // namespace

std::vector<bench_case> command_cases() {
  return {{"sluice run chain on 1 GiB files", needs::nothing, chain_on_files}};
}

}  // namespace bench
