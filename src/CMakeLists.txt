find_package(Threads REQUIRED)
find_package(TBB QUIET)
find_package(Boost 1.74 CONFIG QUIET)
if(NOT TBB_FOUND OR NOT Boost_FOUND)
  message(FATAL_ERROR "sluice needs oneTBB and the headers of Boost 1.74 or later (libtbb-dev, libboost-dev)")
endif()

sluice_library(sluice)
set_target_properties(sluice_sluice PROPERTIES
  OUTPUT_NAME sluice SLUICE_HAS_CUDA ${SLUICE_HAS_CUDA} EXPORT_PROPERTIES SLUICE_HAS_CUDA)
sluice_sources(sluice_sluice
  version.cpp support/printable.cpp support/text.cpp support/waiter.cpp
  device/cpu.cpp device/device.cpp device/hazards.cpp device/host.cpp device/memory.cpp device/move.cu
  device/simulated.cpp device/simulated_queues.cpp
  filters/cpu.cpp filters/gpu.cu filters/stage.cpp
  flow/axis.cpp flow/histogram.cpp flow/key_groups.cu flow/key_table.cpp flow/split.cu
  flow/broadcast.cpp flow/check.cpp flow/custom_stage.cpp flow/gather.cpp flow/lowering.cpp
  flow/record_count.cu flow/stencil.cpp flow/strided.cpp flow/untyped.cpp
  plan/arrange.cpp plan/choose.cpp plan/clocks.cpp plan/port.cpp plan/describe.cpp plan/graph.cpp plan/lower.cpp plan/sequence.cpp plan/stage.cpp
  runtime/aligner.cpp runtime/any_pipeline.cpp runtime/batch.cpp runtime/client.cpp runtime/combiner.cpp
  runtime/conveyor.cpp runtime/crew.cpp runtime/definition.cpp runtime/engine.cpp runtime/gatherer.cpp runtime/halt.cpp
  runtime/intake.cpp runtime/issuer.cpp runtime/launching_carrier.cpp runtime/live.cpp runtime/meter.cpp
  runtime/outlet.cpp runtime/ranges.cpp runtime/ready_ring.cpp runtime/resident_carrier.cpp runtime/service.cpp
  runtime/tenancy.cpp)
# The filters say themselves where they fuse, so that an output's bits do not depend on the loop that computes it.
set_source_files_properties(filters/cpu.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# GCC vectorises a choice between floating-point values only if their arithmetic cannot trap.
set_source_files_properties(flow/histogram.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
target_include_directories(sluice_sluice PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(sluice_sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice_sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_sluice PUBLIC Threads::Threads PRIVATE TBB::tbb $<BUILD_INTERFACE:Boost::headers>)
if(SLUICE_HAS_CUDA)
  target_sources(sluice_sluice PRIVATE device/cuda.cpp device/cuda_discovery.cpp)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
  # Only these two files see CUDA's headers, so all others compile alike with and without the toolkit.
  set_source_files_properties(device/cuda.cpp device/cuda_discovery.cpp PROPERTIES
    COMPILE_OPTIONS "-isystem${cuda_headers}")
  target_link_libraries(sluice_sluice INTERFACE $<LINK_ONLY:CUDA::cudart_static>)
  # CMake 3.25 does not pass the standard to nvcc.
  target_compile_options(sluice_sluice PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda>")
else()
  target_sources(sluice_sluice PRIVATE device/no_cuda.cpp)
endif()

# The optional components. Each is built where its dependencies are found.
foreach(component ${sluice_components})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${component}/CMakeLists.txt)
    add_subdirectory(${component})
  endif()
endforeach()
