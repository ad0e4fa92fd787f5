// Splitting a run between processes. A partial's bytes are the end of its range, each merging stage's state, and
// then, for each output of records, their length and their bytes.
#include "sluice/detail/ranges.hpp"

#include <fmt/core.h>

#include <numeric>

#include "runtime/batch/batch_run.hpp"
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

void add_new_lines(std::vector<std::string>& to, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::count(to, line) == 0) to.push_back(line);
  }
}

constexpr std::array times_of_part{&part::seconds, &part::busy_seconds, &part::device_seconds, &part::issue_seconds};

void add_parts(std::vector<part>& to, const std::vector<part>& more) {
  for (const part& each : more) {
    auto same =
        std::ranges::find_if(to, [&](const part& own) { return own.what == each.what && own.name == each.name; });
    if (same == to.end()) same = to.insert(same, {each.what, each.name});
    same->bytes += each.bytes;
    for (const auto time : times_of_part) (*same).*time += each.*time;
  }
}

/// Only the range that has the stream's end knows what was dropped there.
void add_range(report& to, const report& later) {
  for (const auto count :
       {&report::items, &report::input_bytes, &report::stored_bytes, &report::chunks, &report::dropped})
    to.*count += later.*count;
  std::ranges::transform(to.outputs, later.outputs, to.outputs.begin(), std::plus());
  to.seconds += later.seconds;
  to.gaps.insert(to.gaps.end(), later.gaps.begin(), later.gaps.end());
  add_new_lines(to.notices, later.notices);
  add_new_lines(to.warnings, later.warnings);
  add_parts(to.parts, later.parts);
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
  fields.put_number(range.end());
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

std::uint64_t detail::items_to_split(const any_pipeline& what, std::span<const any_input> inputs,
                                     std::span<const any_output> outputs) {
  const auto fitted = pipeline_state::between(definition_of(what), inputs, outputs);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const source* const from = inputs[index].endpoint;
    if (from == nullptr || (from->random_access() && from->size())) continue;
    throw usage_error(fmt::format("input '{}' can only be read in order, so several processes cannot share it",
                                  fitted->graph().input(index).name));
  }
  return *what.input_items(inputs);
}

// A range starts with its warm-up, and on several devices the first job of that brings one of its own.
std::uint64_t detail::items_before_range(const any_pipeline& what) { return 2 * definition_of(what)->graph().warm_up; }

int detail::gpu_of_place(int place) {
  const auto gpus = static_cast<int>(place == 0 ? 0 : list_gpus().gpus.size());
  return gpus == 0 ? 0 : place % gpus;
}

report detail::join_ranges(const any_pipeline& what, std::vector<partial> ranges, std::span<const any_output> outputs,
                           const schedule& how, double seconds) {
  report joined = ranges.at(0).report;
  std::vector<std::vector<std::byte>> partials;
  for (partial& each : ranges) {
    if (!partials.empty()) add_range(joined, each.report);
    partials.push_back(std::move(each.bytes));
  }
  for (part& each : joined.parts) {
    for (const auto time : times_of_part) each.*time *= joined.seconds > seconds ? seconds / joined.seconds : 1;
  }
  joined.seconds = seconds;
  const std::vector<port> ports = what.outputs();
  if (std::ranges::all_of(ports, [](const port& each) { return each.yield == yield::fixed; })) return joined;
  const report merged = what.merge(partials, outputs, how);
  for (std::size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].yield != yield::fixed) joined.outputs[index] = merged.outputs[index];
  }
  return joined;
}

}  // namespace sluice
