#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace sluice {

/// Whether an extension, in lower case, promises a format that sluice does not write samples in.
inline bool names_foreign_format(std::string_view extension) {
  constexpr auto known = std::to_array<std::string_view>(
      {".npz",         ".h5",    ".hdf5",   ".hdf",  ".he5",     ".nxs",     ".nwb",   ".nc",   ".mat",
       ".zarr",        ".sigmf", ".fits",   ".fil",  ".parquet", ".feather", ".arrow", ".pkl",  ".pt",
       ".safetensors", ".pcap",  ".pcapng", ".gz",   ".zst",     ".xz",      ".bz2",   ".lz4",  ".zip",
       ".tar",         ".tgz",   ".7z",     ".flac", ".mp3",     ".ogg",     ".opus",  ".m4a",  ".aac",
       ".aif",         ".aiff",  ".au",     ".caf",  ".w64",     ".rf64",    ".mp4",   ".mkv",  ".avi",
       ".png",         ".svg",   ".jpg",    ".jpeg", ".gif",     ".bmp",     ".tif",   ".tiff", ".pdf",
       ".txt",         ".tsv",   ".jsonl",  ".xml",  ".yaml",    ".html",    ".xls",   ".xlsx"});
  return std::ranges::find(known, extension) != known.end();
}

}  // namespace sluice
