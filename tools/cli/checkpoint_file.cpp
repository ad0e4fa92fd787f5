#include "cli/checkpoint_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>

#include "support/byte_fields.hpp"

namespace sluice::cli {
namespace {

using detail::field_reader;
using detail::field_writer;

constexpr std::string_view magic = "SLUICEJB";
constexpr std::uint64_t version = 1;
constexpr std::size_t number_bytes = sizeof(std::uint64_t);

constexpr std::array stamp_fields{&file_stamp::bytes, &file_stamp::modified, &file_stamp::born, &file_stamp::changed,
                                  &file_stamp::samples};
constexpr std::array result_fields{&synced_results::offset, &synced_results::bytes, &synced_results::inode,
                                   &synced_results::samples};

std::uint64_t checksum(std::span<const std::byte> bytes) {
  boost::crc_32_type sum;
  sum.process_bytes(bytes.data(), bytes.size());
  return sum.checksum();
}

std::string take_text(field_reader& from) {
  const std::vector<std::byte> bytes = from.take_counted();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::vector<std::byte> encode(const saved_job& saved) {
  field_writer to;
  to.put(std::as_bytes(std::span(magic)));
  to.put_number(version);
  to.put_number(saved.settings.size());
  for (const auto& [name, value] : saved.settings) {
    to.put_counted(std::as_bytes(std::span(name)));
    to.put_counted(std::as_bytes(std::span(value)));
  }
  to.put_number(saved.files.size());
  for (const file_stamp& each : saved.files) {
    for (const auto field : stamp_fields) to.put_number(each.*field);
  }
  for (const auto field : result_fields) to.put_number(saved.results.*field);
  to.put_counted(saved.run);
  to.put_number(checksum(to.bytes));
  return std::move(to.bytes);
}

saved_job decode(std::span<const std::byte> bytes, const std::string& name) try {
  const auto start = bytes.first(std::min(bytes.size(), magic.size()));
  if (!std::ranges::equal(start, std::as_bytes(std::span(magic)).first(start.size()))) {
    throw usage_error("is no checkpoint of 'sluice run'; give --checkpoint another name");
  }
  field_reader from(bytes.subspan(start.size()), "is damaged or cut off; remove it to start again");
  if (const std::uint64_t found = from.take_number(); found != version) {
    throw usage_error(fmt::format("has format version {}, and this release reads version {}", found, version));
  }
  from.require(field_reader(bytes.last(number_bytes), "").take_number() ==
               checksum(bytes.first(bytes.size() - number_bytes)));
  saved_job saved;
  for (std::uint64_t left = from.take_number(); left != 0; --left) {
    const std::string setting = take_text(from);
    saved.settings[setting] = take_text(from);
  }
  for (std::uint64_t left = from.take_number(); left != 0; --left) {
    file_stamp& stamp = saved.files.emplace_back();
    for (const auto field : stamp_fields) stamp.*field = from.take_number();
  }
  for (const auto field : result_fields) saved.results.*field = from.take_number();
  saved.run = from.take_counted();
  return saved;
} catch (const usage_error& refusal) {
  throw error(name + ": " + refusal.what());
}

std::uint64_t checksum_of_samples(std::uint64_t bytes, const read_function& read) {
  constexpr std::size_t blocks = 32;
  constexpr std::size_t block_bytes = 4096;
  std::vector<std::byte> samples(std::min<std::uint64_t>(bytes, blocks * block_bytes));
  if (samples.size() == bytes) {
    read(0, samples);
    return checksum(samples);
  }
  for (std::size_t index = 0; index < blocks; ++index) {
    const std::uint64_t last = bytes - block_bytes;
    read(index + 1 == blocks ? last : last / (blocks - 1) * index,
         std::span(samples).subspan(index * block_bytes, block_bytes));
  }
  return checksum(samples);
}

}  // namespace sluice::cli
