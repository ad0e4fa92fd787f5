// Splitting a run between processes. A partial's bytes are the end of its range, each merging stage's state, and
// then, for each output of records, their length and their bytes.
#include <numeric>

#include "runtime/batch/batch_run.hpp"
#include "sluice/runtime/any_pipeline.hpp"
#include "support/byte_fields.hpp"

namespace sluice {

using namespace detail;

namespace {

/// The input items after which every signal of fixed rate is at the start of an item, or 1 if that is very many.
std::uint64_t frame_period(const graph& source) {
  constexpr std::uint64_t longest = std::uint64_t{1} << 31U;
  std::vector<std::uint64_t> periods(source.clocks.size(), 1);
  std::uint64_t common = 1;
  for (std::size_t index = 1; index < periods.size(); ++index) {
    periods[index] = periods[source.clocks[index].parent] * source.clocks[index].rate.in;
    if (periods[index] > longest) return common;
    common = std::lcm(common, periods[index]);
    if (common > longest) return 1;
  }
  return common;
}

}  // namespace

std::vector<extent> any_pipeline::split(std::uint64_t input_items, unsigned ranges) const {
  if (ranges == 0) throw usage_error("an input cannot be split into 0 ranges");
  require_splittable(state_->graph());
  const std::uint64_t period = frame_period(state_->graph());
  const std::uint64_t frames = input_items / period;
  std::vector<extent> parts;
  for (std::uint64_t position = 0; parts.size() < ranges; position += parts.back().count) {
    const std::uint64_t share = frames / ranges + (parts.size() < frames % ranges ? 1 : 0);
    parts.push_back({position, parts.size() + 1 == ranges ? input_items - position : share * period});
  }
  return parts;
}

partial any_pipeline::run_range(extent range, std::span<const any_input> inputs, std::span<const any_output> outputs,
                                const schedule& how) const {
  const auto fitted = pipeline_state::between(state_, inputs, outputs);
  const graph& source = fitted->graph();
  require_splittable(source);
  const auto running = make_run<batch_run>(
      fitted, batch_setup(*fitted, inputs, outputs, how, front_end::run, range, output_binding::scope::fixed_rate),
      how);
  running->open();
  report done = running->run();
  field_writer fields;
  fields.put_number(range.position + range.count);
  for (const std::vector<std::byte>& state : running->merger().states()) fields.put(state);
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (source.output(output).yield == yield::records) fields.put_counted(running->outputs().kept(output));
  }
  return {std::move(done), std::move(fields.bytes)};
}

report any_pipeline::merge(std::span<const std::vector<std::byte>> partials, std::span<const any_output> outputs,
                           const schedule& how) const {
  // The ranges go into the merger of a run over nothing, which then ends as a run on several devices does.
  const std::vector<any_input> nothing(state_->graph().inputs.size(), std::span<const std::byte>());
  const auto fitted = pipeline_state::between(state_, nothing, outputs);
  const graph& source = fitted->graph();
  require_splittable(source);
  const auto running = make_run<batch_run>(
      fitted, batch_setup(*fitted, nothing, outputs, how, front_end::run, extent{}, output_binding::scope::the_others),
      how);
  running->open();
  range_merger& joined = running->merger();
  std::vector<std::uint64_t> records(outputs.size());
  std::uint64_t end = 0;
  for (const std::vector<std::byte>& bytes : partials) {
    field_reader fields(bytes, "a partial result does not come from this pipeline, or is cut off");
    const std::uint64_t previous_end = std::exchange(end, fields.take_number());
    if (end < previous_end) throw usage_error("the partial results are not in the order of their ranges");
    std::vector<std::vector<std::byte>> states;
    for (const std::vector<std::byte>& state : joined.states()) states.push_back(fields.take(state.size()));
    if (!running->context().stop().guard([&] { joined.merge(states, previous_end); })) break;  // `run` says why.
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      if (source.output(output).yield != yield::records) continue;
      const std::size_t item_bytes = source.output(output).item_bytes();
      const std::vector<std::byte> own = fields.take_counted();
      fields.require(own.size() % item_bytes == 0);
      std::vector<std::byte> storage;
      const any_chunk ready = joined.continue_records(output, {own.data(), own.size()}, false, storage);
      if (ready.bytes != 0) running->outputs().append(output, ready, how.stop);
      records[output] += ready.bytes / item_bytes;
    }
    fields.require(fields.is_at_end());
  }
  report done = running->run();
  for (std::size_t output = 0; output < outputs.size(); ++output) done.outputs[output] += records[output];
  return done;
}

}  // namespace sluice
