// The figures of peers.py, beside sluice's on the same work.
#include <cstdlib>
#include <sstream>

#include "groups/groups.hpp"
#include "harness/process.hpp"

namespace bench {
namespace {

std::vector<std::string> fields_of(const std::string& line) {
  std::vector<std::string> fields;
  std::istringstream rest(line);
  for (std::string field; std::getline(rest, field, '\t');) fields.push_back(field);
  return fields;
}

/// peers.py describes its lines.
void take_line(workbench& bench, const std::string& line) {
  const std::vector<std::string> fields = fields_of(line);
  if (fields.size() == 2 && fields[0] == "skipped") return bench.skip(fields[1]);
  if (fields.size() == 2 && fields[0] == "failed") return bench.fail(fields[1]);
  if (fields.size() != 7 || fields[0] != "figure") return bench.note(line);
  const std::string& title = fields[1];
  figure theirs{title + ": " + fields[3], fields[4]};
  std::istringstream samples(fields[6]);
  for (double sample = 0; samples >> sample;) theirs.samples.push_back(sample);
  std::ranges::sort(theirs.samples);
  bench.add(theirs);

  const figure* const ours = bench.find(title, fields[2]);
  if (ours == nullptr) return;
  std::vector<goal> goals;
  if (const double least = std::strtod(fields[5].c_str(), nullptr); least > 0) goals.push_back(at_least(least));
  bench.compare(title + ": " + ours->name + " / " + fields[3], *ours / theirs, goals);
}

}  // namespace

void run_peers(workbench& bench, const std::string& script) {
  const char* const python = std::getenv("SLUICE_PYTHON");
  std::vector<std::string> words{python != nullptr ? python : "python3", script, "--cores",
                                 std::to_string(sluice::usable_cores())};
  if (bench.quick()) words.emplace_back("--quick");
  if (bench.has_gpu()) words.emplace_back("--gpu");
  run_program(words, [&](const std::string& line) { take_line(bench, line); });
}

}  // namespace bench
