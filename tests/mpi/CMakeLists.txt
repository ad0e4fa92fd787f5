if(NOT TARGET sluice-mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

sluice_program(test-mpi SOURCES library_test.cpp snippet.cpp LIBRARIES sluice::mpi sluice_ready doctest::doctest)

sluice_test(mpi-pages SOURCES whole_pages_test.cpp LIBRARIES sluice::mpi)

set(command SLUICE_MPIRUN=${MPIEXEC_EXECUTABLE} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/ranks_test.py)
sluice_add_test(mpi ${CMAKE_COMMAND} -E env ${command} Ranks)
sluice_add_test(mpi.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${command} SharedGpu)
