// A leg through `run`, over arrays or endpoints.
#include <cstring>

#include "leg_run.hpp"

namespace soak {
namespace {

using feed = leg::feed;

/// A file, or a stream of unknown length whose reads end anywhere, even inside an item.
class byte_source final : public sluice::source {
 public:
  byte_source(const leg_run& run, std::span<const word> values)
      : bytes_(std::as_bytes(values)), is_file_(run.part.way == feed::file), pace_(run.plan, 0) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return is_file_ ? std::optional(bytes_.size()) : std::nullopt;
  }
  [[nodiscard]] bool random_access() const override { return is_file_; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::memcpy(into.data(), bytes_.data() + offset, into.size());
  }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    if (next_ == bytes_.size()) return std::nullopt;
    into = into.first(pace_.burst(std::min(into.size(), bytes_.size() - next_), bytes_.size()));
    read_at(std::exchange(next_, next_ + into.size()), into);
    return into.size();
  }

 private:
  std::span<const std::byte> bytes_;
  bool is_file_;
  pacer pace_;
  std::size_t next_ = 0;
};

class witnessed_sink final : public sluice::sink {
 public:
  explicit witnessed_sink(witness& by) : by_(by) {}
  void write(std::span<const std::byte> bytes, const std::stop_token&) override {
    by_.see(words_of({bytes.data(), bytes.size()}));
  }

 private:
  witness& by_;
};

class batch_leg {
 public:
  batch_leg(leg_run& run, witness& by) : run_(run), by_(by), how_(run.resuming(by)) {
    if (run.is_last()) return;
    how_.checkpoint_every = std::chrono::microseconds(run.plan.seed % 2 * 200);
    how_.on_checkpoint = [this](std::span<const std::byte> bytes) {
      // The run stops some chunks late, and the next leg may end before that.
      if (sluice::inspect_checkpoint(bytes).position <= run_.part.until) latest_.assign(bytes.begin(), bytes.end());
    };
  }

  void perform() {
    run_.part.way <= feed::device ? run_arrays() : run_endpoints();
    if (done_ == at_the_end) by_.see_summaries(summary_);
    if (!latest_.empty()) by_.keep(latest_);
    by_.require(done_);
  }

 private:
  void run(const sluice::any_input& from, const sluice::any_output& to) {
    std::vector outputs{to};
    if (run_.chosen.has_summary) outputs.emplace_back(summary_);
    done_ = run_.attempt([&] {
      run_.built.pipeline.run({&from, 1}, outputs, how_);
      return true;
    });
  }

  /// An array has all the results in their places, so also those of earlier legs, and after a stop anything at all.
  void check(std::span<const word> results) {
    const std::size_t saved = latest_.empty() ? 0 : sluice::inspect_checkpoint(latest_).outputs[0];
    const std::size_t promised = done_ == at_the_end ? results.size() : std::max(by_.results_of(done_), saved);
    results = results.first(std::min(promised, results.size()));
    by_.see(results.subspan(std::min(by_.seen(), results.size())));
  }

  void run_arrays() {
    if (run_.part.way == feed::pageable) {
      std::vector<word> to(by_.seen());
      run(by_.input(), to);
      check(to);
    } else if (run_.part.way == feed::pinned) {
      sluice::pinned_array<word> from(by_.input().size(), how_.device);
      sluice::pinned_array<word> to(by_.results_of(at_the_end), how_.device);
      std::ranges::copy(by_.input(), from.begin());
      run(from, to);
      check(to);
    } else {
      sluice::device_array<word> to(by_.results_of(at_the_end), how_.device);
      run(sluice::device_array<word>(by_.input(), how_.device), to);
      check(to.to_vector());
    }
  }

  void run_endpoints() {
    byte_source from(run_, by_.input());
    witnessed_sink to(by_);
    run(from, to);
  }

  leg_run& run_;
  witness& by_;
  sluice::schedule how_;
  std::vector<std::byte> latest_;
  std::vector<word> summary_;
  std::size_t done_ = 0;
};

}  // namespace

void run_batch(leg_run& run, witness& by) { batch_leg(run, by).perform(); }

}  // namespace soak
