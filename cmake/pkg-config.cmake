# sluice_install_pkg_config(<target>) installs sluice.pc or sluice-<component>.pc, made from what the target links.

function(sluice_pkg_config_name result target)
  get_target_property(name ${target} EXPORT_NAME)
  string(REPLACE sluice-sluice sluice name sluice-${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(sluice_install_pkg_config target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    return()
  endif()
  sluice_pkg_config_name(name ${target})
  set(requires "")
  set(flags "")
  get_target_property(linked ${target} INTERFACE_LINK_LIBRARIES)
  foreach(library ${linked})
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
    if(library MATCHES "^sluice(::|_)" AND TARGET ${library})
      sluice_pkg_config_name(required ${library})
      list(APPEND requires ${required})
    elseif(library MATCHES "^(TBB::tbb|fmt::fmt)$")
      string(REGEX REPLACE ".*::" "" required ${library})
      list(APPEND requires ${required})
    elseif(library MATCHES "^CUDA::(.*)")
      list(APPEND flags -L${CUDAToolkit_LIBRARY_DIR} -l${CMAKE_MATCH_1} -ldl -lrt)
    elseif(library MATCHES "^[a-z]+$")
      list(APPEND flags -l${library})
    endif()
  endforeach()
  if(type STREQUAL "STATIC_LIBRARY")
    get_property(modules TARGET ${target} PROPERTY SLUICE_LINK_FLAGS)
    list(PREPEND flags ${modules})
  endif()
  list(JOIN requires " " requires)
  list(JOIN flags " " flags)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  string(REPLACE - _ file ${name})
  file(CONFIGURE OUTPUT pkgconfig/${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@headers@

Name: @name@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Requires: @requires@
Cflags: -I${includedir}
Libs: -L${libdir} -l@file@ @flags@ -lpthread
]])
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
