find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SLUICE_HDF5 QUIET hdf5>=1.10.3)
endif()
if(NOT SLUICE_HDF5_FOUND OR NOT TARGET sluice::stores)
  message(STATUS "sluice: skipping sluice::hdf5, which needs sluice::stores and libhdf5")
  return()
endif()

sluice_library(hdf5
  array_set.cpp attributes.cpp dataset.cpp detector.cpp file.cpp file_set.cpp library.cpp mapped_array.cpp
  metadata.cpp paths.cpp reader.cpp selection.cpp value_type.cpp virtual_dataset.cpp writer.cpp)
sluice_link_modules(sluice_hdf5 SLUICE_HDF5)
target_link_libraries(sluice_hdf5 PUBLIC sluice::stores PRIVATE sluice_codecs $<BUILD_INTERFACE:Boost::headers>)
