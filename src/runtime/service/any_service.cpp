#include "sluice/runtime/any_service.hpp"

#include "runtime/pipeline/arguments.hpp"
#include "runtime/service/producer_state.hpp"

namespace sluice {

using namespace detail;

namespace {

enum class sending : std::uint8_t { submit, call, finish };

std::shared_ptr<message> send(producer_state& sender, sending how, std::span<const any_input> inputs,
                              std::span<const any_output> outputs, std::optional<cuda_stream> stream = {}) {
  auto sent = std::make_shared<message>();
  sent->outputs = as_they_are_now(outputs);
  sent->stream = stream;
  sent->is_awaited = how != sending::submit;
  sent->ends_stream = how == sending::finish;
  sender.send(sent, inputs);
  if (sent->is_awaited) sender.wait_for(*sent);
  return sent;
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
  return std::move(send(state(), sending::call, inputs, outputs)->outcome);
}

receipt any_producer::call(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs) {
  return std::move(send(state(), sending::call, inputs, outputs, stream)->outcome);
}

future any_producer::submit(std::span<const any_input> inputs, std::span<const any_output> outputs) {
  return {state_, send(state(), sending::submit, inputs, outputs)};
}

future any_producer::submit(cuda_stream stream, std::span<const any_input> inputs,
                            std::span<const any_output> outputs) {
  return {state_, send(state(), sending::submit, inputs, outputs, stream)};
}

bool any_producer::submit(std::span<const any_input> inputs, result_callback on_result) {
  if (!on_result) throw usage_error("a message needs outputs or a callback");
  const auto sent = std::make_shared<message>();
  sent->on_result = std::move(on_result);
  sent->storage.resize(state().output_count());
  sent->outputs.assign(sent->storage.begin(), sent->storage.end());
  state().send(sent, inputs);
  return !sent->outcome.dropped;
}

void any_producer::wait() { state().wait_for_all(); }

std::vector<std::byte> any_producer::checkpoint() { return state().checkpoint(); }

receipt any_producer::finish(std::span<const any_output> outputs) {
  receipt last = std::move(send(state(), sending::finish, {}, outputs)->outcome);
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
