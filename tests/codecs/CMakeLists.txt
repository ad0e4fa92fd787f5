if(NOT TARGET sluice::stores)
  return()
endif()

add_library(test_decoders STATIC)
sluice_sources(test_decoders decoders.cu encode.cpp)
target_include_directories(test_decoders PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_decoders PUBLIC sluice::stores sluice_codecs)
sluice_warnings(test_decoders)

sluice_test(codecs GPU SOURCES blosc_test.cpp decoder_test.cpp frames_test.cpp LIBRARIES test_decoders)

sluice_fuzzer(bitshuffle LIBRARIES test_decoders INSTRUMENTS sluice_codecs test_decoders)
