sluice_test(folds GPU SOURCES folds.cu manual.cpp stop.cpp)

sluice_add_test(folds.mistakes ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes_test.py
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CXX_COMPILER} $<$<BOOL:${SLUICE_HAS_CUDA}>:${CMAKE_CUDA_COMPILER}>)
