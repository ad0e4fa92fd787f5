# Picks the build type, finds CUDA if there is any, and sets SLUICE_HAS_CUDA.

include(${CMAKE_CURRENT_LIST_DIR}/sluice-sources.cmake)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(SLUICE_HAS_CUDA OFF)
if(SLUICE_CUDA)
  sluice_default_cuda()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    enable_language(CUDA)
    find_package(CUDAToolkit 12.5 REQUIRED)
    set(SLUICE_HAS_CUDA ON)
    # The project's scripts read this. nvcc's own path does not tell where the toolkit is, since it may be a wrapper.
    file(WRITE ${PROJECT_BINARY_DIR}/cuda-toolkit.txt "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}")
  elseif(NOT SLUICE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "SLUICE_CUDA is ON but nvcc was not found. Set CUDACXX, or use -DSLUICE_CUDA=AUTO.")
  endif()
endif()
if(NOT SLUICE_HAS_CUDA)
  message(STATUS "sluice: building without CUDA; pipelines will run on the CPU")
endif()

# A failed launch is known only to the copy of the CUDA runtime that made it, so shared libraries must share one.
set(sluice_cuda_runtime CUDA::cudart_static)
set(sluice_cuda_scope INTERFACE)
if(SLUICE_SHARED)
  set(sluice_cuda_runtime CUDA::cudart)
  set(sluice_cuda_scope PUBLIC)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()

if(SLUICE_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SLUICE_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
endif()
