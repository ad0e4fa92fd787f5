// The only file of the benchmark that sees CLI11, which is slow to compile.
#include "options.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "sluice/error.hpp"

namespace bench {

options parse_options(int count, char** words) {
  CLI::App app(
      "Races sluice against hand-written code, checks every result, and prints each ratio beside its goal.\n"
      "Rates count input bytes. A figure is a median, and its spread is the distance between the quartiles.",
      "sluice-bench");
  app.footer(
      "Files are written under $TMPDIR, and sockets stay on 127.0.0.1.\n"
      "The exit status is 1 if a case fails or a result is wrong. A missed goal does not change it.\n"
      "Example: sluice-bench signal 'chain:pinned arrays' --json results.json");
  options asked;
  app.add_option("GROUP", asked.choices,
                 "run only these groups; without any, all but the sweeps.\n"
                 "GROUP:TEXT runs the case with that title, or else those whose title contains it")
      ->type_name("");
  app.add_option("--json", asked.json_path, "also write the results there")->type_name("FILE")->take_last();
  app.add_option("--peers", asked.peer_scripts,
                 "then run a script of tools/bench for NumPy, SciPy, CuPy and PyTorch; it may be repeated,\n"
                 "and uses $SLUICE_PYTHON or python3")
      ->type_name("PATH")
      ->allow_extra_args(false);
  app.add_flag("--quick", asked.quick, "tiny sizes, which check the results and say nothing about speed")
      ->disable_flag_override();
  app.add_flag("--list", asked.list, "list the groups and their cases")->disable_flag_override();
  app.add_option("--probe", asked.probe)->group("");
  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return {.help = app.help()};
  } catch (const CLI::ParseError& refusal) {
    throw sluice::usage_error(fmt::format("{}; see --help", refusal.what()));
  }
  return asked;
}

}  // namespace bench
