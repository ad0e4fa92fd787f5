if(NOT TARGET sluice-soak)
  return()
endif()
sluice_test(soak-trend SOURCES trend_test.cpp LIBRARIES soak_trend)
sluice_add_test(soak ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/soak_test.py)
sluice_add_test(soak.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda
  ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/soak_test.py)
