add_library(test_subjects STATIC)
sluice_sources(test_subjects subjects.cu)
target_link_libraries(test_subjects PUBLIC sluice_chain test_support)
sluice_warnings(test_subjects)

sluice_test(runtime GPU
            SOURCES arrays.cpp busy_time.cpp checkpoints.cpp device_memory.cpp edges.cpp failures.cpp
                    fold_cuts.cpp front_ends.cpp gaps.cpp limits.cpp live.cpp ordering.cpp races.cpp service.cpp staging.cpp
            LIBRARIES test_subjects)
sluice_compile_by_folder(test-runtime)

if(SLUICE_HAS_CUDA)
  sluice_program(test-guest SOURCES guest.cu beside_cuda.cu LIBRARIES test_subjects)
  sluice_add_test(guest.gpu test-guest --gpu)
endif()

if(SLUICE_HAS_CUDA)
  sluice_test(four-gpus SOURCES four_gpus.cu LIBRARIES test_subjects)
  foreach(mocked cudaGetDeviceCount cudaGetDeviceProperties cudaGetDeviceProperties_v2 cudaSetDevice)
    target_link_options(test-four-gpus PRIVATE LINKER:--wrap=${mocked})
  endforeach()
endif()
