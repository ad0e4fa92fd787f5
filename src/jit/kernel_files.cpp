// A file holds the key, the code and a checksum. Keys share a fixed number of names, which bounds the folder's size.
#include "jit/kernel_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "sluice/plan/digest.hpp"
#include "support/byte_fields.hpp"
#include "support/stored_file.hpp"

namespace sluice::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t most_files = 8192;
constexpr std::uint64_t most_file_bytes = std::uint64_t{64} << 20U;

fs::path folder_from(const char* variable) {
  const char* const value = secure_getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

/// Throws unless the folder is this user's alone, since what it holds will run.
fs::path path_for(const std::string& key) {
  const fs::path chosen = folder_from("XDG_CACHE_HOME");
  const fs::path folder = (chosen.empty() ? folder_from("HOME") / ".cache" : chosen) / "sluice";
  struct stat status{};
  if (folder.is_absolute()) {
    ::mkdir(folder.parent_path().c_str(), S_IRWXU);
    ::mkdir(folder.c_str(), S_IRWXU);
    ::stat(folder.c_str(), &status);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw error("there is no private cache folder");
  }
  return folder / fmt::format("{:04x}.kernel", detail::digest().add(key).value % most_files);
}

}  // namespace

std::optional<std::vector<std::byte>> read_kernel(const std::string& key) try {
  const stored_file file(path_for(key), O_RDONLY | O_NONBLOCK);
  std::vector<std::byte> bytes(std::min(file.size(), most_file_bytes));
  file.read_at(0, bytes);
  detail::field_reader fields(bytes, "it is damaged");
  fields.require(fields.take_text() == key);
  std::vector<std::byte> code = fields.take_counted();
  fields.require(fields.take_number() == checksum_of(code));
  return code;
} catch (const error&) {
  return std::nullopt;
}

void keep_kernel(const std::string& key, std::span<const std::byte> code) try {
  detail::field_writer fields;
  fields.put_text(key);
  fields.put_counted(code);
  fields.put_number(checksum_of(code));
  const fs::path path = path_for(key);
  std::string temporary = path.string() + ".XXXXXX";
  const file_descriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return;
  const bool is_whole = ::write(file.get(), fields.bytes.data(), fields.bytes.size()) == std::ssize(fields.bytes);
  if (!is_whole || ::rename(temporary.c_str(), path.c_str()) != 0) ::unlink(temporary.c_str());
} catch (const error&) {  // NOLINT(bugprone-empty-catch): the next process compiles it again.
}

}  // namespace sluice::jit
