#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace sluice::io::detail {

/// Compresses a stream on several threads, as members of a gzip file or frames of a zstd file.
class packer {
 public:
  using output = std::function<void(std::span<const std::byte>)>;

  virtual ~packer() = default;

  /// Gives `to` what is ready, which may be nothing yet.
  virtual void add(std::span<const std::byte> bytes, const output& to) = 0;
  /// Gives `to` the rest of a whole member. What is added later starts the next one.
  virtual void end_member(const output& to) = 0;
  /// A whole member that holds a short text as it is, so that its length follows from the text's.
  [[nodiscard]] virtual std::string plain_member(std::string_view text) const = 0;
};

/// For `.gz` and `.zst`, and null for any other extension.
std::unique_ptr<packer> packer_for(std::string_view extension);

}  // namespace sluice::io::detail
