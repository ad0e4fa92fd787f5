# `cpack` makes a .deb and a tarball.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The sluice project")
set(CPACK_PACKAGE_VENDOR "The sluice project")
set(CPACK_PACKAGE_DESCRIPTION "Libraries, headers, a CMake package and the command-line programs.")
set(CPACK_PACKAGE_FILE_NAME sluice-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CUDAToolkit_LIBRARY_DIR})

# Users of the static libraries link what those link. The CUDA toolkit is not named: it is packaged in many
# ways, and often not at all.
set(io_packages libsndfile1-dev libarchive-dev libzstd-dev zlib1g-dev)
set(stores_packages libblosc-dev liblz4-dev liblzf-dev libzstd-dev libdeflate-dev)
set(hdf5_packages libhdf5-dev)
set(net_packages libpcap-dev)
set(plot_packages libcairo2-dev fonts-dejavu-core)
if(SLUICE_FFT STREQUAL "fftw")
  set(fft_packages libfftw3-dev)
endif()
set(linalg_packages libopenblas-openmp-dev)
set(mpi_packages "libopenmpi-dev | libmpich-dev")
set(packages libtbb-dev libfmt-dev)
foreach(component ${sluice_built})
  list(APPEND packages ${${component}_packages})
endforeach()
list(JOIN packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
