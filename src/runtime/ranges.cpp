// Splitting a run between processes. A partial's bytes are the end of its range, each merging stage's state, and
// then, for each output of records, their length and their bytes.
#include <cstring>
#include <numeric>

#include "runtime/batch.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace sluice {

using namespace detail;

namespace {

void put(std::vector<std::byte>& to, std::span<const std::byte> bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

void put_number(std::vector<std::byte>& to, std::uint64_t number) { put(to, std::as_bytes(std::span(&number, 1))); }

class partial_reader {
 public:
  explicit partial_reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  /// A copy, so that it is aligned for any stage.
  std::vector<std::byte> take(std::uint64_t bytes) {
    require(bytes <= rest_.size());
    const auto taken = std::exchange(rest_, rest_.subspan(bytes)).first(bytes);
    return {taken.begin(), taken.end()};
  }
  std::uint64_t take_number() {
    std::uint64_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }
  void require_end() const { require(rest_.empty()); }

  static void require(bool holds) {
    if (!holds) throw usage_error("a partial result does not come from this pipeline, or is cut off");
  }

 private:
  std::span<const std::byte> rest_;
};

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
  require_splittable(definition_->graph());
  const std::uint64_t period = frame_period(definition_->graph());
  const std::uint64_t frames = input_items / period;
  std::vector<extent> made;
  for (std::uint64_t position = 0; made.size() < ranges; position += made.back().count) {
    const std::uint64_t share = frames / ranges + (made.size() < frames % ranges ? 1 : 0);
    made.push_back({position, made.size() + 1 == ranges ? input_items - position : share * period});
  }
  return made;
}

partial any_pipeline::run_range(extent range, std::span<const any_input> inputs, std::span<const any_output> outputs,
                                const schedule& how) const {
  const graph& source = definition_->graph();
  require_splittable(source);
  const auto running = std::make_shared<batch_run>(
      definition_, batch_setup(*definition_, inputs, outputs, how, usage::batch, range, outlet::scope::fixed_rate),
      how);
  partial made{running->run()};
  put_number(made.bytes, range.position + range.count);
  for (const std::vector<std::byte>& state : running->belt().combiner().states()) put(made.bytes, state);
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (source.output(output).yield != yield::records) continue;
    put_number(made.bytes, running->out().kept(output).size());
    put(made.bytes, running->out().kept(output));
  }
  return made;
}

report any_pipeline::merge(std::span<const std::vector<std::byte>> partials, std::span<const any_output> outputs,
                           const schedule& how) const {
  const graph& source = definition_->graph();
  require_splittable(source);
  // The ranges go into the combiner of a run over nothing, which then ends as a run on several devices does.
  const std::vector<any_input> nothing(source.inputs.size(), std::span<const std::byte>());
  const auto running = std::make_shared<batch_run>(
      definition_, batch_setup(*definition_, nothing, outputs, how, usage::batch, extent{}, outlet::scope::the_others),
      how);
  combiner& joined = running->belt().combiner();
  std::vector<std::uint64_t> records(outputs.size());
  std::uint64_t end = 0;
  for (const std::vector<std::byte>& bytes : partials) {
    partial_reader reader(bytes);
    const std::uint64_t previous_end = std::exchange(end, reader.take_number());
    if (end < previous_end) throw usage_error("the partial results are not in the order of their ranges");
    std::vector<std::vector<std::byte>> states;
    for (const std::vector<std::byte>& state : joined.states()) states.push_back(reader.take(state.size()));
    joined.merge({states.begin(), states.end()});
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      if (source.output(output).yield != yield::records) continue;
      const std::size_t item_bytes = source.output(output).item_bytes();
      const std::vector<std::byte> own = reader.take(reader.take_number());
      partial_reader::require(own.size() % item_bytes == 0);
      std::vector<std::byte> storage;
      const any_chunk ready = joined.continue_records(output, {own.data(), own.size()}, false, storage);
      if (ready.bytes != 0) running->out().append(output, ready, how.stop);
      records[output] += ready.bytes / item_bytes;
    }
    reader.require_end();
  }
  report made = running->run();
  for (std::size_t output = 0; output < outputs.size(); ++output) made.outputs[output] += records[output];
  return made;
}

}  // namespace sluice
