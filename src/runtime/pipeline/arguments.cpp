#include "runtime/pipeline/arguments.hpp"

#include <fmt/core.h>

namespace sluice::detail {
namespace {

bool overlap(const std::byte* first, std::size_t first_bytes, const std::byte* second, std::size_t second_bytes) {
  const auto a = reinterpret_cast<std::uintptr_t>(first);
  const auto b = reinterpret_cast<std::uintptr_t>(second);
  return std::max(a, b) < std::min(a + first_bytes, b + second_bytes);
}

}  // namespace

void require_count(std::size_t given, std::size_t wanted, const char* what) {
  if (given != wanted) throw usage_error(fmt::format("the pipeline has {} {} but was given {}", wanted, what, given));
}

void require_type(element_type of_array, const port& of, const char* side) {
  if (of_array == component_of(of.type)) return;  // I and Q may lie in turn.
  if (of_array == of.type || of_array == element_type::opaque || of.type == element_type::opaque) return;
  throw usage_error(
      fmt::format("{} '{}' holds {}, but its array holds {}", side, of.name, to_string(of.type), to_string(of_array)));
}

std::uint64_t whole_items(std::uint64_t bytes, const port& of, const char* side) {
  if (bytes % of.item_bytes() == 0) return bytes / of.item_bytes();
  throw usage_error(fmt::format("{} '{}' has {} bytes, which is no multiple of its items' {} ({} values each)", side,
                                of.name, bytes, of.item_bytes(), of.dims.count()));
}

std::optional<std::uint64_t> common_items(const graph& source, std::span<const any_input> inputs) {
  require_count(inputs.size(), source.inputs.size(), "inputs");
  std::optional<std::uint64_t> common;
  std::size_t first_known = 0;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const port& input = source.input(index);
    require_type(inputs[index].type, input, "input");
    const sluice::source* const from = inputs[index].endpoint;
    const std::optional<std::uint64_t> bytes = from != nullptr ? from->size() : inputs[index].bytes;
    if (!bytes && from->random_access()) {
      throw usage_error(fmt::format("source '{}' has random access but no size", input.name));
    }
    if (!bytes || (common && *bytes == *common * input.item_bytes())) continue;
    const std::uint64_t items = from != nullptr ? *bytes / input.item_bytes() : whole_items(*bytes, input, "input");
    if (common && items != *common) {
      throw usage_error(fmt::format("input '{}' has {} items but '{}' has {}; all inputs must be equally long",
                                    input.name, items, source.input(first_known).name, *common));
    }
    if (!common) first_known = index;
    common = items;
  }
  return common;
}

void require_array(const port& of, bool is_endpoint, bool is_on_device, device_arrays on_device) {
  if (is_endpoint)
    throw usage_error(fmt::format("'{}' must be in host memory here; use run for sources and sinks", of.name));
  if (is_on_device && on_device == device_arrays::refused) {
    throw usage_error(
        fmt::format("'{}' must be in host memory here; with device memory, give its stream first", of.name));
  }
}

std::size_t items_of_pieces(const graph& source, std::span<const any_input> pieces, device_arrays on_device) {
  for (std::size_t index = 0; index < std::min(pieces.size(), source.inputs.size()); ++index) {
    require_array(source.input(index), pieces[index].endpoint != nullptr, pieces[index].lies_on.has_value(), on_device);
  }
  return *common_items(source, pieces);
}

location locate(const device_set& devices, const port& of, const void* data, std::size_t bytes,
                std::optional<device_kind> lies_on) {
  if (bytes == 0) return location::pinned;
  const auto refuse = [&](const std::string& why) { return usage_error(fmt::format("'{}' {}", of.name, why)); };
  const bool claims_device = lies_on && lies_on != device_kind::cpu;
  if (claims_device && devices.about().is_host()) {
    throw refuse("is in device memory, but the run is on the CPU" +
                 (devices.notice.empty() ? "" : " (" + devices.notice + ")"));
  }
  memory found = devices.first().locate(data, bytes);
  if (claims_device && found == memory::pageable) {
    throw refuse("is given as device memory, but it does not lie on " + devices.name);
  }
  for (std::size_t other = 1; other < devices.members.size(); ++other) {
    if (devices.members[other].backend->locate(data, bytes) == found) continue;
    if (found == memory::device) throw refuse("lies on one device, so several cannot share it; use host memory");
    found = memory::pageable;
  }
  const bool aligned = reinterpret_cast<std::uintptr_t>(data) % of.alignment == 0;
  if (found != memory::device) return aligned && found == memory::pinned ? location::pinned : location::pageable;
  if (!aligned) throw refuse(fmt::format("is in device memory that is not aligned to {} bytes", of.alignment));
  return location::device;
}

bool overlaps(const any_input& input, const any_output& output) {
  return overlap(input.data, input.bytes, output.data, output.bytes);
}

std::vector<any_output> as_they_are_now(std::span<const any_output> outputs) {
  std::vector<any_output> now(outputs.begin(), outputs.end());
  for (any_output& each : now) {
    if (each.resize == nullptr) continue;
    const std::span<std::byte> contents =
        each.contents != nullptr ? each.contents(each.vector) : std::span<std::byte>();
    each.data = contents.data();
    each.bytes = contents.size();
  }
  return now;
}

void check_outputs(const graph& source, std::span<const any_output> outputs) {
  require_count(outputs.size(), source.outputs.size(), "outputs");
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const any_output& later = outputs[index];
    require_type(later.type, source.output(index), "output");
    for (std::size_t other = 0; other < index; ++other) {
      const any_output& earlier = outputs[other];
      if (overlap(later.data, later.bytes, earlier.data, earlier.bytes) ||
          (later.vector != nullptr && later.vector == earlier.vector)) {
        throw usage_error(
            fmt::format("output '{}' overlaps output '{}'", source.output(index).name, source.output(other).name));
      }
    }
  }
}

std::string array_is_full(const any_output& array) {
  return fmt::format("its array is full at {} bytes; a std::vector would grow", array.bytes);
}

}  // namespace sluice::detail
