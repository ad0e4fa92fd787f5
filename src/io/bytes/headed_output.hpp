#pragma once

#include "sluice/io/output_file.hpp"

namespace sluice::io::detail {

/// An output file's part in checkpoints. Its header, which may change until the end, is not counted or compared.
struct headed_output {
  output_file& file;
  std::uint64_t header_bytes = 0;

  /// Gives the unfinished file a name that outlasts the process, and waits until so many bytes are on the disk.
  /// Returns what `take_up` needs, or nothing if there is nothing to keep.
  [[nodiscard]] std::vector<std::byte> keep(std::uint64_t bytes) const;
  /// Goes on with the bytes that were kept. Returns false if they were kept for another output, and throws
  /// `usage_error` if they are gone.
  [[nodiscard]] bool take_up(std::span<const std::byte> kept) const;
  /// Throws `usage_error` if the file will get its name with fewer bytes than these at its start.
  void require(std::uint64_t bytes) const;
};

}  // namespace sluice::io::detail
