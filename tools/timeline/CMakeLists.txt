if(TARGET sluice::inspect)
  sluice_program(sluice-timeline SOURCES main.cpp LIBRARIES sluice::inspect sluice::io sluice_chain)
endif()
