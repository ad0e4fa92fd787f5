#include "sluice/runtime/any_pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/batch/batch_run.hpp"
#include "runtime/live/live_run.hpp"
#include "runtime/service/service_run.hpp"

namespace sluice {
namespace detail {

std::vector<wire> instantiate(const pipeline_state& body, const std::vector<wire>& inputs) {
  return instantiate(body.graph(), inputs);
}

void set_parameter(pipeline_state& of, const constant& which, std::span<const std::byte> value) {
  of.set_parameter(which, value);
}

std::uint64_t fingerprint_of(pipeline_state& of) { return of.fingerprint(); }

void replace_fingerprint(pipeline_state& of, std::uint64_t fingerprint) { of.replace_fingerprint(fingerprint); }

void set_lowering(pipeline_state& of, lowering how) { of.lowering = how; }

}  // namespace detail

using namespace detail;

namespace {

void require_enqueueable(const graph& source, const batch_setup& setup, cuda_stream stream) {
  const auto refuse = [](const std::string& why) {
    return usage_error("enqueue never waits, so " + why + "; use run");
  };
  const capabilities& device = setup.devices->about();
  if (device.is_host() || setup.devices->members.size() > 1 || (!device.runs_cuda() && stream == nullptr)) {
    throw refuse("it needs one GPU and a stream of it, not " + setup.devices->name);
  }
  if (const vertex* const on_host = source.find_host_stage())
    throw refuse("it cannot run the host " + on_host->title());
  const auto require_direct = [&](location at, const port& end) {
    if ((at == location::pinned || at == location::device) && end.yield != yield::records) return;
    throw refuse(fmt::format("'{}' must be a pinned or device array of known length", end.name));
  };
  for (std::size_t index = 0; index < source.inputs.size(); ++index)
    require_direct(setup.asked.inputs[index], source.input(index));
  for (std::size_t index = 0; index < source.outputs.size(); ++index)
    require_direct(setup.asked.outputs[index], source.output(index));
}

}  // namespace

any_pipeline::any_pipeline(const std::vector<wire>& inputs, const std::vector<wire>& outputs)
    : state_(std::make_shared<pipeline_state>(flatten(inputs, outputs))) {}

std::vector<port> any_pipeline::inputs() const {
  std::vector<port> ports;
  while (ports.size() < state_->graph().inputs.size()) ports.push_back(state_->graph().input(ports.size()));
  return ports;
}

std::vector<port> any_pipeline::outputs() const { return state_->graph().output_ports; }

std::uint64_t any_pipeline::output_items(std::size_t output, std::uint64_t input_items) const {
  const graph& source = state_->graph();
  if (output >= source.outputs.size()) throw usage_error(fmt::format("the pipeline has no output {}", output));
  const port& described = source.output(output);
  if (described.yield == yield::records) {
    throw usage_error(fmt::format("the length of output '{}' depends on the data", described.name));
  }
  return source.output_items(output, input_items, true);
}

std::optional<std::uint64_t> any_pipeline::input_items(std::span<const any_input> inputs) const {
  return common_items(pipeline_state::between(state_, inputs, {})->graph(), inputs);
}

std::vector<std::byte> any_pipeline::accept_changes(std::span<const std::byte> checkpoint) const {
  return encode(accepted_by(*state_, decode(checkpoint)));
}

report any_pipeline::run(std::span<const any_input> inputs, std::span<const any_output> outputs,
                         const schedule& how) const {
  const auto fitted = pipeline_state::between(state_, inputs, outputs);
  batch_setup setup(*fitted, inputs, outputs, how, front_end::run);
  const auto running = make_run<batch_run>(fitted, std::move(setup), how);
  running->open();
  return running->run();
}

void any_pipeline::enqueue(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs,
                           const schedule& how) const {
  // A graph's positions are written by the host for each chunk, and times are read by it, so both would wait.
  schedule unwatched = how;
  if (how.mode == mode::graph) unwatched.mode = mode::streams;
  unwatched.observe = observe::counters;
  unwatched.timeout = {};
  batch_setup setup(*state_, inputs, outputs, unwatched, front_end::enqueue);
  require_enqueueable(state_->graph(), setup, stream);
  stream_id callers = setup.devices->first().borrow_stream(stream);
  const auto running = make_run<batch_run>(state_, std::move(setup), unwatched);
  running->open();
  running->enqueue(callers);
}

any_live any_pipeline::start(result_callback on_result, const schedule& how) const {
  return any_live(live_run::start(state_, std::move(on_result), std::nullopt, how));
}

any_live any_pipeline::start(const schedule& how) const { return start(nullptr, how); }

any_live any_pipeline::start_on_device(cuda_stream stream, result_callback on_result, const schedule& how) const {
  if (!on_result) throw usage_error("results that stay on the device need a callback");
  return any_live(live_run::start(state_, std::move(on_result), stream, how));
}

any_service any_pipeline::serve(const schedule& how) const { return any_service(make_run<service_run>(state_, how)); }

explanation any_pipeline::explain(std::span<const any_input> inputs, std::span<const any_output> outputs,
                                  const schedule& how) const {
  const auto fitted = pipeline_state::between(state_, inputs, outputs);
  const batch_setup setup(*fitted, inputs, outputs, how, front_end::run);
  return fitted->explain(*setup.devices, setup.asked);
}

explanation any_pipeline::explain_start(const schedule& how) const {
  return state_->explain(*state_->open_devices(how.device), request_for(front_end::start, state_->graph(), how));
}

explanation any_pipeline::explain_serve(const schedule& how) const {
  return state_->explain(*service_run::open_device(*state_, how), request_for(front_end::serve, state_->graph(), how));
}

std::vector<report> any_pipeline::reports() const { return state_->reports(); }

void any_pipeline::release() const { state_->release(); }

}  // namespace sluice
