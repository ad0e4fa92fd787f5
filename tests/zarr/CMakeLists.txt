if(NOT TARGET sluice::stores)
  return()
endif()

sluice_test(zarr GPU SOURCES zarr_test.cpp LIBRARIES sluice::stores)

# The script writes stores with zarr-python, the program copies them, and the script reads the copies.
set(python ${SLUICE_PYTHON})
if(Python_EXECUTABLE)
  set(python ${Python_EXECUTABLE})
endif()
sluice_add_test(zarr.python ${python} ${CMAKE_CURRENT_SOURCE_DIR}/zarr_python_test.py)
sluice_add_test(zarr.python.gpu ${python} ${CMAKE_CURRENT_SOURCE_DIR}/zarr_python_test.py --gpu)

sluice_fuzzer(zarr LIBRARIES sluice::stores INSTRUMENTS sluice_stores)
