# A user with no CUDA sources links every object of every installed component, so a missing dependency shows.
cmake_minimum_required(VERSION 3.25)
project(components LANGUAGES CXX)

find_package(sluice QUIET COMPONENTS no_such_component)
if(sluice_FOUND)
  message(FATAL_ERROR "sluice was found with a component that it does not have")
endif()
find_package(sluice REQUIRED COMPONENTS ${sluice_COMPONENTS})

add_executable(components components.cpp)
target_link_libraries(components PRIVATE sluice::sluice)
foreach(component ${sluice_COMPONENTS})
  target_link_libraries(components PRIVATE sluice::${component})
  target_link_options(components PRIVATE LINKER:--whole-archive,$<TARGET_FILE:sluice::${component}>,--no-whole-archive)
endforeach()
