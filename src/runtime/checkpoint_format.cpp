#include <fmt/core.h>

#include <boost/crc.hpp>

#include "runtime/checkpoint.hpp"
#include "sluice/runtime/checkpoint.hpp"
#include "support/byte_fields.hpp"

namespace sluice {
namespace detail {
namespace {

constexpr std::string_view magic = "SLUICECK";
constexpr std::uint64_t version = 1;
constexpr std::size_t number_bytes = sizeof(std::uint64_t);
constexpr std::size_t header_bytes = magic.size() + 2 * number_bytes;

std::uint64_t checksum(std::span<const std::byte> bytes) {
  boost::crc_32_type sum;
  sum.process_bytes(bytes.data(), bytes.size());
  return sum.checksum();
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

/// Returns the fields between the header and the checksum.
std::span<const std::byte> checked_body(std::span<const std::byte> bytes) {
  const auto expected = std::as_bytes(std::span(magic)).first(std::min(bytes.size(), magic.size()));
  if (!std::ranges::equal(bytes.first(expected.size()), expected))
    throw usage_error("these bytes are no checkpoint of sluice's");
  field_reader header(bytes.subspan(expected.size()),
                      fmt::format("the checkpoint is cut off after {} bytes", bytes.size()));
  if (const std::uint64_t found = header.take_number(); found != version) {
    throw usage_error(
        fmt::format("the checkpoint has format version {}, and this release reads version {}", found, version));
  }
  const std::uint64_t length = header.take_number();
  if (length > bytes.size()) {
    throw usage_error(fmt::format("the checkpoint is cut off: it has {} of its {} bytes", bytes.size(), length));
  }
  if (length != bytes.size() || length < header_bytes + number_bytes ||
      field_reader(bytes.last(number_bytes), "").take_number() != checksum(bytes.first(length - number_bytes))) {
    throw usage_error("the checkpoint is damaged: its length or its checksum is wrong");
  }
  return bytes.subspan(header_bytes, length - header_bytes - number_bytes);
}

}  // namespace

std::vector<std::byte> encode(const lane_snapshot& saved) {
  field_writer body;
  for (const std::uint64_t number :
       {saved.fingerprint, saved.position, saved.gap, std::uint64_t{saved.outputs.size()}}) {
    body.put_number(number);
  }
  for (const std::uint64_t items : saved.outputs) body.put_number(items);
  for (const auto* list : {&saved.carried, &saved.parameters, &saved.host_states}) put_list(body, *list);

  field_writer all;
  all.put(std::as_bytes(std::span(magic)));
  all.put_number(version);
  all.put_number(header_bytes + body.bytes.size() + number_bytes);
  all.put(body.bytes);
  all.put_number(checksum(all.bytes));
  return std::move(all.bytes);
}

lane_snapshot decode(std::span<const std::byte> bytes) {
  field_reader body(checked_body(bytes), "the checkpoint is damaged: its fields do not fill it");
  lane_snapshot saved{.fingerprint = body.take_number(), .position = body.take_number(), .gap = body.take_number()};
  for (std::uint64_t left = body.take_number(); left != 0; --left) saved.outputs.push_back(body.take_number());
  for (auto* list : {&saved.carried, &saved.parameters, &saved.host_states}) *list = take_list(body);
  body.require(body.is_at_end());
  return saved;
}

}  // namespace detail

checkpoint_info inspect_checkpoint(std::span<const std::byte> bytes) {
  detail::lane_snapshot saved = detail::decode(bytes);
  return {saved.position + saved.gap, std::move(saved.outputs)};
}

}  // namespace sluice
