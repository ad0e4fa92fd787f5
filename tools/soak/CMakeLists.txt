find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND OR NOT TARGET sluice::net)
  message(STATUS "sluice: skipping sluice-soak, which needs nlohmann json and sluice::net")
  return()
endif()

add_library(soak_trend STATIC trend.cpp)
target_include_directories(soak_trend PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(soak_trend PUBLIC cxx_std_20)
sluice_private_support(soak_trend)
sluice_warnings(soak_trend)

add_library(soak_recipes STATIC)
sluice_sources(soak_recipes recipe.cpp reference.cpp stages.cu)
target_include_directories(soak_recipes PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(soak_recipes PUBLIC sluice::sluice)
sluice_private_support(soak_recipes)
sluice_warnings(soak_recipes)
if(TARGET sluice::fft)
  target_link_libraries(soak_recipes PRIVATE sluice::fft)
  set_source_files_properties(stages.cu PROPERTIES COMPILE_DEFINITIONS SLUICE_HAS_FFT)
endif()

sluice_program(sluice-soak
  SOURCES batch_leg.cpp chain_load.cpp episode.cpp gap_trial.cpp gauges.cpp ledger.cpp live_leg.cpp main.cpp
          message_leg.cpp options.cpp packet_load.cpp summary.cpp supervisor.cpp trial.cpp witness.cpp
  LIBRARIES sluice::net sluice_chain soak_recipes soak_trend CLI11::CLI11 nlohmann_json::nlohmann_json)
sluice_compile_by_folder(sluice-soak)
# Speed does not matter there, and it compiles in half the time.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)
