sluice_add_test(build.architectures ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake)
