sluice_program(example-first SOURCES first.cu)

add_library(example_main STATIC example.cpp)
target_link_libraries(example_main PUBLIC sluice::sluice)
sluice_warnings(example_main)

foreach(example demo tutorial two_streams fork_join replay)
  sluice_program(example-${example} SOURCES ${example}.cu LIBRARIES example_main)
endforeach()

if(SLUICE_HAS_CUDA)
  sluice_program(example-own_kernels SOURCES own_kernels.cu LIBRARIES example_main)
endif()

# These have no stage of their own, so any C++ compiler will do.
foreach(example embedding tcp_service)
  sluice_program(example-${example} SOURCES ${example}.cpp LIBRARIES example_main sluice_chain)
endforeach()
target_link_libraries(example-tcp_service PRIVATE sluice::net)

# sluice-bench runs the same definitions, so each of these is a library too.
set(jobs detector log neighbours ticks)
if(TARGET sluice_fft)
  list(APPEND jobs correlator pulsar)
endif()
foreach(job ${jobs})
  add_library(${job}_job STATIC)
  sluice_sources(${job}_job ${job}.cu)
  target_include_directories(${job}_job PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
  target_link_libraries(${job}_job PUBLIC sluice::sluice)
  sluice_warnings(${job}_job)
  sluice_program(example-${job} SOURCES job_main.cpp LIBRARIES example_main ${job}_job)
  target_compile_definitions(example-${job} PRIVATE JOB=${job}_job)
endforeach()
if(SLUICE_HAS_CUDA)
  target_link_libraries(neighbours_job PRIVATE CUDA::cublas)
endif()
if(TARGET sluice_fft)
  target_link_libraries(correlator_job PRIVATE sluice::fft)
  target_link_libraries(pulsar_job PRIVATE sluice::fft)
endif()

# Without the optimiser, these run for minutes under a sanitizer.
foreach(slow example-demo detector_job pulsar_job)
  if(SLUICE_SANITIZE AND TARGET ${slow} AND NOT CMAKE_BUILD_TYPE MATCHES "^Rel")
    target_compile_options(${slow} PRIVATE -O1)
  endif()
endforeach()
