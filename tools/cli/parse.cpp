// The only file that sees CLI11, which is slow to compile.
#include "cli/parse.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/catalog.hpp"
#include "cli/flags.hpp"
#include "cli/values.hpp"
#include "sluice/version.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

constexpr std::size_t help_column = 24;
constexpr std::string_view about_inputs =
    "An input is a file, FILE.h5:/PATH, STORE.zarr, a pattern in quotes such as 'part_*.npy', a pcap capture,\n"
    "- (standard input), tcp://HOST:PORT, tcp-listen://HOST:PORT or udp://HOST:PORT[-PORT].\n";

std::string joined(std::initializer_list<std::string_view> words) {
  std::string line;
  for (const std::string_view word : words) line.append(line.empty() || word.empty() ? "" : " ").append(word);
  return line;
}

std::string help_row(std::string left, std::string_view right) {
  left.resize(std::max(left.size() + 1, help_column - 2), ' ');
  return "  " + left + std::string(right) + "\n";
}

template <class Entry>
const Entry& find_entry(std::span<const Entry> table, std::string_view kind, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Entry& entry : table) {
    if (entry.name == name) return entry;
    names.push_back(entry.name);
  }
  refuse_unknown(kind, name, names);
}

std::string list_pipelines() {
  std::string text = "\nPipelines, each with a --help of its own:\n";
  for (const pipeline_entry& each : pipelines()) text += help_row(std::string(each.name), each.summary);
  return text;
}

class parser {
 public:
  explicit parser(bool for_mpi)
      : program_(for_mpi ? "mpirun -n 2 sluice-mpi" : "sluice"),
        commands_(for_mpi ? commands().first(1) : commands()) {}

  request parse(std::vector<std::string> words) {
    if (words.empty()) throw usage_error("a command is missing; --help lists them");
    if (words[0] == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    if (words[0] == "--help" || words[0] == "-h") return {.answer = overview()};
    if (words[0] == "--version") return {.answer = joined({"sluice", version()}) + "\n"};
    choose_command(words[0]);
    for (std::string& word : std::span(words.begin(), std::ranges::find(words, "--"))) {
      if (word.starts_with("-o=")) word.replace(0, 2, "--output");
    }
    const std::vector<std::string> operands = read_flags({words.rbegin(), words.rend() - 1});
    if (!operands.empty() && takes_pipeline()) asked_.pipeline = &find_entry(pipelines(), "pipeline", operands[0]);
    if (wants_help_) return {.answer = help()};
    if (takes_pipeline()) {
      take_inputs(operands);
      check_flags();
      note_settings();
    } else if (!operands.empty()) {
      throw usage_error(joined({command_->name, "takes no arguments"}));
    }
    return asked_;
  }

 private:
  [[nodiscard]] bool takes_pipeline() const { return command_->command != command::devices; }

  void choose_command(const std::string& word) {
    if (std::ranges::count(pipelines(), word, &pipeline_entry::name) != 0) {
      throw usage_error("'" + word + "' is a pipeline; did you mean 'run " + word + "'?");
    }
    command_ = &find_entry(commands_, "command", word);
    asked_.command = command_->command;
    if (!takes_pipeline()) groups_.clear();
    // The flags of `run` are understood by all, so that only the command's name need change.
    std::erase_if(groups_, [&](const flag_group& group) {
      return group.command && group.command != command::run && group.command != asked_.command;
    });
  }

  /// A flag that two pipelines have is read in the same way for both.
  void declare(const flag& each) {
    if (std::ranges::count(known_flags_, each.name) != 0) return;
    const std::string name(each.name);
    const std::string names = name == "--output" ? "-o," + name : name;
    const auto apply = [this, &each, name](const std::string& value) {
      try {
        if (value.empty() && !each.value.empty()) throw usage_error("its value is empty");
        each.apply(asked_, value);
      } catch (const usage_error& refusal) {
        throw usage_error(name + ": " + refusal.what());
      }
    };
    CLI::Option* const option = each.value.empty() ? app_.add_flag_callback(names, [apply] { apply(""); })
                                                   : app_.add_option_function<std::string>(names, apply);
    option->take_last()->type_name(std::string(each.value));
    known_flags_.push_back(each.name);
  }

  /// Takes the words last first, as CLI11 does, and returns those that are no flags.
  std::vector<std::string> read_flags(std::vector<std::string> words) {
    app_.allow_extras();
    app_.set_help_flag();
    app_.add_flag_callback("-h,--help", [this] { wants_help_ = true; });
    for (const flag_group& group : groups_) {
      for (const flag& each : group.flags) declare(each);
    }
    try {
      app_.parse(words);
    } catch (const CLI::ParseError& refusal) {
      throw usage_error(refusal.what());
    }
    std::vector<std::string> operands = app_.remaining();
    const auto end_of_flags = std::ranges::find(operands, "--");
    for (const std::string& word : std::span(operands.begin(), end_of_flags)) {
      if (word.size() > 1 && word[0] == '-') refuse_unknown("flag", word.substr(0, word.find('=')), known_flags_);
    }
    if (end_of_flags != operands.end()) operands.erase(end_of_flags);
    return operands;
  }

  void take_inputs(const std::vector<std::string>& operands) {
    if (operands.empty()) throw usage_error("a pipeline is missing; --help lists them");
    const pipeline_entry& chosen = *asked_.pipeline;
    asked_.inputs.assign(operands.begin() + 1, operands.end());
    if (asked_.inputs.size() != chosen.inputs) {
      const bool is_more = asked_.inputs.size() > chosen.inputs;
      throw usage_error(joined({chosen.name, "takes", counted(chosen.inputs, "input", digit_style::grouped) + ",",
                                "not", std::to_string(asked_.inputs.size()) + ";",
                                is_more ? "a pattern in quotes, such as 'part_*.npy', makes one of several files;" : "",
                                "for example:", example()}));
    }
    if (asked_.output.empty() && chosen.example_output.empty()) asked_.output = "-";
    if (asked_.output.empty() && asked_.command == command::run) {
      throw usage_error(joined({chosen.name, "needs -o OUTPUT, or -o - for standard output; for example:", example()}));
    }
  }

  void check_flags() const {
    const std::string_view chosen = asked_.pipeline->name;
    const auto is_own = [&](const flag& each) {
      return std::ranges::any_of(groups_, [&](const flag_group& group) {
        return group.pipeline == chosen && std::ranges::count(group.flags, each.name, &flag::name) != 0;
      });
    };
    for (const flag_group& group : groups_) {
      for (const flag& each : group.flags) {
        const bool given = app_.count(std::string(each.name)) != 0;
        if (given && !group.pipeline.empty() && !is_own(each)) {
          throw usage_error(joined({each.name, "belongs to", group.pipeline, "and not to", chosen}));
        }
        if (!given && each.required && group.pipeline == chosen) {
          throw usage_error(
              joined({chosen, "needs", each.name, std::string(each.value) + "; for example:", example()}));
        }
      }
    }
  }

  /// The schedule and the files that only watch the run may change from one start of a job to the next.
  void note_settings() {
    for (const std::string name : {"--checkpoint-every", "--accept-changes"}) {
      if (asked_.checkpoint.empty() && app_.count(name) != 0) throw usage_error(name + " needs --checkpoint F");
    }
    asked_.settings["pipeline"] = asked_.pipeline->name;
    for (const flag_group& group : groups_) {
      for (const flag& each : group.flags) {
        const std::string name(each.name);
        const bool decides = group.decides_result || name == "--output" || name == "--compress" || name == "--plot" ||
                             name == "--no-fuse";
        if (!decides || app_.count(name) == 0) continue;
        asked_.settings[name] = each.value.empty() ? "" : app_.get_option(name)->results().back();
      }
    }
  }

  [[nodiscard]] std::string example() const {
    const pipeline_entry* const chosen = asked_.pipeline;
    if (chosen == nullptr) return joined({program_, command_->name, command_->example});
    const bool writes = asked_.command == command::run && !chosen->example_output.empty();
    return joined({program_, command_->name, chosen->name, chosen->example,
                   writes ? joined({"-o", chosen->example_output}) : ""});
  }

  [[nodiscard]] std::string overview() const {
    std::string text = "Runs streaming pipelines on a GPU or the CPU.\n\nUsage: " + program_ + " COMMAND ...\n";
    text += "\nCommands, each with a --help of its own:\n";
    for (const command_entry& each : commands_) text += help_row(std::string(each.name), each.summary);
    return text + list_pipelines() + "\nExample:\n  " + joined({program_, commands_[0].name, commands_[0].example}) +
           "\n";
  }

  [[nodiscard]] std::string help() const {
    const pipeline_entry* const chosen = asked_.pipeline;
    const std::string operands =
        chosen != nullptr ? joined({chosen->name, chosen->operands}) : std::string(command_->operands);
    std::string text = std::string(chosen != nullptr ? chosen->summary : command_->summary) +
                       "\n\nUsage: " + joined({program_, command_->name, operands, takes_pipeline() ? "[FLAGS]" : ""}) +
                       "\n";
    if (takes_pipeline()) text += std::string(about_inputs) + (chosen == nullptr ? list_pipelines() : "");
    for (const flag_group& group : groups_) {
      if (group.command && group.command != asked_.command) continue;
      if (!group.pipeline.empty() && (chosen == nullptr || group.pipeline != chosen->name)) continue;
      text += "\n" + std::string(group.title) + ":\n";
      for (const flag& each : group.flags) {
        text += help_row(joined({each.name == "--output" ? "-o," : "", each.name, each.value}), each.help);
      }
    }
    return text + "\nExample:\n  " + example() + "\n";
  }

  std::string program_;
  std::span<const command_entry> commands_;
  std::vector<flag_group> groups_ = flag_groups();
  std::vector<std::string_view> known_flags_ = {"--help"};
  const command_entry* command_ = nullptr;
  CLI::App app_;
  bool wants_help_ = false;
  request asked_;
};

}  // namespace

request parse(const std::vector<std::string>& words, bool for_mpi) { return parser(for_mpi).parse(words); }

}  // namespace sluice::cli
