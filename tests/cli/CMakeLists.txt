if(NOT TARGET sluice_cli)
  return()
endif()

foreach(suite checkpoint datagrams device failures large live metrics pipelines recordings streams usage)
  sluice_add_test(cli.${suite} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
endforeach()
if(TARGET sluice::stores AND TARGET sluice::hdf5)
  sluice_add_test(cli.stores ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/stores_test.py)
endif()
sluice_add_test(cli.gpu
  ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/device_test.py)
