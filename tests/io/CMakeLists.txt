if(NOT TARGET sluice::io)
  return()
endif()

sluice_test(io SOURCES reader_test.cpp whole_pages_test.cpp writer_test.cpp LIBRARIES sluice::io)

sluice_program(test-io-copy SOURCES copy.cpp LIBRARIES sluice::io)
foreach(suite csv instruments npy packed raw recordings sigmf wav)
  sluice_add_test(io.${suite} ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
endforeach()

sluice_program(measure-io SOURCES measure.cpp LIBRARIES sluice::io)
set_target_properties(measure-io PROPERTIES EXCLUDE_FROM_ALL ON)

foreach(parser npy csv recording)
  sluice_fuzzer(${parser} LIBRARIES sluice::io INSTRUMENTS sluice_io)
  target_include_directories(fuzz-${parser} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(fuzz-${parser} PRIVATE FUZZ_PARSER=${parser})
endforeach()
