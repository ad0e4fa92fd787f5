foreach(needed sluice_io sluice_net)
  if(NOT TARGET ${needed})
    message(STATUS "sluice: skipping sluice-bench, which needs ${needed}")
    return()
  endif()
endforeach()

sluice_program(sluice-bench
  SOURCES
    main.cpp
    harness/files.cpp harness/measure.cpp harness/process.cpp harness/table.cpp harness/workbench.cpp
    groups/chain.cpp groups/chain_work.cpp groups/footprint.cpp groups/graphs.cpp groups/messages.cpp
    groups/pipelines.cu groups/sweep.cpp
    $<IF:$<BOOL:${SLUICE_HAS_CUDA}>,baselines/gpu.cu,baselines/no_gpu.cpp>
  LIBRARIES sluice_chain sluice::io sluice::net)
target_include_directories(sluice-bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
