#include <fmt/core.h>

#include "cli/catalog.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "cli/inputs.hpp"
#include "cli/metrics.hpp"
#include "cli/output.hpp"
#include "cli/resumable.hpp"
#include "sluice/inspect/diagnosis.hpp"
#include "sluice/inspect/timeline.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

/// Hides a sink's random access, so that whenever the run stops, the output is a prefix of the whole.
class in_order final : public sink {
 public:
  explicit in_order(sink& to) : to_(to) {}
  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override { to_.write(bytes, stop); }

 private:
  sink& to_;
};

[[noreturn]] void refuse_to_split(const std::string& name, const std::string& why) {
  throw usage_error((name == "-" ? "standard input" : name) + ": " + why +
                    ", so ranks cannot share it; save it with 'sluice run convert' first");
}

/// One `sluice run`. Its steps keep a team in line: whatever may fail on one member alone is inside `together`.
class session {
 public:
  session(const request& asked, team& crew, const signals& received)
      : asked_(asked), crew_(crew), received_(received), how_(asked.how) {}

  int run() {
    if (asked_.any_gpu) how_.device = crew_.own_gpu();
    if (!asked_.report.empty()) how_.observe = observe::timing;
    if (!asked_.trace.empty()) how_.observe = observe::trace;
    crew_.together([&] { open(); });
    const std::unique_ptr<io::writer> result = crew_.share([&] { return open_output(); });
    const report done = process(*result);
    if (metrics_) metrics_->end_with(done);
    crew_.together([&] { conclude(done); });
    result->commit();
    if (crew_.leads()) {
      if (report_) report_->commit();
      if (trace_) trace_->commit();
      tell(result->notices());
      say(summary(done));
    }
    if (!in_->live()) return 0;
    const std::string broken = in_->failure().empty() ? unevenness_ : in_->failure();
    if (!broken.empty()) say("error: " + broken + "; the output keeps what had arrived");
    if (received_.exit_status() == 0) return broken.empty() ? 0 : 1;
    say(fmt::format("ended by {}; the output keeps what had arrived", received_.name()));
    return received_.exit_status();
  }

 private:
  /// A notice may come from its file and again from the report.
  void tell(const std::vector<std::string>& lines) const {
    if (crew_.leads()) say_once(lines);
  }

  /// The run itself says what it leaves unused.
  void require_result(std::uint64_t input_items) const { (void)in_->job().check_length(input_items); }

  void check_resumable() const {
    if (crew_.splits()) throw usage_error("a job on several ranks has no checkpoints; use 'sluice run'");
    for (const std::string& name : asked_.all_read()) {
      if (!is_stream(name)) continue;
      throw usage_error((name == "-" ? "standard input" : name) +
                        ": is a pipe or a socket, which cannot be read again; --checkpoint is for files");
    }
  }

  void open() {
    check_outputs(asked_, asked_.all_read());
    if (!asked_.checkpoint.empty()) check_resumable();
    for (const std::string& name : asked_.inputs) {
      if (crew_.splits() && (name == "-" || is_stream(name))) refuse_to_split(name, "is a pipe or a socket");
    }
    if (!asked_.checkpoint.empty()) job_file_.emplace(asked_.checkpoint);
    in_.emplace(asked_, received_.first(), job_file_ ? job_file_->found : std::nullopt);
    check_outputs(asked_, in_->files());
    tell(in_->notices(false));
    for (std::size_t index = 0; crew_.splits() && index < asked_.inputs.size(); ++index) {
      if (in_->arguments()[index].endpoint->random_access()) continue;
      refuse_to_split(asked_.inputs[index], "its format can only be read in order");
    }
    if (const auto items = in_->items()) require_result(*items);
    how_.stop = in_->live() ? received_.second() : received_.first();
    waits_ = {.opening = received_.first(), .closing = how_.stop};
    if (crew_.leads() && !asked_.report.empty()) report_ = open_bytes(asked_.report, waits_);
    if (crew_.leads() && !asked_.trace.empty()) trace_ = open_bytes(asked_.trace, waits_);
    if (crew_.leads() && !asked_.metrics.empty()) metrics_.emplace(asked_, *in_, received_.first());
  }

  std::unique_ptr<io::writer> open_output() {
    if (asked_.checkpoint.empty()) return open_result(asked_, in_->job(), waits_);
    auto resumable = std::make_unique<resumable_output>(asked_, *job_file_, *in_, waits_);
    resumable->attach(how_);
    resumed_at_ = resumable->position();
    return resumable;
  }

  report process(sink& result) {
    const std::optional<std::uint64_t> all = in_->items();
    progress_bar bar(all ? std::optional(*all - resumed_at_) : all, in_->item_bytes(), asked_.output == "-");
    schedule how = how_;
    if (crew_.leads()) how.progress = [&](std::uint64_t items) { bar.show(items - resumed_at_); };
    // Several live inputs may end at different lengths. The run fails there, and what came before is the result.
    const bool may_end_unevenly = in_->live() && asked_.inputs.size() > 1;
    in_order prefix(result);
    const std::vector<any_output> outputs = in_->outputs(may_end_unevenly ? prefix : result);
    try {
      return naming_flags([&] { return crew_.run(in_->job().pipeline, in_->arguments(), outputs, how); });
    } catch (const run_error& failure) {
      if (asked_.inputs.size() == 1 || !failure.where().starts_with("source")) throw;
      const bool interrupted = received_.exit_status() != 0 || !in_->failure().empty();
      if (!interrupted) unevenness_ = failure.what() + name_operands(asked_);
      if (!may_end_unevenly || (!interrupted && failure.delivered() == 0)) {
        throw error(failure.what() + name_operands(asked_));
      }
      return {.device = in_->job().pipeline.explain(in_->arguments(), outputs, how).device,
              .notices = {"the inputs ended at different lengths; the result is as long as the shortest"},
              .items = failure.delivered()};
    }
  }

  /// All that can fail before the outputs get their names.
  void conclude(const report& done) {
    tell(done.notices);
    tell(in_->notices(true));
    if (!in_->items()) require_result(resumed_at_ + done.items);
    if (report_) write_report(done);
    if (trace_) {
      const bool as_picture = format_of(asked_.trace) == ".svg";
      write(*trace_, as_picture ? inspect::to_svg(done, {.title = std::string(asked_.pipeline->name)})
                                : inspect::to_perfetto(done));
    }
    if (how_.stop.stop_requested()) throw cancelled();
  }

  void write_report(const report& done) {
    const link_speed link = done.device == "cpu" ? link_speed{} : measure_link(how_.device);
    say(inspect::diagnose(done, link).verdict);
    if (format_of(asked_.report) == ".txt") return write(*report_, inspect::to_text(done, link));
    std::string json = inspect::to_json(done, link);
    const std::string sockets = in_->counters_as_json();
    if (!sockets.empty()) json.insert(json.find('{') + 1, "\n  \"sockets\": " + sockets + ",");
    write(*report_, json);
  }

  void write(sink& to, const std::string& text) const { to.write(std::as_bytes(std::span(text)), how_.stop); }

  [[nodiscard]] std::string summary(const report& done) const {
    std::string line = std::string(asked_.pipeline->name) + " of " + counted(done.items, "item", digit_style::grouped) +
                       " on " + done.device;
    if (crew_.splits()) line += " with " + counted(crew_.size(), "rank", digit_style::grouped);
    if (done.seconds == 0) return line;
    const auto spell = [](double value, const char* unit) { return with_si_prefix(value, unit, si_style::sentence); };
    const auto rate = [&](std::uint64_t bytes) { return spell(static_cast<double>(bytes) / done.seconds, "B/s"); };
    line += fmt::format(" in {}, {} of it streaming at {} of input", spell(seconds_since_start(), "s"),
                        spell(done.seconds, "s"), rate(done.input_bytes));
    return done.stored_bytes == done.input_bytes ? line : line + ", stored as " + rate(done.stored_bytes);
  }

  const request& asked_;
  team& crew_;
  const signals& received_;
  schedule how_;
  patience waits_;
  std::optional<job_file> job_file_;
  std::optional<inputs> in_;
  std::optional<metrics_file> metrics_;
  std::uint64_t resumed_at_ = 0;
  std::string unevenness_;  // Why several live inputs failed, if nothing interrupted them.
  std::unique_ptr<io::writer> report_;
  std::unique_ptr<io::writer> trace_;
};

}  // namespace

int run(const request& asked, team& crew, const signals& received) { return session(asked, crew, received).run(); }

}  // namespace sluice::cli
