set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 QUIET COMPONENTS CXX GLOBAL)
if(NOT MPI_CXX_FOUND OR NOT TARGET sluice::io)
  message(STATUS "sluice: skipping sluice::mpi, which needs sluice::io and MPI 3 (libopenmpi-dev or libmpich-dev)")
  return()
endif()

sluice_library(mpi group.cpp run.cpp writer.cpp)
target_link_libraries(sluice_mpi PUBLIC sluice::io MPI::MPI_CXX)
