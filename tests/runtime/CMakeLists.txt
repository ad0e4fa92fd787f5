add_library(test_subjects STATIC)
sluice_sources(test_subjects subjects.cu)
target_link_libraries(test_subjects PUBLIC sluice_chain test_support)
sluice_warnings(test_subjects)

sluice_test(runtime GPU SOURCES arrays.cpp busy_time.cpp failures.cpp live.cpp ordering.cpp service.cpp
            LIBRARIES test_subjects)

if(SLUICE_HAS_CUDA)
  sluice_program(test-guest SOURCES guest.cu LIBRARIES test_subjects)
  sluice_add_test(guest.gpu test-guest --gpu)
endif()
