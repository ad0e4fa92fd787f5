if(NOT TARGET sluice-bench)
  return()
endif()

sluice_add_test(bench ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/smoke_test.py)
sluice_add_test(bench.gpu
  ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/smoke_test.py)
