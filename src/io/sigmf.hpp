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

samples open_sigmf(origin& from, const sigmf_pair& pair, const std::stop_token& stop);

/// `open_dataset` gets the file name that the metadata gives for the samples, which is usually none.
samples open_sigmf(std::unique_ptr<input> meta,
                   const std::function<std::unique_ptr<source>(const std::string&)>& open_dataset);

/// The metadata for samples of `type` that are otherwise as `format` says.
std::string make_sigmf_meta(sample_type type, const stream_format& format);

}  // namespace sluice::io::detail
