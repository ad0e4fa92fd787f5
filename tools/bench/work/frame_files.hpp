#pragma once

// A detector's frames and the files that hold them. A file goes round a few distinct frames, so that it is quick to
// make and its hits are known.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ready.hpp"

namespace bench {

/// Poisson counts of mean 1, with tables and a threshold that leave one pixel in some ten thousand.
class detector_frames {
 public:
  static constexpr std::size_t distinct = 16;

  explicit detector_frames(std::size_t side);

  [[nodiscard]] std::size_t frame_bytes() const { return side_ * side_ * sizeof(std::uint16_t); }
  [[nodiscard]] std::span<const std::byte> frame(std::size_t number) const;
  /// Throws unless they are those of so many frames.
  void verify(std::span<const sluice::ready::pixel_hit> found, std::size_t frames) const;

  // Each writes the dataset /data, with a frame in a chunk.
  void write_bitshuffled(const std::string& path, std::size_t frames) const;
  /// A virtual dataset over so many bitshuffled files, each with a multiple of `distinct` frames.
  void write_virtual(const std::string& path, std::size_t frames, std::size_t files) const;
  void write_gzipped(const std::string& path, std::size_t frames) const;
  /// The dataset is contiguous, and the user block is an npy header for it, so the file is also an npy file.
  void write_plain(const std::string& path, std::size_t frames) const;

  static sluice::ready::hits_options options_for(std::size_t side);

 private:
  std::size_t side_;
  std::vector<std::vector<std::uint16_t>> frames_;
  std::vector<std::vector<sluice::ready::pixel_hit>> hits_;
};

}  // namespace bench
