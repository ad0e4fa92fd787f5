if(NOT TARGET sluice::hdf5)
  return()
endif()

add_library(test_decoders STATIC)
sluice_sources(test_decoders decoders.cu encode.cpp)
target_include_directories(test_decoders PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_decoders PUBLIC sluice::hdf5)
sluice_warnings(test_decoders)

sluice_test(hdf5 GPU SOURCES decoder_test.cpp frames_test.cpp snippets.cpp LIBRARIES test_decoders)

# The script writes files with h5py, and the program reads them under random schedules.
sluice_program(test-hdf5-compare SOURCES compare.cpp LIBRARIES test_support sluice::hdf5)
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

if(SLUICE_FUZZ)
  target_compile_options(sluice_hdf5 PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(test_decoders PRIVATE -fsanitize=fuzzer-no-link)
endif()
sluice_program(fuzz-bitshuffle SOURCES fuzz.cpp LIBRARIES test_decoders)
set_target_properties(fuzz-bitshuffle PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_options(fuzz-bitshuffle PRIVATE -fsanitize=fuzzer)
