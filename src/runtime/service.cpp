// A service's shared state, and the handles that users hold.
#include <algorithm>

#include "runtime/client.hpp"
#include "runtime/intake.hpp"

namespace sluice {
namespace detail {
namespace {

std::shared_ptr<const site> site_for_service(definition& of, const schedule& how) {
  auto where = of.site_for(how.device);
  if (where->backends.size() > 1) throw usage_error("a service runs on one device; start one for each");
  return where;
}

/// The CPU answers on the caller's own thread, which no resident kernel beats. It still refuses what a GPU would.
bool uses_resident_kernel(const graph& source, const site& where, const schedule& how) {
  if (how.mode != mode::resident) return false;
  explain_resident(source, where, how);
  return where.kind() != device_kind::cpu;
}

std::shared_ptr<message> message_into(std::span<const any_output> outputs) {
  auto made = std::make_shared<message>();
  made->outputs.assign(outputs.begin(), outputs.end());
  return made;
}

}  // namespace

explanation explain_service(definition& of, const schedule& how) {
  const auto where = site_for_service(of, how);
  if (uses_resident_kernel(of.graph(), *where, how)) return explain_resident(of.graph(), *where, how);
  return describe(of.plan_for(*where, request_for(usage::service, of.graph(), how)), where->name, 1);
}

void client_totals::add(const client_totals& other) {
  items += other.items;
  messages += other.messages;
  dropped += other.dropped;
  outputs.resize(std::max(outputs.size(), other.outputs.size()));
  for (std::size_t output = 0; output < other.outputs.size(); ++output) outputs[output] += other.outputs[output];
  latencies.add(other.latencies);
}

service_run::service_run(std::shared_ptr<definition> of, const schedule& how)
    : defined_by(std::move(of)), control(how), policy(how.overload), start_(host_seconds()) {
  const graph& source = defined_by->graph();
  const auto where = site_for_service(*defined_by, how);
  transport = uses_resident_kernel(source, *where, how) ? resident_carrier(source, *where, how, control)
                                                        : launching_carrier(defined_by, where, how, control);
  heading = transport->describe();
  needs_whole_messages =
      std::ranges::any_of(source.vertices, [](const vertex& at) { return at.what->reads == reading::whole_message; });
  departed_.outputs.resize(source.outputs.size());
}

void service_run::enrol(client& added) {
  const std::lock_guard lock(mutex_);
  added.home = 4 * enrolled_++;
  clients_.push_back(&added);
}

void service_run::dismiss(client& gone) {
  const std::lock_guard lock(mutex_);
  departed_.add(gone.totals());
  std::erase(clients_, &gone);
}

void service_run::sweep() {
  const std::lock_guard lock(mutex_);
  for (client* each : clients_) each->collect_arrivals();
}

report service_run::read_report() {
  const std::lock_guard lock(mutex_);
  client_totals all = departed_;
  for (client* each : clients_) all.add(each->totals());
  report made = transport->describe();
  made.items = all.items;
  made.chunks = all.messages;
  made.dropped = all.dropped;
  made.outputs = all.outputs;
  made.latency = all.latencies.summary();
  made.seconds = host_seconds() - start_;
  const graph& source = defined_by->graph();
  for (std::size_t input = 0; input < source.inputs.size(); ++input)
    made.input_bytes += all.items * source.input(input).item_bytes();
  return made;
}

service_handle::service_handle(const any_pipeline& of, const schedule& how)
    : run_(std::make_shared<service_run>(definition_of(of), how)) {}

producer_handle service_handle::connect() const { return producer_handle(std::make_shared<client>(run_)); }

void service_handle::cancel() const noexcept { run_->control.halt.cancel(); }

report service_handle::report() const { return run_->read_report(); }

producer_handle::~producer_handle() {
  if (client_) client_->close();
}

receipt producer_handle::call(std::span<const any_input> inputs, std::span<const any_output> outputs) {
  const auto sent = message_into(outputs);
  client_->send(sent, inputs);
  client_->wait_for(*sent);
  return std::move(sent->outcome);
}

future producer_handle::submit(std::span<const any_input> inputs, std::span<const any_output> outputs) {
  auto sent = message_into(outputs);
  client_->send(sent, inputs);
  return {client_, std::move(sent)};
}

bool producer_handle::submit(std::span<const any_input> inputs, chunk_callback on_result) {
  const auto sent = std::make_shared<message>();
  sent->on_result = std::move(on_result);
  sent->storage.resize(client_->output_count());
  sent->positions.resize(sent->storage.size());
  sent->outputs.assign(sent->storage.begin(), sent->storage.end());
  client_->send(sent, inputs);
  return !sent->outcome.dropped;
}

void producer_handle::wait() { client_->wait_for_all(); }

receipt producer_handle::finish(std::span<const any_output> outputs) {
  receipt last = call({}, outputs);
  wait();
  return last;
}

}  // namespace detail

future::~future() {
  if (sent_) sender_->settle(*sent_);
}

bool future::ready() { return sender_->poll(*sent_); }

const receipt& future::get() {
  sender_->wait_for(*sent_);
  return sent_->outcome;
}

}  // namespace sluice
