find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND)
  message(STATUS "sluice: skipping sluice::inspect, which needs nlohmann json")
  return()
endif()

sluice_library(inspect bars.cpp diagnosis.cpp json.cpp metrics.cpp search.cpp svg.cpp text.cpp tune.cpp words.cpp)
target_link_libraries(sluice_inspect PUBLIC sluice::sluice PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
