if(NOT TARGET sluice-mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

sluice_program(test-mpi SOURCES library_test.cpp snippet.cpp LIBRARIES sluice::mpi sluice_ready doctest::doctest)
if(SLUICE_HAS_CUDA)
  # The CUDA runtime's calls that find and open GPUs go to a mock.
  sluice_program(test-mpi-gpus SOURCES own_gpu_test.cu LIBRARIES sluice::mpi sluice_ready)
  foreach(call cudaGetDeviceCount cudaGetDeviceProperties cudaGetDeviceProperties_v2 cudaSetDevice)
    target_link_options(test-mpi-gpus PRIVATE LINKER:--wrap=${call})
  endforeach()
endif()

set(command SLUICE_MPIRUN=${MPIEXEC_EXECUTABLE} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/ranks_test.py)
sluice_add_test(mpi ${CMAKE_COMMAND} -E env ${command} Ranks)
sluice_add_test(mpi.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${command} SharedGpu)
