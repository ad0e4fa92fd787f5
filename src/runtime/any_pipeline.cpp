#include "sluice/runtime/any_pipeline.hpp"

#include <algorithm>

#include "runtime/batch.hpp"

namespace sluice {
namespace detail {

std::vector<wire> instantiate(const definition& body, const std::vector<wire>& inputs) {
  return instantiate(body.graph(), inputs);
}

void set_parameter(definition& of, const constant& which, std::span<const std::byte> value) {
  of.set_parameter(which, value);
}

}  // namespace detail

using namespace detail;

namespace {

std::vector<port> ports_of(const graph& source, const std::vector<int>& edges) {
  std::vector<port> ports;
  ports.reserve(edges.size());
  for (const int edge : edges) ports.push_back(source.edges[edge].description);
  return ports;
}

explanation explain_request(const definition& of, const site& where, const request& asked) {
  return describe(of.plan_for(where, asked), where.name, static_cast<unsigned>(where.backends.size()));
}

void require_enqueueable(const graph& source, const batch_setup& setup, cuda_stream stream) {
  const auto refuse = [](const std::string& why) {
    return usage_error("enqueue never waits, so " + why + "; use run");
  };
  if (setup.where->kind() == device_kind::cpu || setup.where->backends.size() > 1 ||
      (setup.where->kind() == device_kind::simulated && stream == nullptr)) {
    throw refuse("it needs one GPU and a stream of it, not " + setup.where->name);
  }
  for (const vertex& at : source.vertices) {
    if (at.what->runs_on != processor::device) throw refuse("it cannot run the host stage '" + at.what->name + "'");
  }
  const auto require_direct = [&](const std::vector<memory>& routes, const std::vector<int>& edges) {
    const auto staged = std::ranges::find(routes, memory::pageable);
    if (staged == routes.end()) return;
    throw refuse("'" + source.edges[edges[staged - routes.begin()]].description.name +
                 "' must be a pinned or device array of known length");
  };
  require_direct(setup.asked.inputs, source.inputs);
  require_direct(setup.asked.outputs, source.outputs);
}

}  // namespace

any_pipeline::any_pipeline(const std::vector<wire>& inputs, const std::vector<wire>& outputs)
    : definition_(std::make_shared<definition>(flatten(inputs, outputs))) {}

std::vector<port> any_pipeline::inputs() const { return ports_of(definition_->graph(), definition_->graph().inputs); }

std::vector<port> any_pipeline::outputs() const { return definition_->graph().output_ports; }

std::uint64_t any_pipeline::output_items(std::size_t output, std::uint64_t input_items) const {
  const graph& source = definition_->graph();
  if (output >= source.outputs.size()) throw usage_error("the pipeline has no output " + std::to_string(output));
  const edge& signal = source.edges[source.outputs[output]];
  if (signal.description.yield == yield::records) {
    throw usage_error("the length of output '" + signal.description.name + "' depends on the data");
  }
  return signal.description.yield == yield::summary ? 1 : source.clocks.count(signal.clock, input_items, true);
}

report any_pipeline::run(std::span<const any_input> inputs, std::span<const any_output> outputs,
                         const schedule& how) const {
  return std::make_shared<batch_run>(definition_, batch_setup(*definition_, inputs, outputs, how, usage::batch), how)
      ->run();
}

void any_pipeline::enqueue(cuda_stream stream, std::span<const any_input> inputs, std::span<const any_output> outputs,
                           const schedule& how) const {
  // A graph's positions are written by the host for each chunk, and times are read by it, so both would wait.
  schedule unwatched = how;
  if (how.mode == mode::graph) unwatched.mode = mode::streams;
  unwatched.observe = observe::counters;
  unwatched.timeout = {};
  batch_setup setup(*definition_, inputs, outputs, unwatched, usage::enqueue);
  require_enqueueable(definition_->graph(), setup, stream);
  batch_run(definition_, std::move(setup), unwatched).enqueue(reinterpret_cast<stream_id>(stream));
}

explanation any_pipeline::explain(std::span<const any_input> inputs, std::span<const any_output> outputs,
                                  const schedule& how) const {
  const batch_setup setup(*definition_, inputs, outputs, how, usage::batch);
  return explain_request(*definition_, *setup.where, setup.asked);
}

explanation any_pipeline::explain_start(const schedule& how) const {
  return explain_request(*definition_, *definition_->site_for(how.device),
                         request_for(usage::live, definition_->graph(), how));
}

explanation any_pipeline::explain_serve(const schedule& how) const { return explain_service(*definition_, how); }

void any_pipeline::release() const { definition_->release(); }

}  // namespace sluice
