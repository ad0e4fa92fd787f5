#include <type_traits>

#include "sluice/detail/ranges.hpp"
#include "sluice/version.hpp"
#include "support/byte_fields.hpp"

namespace sluice::detail {
namespace {

/// Gives `move` each stretch of memory that holds a part of `value`. It may change them, and lists follow their
/// lengths.
template <class T, class Move>
void walk_fields(T& value, const Move& move) {
  const auto each = [&](auto&... fields) { (walk_fields(fields, move), ...); };
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    move(std::as_writable_bytes(std::span(&value, 1)));
  } else if constexpr (std::is_same_v<T, report>) {
    each(value.device, value.notices, value.mode, value.chunk, value.streams, value.slots, value.threads, value.items,
         value.input_bytes, value.chunks, value.outputs, value.spare_bytes, value.seconds, value.dropped, value.gaps,
         value.ring_depth, value.latency.median, value.latency.p99, value.latency.worst, value.timed, value.parts,
         value.timeline, value.stored_bytes, value.warnings);
  } else if constexpr (std::is_same_v<T, part>) {
    each(value.what, value.name, value.bytes, value.seconds, value.busy_seconds, value.device_seconds,
         value.issue_seconds);
  } else if constexpr (std::is_same_v<T, interval>) {
    each(value.part, value.on_host, value.device, value.row, value.chunk, value.start, value.end);
  } else if constexpr (std::is_same_v<T, extent>) {
    each(value.position, value.count);
  } else {
    std::uint64_t length = value.size();
    each(length);
    value.resize(length);
    for (auto& element : value) each(element);
  }
}

}  // namespace

std::vector<std::byte> encode_report(report of) {
  field_writer fields;
  fields.put_text(version());
  walk_fields(of, [&](std::span<std::byte> bytes) { fields.put(bytes); });
  return std::move(fields.bytes);
}

report decode_report(std::span<const std::byte> bytes) {
  field_reader fields(bytes, "the report is cut off, or comes from another release of sluice");
  fields.require(fields.take_text() == version());
  report found;
  walk_fields(found, [&](std::span<std::byte> into) { std::ranges::copy(fields.take(into.size()), into.begin()); });
  return found;
}

}  // namespace sluice::detail
