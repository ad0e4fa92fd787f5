#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/bytes/input.hpp"

namespace sluice::io::detail {

struct zip_member {
  std::string name;
  std::uint16_t flags = 0;
  std::uint16_t method = 0;
  std::uint32_t checksum = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t bytes = 0;
  std::uint64_t header_offset = 0;
};

/// `archive` needs random access.
std::vector<zip_member> list_zip(input& archive);

/// A stored member keeps random access. A deflated one is read in order, and its checksum is verified.
std::unique_ptr<input> open_zip_member(std::unique_ptr<input> archive, const zip_member& member);

}  // namespace sluice::io::detail
