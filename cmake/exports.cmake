# A shared library exports the functions and classes that the headers in include/ name, and nothing else. The list is
# read from those headers, so they need no annotations, and the objects are those of a static build.

function(sluice_write_export_list path)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sluice/*)
  set_property(DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(patterns "")
  foreach(header ${headers})
    file(READ ${header} code)
    string(REGEX REPLACE "//[^\n]*" "" code "${code}")
    string(REGEX MATCH "\nnamespace (sluice(::[a-z0-9]+)?)" found "${code}")
    string(REPLACE "::detail" "" space "${CMAKE_MATCH_1}")
    # What lies directly in a namespace starts in the first column. A class counts where it is defined.
    string(REGEX MATCHALL "\n(class|struct) [a-z0-9_]+( final)? [:{]" names "${code}")
    list(TRANSFORM names REPLACE "\n[a-z]+ ([a-z0-9_]+).*" "\\1")
    string(REGEX REPLACE "\\[\\[[a-z]+\\]\\]" "" code "${code}")
    string(REGEX MATCHALL "\n[^ \n#][^\n;=[{]*[ &*][a-z0-9_]+\\(" functions "${code}")
    list(TRANSFORM functions REPLACE ".*[ &*]([a-z0-9_]+)\\($" "\\1")
    foreach(name ${names} ${functions})
      foreach(within ${space} ${space}::detail)
        list(APPEND patterns "${within}::${name}[^a-z0-9_]*" "*?for?${within}::${name}")
      endforeach()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES patterns)
  list(JOIN patterns ";\n" patterns)
  file(CONFIGURE OUTPUT ${path} CONTENT "{ global: extern \"C++\" {\n@patterns@;\n}; local: *; };\n" @ONLY)
endfunction()

function(sluice_export_public_names target)
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  if(target STREQUAL "sluice_sluice")
    sluice_write_export_list(${exports})
  endif()
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    DEFINE_SYMBOL "" LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()
