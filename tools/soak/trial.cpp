#include "trial.hpp"

#include <cstring>
#include <deque>
#include <future>

#include "witness.hpp"

namespace soak {
namespace {

using ending = trial::ending;
using feed = trial::feed;

struct planned_failure : std::exception {};

/// A file, or a stream of unknown length whose reads end anywhere, even inside an item.
class byte_source final : public sluice::source {
 public:
  byte_source(const trial& plan, std::span<const word> values)
      : bytes_(std::as_bytes(values)), is_file_(plan.way == feed::file), pace_(plan, 0) {}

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
    by_.see({reinterpret_cast<const word*>(bytes.data()), bytes.size() / sizeof(word)});
  }

 private:
  witness& by_;
};

class performance {
 public:
  performance(const trial& plan, const recipe& steps, const word_pipeline& pipeline, ledger& book, post& mine)
      : plan_(plan), pipeline_(pipeline), book_(book), post_(mine), how_(plan.how) {
    while (witnesses_.size() < plan.producers) witnesses_.emplace_back(plan, steps, witnesses_.size(), book, mine);
    how_.stop = stop_.get_token();
    how_.progress = [this](std::uint64_t items) { on_progress(items); };
  }

  void perform() {
    witness& only = witnesses_.front();
    if (plan_.way == feed::messages) return send_messages();
    if (plan_.way <= feed::device) return run_arrays(only);
    only.require(attempt([&] { plan_.way <= feed::file ? run_endpoints(only) : run_live(only); }));
  }

 private:
  void on_progress(std::uint64_t items) {
    ++post_.beats;
    progress_ = items;
    if (items < plan_.cut_at) return;
    if (plan_.end == ending::exception) throw planned_failure();
    if (plan_.end == ending::cancel) stop_.request_stop();
  }

  /// Returns how many input items must have their results, however the run ended.
  template <class Body>
  std::size_t attempt(Body body) {
    std::optional<std::uint64_t> promised;
    try {
      body();
      if (!destroyed_) return plan_.items;
    } catch (const sluice::cancelled&) {
      if (plan_.end != ending::cancel && !destroyed_) throw;
    } catch (const sluice::run_error& failed) {
      try {
        std::rethrow_exception(failed.cause());
      } catch (const planned_failure&) {
        promised = failed.delivered();
      } catch (...) {
        throw failed;
      }
    }
    if (!cut_short_.exchange(true)) ++book_.runs_cut_short;
    return promised.value_or(progress_);
  }

  void run_arrays(witness& by) {
    std::size_t items = 0;
    const auto run = [&](const auto& from, auto& to) { items = attempt([&] { pipeline_.run({from}, {to}, how_); }); };
    const auto check = [&](std::span<const word> results) {
      by.see(items == plan_.items ? results : results.first(std::min(by.results_of(items), results.size())));
      by.require(items);
    };
    if (plan_.way == feed::pageable) {
      std::vector<word> to;
      run(by.input(), to);
      check(to);
    } else if (plan_.way == feed::pinned) {
      sluice::pinned_array<word> from(plan_.items, how_.device);
      sluice::pinned_array<word> to(by.expected_items(), how_.device);
      std::ranges::copy(by.input(), from.begin());
      run(from, to);
      check(to);
    } else {
      sluice::device_array<word> to(by.expected_items(), how_.device);
      run(sluice::device_array<word>(by.input(), how_.device), to);
      check(to.to_vector());
    }
  }

  void run_endpoints(witness& by) {
    byte_source from(plan_, by.input());
    witnessed_sink to(by);
    pipeline_.run({from}, {to}, how_);
  }

  void run_live(witness& by) {
    const auto see = [&](sluice::chunk<word> results) { by.see(results, results.position); };
    auto live = plan_.way == feed::callback ? pipeline_.start(see, how_) : pipeline_.start(how_);
    const post::detail slots(post_, [&] { return live.status(); });
    std::future<void> puller;
    if (plan_.way == feed::pull) {
      puller = std::async(std::launch::async, [&] {
        while (const auto results = live.next()) see(*results);
      });
    }
    try {
      produce(live, by.input());
    } catch (...) {
      live.cancel();  // Or the puller might wait for ever.
      throw;
    }
    if (puller.valid()) puller.get();
  }

  void produce(sluice::live<sluice::in<word>, sluice::out<word>>& live, std::span<const word> left) {
    pacer pace(plan_, 0);
    const bool cuts_itself = plan_.end == ending::destroy || (plan_.end == ending::cancel && pace.one_in(2));
    std::vector<word> piece;
    while (!left.empty()) {
      if (cuts_itself && plan_.items - left.size() >= plan_.cut_at) {
        destroyed_ = plan_.end == ending::destroy;
        if (destroyed_) return;
        live.cancel();
      }
      std::size_t count = pace.burst(left.size(), plan_.items);
      if (pace.one_in(3)) {
        const auto [room] = live.acquire();
        count = std::min(count, room.size());
        pace.pause();
        std::ranges::copy(left.first(count), room.begin());
        live.commit(count);
      } else {
        piece.assign(left.begin(), left.begin() + count);
        live.push(piece);
        std::ranges::fill(piece, 0);  // It must have been copied by now.
      }
      left = left.subspan(count);
      if (pace.one_in(8)) live.flush();
    }
    live.finish();
  }

  void send_messages() {
    how_.progress = nullptr;
    const auto service = pipeline_.serve(how_);
    std::vector<std::future<void>> producers;
    producers.reserve(witnesses_.size());
    for (unsigned index = 0; index < witnesses_.size(); ++index) {
      producers.push_back(std::async(std::launch::async, [&, index] {
        witness& by = witnesses_[index];
        by.require(attempt([&] { converse(service.connect(), by, pacer(plan_, index)); }));
      }));
    }
    for (std::future<void>& each : producers) each.get();
  }

  void converse(sluice::producer<sluice::in<word>, sluice::out<word>> sender, witness& by, pacer pace) {
    std::vector<word> reply;
    for (std::span<const word> left = by.input(); !left.empty();) {
      if (plan_.end == ending::cancel && plan_.items - left.size() >= plan_.cut_at) stop_.request_stop();
      const std::span<const word> message = left.first(pace.burst(left.size(), plan_.items));
      left = left.subspan(message.size());
      if (!pace.one_in(3)) {
        sender.submit({message}, [&](sluice::chunk<word> results) { by.see(results, results.position); });
        continue;
      }
      sender.wait();  // The witness must not hear from the callback's thread and from this one at once.
      reply.clear();
      pace.one_in(2) ? sender.call({message}, {reply}) : sender.submit({message}, {reply}).get();
      by.see(reply);
    }
    sender.wait();
    reply.clear();
    sender.finish({reply});
    by.see(reply);
  }

  const trial& plan_;
  const word_pipeline& pipeline_;
  ledger& book_;
  post& post_;
  sluice::schedule how_;
  std::deque<witness> witnesses_;
  std::stop_source stop_;
  std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<bool> cut_short_ = false;
  bool destroyed_ = false;
};

}  // namespace

void perform(const trial& plan, const recipe& steps, const word_pipeline& pipeline, ledger& book, post& mine) {
  performance(plan, steps, pipeline, book, mine).perform();
  ++book.runs;
}

}  // namespace soak
