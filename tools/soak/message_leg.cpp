// A leg through `serve`, with a thread for each producer.
#include <future>

#include "leg_run.hpp"

namespace soak {
namespace {

using device_input = std::optional<sluice::device_array<word>>;

class conversation {
 public:
  conversation(leg_run& run, const sluice::any_service& service, witness& by, unsigned number, device_input& on_device)
      : run_(run), service_(service), by_(by), pace_(run.plan, number), on_device_(on_device) {
    outputs_.emplace_back(reply_);
    if (run.chosen.has_summary) outputs_.emplace_back(summary_);
    const bool takes_device_arrays = run.how.mode != sluice::mode::resident &&
                                     !run.chosen.has(step::kind::serial_host) &&
                                     !run.chosen.has(step::kind::parallel_host);
    if (takes_device_arrays && pace_.one_in(3)) on_device_.emplace(by.input(), run.how.device);
  }

  void perform() {
    by_.require(run_.attempt([this] { return converse(); }));
  }

 private:
  bool converse() {
    sluice::any_producer sender = by_.checkpoint().empty() ? service_.connect() : service_.connect(by_.checkpoint());
    for (std::size_t position = by_.position(), count = 0; position < run_.part.until; position += count) {
      if (run_.ends_by(trial::ending::cancel, position)) {
        pace_.one_in(2) ? service_.cancel() : void(run_.stop.request_stop());
      }
      count = pace_.burst(run_.part.until - position, run_.plan.items);
      send(sender, position, count);
    }
    if (!run_.is_last()) {
      by_.keep(sender.checkpoint());
      return false;
    }
    take_reply(sender, [&] { sender.finish(outputs_); });
    return true;
  }

  void send(sluice::any_producer& sender, std::size_t position, std::size_t count) {
    const auto message = one(std::span(by_.input()).subspan(position, count));
    if (!pace_.one_in(3)) {
      sender.submit(message, [this](std::span<const sluice::any_chunk> results) { by_.see_all(results); });
    } else if (on_device_) {
      take_reply(sender, [&] { sender.call(nullptr, one(on_device_->span().subspan(position, count)), outputs_); });
    } else {
      take_reply(sender,
                 [&] { pace_.one_in(2) ? sender.call(message, outputs_) : sender.submit(message, outputs_).get(); });
    }
  }

  void take_reply(sluice::any_producer& sender, const std::function<void()>& ask) {
    sender.wait();  // The witness must not hear from the callback's thread and from this one at once.
    reply_.clear();
    summary_.clear();
    ask();
    by_.see(reply_);
    by_.see_summaries(summary_);
  }

  leg_run& run_;
  const sluice::any_service& service_;
  witness& by_;
  pacer pace_;
  device_input& on_device_;
  std::vector<word> reply_;
  std::vector<word> summary_;
  std::vector<sluice::any_output> outputs_;
};

}  // namespace

void run_messages(leg_run& run, std::deque<witness>& witnesses) {
  // They outlive the service, since a cancelled call leaves its kernels queued on the caller's stream.
  std::vector<device_input> on_device(witnesses.size());
  const sluice::any_service service = run.built.pipeline.serve(run.how);
  std::vector<std::future<void>> producers;
  producers.reserve(witnesses.size());
  for (unsigned index = 0; index < witnesses.size(); ++index) {
    producers.push_back(std::async(std::launch::async, [&, index] {
      conversation(run, service, witnesses[index], index, on_device[index]).perform();
    }));
  }
  for (std::future<void>& each : producers) each.get();
}

}  // namespace soak
