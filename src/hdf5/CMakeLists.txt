find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_HDF5 QUIET hdf5>=1.10.3 liblz4 libzstd libdeflate)
endif()
if(NOT SLUICE_HDF5_FOUND OR NOT TARGET sluice::io)
  message(STATUS "sluice: skipping sluice::hdf5, which needs sluice::io, libhdf5, liblz4, libzstd and libdeflate")
  return()
endif()

sluice_library(hdf5
  bitshuffle/decode_cpu.cpp bitshuffle/decode_gpu.cu bitshuffle/packet.cpp
  buffer_pool.cpp chunk_cache.cpp chunk_grid.cpp dataset.cpp file_set.cpp filters.cpp frames.cpp library.cpp paths.cpp
  reader.cpp series.cpp unshuffle.cpp value_type.cpp)
sluice_link_modules(sluice_hdf5 SLUICE_HDF5)
target_link_libraries(sluice_hdf5 PUBLIC sluice::io)
