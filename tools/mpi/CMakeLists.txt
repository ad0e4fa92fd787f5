if(NOT TARGET sluice::mpi OR NOT TARGET sluice_cli)
  return()
endif()

sluice_program(sluice-mpi SOURCES main.cpp LIBRARIES sluice_cli sluice::mpi)
