#include "sluice/runtime/any_service.hpp"

#include "runtime/pipeline/arguments.hpp"
#include "runtime/service/producer_state.hpp"

namespace sluice {

using namespace detail;

namespace {

std::shared_ptr<message> message_into(std::span<const any_output> outputs, std::optional<cuda_stream> stream) {
  auto fresh = std::make_shared<message>();
  fresh->outputs = as_they_are_now(outputs);
  fresh->stream = stream;
  return fresh;
}

receipt send_and_wait(producer_state& sender, const std::shared_ptr<message>& sent, std::span<const any_input> inputs) {
  sent->is_awaited = true;
  sender.send(sent, inputs);
  sender.wait_for(*sent);
  return std::move(sent->outcome);
}

}  // namespace

any_service::any_service(std::shared_ptr<service_run> run) : run_(std::move(run)) { run_->transport().start(); }

any_producer any_service::connect() const { return any_producer(producer_state::connect(run_)); }

any_producer any_service::connect(std::span<const std::byte> checkpoint) const {
  any_producer resumed = connect();
  resumed.state().resume(checkpoint);
  return resumed;
}

void any_service::cancel() const noexcept { run_->context().stop().cancel(); }

report any_service::report() const { return run_->read_report(); }

any_producer::~any_producer() {
  if (state_) state_->close();
}

producer_state& any_producer::state() const {
  if (!state_) throw usage_error("this producer has been moved from");
  return *state_;
}

receipt any_producer::call(std::span<const any_input> inputs, std::span<const any_output> outputs) {
  return send_and_wait(state(), message_into(outputs, std::nullopt), inputs);
}

receipt any_producer::call(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs) {
  return send_and_wait(state(), message_into(outputs, stream), inputs);
}

future any_producer::submit(std::span<const any_input> inputs, std::span<const any_output> outputs) {
  auto sent = message_into(outputs, std::nullopt);
  state().send(sent, inputs);
  return {state_, std::move(sent)};
}

future any_producer::submit(cuda_stream stream, std::span<const any_input> inputs,
                            std::span<const any_output> outputs) {
  auto sent = message_into(outputs, stream);
  state().send(sent, inputs);
  return {state_, std::move(sent)};
}

bool any_producer::submit(std::span<const any_input> inputs, result_callback on_result) {
  if (!on_result) throw usage_error("a message needs outputs or a callback");
  const auto sent = std::make_shared<message>();
  sent->on_result = std::move(on_result);
  sent->storage.resize(state().output_count());
  sent->positions.resize(sent->storage.size());
  sent->outputs.assign(sent->storage.begin(), sent->storage.end());
  state().send(sent, inputs);
  return !sent->outcome.dropped;
}

void any_producer::wait() { state().wait_for_all(); }

std::vector<std::byte> any_producer::checkpoint() { return state().checkpoint(); }

receipt any_producer::finish(std::span<const any_output> outputs) {
  const auto sent = message_into(outputs, std::nullopt);
  sent->ends_stream = true;
  receipt last = send_and_wait(state(), sent, {});
  wait();
  return last;
}

future::~future() {
  if (sent_) sender_->settle(*sent_);
}

message& future::sent() const {
  if (!sent_) throw usage_error("this future has been moved from");
  return *sent_;
}

bool future::ready() {
  message& own = sent();
  return sender_->poll(own);
}

const receipt& future::get() {
  message& own = sent();
  sender_->wait_for(own);
  return own.outcome;
}

}  // namespace sluice
