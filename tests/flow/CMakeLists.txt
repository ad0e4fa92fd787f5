sluice_test(flow GPU SOURCES maps.cu graphs.cu)
sluice_test(shapes GPU SOURCES broadcast.cu windows.cu gathers.cu own_stages.cu complex.cpp definitions.cpp manual.cpp)

# One definition, compiled by both compilers and linked in both orders.
if(SLUICE_HAS_CUDA)
  add_library(link_order_gpu OBJECT link_order_gpu.cu)
  add_library(link_order_cpu OBJECT link_order_cpu.cpp)
  foreach(half gpu cpu)
    target_link_libraries(link_order_${half} PRIVATE test_support)
    sluice_warnings(link_order_${half})
    target_compile_options(link_order_${half} PRIVATE $<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-O0,-O0>)  # no inlining
  endforeach()
  # Its kernels never run, so they need neither optimising nor assembling.
  set_target_properties(link_order_gpu PROPERTIES CUDA_ARCHITECTURES 75-virtual)
  target_compile_options(link_order_gpu PRIVATE -Xcicc=-O0)
  sluice_test(gpu-first SOURCES $<TARGET_OBJECTS:link_order_gpu> $<TARGET_OBJECTS:link_order_cpu>)
  sluice_test(cpu-first SOURCES $<TARGET_OBJECTS:link_order_cpu> $<TARGET_OBJECTS:link_order_gpu>)

  sluice_add_test(mistakes ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/test_mistakes.py
    ${CMAKE_CXX_COMPILER} ${CMAKE_CUDA_COMPILER} ${PROJECT_SOURCE_DIR}/include)
endif()
