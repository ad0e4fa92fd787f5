#include "runtime/service/message.hpp"

#include <fmt/core.h>

#include "runtime/pipeline/arguments.hpp"

namespace sluice::detail {
namespace {

template <class Argument>
bool is_on_device(const run_context& run, const port& of, const Argument& array) {
  return array.bytes != 0 && locate(run.devices(), of, array.data, array.bytes, array.lies_on) == location::device;
}

void check_device_arrays(run_context& run, message& sent, std::span<const any_input> inputs,
                         std::vector<address>& found) {
  const graph& source = run.graph();
  if (run.plan().mode == mode::resident)
    throw usage_error("resident mode takes messages in host memory, and no stream");
  if (const vertex* const on_host = source.find_host_stage()) {
    throw usage_error(on_host->title() + " runs on the host, so messages must be in host memory, with no stream");
  }
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    found[input].on_host = !is_on_device(run, source.input(input), inputs[input]);
  }
  for (std::size_t output = 0; output < sent.outputs.size(); ++output) {
    const port& described = source.output(output);
    sent.on_device.push_back(is_on_device(run, described, sent.outputs[output]));
    if (sent.on_device.back() == 0) continue;
    if (run.plan().outputs[output].route != route::slot) {
      throw usage_error(
          fmt::format("output '{}' comes down at its true size, so it needs host memory here", described.name));
    }
    if (std::ranges::any_of(inputs, [&](const any_input& each) { return overlaps(each, sent.outputs[output]); })) {
      throw usage_error(fmt::format("output '{}' overlaps an input; a message in device memory cannot work in place",
                                    described.name));
    }
  }
}

void check_room(const graph& source, const message& sent, std::size_t output, std::uint64_t position) {
  const any_output& to = sent.outputs[output];
  const port& described = source.output(output);
  require_array(described, to.endpoint != nullptr, to.lies_on.has_value(),
                sent.stream ? device_arrays::accepted : device_arrays::refused);
  if (to.resize != nullptr || described.yield == yield::records) return;
  const std::uint64_t needed = source.output_items(output, position + sent.items, sent.ends_stream) -
                               source.output_items(output, position, false);
  if (to.bytes >= needed * described.item_bytes()) return;
  throw usage_error(fmt::format("output '{}' has room for {} items but gets {}", described.name,
                                to.bytes / described.item_bytes(), needed));
}

}  // namespace

void check_message(run_context& run, message& sent, std::span<const any_input> inputs, std::uint64_t position,
                   std::vector<address>& found) {
  const graph& source = run.graph();
  if (!sent.ends_stream) {
    sent.items = items_of_pieces(source, inputs, sent.stream ? device_arrays::accepted : device_arrays::refused);
  }
  if (sent.items > run.plan().chunk &&
      source.find([](const stage& what) { return what.reads == reading::whole_message; }) != nullptr) {
    throw usage_error(
        fmt::format("a message of {} items cannot be split for a per_message stage; the schedule's chunk is {}",
                    sent.items, run.plan().chunk));
  }
  check_outputs(source, sent.outputs);
  for (std::size_t output = 0; output < sent.outputs.size(); ++output) check_room(source, sent, output, position);
  found.assign(source.inputs.size(), {nullptr, true});
  // No transport writes an input, so the constness comes back.
  for (std::size_t input = 0; input < inputs.size(); ++input)
    found[input].data = const_cast<std::byte*>(inputs[input].data);
  if (sent.stream) check_device_arrays(run, sent, inputs, found);
}

bool overwrites_input(const message& sent, std::span<const any_input> inputs) {
  return std::ranges::any_of(sent.outputs, [&](const any_output& output) {
    return std::ranges::any_of(inputs, [&](const any_input& input) { return overlaps(input, output); });
  });
}

void message::store(const graph& source, std::size_t output, const any_chunk& result, const chunk_gaps* gaps) {
  if (overflow) return;
  const port& described = source.output(output);
  const any_output& to = outputs[output];
  std::uint64_t& written = outcome.outputs[output];
  if (on_result) (delivered ? *delivered : delivered.emplace(source)).add(output, result, gaps);
  if (on_device.empty() || on_device[output] == 0) {
    const std::size_t used = written * described.item_bytes();
    try {
      if (to.resize == nullptr && used + result.bytes > to.bytes) throw error(array_is_full(to));
      std::byte* const start = to.resize != nullptr ? to.resize(to.vector, used + result.bytes) : to.data;
      std::copy_n(result.data, result.bytes, start + used);
    } catch (const std::exception&) {
      overflow = std::make_exception_ptr(
          error(fmt::format("output '{}': {}", described.name, reason_of(std::current_exception()))));
      return;
    }
  }
  written += result.bytes / described.item_bytes();
}

}  // namespace sluice::detail
