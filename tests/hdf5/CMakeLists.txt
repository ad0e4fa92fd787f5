if(NOT TARGET sluice::hdf5)
  return()
endif()

# The script writes files with h5py, and the program reads them under random schedules.
sluice_program(test-hdf5-compare SOURCES compare.cpp snippets.cpp LIBRARIES test_support sluice::hdf5)
sluice_add_test(hdf5.h5py ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/h5py_test.py)
sluice_add_test(hdf5.h5py.gpu ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/h5py_test.py --gpu)

if(TARGET sluice_cli)
  sluice_add_test(hdf5.files ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/files_test.py)
  foreach(suite hits recordings)
    set(command ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
    sluice_add_test(hdf5.${suite} ${command})
    sluice_add_test(hdf5.${suite}.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${command})
  endforeach()
endif()
