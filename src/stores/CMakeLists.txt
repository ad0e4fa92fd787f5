find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_CODECS QUIET blosc>=1.16 liblz4 liblzf libzstd libdeflate)
endif()
if(NOT SLUICE_CODECS_FOUND OR NOT TARGET sluice::io)
  message(STATUS "sluice: skipping sluice::stores, which needs sluice::io, c-blosc, liblz4, liblzf, libzstd and libdeflate")
  return()
endif()

# What all formats share. The library of each has a copy, since a shared library exports none of it.
file(GLOB shared_sources CONFIGURE_DEPENDS ../codecs/*.cpp ../codecs/*.cu *.cpp)
list(FILTER shared_sources EXCLUDE REGEX "/frames\\.cpp$")
sluice_library(codecs STATIC ${shared_sources})
sluice_link_modules(sluice_codecs SLUICE_CODECS)
target_link_libraries(sluice_codecs PUBLIC sluice::io PRIVATE $<BUILD_INTERFACE:Boost::headers>)

find_package(nlohmann_json 3.9 REQUIRED)  # As for sluice::io.
sluice_library(stores
  frames.cpp zarr/chunk_files.cpp zarr/metadata.cpp zarr/nodes.cpp zarr/reader.cpp zarr/writer.cpp)
target_link_libraries(sluice_stores PUBLIC sluice::io PRIVATE sluice_codecs $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
