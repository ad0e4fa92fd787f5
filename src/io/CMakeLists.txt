find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_IO QUIET sndfile libarchive libzstd zlib)
endif()
find_package(nlohmann_json 3.9 QUIET)
if(NOT SLUICE_IO_FOUND OR NOT nlohmann_json_FOUND)
  message(STATUS "sluice: skipping sluice::io, which needs pkg-config, libsndfile, libarchive, zstd, zlib and nlohmann json")
  return()
endif()

sluice_library(io
  bytes/archive.cpp bytes/input.cpp bytes/layers.cpp bytes/posix.cpp bytes/output_file.cpp bytes/packer.cpp
  bytes/transposed.cpp bytes/whole_pages.cpp
  csv/cells.cpp csv/delimiter.cpp csv/layout.cpp csv/marks.cpp csv/number.cpp csv/reader.cpp csv/settings.cpp
  npy/header.cpp npy/reader.cpp
  wav/chunks.cpp wav/codec.cpp wav/header.cpp wav/reader.cpp
  convert.cpp detect.cpp options.cpp parts.cpp raw.cpp read_numbers.cpp reader.cpp sample_type.cpp sigmf.cpp
  stream_format.cpp text.cpp writer.cpp)
sluice_link_modules(sluice_io SLUICE_IO)
target_link_libraries(sluice_io PUBLIC sluice::sluice PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
