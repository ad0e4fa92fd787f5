find_package(CLI11 2.1 CONFIG QUIET)
if(NOT CLI11_FOUND OR NOT TARGET sluice_ready OR NOT TARGET sluice::inspect OR NOT TARGET sluice::plot
   OR NOT TARGET sluice::open)
  message(STATUS "sluice: skipping the program sluice, which needs CLI11, sluice::open, sluice::inspect and sluice::plot")
  return()
endif()

# Everything but main, which sluice-mpi replaces.
add_library(sluice_cli STATIC
  catalog.cpp checkpoint_file.cpp console.cpp devices.cpp files.cpp flags.cpp inputs.cpp metrics.cpp output.cpp
  parse.cpp picture.cpp precision.cpp program.cpp records.cpp resumable.cpp run.cpp signals.cpp socket_counters.cpp
  study.cpp values.cpp)
target_include_directories(sluice_cli PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(sluice_cli
  PUBLIC sluice::io
  PRIVATE sluice_ready sluice::inspect sluice::open sluice::plot CLI11::CLI11)
sluice_private_support(sluice_cli)
sluice_warnings(sluice_cli)
sluice_compile_by_folder(sluice_cli)
# Speed does not matter there, and it compiles in half the time.
set_source_files_properties(parse.cpp PROPERTIES COMPILE_OPTIONS -O0)

sluice_program(sluice SOURCES main.cpp LIBRARIES sluice_cli)
