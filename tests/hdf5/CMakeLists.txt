if(NOT TARGET sluice::hdf5)
  return()
endif()

# The script writes files with h5py, and the program reads them under random schedules.
sluice_program(test-hdf5-compare SOURCES compare.cpp snippets.cpp writer_test.cpp LIBRARIES test_support sluice::hdf5)
set(python ${SLUICE_PYTHON})
if(SLUICE_BUILD_PYTHON)  # That one has netCDF4.
  set(python ${Python_EXECUTABLE})
endif()
sluice_add_test(hdf5.h5py ${python} ${CMAKE_CURRENT_SOURCE_DIR}/h5py_test.py)
sluice_add_test(hdf5.h5py.gpu ${python} ${CMAKE_CURRENT_SOURCE_DIR}/h5py_test.py --gpu)

if(TARGET sluice_cli)
  foreach(suite conventions files references)
    sluice_add_test(hdf5.${suite} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
  endforeach()
  foreach(suite hits recordings)
    set(command ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
    sluice_add_test(hdf5.${suite} ${command})
    sluice_add_test(hdf5.${suite}.gpu ${CMAKE_COMMAND} -E env SLUICE_TEST_DEVICE=cuda ${command})
  endforeach()
endif()
