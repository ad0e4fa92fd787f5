# What `cmake --install` puts where.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/pkg-config.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)

get_property(libraries GLOBAL PROPERTY SLUICE_LIBRARIES)
install(TARGETS ${libraries} EXPORT sluice-targets)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package_folder})
if(NOT SKBUILD)
  foreach(library ${libraries})
    sluice_install_pkg_config(${library})
  endforeach()
endif()

if(sluice_programs)
  # The toolkit's shared runtime is seldom on the loader's path.
  set_target_properties(${sluice_programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(SLUICE_SHARED)
    file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${sluice_programs} PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
  endif()
  install(TARGETS ${sluice_programs})
endif()

set(unbuilt_headers "")
foreach(component ${sluice_components} ${sluice_switched_off})
  if(NOT component IN_LIST sluice_built)
    list(APPEND unbuilt_headers REGEX "/include/sluice/${component}(\\.hpp)?$" EXCLUDE)
  endif()
endforeach()
install(DIRECTORY include/sluice TYPE INCLUDE ${unbuilt_headers})
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

get_property(sluice_dependencies GLOBAL PROPERTY SLUICE_DEPENDENCIES)
configure_package_config_file(cmake/sluice-config.cmake.in sluice-config.cmake INSTALL_DESTINATION ${package_folder}
                              NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(sluice-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sluice-config.cmake ${PROJECT_BINARY_DIR}/sluice-config-version.cmake
              cmake/sluice-sources.cmake
        DESTINATION ${package_folder})
