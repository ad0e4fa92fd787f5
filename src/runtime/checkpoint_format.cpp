#include <fmt/core.h>

#include "runtime/checkpoint.hpp"
#include "support/byte_fields.hpp"

namespace sluice {
namespace detail {
namespace {

constexpr std::string_view magic = "SLUICECK";
constexpr std::uint64_t unknown_items = UINT64_MAX;
constexpr std::size_t number_bytes = sizeof(std::uint64_t);
constexpr std::size_t header_bytes = magic.size() + 2 * number_bytes;

void put_numbers(field_writer& to, const std::vector<std::uint64_t>& numbers) {
  to.put_number(numbers.size());
  for (const std::uint64_t each : numbers) to.put_number(each);
}

std::vector<std::uint64_t> take_numbers(field_reader& from) {
  std::vector<std::uint64_t> numbers;
  for (std::uint64_t left = from.take_number(); left != 0; --left) numbers.push_back(from.take_number());
  return numbers;
}

void put_list(field_writer& to, const std::vector<lane_snapshot::bytes>& list) {
  to.put_number(list.size());
  for (const lane_snapshot::bytes& each : list) to.put_counted(each);
}

std::vector<lane_snapshot::bytes> take_list(field_reader& from) {
  std::vector<lane_snapshot::bytes> list;
  for (std::uint64_t left = from.take_number(); left != 0; --left) list.push_back(from.take_counted());
  return list;
}

void put_stretches(field_writer& to, const stretches& all) {
  to.put_number(all.size());
  for (const extent each : all) {
    to.put_number(each.position);
    to.put_number(each.count);
  }
}

stretches take_stretches(field_reader& from) {
  stretches all;
  for (std::uint64_t left = from.take_number(); left != 0; --left)
    all.push_back({from.take_number(), from.take_number()});
  from.require(std::ranges::is_sorted(all, {}, &extent::position));
  return all;
}

/// Returns the fields between the header and the checksum.
std::span<const std::byte> checked_body(std::span<const std::byte> bytes, std::uint64_t& version) {
  const auto expected = std::as_bytes(std::span(magic)).first(std::min(bytes.size(), magic.size()));
  if (!std::ranges::equal(bytes.first(expected.size()), expected))
    throw usage_error("these bytes are no checkpoint of sluice's");
  field_reader header(bytes.subspan(expected.size()),
                      fmt::format("the checkpoint is cut off after {} bytes", bytes.size()));
  version = header.take_number();
  if (version == 0 || version > lane_snapshot::latest_version) {
    throw usage_error(fmt::format("the checkpoint has format version {}, and this release reads versions 1 to {}",
                                  version, lane_snapshot::latest_version));
  }
  const std::uint64_t length = header.take_number();
  if (length > bytes.size()) {
    throw usage_error(fmt::format("the checkpoint is cut off: it has {} of its {} bytes", bytes.size(), length));
  }
  if (length != bytes.size() || length < header_bytes + number_bytes ||
      field_reader(bytes.last(number_bytes), "").take_number() != checksum_of(bytes.first(length - number_bytes))) {
    throw usage_error("the checkpoint is damaged: its length or its checksum is wrong");
  }
  return bytes.subspan(header_bytes, length - header_bytes - number_bytes);
}

}  // namespace

std::vector<std::byte> encode(const lane_snapshot& saved) {
  field_writer body;
  for (const std::uint64_t number : {saved.fingerprint, saved.position, saved.gap}) body.put_number(number);
  put_numbers(body, saved.outputs);
  for (const auto* list : {&saved.carried, &saved.parameters, &saved.host_states}) put_list(body, *list);
  put_numbers(body, saved.carried_of);
  put_list(body, saved.first_parameters);
  body.put_number(saved.ends.input_items.value_or(unknown_items));
  body.put_number(saved.ends.input_files.size());
  for (const std::vector<file_stamp>& each : saved.ends.input_files) put_stamps(body, each);
  put_list(body, saved.ends.sinks);
  body.put_number(static_cast<std::uint64_t>(saved.lowering));
  body.put_number(saved.gaps.size());
  for (const signal_gaps& each : saved.gaps) {
    put_stretches(body, each.absent);
    put_stretches(body, each.lost);
  }

  field_writer all;
  all.put(std::as_bytes(std::span(magic)));
  all.put_number(lane_snapshot::latest_version);
  all.put_number(header_bytes + body.bytes.size() + number_bytes);
  all.put(body.bytes);
  all.put_number(checksum_of(all.bytes));
  return std::move(all.bytes);
}

lane_snapshot decode(std::span<const std::byte> bytes) {
  std::uint64_t version = 0;
  field_reader body(checked_body(bytes, version), "the checkpoint is damaged: its fields do not fill it");
  lane_snapshot saved{.fingerprint = body.take_number(), .position = body.take_number(), .gap = body.take_number()};
  saved.version = version;
  saved.outputs = take_numbers(body);
  for (auto* list : {&saved.carried, &saved.parameters, &saved.host_states}) *list = take_list(body);
  if (version > 1) {
    saved.carried_of = take_numbers(body);
    saved.first_parameters = take_list(body);
    if (const std::uint64_t items = body.take_number(); items != unknown_items) saved.ends.input_items = items;
    for (std::uint64_t left = body.take_number(); left != 0; --left)
      saved.ends.input_files.push_back(take_stamps(body));
    saved.ends.sinks = take_list(body);
  }
  if (version > 2) {
    const std::uint64_t number = body.take_number();
    body.require(number <= static_cast<std::uint64_t>(lowering::fused));
    saved.lowering = static_cast<lowering>(number);
  }
  for (std::uint64_t left = version > 3 ? body.take_number() : 0; left != 0; --left) {
    saved.gaps.push_back({take_stretches(body), take_stretches(body)});
  }
  body.require(body.is_at_end() && (saved.gaps.empty() || saved.gaps.size() == saved.carried.size()));
  return saved;
}

checkpoint_origin origin_of_checkpoint(std::span<const std::byte> bytes) {
  const lane_snapshot saved = decode(bytes);
  return {saved.version, saved.fingerprint, saved.lowering};
}

}  // namespace detail

checkpoint_info inspect_checkpoint(std::span<const std::byte> bytes) {
  detail::lane_snapshot saved = detail::decode(bytes);
  return {saved.position + saved.gap, std::move(saved.outputs)};
}

}  // namespace sluice
