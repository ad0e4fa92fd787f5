// Prints a made-up run in one format, for formats_test.py: show FORMAT STAGE_NAME CHUNKS
#include <iostream>

#include "sluice/inspect/diagnosis.hpp"
#include "sluice/inspect/metrics.hpp"
#include "sluice/inspect/timeline.hpp"

int main(int count, char** words) {
  using namespace sluice;
  if (count != 4) return 2;
  const std::string format = words[1];
  const std::string name = words[2];
  report run{.device = name, .notices = {name}, .chunk = 100, .streams = 2, .slots = 4, .threads = 1, .timed = true};
  run.chunks = std::stoul(words[3]);
  run.seconds = 1e-3 * static_cast<double>(run.chunks);
  run.parts = {{part::kind::stage, name, 400 * run.chunks, run.seconds, run.seconds},
               {part::kind::upload, "upload", 400 * run.chunks, run.seconds / 2, run.seconds / 2},
               {part::kind::sink, "sink", 400 * run.chunks, run.seconds / 10, run.seconds / 10}};
  for (unsigned chunk = 0; chunk < run.chunks; ++chunk) {
    const double start = 1e-3 * chunk;
    run.timeline.push_back({1, false, 0, chunk % 2, chunk, chunk == 1 ? 0 : start, start + 0.5e-3});
    run.timeline.push_back({0, false, 0, chunk % 2, chunk, start + 0.5e-3, start + 1.5e-3});
    run.timeline.push_back({2, true, 0, 0, chunk, start + 1.5e-3, start + 1.6e-3});
  }
  std::cout << (format == "text"       ? inspect::to_text(run)
                : format == "json"     ? inspect::to_json(run, {8e5, 8e5})
                : format == "metrics"  ? inspect::to_prometheus(run, {{"job", name}})
                : format == "perfetto" ? inspect::to_perfetto(run)
                                       : inspect::to_svg(run, {.title = name}));
}
