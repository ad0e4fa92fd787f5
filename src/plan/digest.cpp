#include "sluice/plan/digest.hpp"

#include <cxxabi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/crc.hpp>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

namespace sluice::detail {
namespace {

bool is_address(std::uintptr_t word) {
  const auto page_bytes = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const auto is_mapped = [&](std::uintptr_t byte) {
    unsigned char resident = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return ::mincore(reinterpret_cast<void*>(byte - byte % page_bytes), 1, &resident) == 0;
  };
  return word >= page_bytes && (is_mapped(word) || is_mapped(word - 1));  // It may point just past an array.
}

}  // namespace

digest& digest::add(std::span<const std::byte> bytes) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> sum;  // CRC-64/XZ
  sum.process_bytes(&value, sizeof value);
  sum.process_bytes(bytes.data(), bytes.size());
  // A CRC is linear, so the digests of digests could cancel. SplitMix64's finaliser prevents that.
  value = sum.checksum() + bytes.size();
  value = (value ^ value >> 30U) * 0xBF58'476D'1CE4'E5B9U;
  value = (value ^ value >> 27U) * 0x94D0'49BB'1331'11EBU;
  value ^= value >> 31U;
  return *this;
}

digest& digest::add(const port& signal) {
  return add(to_string(signal.type)).add(signal.dims).add({signal.value_bytes, signal.shape().length});
}

digest& digest::add_type(const char* mangled_name) {
  const std::unique_ptr<char, void (*)(void*)> spelled(abi::__cxa_demangle(mangled_name, nullptr, nullptr, nullptr),
                                                       std::free);
  std::string name = spelled ? spelled.get() : mangled_name;
  for (const std::string_view scope : {"sluice::", "detail::", "without_cuda::", "with_cuda::", " "}) {
    for (std::size_t at = 0; (at = name.find(scope, at)) != std::string::npos;) name.erase(at, scope.size());
  }
  // nvcc wraps a lambda in a class of its own. Of a template that is given one, only the name is kept.
  if (name.find("{lambda") != std::string::npos || name.find("__nv_") != std::string::npos) {
    const std::size_t end = name.find_first_of("<(:{");
    name = name.ends_with('}') || name.starts_with("__nv_") ? "lambda" : name.substr(0, end);
  }
  return add(name);
}

digest& digest::add_object(std::span<const std::byte> bytes, const std::byte* used, bool may_point) {
  std::vector<std::byte> kept;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::uintptr_t word = 0;
    if (may_point && at % sizeof word == 0 && at + sizeof word <= bytes.size() &&
        used[at + sizeof word - 1] != std::byte{}) {
      std::memcpy(&word, &bytes[at], sizeof word);
    }
    if (word != 0 && is_address(word)) {
      at += sizeof word - 1;
    } else if (used[at] != std::byte{}) {
      kept.push_back(bytes[at] & used[at]);
    }
  }
  // A byte at a time, so that an object adds what its members would one by one.
  for (const std::byte& each : kept) add({&each, 1});
  return *this;
}

}  // namespace sluice::detail
