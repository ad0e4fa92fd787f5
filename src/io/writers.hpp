#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/convert.hpp"
#include "sluice/io/writer.hpp"

namespace sluice::io::detail {

/// What a binary format puts around the samples.
struct container {
  meaning stored;
  bool watch_full_scale = false;
  bool pads_to_even_length = false;
  bool needs_whole_frames = true;
  /// The header for so many bytes of samples, or for a number not known yet. Its length never changes.
  std::function<std::string(std::optional<std::uint64_t>)> header = [](auto) { return std::string(); };
  /// A header that is sent down a pipe cannot be corrected, so it must know the length or be able to leave it open.
  bool header_needs_length = false;
  /// A second file, which appears just after the first.
  std::string companion_name;
  std::string companion_text;
  std::vector<std::string> notices;
};

// Both take a format that has a shape, and the channels to match.

std::unique_ptr<writer> open_binary_writer(const std::string& name, const stream_format& format, container around,
                                           const std::stop_token& stop);

enum class text_style { csv, json };

std::unique_ptr<writer> open_text_writer(const std::string& name, const stream_format& format, meaning stored,
                                         text_style style, const std::stop_token& stop);

}  // namespace sluice::io::detail
