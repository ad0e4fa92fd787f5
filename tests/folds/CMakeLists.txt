sluice_test(folds GPU SOURCES chain.cpp folds.cu manual.cpp stop.cpp)
sluice_test(ranks GPU SOURCES ranks.cu)

sluice_add_test(folds.mistakes ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes_test.py
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CXX_COMPILER} $<$<BOOL:${SLUICE_HAS_CUDA}>:${CMAKE_CUDA_COMPILER}>)

sluice_fuzzer(split LIBRARIES sluice::sluice)
target_include_directories(fuzz-split PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(fuzz-split PRIVATE -fsanitize=fuzzer)
