#pragma once

#include <functional>
#include <string>

#include "io/formats.hpp"

namespace sluice::io::detail {

/// The two files of a recording.
struct sigmf_pair {
  std::string meta;
  std::string data;
};

/// `path` is either file, or their common stem.
sigmf_pair sigmf_pair_of(const std::string& path);

/// `open` gives the file at a path, in a folder or an archive, or null if there is none. The metadata must exist.
samples open_sigmf(origin& from, const sigmf_pair& pair, const std::function<input_ptr(const std::string&)>& open);

/// The metadata for samples of `type` that are otherwise as `format` says.
std::string make_sigmf_meta(sample_type type, const stream_format& format);

}  // namespace sluice::io::detail
