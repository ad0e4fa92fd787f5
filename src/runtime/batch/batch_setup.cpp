#include "runtime/batch/batch_setup.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <bit>

#include "support/printable.hpp"
#include "support/wait_policy.hpp"

namespace sluice::detail {
namespace {

std::vector<std::string> files_of(const any_input& input) {
  std::vector<std::string> paths = input.endpoint != nullptr ? input.endpoint->files() : std::vector<std::string>();
  std::erase_if(paths, [](const std::string& each) { return !is_file(each); });
  return paths;
}

file_stamp stamp_of_array(const any_input& input, location where, backend& device) {
  const auto read = [&](std::uint64_t offset, std::span<std::byte> into) {
    where == location::device ? copy_and_wait(device, into.data(), input.data + offset, into.size(), direction::down)
                              : void(std::copy_n(input.data + offset, into.size(), into.data()));
  };
  return {.bytes = input.bytes, .samples = checksum_of_samples(input.bytes, read)};
}

/// Only of its first bytes, since each further place may cost it a whole block.
std::vector<file_stamp> stamps_of_source(source& from) try {
  constexpr std::uint64_t most_bytes = 128 << 10;
  const std::uint64_t bytes = from.random_access() ? std::min(from.size().value_or(0), most_bytes) : 0;
  if (bytes == 0) return {};
  return {{.bytes = bytes, .samples = checksum_of_samples(bytes, std::bind_front(&source::read_at, &from))}};
} catch (const std::exception&) {
  return {};  // The run reports that failure, if it needs those bytes.
}

}  // namespace

batch_setup::batch_setup(pipeline_state& of, std::span<const any_input> inputs, std::span<const any_output> outputs,
                         const schedule& how, front_end kind, std::optional<extent> part, output_binding::scope writes)
    : in(of.graph(), inputs),
      devices(of.open_devices(how.device)),
      out(of.graph(), as_they_are_now(outputs), in.items(), writes, part || devices->members.size() > 1),
      range(part),
      summarizes(writes != output_binding::scope::fixed_rate),
      asked(request_for(kind, of.graph(), how)) {
  if (range) check_range();
  if (how.after && devices->first().look_at(*how.after) == stream_activity::capturing) refuse_capturing_stream();
  asked.ranged = range.has_value();
  asked.may_have_gaps = in.may_lose();
  asked.lends_slots =
      std::ranges::any_of(in.ordered(), [&](std::size_t each) { return inputs[each].endpoint->placer() != nullptr; });
  asked.in_place = out.overwrites(inputs);
  asked.inputs = in.locations(*devices);
  asked.outputs = out.locations(*devices);
  if (!devices->about().is_host()) asked.compressed = in.compressed(how.chunk);
  if (!devices->about().is_host()) asked.encoded = out.encoded();
  if (how.resume || how.on_checkpoint) prepare_checkpoints(of, how);
  if (!in.items()) return;
  // Rounded up, so that inputs of about one length share a plan and its memory.
  const std::uint64_t items = range ? range->count + std::min(range->position, of.graph().warm_up) : *in.items();
  asked.items = how.chunk == whole ? items : std::bit_ceil(items);
  if (how.chunk && items <= *how.chunk) asked.items = std::min<std::uint64_t>(*asked.items, *how.chunk);
}

void batch_setup::check_range() const {
  if (!in.ordered().empty()) throw usage_error("an input can only be read in order, so it cannot be split into ranges");
  if (range->position > *in.items() || range->count > *in.items() - range->position) {
    throw usage_error(fmt::format("the range ends beyond the input's {} items", *in.items()));
  }
}

void batch_setup::prepare_checkpoints(pipeline_state& of, const schedule& how) {
  if (range || asked.front_end != front_end::run) throw usage_error("a range, or an enqueued run, has no checkpoints");
  if (asked.in_place) throw usage_error("a run in place has no checkpoints, since it overwrites input beyond them");
  require_checkpoints(of.graph(), *devices);
  ends.input_items = in.items();
  if (how.after) {  // That stream may still be filling an array.
    poll_until(
        [&](bool) {
          return how.stop.stop_requested() || devices->first().look_at(*how.after) == stream_activity::idle;
        },
        {});
    if (how.stop.stop_requested()) throw cancelled();
  }
  for (const any_input& each : in.arguments()) {
    std::vector<file_stamp>& stamps = ends.input_files.emplace_back();
    const std::size_t index = ends.input_files.size() - 1;
    for (const std::string& path : files_of(each)) stamps.push_back(stored_file(path, O_RDONLY).stamp());
    if (stamps.empty()) {
      // Anything else has one stamp at most. The padding of a struct may hold anything.
      if (of.graph().input(index).type == element_type::opaque) continue;
      stamps = each.endpoint != nullptr ? stamps_of_source(*each.endpoint)
                                        : std::vector{stamp_of_array(each, asked.inputs[index], devices->first())};
      continue;
    }
    // Files have one each, and then one for the part that is read.
    const item_format given = each.endpoint->carries();
    stamps.push_back({.samples = digest().add(given.part).add(to_string(given.type)).value});
  }
  if (!how.resume) return;
  resumed = snapshot_for(of, *devices, *how.resume);
  asked.may_have_gaps = asked.may_have_gaps || !resumed->gaps.empty();
  if (resumed->gap != 0) throw usage_error("the checkpoint was taken within a gap; resume it with start or serve");
  if (in.items() && resumed->position > *in.items()) {
    throw usage_error(fmt::format("the checkpoint is at item {}, but the input has only {}; give the whole input",
                                  resumed->position, *in.items()));
  }
  require_same_input(resumed->ends);
}

/// What only one of the two runs knows is not compared.
void batch_setup::require_same_input(const saved_ends& before) const {
  if (ends.input_items && before.input_items && ends.input_items != before.input_items) {
    throw usage_error(fmt::format("the checkpoint belongs to an input of {} items, and this one has {}; {}",
                                  *before.input_items, *ends.input_items, how_to_accept));
  }
  for (std::size_t input = 0; input < std::min(ends.input_files.size(), before.input_files.size()); ++input) {
    const std::vector<file_stamp>& now = ends.input_files[input];
    const std::vector<file_stamp>& then = before.input_files[input];
    const auto [differs, earlier] = std::ranges::mismatch(now, then, &file_stamp::is_same_as);
    if (now.empty() || then.empty() || (differs == now.end() && earlier == then.end())) continue;
    if ((now.size() == 1) != (then.size() == 1)) continue;
    if (now.size() == 1) {
      if (now[0].bytes != then[0].bytes) continue;
      throw usage_error(fmt::format("{} has other values than the checkpoint was taken over, or another type; {}",
                                    in.title(input), how_to_accept));
    }
    if (differs == now.end() - 1 && now.size() == then.size()) {
      throw usage_error(
          fmt::format("{}: the checkpoint was taken over another part of it, or read it as another type; {}",
                      printable(files_of(in.arguments()[input]).front()), how_to_accept));
    }
    const std::size_t file = differs < now.end() - 1 ? differs - now.begin() : 0;
    throw usage_error(fmt::format("{}: is not the file that the checkpoint was taken over, or has changed since; {}",
                                  printable(files_of(in.arguments()[input]).at(file)), how_to_accept));
  }
}

}  // namespace sluice::detail
