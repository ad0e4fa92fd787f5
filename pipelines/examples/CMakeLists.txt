sluice_program(example-first SOURCES first.cu)

add_library(example_main STATIC example.cpp)
target_link_libraries(example_main PUBLIC sluice::sluice)
sluice_warnings(example_main)

foreach(example tutorial two_streams fork_join replay)
  sluice_program(example-${example} SOURCES ${example}.cu LIBRARIES example_main)
endforeach()

# These have no stage of their own, so any C++ compiler will do.
foreach(example demo embedding tcp_service)
  sluice_program(example-${example} SOURCES ${example}.cpp LIBRARIES example_main sluice_chain)
endforeach()
target_link_libraries(example-tcp_service PRIVATE sluice::net)
