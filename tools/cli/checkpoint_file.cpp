#include "cli/checkpoint_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/byte_fields.hpp"

namespace sluice::cli {
namespace {

using detail::field_reader;
using detail::field_writer;

constexpr std::string_view magic = "SLUICEJB";
constexpr std::uint64_t version = 2;
constexpr std::size_t number_bytes = sizeof(std::uint64_t);

constexpr std::array result_fields{&synced_results::offset, &synced_results::bytes, &synced_results::inode,
                                   &synced_results::samples};

}  // namespace

std::vector<std::byte> encode(const saved_job& saved) {
  field_writer to;
  to.put(std::as_bytes(std::span(magic)));
  to.put_number(version);
  to.put_number(saved.settings.size());
  for (const auto& [name, value] : saved.settings) {
    to.put_text(name);
    to.put_text(value);
  }
  put_stamps(to, saved.files);
  for (const auto field : result_fields) to.put_number(saved.results.*field);
  to.put_counted(saved.run);
  to.put_text(saved.partial);
  to.put_number(checksum_of(to.bytes));
  return std::move(to.bytes);
}

static saved_job decode(std::span<const std::byte> bytes, const std::string& name) try {
  const auto start = bytes.first(std::min(bytes.size(), magic.size()));
  if (!std::ranges::equal(start, std::as_bytes(std::span(magic)).first(start.size()))) {
    throw usage_error("is no checkpoint of 'sluice run'; give --checkpoint another name");
  }
  field_reader from(bytes.subspan(start.size()), "is damaged or cut off; remove it to start again");
  const std::uint64_t found = from.take_number();
  if (found == 0 || found > version) {
    throw usage_error(fmt::format("has format version {}, and this release reads versions 1 to {}", found, version));
  }
  from.require(field_reader(bytes.last(number_bytes), "").take_number() ==
               checksum_of(bytes.first(bytes.size() - number_bytes)));
  saved_job saved;
  for (std::uint64_t left = from.take_number(); left != 0; --left) {
    const std::string setting = from.take_text();
    saved.settings[setting] = from.take_text();
  }
  saved.files = take_stamps(from);
  for (const auto field : result_fields) saved.results.*field = from.take_number();
  saved.run = from.take_counted();
  if (found > 1) saved.partial = from.take_text();
  return saved;
} catch (const usage_error& refusal) {
  throw error(name + ": " + refusal.what());
}

std::optional<saved_job> read_job(const std::string& name) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30U;
  if (!std::filesystem::exists(name)) return std::nullopt;
  if (!std::filesystem::is_regular_file(name))
    throw usage_error(name + ": is not a file, so it cannot be a checkpoint");
  const stored_file file(name, O_RDONLY);
  if (file.size() == 0) return std::nullopt;  // As mktemp makes it.
  std::vector<std::byte> bytes(std::min(file.size(), most_bytes));
  file.read_at(0, bytes);
  return decode(bytes, name);
}

}  // namespace sluice::cli
