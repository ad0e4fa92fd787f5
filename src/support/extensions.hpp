#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace sluice {

/// Of ASCII alone, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

/// The last extension of a path, with its dot, in lower case.
inline std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? lower_case(path.substr(dot)) : "";
}

/// Whether an extension, in lower case, promises a format that sluice does not write samples in.
inline bool names_foreign_format(std::string_view extension) {
  constexpr auto known = std::to_array<std::string_view>(
      {".npz",    ".h5",    ".hdf5", ".hdf",     ".he5",     ".nxs",    ".nwb",    ".nc",    ".mat",         ".zarr",
       ".sigmf",  ".fits",  ".fil",  ".parquet", ".feather", ".arrow",  ".pkl",    ".pt",    ".safetensors", ".pcap",
       ".pcapng", ".gz",    ".zst",  ".xz",      ".bz2",     ".lz4",    ".zip",    ".tar",   ".tgz",         ".7z",
       ".flac",   ".mp3",   ".ogg",  ".opus",    ".m4a",     ".aac",    ".aif",    ".aiff",  ".au",          ".caf",
       ".w64",    ".rf64",  ".mp4",  ".mkv",     ".avi",     ".png",    ".svg",    ".jpg",   ".jpeg",        ".gif",
       ".bmp",    ".tif",   ".tiff", ".pdf",     ".txt",     ".tsv",    ".jsonl",  ".xml",   ".yaml",        ".html",
       ".xls",    ".xlsx",  ".ods",  ".docx",    ".nc4",     ".cdf",    ".grib",   ".grib2", ".h5ad",        ".cxi",
       ".n5",     ".fit",   ".fts",  ".nii",     ".dcm",     ".mrc",    ".cbf",    ".edf",   ".tdms",        ".sgy",
       ".segy",   ".mseed", ".pq",   ".orc",     ".avro",    ".sqlite", ".pickle", ".pth",   ".ndjson",      ".yml",
       ".toml",   ".gzip",  ".zstd", ".lzma",    ".br",      ".rar",    ".webp",   ".mov",   ".webm",        ".wma"});
  return std::ranges::find(known, extension) != known.end();
}

/// The name without a last `.gz` or `.zst`, in any letter case. Those are what sluice compresses to.
inline std::string without_packed_suffix(const std::string& name) {
  for (const std::string_view suffix : {".gz", ".zst"}) {
    if (lower_case(name).ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

}  // namespace sluice
