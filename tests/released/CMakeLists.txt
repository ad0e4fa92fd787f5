foreach(needed sluice::fft sluice_cli sluice-bench sluice-soak)
  if(NOT TARGET ${needed})
    message(STATUS "sluice: skipping tests/released, which needs ${needed}")
    return()
  endif()
endforeach()

sluice_test(released GPU
  SOURCES components.cpp files.cpp live.cpp network.cpp runs.cpp stages.cu
  LIBRARIES sluice_chain sluice_ready sluice::fft sluice::inspect sluice::io sluice::net sluice::plot)
target_compile_definitions(test-released PRIVATE RELEASED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")
set(programs test-released)

set(launcher "")
if(TARGET sluice-mpi AND MPIEXEC_EXECUTABLE)
  sluice_program(test-released-ranks SOURCES ranks.cpp LIBRARIES test_support sluice_ready sluice::mpi)
  list(APPEND programs test-released-ranks)
  set(launcher ${MPIEXEC_EXECUTABLE})
endif()

# Both make them quicker to compile.
foreach(program ${programs})
  target_compile_options(${program} PRIVATE $<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-O0,-O0>)
  target_compile_definitions(${program} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
endforeach()

foreach(script sluice other_commands)
  set(command SLUICE_MPIRUN=${launcher} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py)
  sluice_add_test(released.${script} ${CMAKE_COMMAND} -E env ${command})
  sluice_add_test(released.${script}.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${command})
endforeach()
