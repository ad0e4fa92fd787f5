#include <iostream>

#include "groups/groups.hpp"
#include "sluice/error.hpp"
#include "sluice/io/output_file.hpp"

namespace bench {
namespace {

constexpr const char* usage = R"(usage: sluice-bench [GROUP...] [--json FILE] [--peers PATH] [--quick] [--list]

Races sluice against hand-written code, checks every result, and prints each ratio beside its goal.
Rates count input bytes. A figure is a median, and its spread is the distance between the quartiles.

  GROUP         run only these groups; without any, all but the sweeps
  --json FILE   also write the results there
  --peers PATH  then run peers.py from there, for NumPy, SciPy, CuPy and PyTorch; it uses $SLUICE_PYTHON or python3
  --quick       tiny sizes, which check the results and say nothing about speed
  --list        list the groups and their cases

Files are written under $TMPDIR, and sockets stay on 127.0.0.1.
The exit status is 1 if a case fails or a result is wrong. A missed goal does not change it.
)";

struct group {
  std::string name;
  std::vector<bench_case> cases;
  bool by_default = true;
};

struct options {
  std::vector<std::string> groups;
  std::string json_path;
  std::string peers_path;
  bool quick = false;
  bool list = false;
  bool help = false;
};

options parse(const std::vector<std::string>& words) {
  options parsed;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto value = [&] {
      if (word + 1 == words.end()) throw sluice::usage_error(*word + " needs a value");
      return *++word;
    };
    if (*word == "--json") {
      parsed.json_path = value();
    } else if (*word == "--peers") {
      parsed.peers_path = value();
    } else if (*word == "--quick") {
      parsed.quick = true;
    } else if (*word == "--list") {
      parsed.list = true;
    } else if (*word == "--help" || *word == "-h") {
      parsed.help = true;
    } else if (word->starts_with('-')) {
      throw sluice::usage_error("there is no option " + *word + "; see --help");
    } else {
      parsed.groups.push_back(*word);
    }
  }
  return parsed;
}

std::vector<group> select_groups(const options& asked) {
  std::vector<group> all{{"chain", chain_cases()},        {"graphs", graph_cases()},
                         {"messages", message_cases()},   {"signal", signal_cases()},
                         {"observe", observe_cases()},    {"io", io_cases()},
                         {"sweep", sweep_cases(), false}, {"signal-sweep", signal_sweep_cases(), false}};
  if (asked.groups.empty()) {
    std::erase_if(all, [&](const group& each) { return !each.by_default && !asked.list; });
    return all;
  }
  std::vector<group> selected;
  for (const std::string& name : asked.groups) {
    const auto found = std::ranges::find(all, name, &group::name);
    if (found == all.end()) throw sluice::usage_error("there is no group '" + name + "'; see --list");
    selected.push_back(*found);
  }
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

int run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "--probe") {
    run_probe(words[1]);
    return 0;
  }
  const options asked = parse(words);
  if (asked.help) {
    std::cout << usage;
    return 0;
  }
  std::vector<group> groups = select_groups(asked);
  if (!asked.peers_path.empty()) {
    const auto peers = [&](workbench& bench) { run_peers(bench, asked.peers_path); };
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
    return bench::run({words + 1, words + count});
  } catch (const std::exception& failure) {
    std::cerr << "sluice-bench: " << failure.what() << '\n';
    return dynamic_cast<const sluice::usage_error*>(&failure) != nullptr ? 2 : 1;
  }
}
