#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::io {
namespace detail {
struct headed_output;
}

/// A file that appears whole under its name at `commit`, or not at all; until then an older one stays as it is.
/// A symbolic link is followed. `-` (standard output), a FIFO and a device are written directly, and a reader that
/// has gone is an error rather than a SIGPIPE.
class output_file final : public sink {
 public:
  /// Blocks until a FIFO has a reader, or throws `cancelled` once `stop` is requested.
  explicit output_file(const std::string& name, const std::stop_token& stop = {});
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file() override;

  /// Throws `cancelled` if `stop` is requested while a pipe is full.
  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override;
  void write(std::string_view text) { write(std::as_bytes(std::span(text)), {}); }

  [[nodiscard]] bool random_access() const override;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override;

  [[nodiscard]] std::vector<std::string> files() const override;
  /// From then on the unfinished file lies beside the output, and stays there if there is no `commit`.
  std::vector<std::byte> keep_for_checkpoint(std::uint64_t bytes) override;
  void resume_after(std::uint64_t bytes, std::span<const std::byte> kept) override;

  /// Bytes in the file so far, whoever wrote them.
  [[nodiscard]] std::uint64_t size() const;

  /// An absolute path at which other processes can open the unfinished file. Needs `random_access`.
  [[nodiscard]] std::string share();

  /// Makes an existing file the unfinished one, in place of what was written. It stays if there is no `commit`.
  /// Returns false, and changes nothing, for an output that is written directly.
  bool use_partial_file(const std::string& path);

  /// Call it once, after the last write has returned. It does not wait for the disk.
  void commit();

 private:
  friend struct detail::headed_output;
  struct state;
  std::unique_ptr<state> state_;
};

namespace detail {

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

}  // namespace detail
}  // namespace sluice::io
