#include <fmt/core.h>

#include <iostream>

#include "groups/groups.hpp"
#include "options.hpp"
#include "sluice/error.hpp"
#include "sluice/io/output_file.hpp"

namespace bench {

enum class runs : bool { by_default, if_named };

struct group {
  std::string name;
  std::vector<bench_case> cases;
  bench::runs runs = runs::by_default;
};

// Declares and calls `std::vector<bench_case> function()`, which a file in groups/ defines.
#define CASES(function)                        \
  [] {                                         \
    extern std::vector<bench_case> function(); \
    return function();                         \
  }()

std::vector<bench_case> joined(std::vector<bench_case> first, const std::vector<bench_case>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// In the order in which they run. A new group needs its line here, and nothing else.
std::vector<group> all_groups() {
  return {
      {"chain", CASES(chain_cases)},
      {"staging", CASES(staging_cases)},
      {"captures", CASES(capture_cases)},
      {"graphs", CASES(graph_cases)},
      {"messages", CASES(message_cases)},
      {"signal", CASES(signal_cases)},
      {"filters", CASES(filter_cases)},
      {"folds", CASES(fold_cases)},
      {"maps", CASES(map_cases)},
      {"jobs", joined(CASES(keyed_job_cases), CASES(array_job_cases))},
      {"observe", CASES(observe_cases)},
      {"io", CASES(io_cases)},
      {"sockets", CASES(socket_cases)},
      {"command", CASES(command_cases)},
      {"hdf5", CASES(hdf5_cases)},
      {"zarr", CASES(zarr_cases)},
      {"sweep", CASES(sweep_cases), runs::if_named},
      {"signal-sweep", CASES(signal_sweep_cases), runs::if_named},
  };
}

namespace {

/// The cases of `all` whose title is `part`, or else those whose title contains it.
std::vector<bench_case> cases_titled(std::vector<bench_case> all, const std::string& part) {
  if (const auto exact = std::ranges::find(all, part, &bench_case::title); exact != all.end()) return {*exact};
  std::erase_if(all, [&](const bench_case& each) { return each.title.find(part) == std::string::npos; });
  return all;
}

/// `choice` is `GROUP` or `GROUP:TEXT`.
group select(const std::vector<group>& all, const std::string& choice) {
  const std::string name = choice.substr(0, choice.find(':'));
  const auto found = std::ranges::find(all, name, &group::name);
  if (found == all.end()) throw sluice::usage_error(fmt::format("there is no group '{}'; see --list", name));
  const std::string part = choice.substr(std::min(choice.find_first_not_of(": ", name.size()), choice.size()));
  group selected{name, cases_titled(found->cases, part)};
  if (selected.cases.empty()) {
    throw sluice::usage_error(fmt::format("no case of {} has '{}' in its title; see --list", name, part));
  }
  return selected;
}

std::vector<group> select_groups(const options& asked) {
  std::vector<group> all = all_groups();
  if (asked.choices.empty()) {
    std::erase_if(all, [&](const group& each) { return each.runs == runs::if_named && !asked.list; });
    return all;
  }
  std::vector<group> selected;
  selected.reserve(asked.choices.size());
  for (const std::string& choice : asked.choices) selected.push_back(select(all, choice));
  return selected;
}

void run_case(workbench& bench, const bench_case& chosen) {
  if (chosen.needs == needs::gpu && !bench.has_gpu()) return bench.skip("it needs a GPU");
  try {
    chosen.run(bench);
  } catch (const std::exception& failure) {
    bench.fail(failure.what());
  }
}

int run_groups(const std::vector<group>& groups, const options& asked) {
  workbench bench(asked.quick);
  const unsigned cores = sluice::usable_cores();
  const auto save_json = [&] {
    if (asked.json_path.empty()) return;
    sluice::io::output_file file(asked.json_path);
    file.write(bench.json(bench.has_gpu() ? bench.about_gpu() : "", cores, asked.quick));
    file.commit();
  };
  save_json();  // Now and after each case, so that a bad path shows at once and a killed run leaves its rows.
  std::cout << cores << " cores, " << (bench.has_gpu() ? "" : "no GPU: ") << bench.about_gpu() << '\n';
  for (const group& each : groups) {
    for (const bench_case& chosen : each.cases) {
      bench.begin(each.name, chosen.title);
      run_case(bench, chosen);
      save_json();
    }
  }
  bench.print_summary();
  return bench.has_failures() ? 1 : 0;
}

int run(const options& asked) {
  if (!asked.probe.empty()) {
    run_probe(asked.probe);
    return 0;
  }
  if (!asked.help.empty()) {
    std::cout << asked.help;
    return 0;
  }
  std::vector<group> groups = select_groups(asked);
  for (const std::string& script : asked.peer_scripts) {
    const auto peers = [&](workbench& bench) { run_peers(bench, script); };
    groups.push_back({"peers", {{"the same work in Python", needs::nothing, peers}}});
  }
  if (!asked.list) return run_groups(groups, asked);
  for (const group& each : groups) {
    for (const bench_case& listed : each.cases) std::cout << each.name << ": " << listed.title << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int count, char** words) {
  try {
    return bench::run(bench::parse_options(count, words));
  } catch (const std::exception& failure) {
    std::cerr << "sluice-bench: " << failure.what() << '\n';
    return dynamic_cast<const sluice::usage_error*>(&failure) != nullptr ? 2 : 1;
  }
}
