foreach(needed sluice_fft sluice_hdf5 sluice_inspect sluice_io sluice_net)
  if(NOT TARGET ${needed})
    message(STATUS "sluice: skipping sluice-bench, which needs ${needed}")
    return()
  endif()
endforeach()

file(GLOB cases CONFIGURE_DEPENDS groups/*.cpp groups/*.cu work/*.cpp work/*.cu)
set(baselines baselines/no_gpu.cpp)
if(SLUICE_HAS_CUDA)
  set(baselines baselines/gpu.cu baselines/staging.cu)
endif()
sluice_program(sluice-bench
  SOURCES
    main.cpp options.cpp ${cases} ${baselines}
    harness/files.cpp harness/measure.cpp harness/process.cpp harness/table.cpp harness/workbench.cpp
  LIBRARIES sluice_chain sluice_ready sluice::fft sluice::inspect sluice::io sluice::net CLI11::CLI11)
get_property(jobs GLOBAL PROPERTY sluice_jobs)
list(TRANSFORM jobs APPEND _job)
target_link_libraries(sluice-bench PRIVATE ${jobs} sluice::hdf5)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SLUICE_WRITERS QUIET REQUIRED blosc hdf5 liblz4 libdeflate libzstd)  # It writes its own files.
sluice_link_modules(sluice-bench SLUICE_WRITERS)
target_include_directories(sluice-bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
sluice_compile_by_folder(sluice-bench)
# Speed does not matter there, and it compiles in half the time.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(SLUICE_BUILD_PYTHON)
  add_library(python_baselines MODULE EXCLUDE_FROM_ALL)
  sluice_sources(python_baselines python_baselines.cu)
  target_link_libraries(python_baselines PRIVATE sluice::fft)
  sluice_warnings(python_baselines)
endif()
