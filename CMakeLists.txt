cmake_minimum_required(VERSION 3.25)
project(sluice VERSION 0.1.0 DESCRIPTION "Chunked streaming pipelines for CUDA" LANGUAGES CXX)

option(SLUICE_BUILD_TOOLS "Build the ready pipelines and the programs" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_WERROR "Treat compiler warnings as errors" OFF)
set(SLUICE_CUDA AUTO CACHE STRING "Build the CUDA device: AUTO, ON or OFF")
set(SLUICE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

add_subdirectory(src)
if(SLUICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
