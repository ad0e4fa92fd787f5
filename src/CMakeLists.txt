find_package(Threads REQUIRED)
find_package(TBB QUIET)
find_package(Boost 1.74 CONFIG QUIET)
if(NOT TBB_FOUND OR NOT Boost_FOUND)
  message(FATAL_ERROR "sluice needs oneTBB and the headers of Boost 1.74 or later (libtbb-dev, libboost-dev)")
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS filters/*.cpp filters/*.cu flow/*.cpp flow/*.cu
     plan/*.cpp runtime/*.cpp stages/*.cpp stages/*.cu)
sluice_library(sluice)
set_target_properties(sluice_sluice PROPERTIES
  OUTPUT_NAME sluice SLUICE_HAS_CUDA ${SLUICE_HAS_CUDA} EXPORT_PROPERTIES SLUICE_HAS_CUDA)
sluice_sources(sluice_sluice
  version.cpp support/host.cpp support/worker_threads.cpp
  device/cpu.cpp device/device.cpp device/fill.cu device/memory.cpp device/move.cu device/vectors.cpp
  device/simulator/backend.cpp device/simulator/hazards.cpp device/simulator/queues.cpp
  ${core_sources})
# The filters say themselves where they fuse, so that an output's bits do not depend on the loop that computes it.
set_source_files_properties(filters/cpu.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# GCC vectorises a choice between floating-point values only if their arithmetic cannot trap.
set_source_files_properties(stages/histogram.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
target_include_directories(sluice_sluice PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(sluice_sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice_sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_sluice PUBLIC Threads::Threads PRIVATE TBB::tbb $<BUILD_INTERFACE:Boost::headers>)
if(SLUICE_HAS_CUDA)
  set(cuda_sources device/cuda/backend.cpp device/cuda/discovery.cpp device/cuda/driver.cpp)
  sluice_sources(sluice_sluice ${cuda_sources} device/cuda/exchange.cu)
  sluice_use_cuda_headers(${cuda_sources})
  target_link_libraries(sluice_sluice ${sluice_cuda_scope} $<LINK_ONLY:${sluice_cuda_runtime}>)
  # CMake 3.25 does not pass the standard to nvcc.
  target_compile_options(sluice_sluice PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda>")
else()
  target_sources(sluice_sluice PRIVATE device/cuda/absent.cpp)
endif()

# Every library and program has a copy of these, since a shared library exports none of them.
sluice_library(support STATIC support/printable.cpp support/stored_file.cpp support/text.cpp support/waiter.cpp)
target_link_libraries(sluice_support PRIVATE $<BUILD_INTERFACE:Boost::headers>)
target_include_directories(sluice_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(sluice_support PRIVATE cxx_std_20)
if(SLUICE_HAS_CUDA)
  target_sources(sluice_support PRIVATE support/cuda_libraries.cpp)
  set_source_files_properties(support/cuda_libraries.cpp PROPERTIES COMPILE_DEFINITIONS
    "SLUICE_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR};SLUICE_CUDA_LIBRARY_FOLDER=\"${CUDAToolkit_LIBRARY_DIR}\"")
  target_link_libraries(sluice_support PRIVATE ${CMAKE_DL_LIBS})
endif()

# The optional components. Each is built where its dependencies are found.
foreach(component ${sluice_components})
  string(REPLACE hdf5 stores/hdf5 folder ${component})
  add_subdirectory(${folder})
endforeach()
