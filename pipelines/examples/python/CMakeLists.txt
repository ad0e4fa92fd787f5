cmake_minimum_required(VERSION 3.25)
project(limiter LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED)
find_package(sluice 0.1 REQUIRED)

nanobind_add_module(limiter NOMINSIZE)
sluice_sources(limiter limiter.cu)
target_link_libraries(limiter PRIVATE sluice::python)
