// `explain` and `tune`, which write no result.
#include <cstdio>
#include <cstring>
#include <deque>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "cli/inputs.hpp"
#include "sluice/inspect/tune.hpp"
#include "sluice/runtime/stored_form.hpp"

namespace sluice::cli {
namespace {

class nowhere final : public sink {
 public:
  void write(std::span<const std::byte>, const std::stop_token&) override {}
  [[nodiscard]] bool random_access() const override { return true; }
  void write_at(std::uint64_t, std::span<const std::byte>) override {}
};

/// The start of an input, to be read many times. That of a pipe or socket is kept in memory.
class sample final : public source {
 public:
  sample(source& from, std::size_t item_bytes, std::uint64_t most_items, const std::stop_token& stop)
      : from_(from), item_bytes_(item_bytes) {
    const std::uint64_t most_bytes = most_items * item_bytes;
    items = (from.random_access() ? std::min(*from.size(), most_bytes) : keep(most_bytes, stop)) / item_bytes;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return items * item_bytes_; }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw usage_error("a sample is read by position");
  }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    if (from_.random_access()) return from_.read_at(offset, into);
    std::memcpy(into.data(), kept_.data() + offset, into.size());
  }

  [[nodiscard]] stored_form* compressed_form() override {
    return from_.random_access() ? from_.compressed_form() : nullptr;
  }

  std::uint64_t items = 0;

 private:
  std::size_t keep(std::uint64_t most_bytes, const std::stop_token& stop) {
    std::vector<std::byte> piece(std::size_t{1} << 20U);
    while (kept_.size() < most_bytes) {
      const auto count = from_.read(piece, time_point::max(), stop);
      if (stop.stop_requested()) throw cancelled();
      if (!count) break;
      kept_.insert(kept_.end(), piece.data(), piece.data() + std::min(*count, most_bytes - kept_.size()));
    }
    return kept_.size();
  }

  source& from_;
  std::size_t item_bytes_;
  std::vector<std::byte> kept_;
};

}  // namespace

void explain(const request& asked, const signals& received) {
  inputs in(asked, received.first(), read_job(asked.checkpoint));
  say(in.notices(false));
  nowhere discarded;
  const explanation plan =
      naming_flags([&] { return in.job().pipeline.explain(in.arguments(), in.outputs(discarded), asked.how); });
  print(asked.dot ? plan.dot : plan.text);
}

void tune(const request& asked, const signals& received) {
  inputs in(asked, received.first(), read_job(asked.checkpoint));
  say(in.notices(false));
  const any_pipeline& pipeline = in.job().pipeline;
  std::uint64_t items = std::max<std::uint64_t>(asked.sample_bytes / in.item_bytes(), 1);
  std::deque<sample> samples;
  for (const port& each : pipeline.inputs()) {
    items = samples.emplace_back(*in.arguments()[samples.size()].endpoint, each.item_bytes(), items, received.first())
                .items;
  }
  for (sample& each : samples) each.items = items;

  inspect::tuning_goal goal{.fixed = asked.how, .latency = asked.latency};
  goal.fixed.stop = received.first();
  goal.budget = asked.budget.value_or(goal.budget);
  nowhere discarded;
  const std::vector<any_input> arguments(samples.begin(), samples.end());
  const auto found = naming_flags([&] { return inspect::tune(pipeline, arguments, in.outputs(discarded), goal); });
  std::fputs(inspect::to_text(found).c_str(), stderr);
  print(found.flags + (asked.fuse ? "\n" : " --no-fuse\n"));
}

}  // namespace sluice::cli
