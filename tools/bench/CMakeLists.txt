foreach(needed sluice_inspect sluice_io sluice_net)
  if(NOT TARGET ${needed})
    message(STATUS "sluice: skipping sluice-bench, which needs ${needed}")
    return()
  endif()
endforeach()

sluice_program(sluice-bench
  SOURCES
    main.cpp
    harness/files.cpp harness/measure.cpp harness/process.cpp harness/table.cpp harness/workbench.cpp
    work/chain_work.cpp work/pipelines.cu work/signal_work.cpp
    groups/chain.cpp groups/footprint.cpp groups/graphs.cpp groups/io.cpp groups/messages.cpp groups/observe.cpp
    groups/peers.cpp groups/signal.cpp groups/sockets.cpp groups/sweep.cpp
    $<IF:$<BOOL:${SLUICE_HAS_CUDA}>,baselines/gpu.cu,baselines/no_gpu.cpp>
  LIBRARIES sluice_chain sluice_ready sluice::inspect sluice::io sluice::net)
target_include_directories(sluice-bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
