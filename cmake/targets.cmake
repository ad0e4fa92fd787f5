# How the project's own targets are declared.

include(GNUInstallDirs)

find_package(fmt 9 CONFIG QUIET)
if(NOT fmt_FOUND)
  message(FATAL_ERROR "sluice needs fmt 9 or later (libfmt-dev)")
endif()

function(sluice_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 sees overlapping copies in ordinary std::string code.
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>" "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-restrict>")
  endif()
  if(SLUICE_WERROR)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
endfunction()

# Gives a target the helpers in src/support, and fmt. Only .cpp files include fmt, since nvcc cannot compile it.
function(sluice_private_support target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# sluice_library(<name> <source>...) makes the static library sluice_<name>, known to users as sluice::<name>.
function(sluice_library name)
  add_library(sluice_${name} STATIC)
  add_library(sluice::${name} ALIAS sluice_${name})
  set_target_properties(sluice_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  if(NOT SLUICE_INSTALL)  # A project that embeds sluice builds only what it links.
    set_target_properties(sluice_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  sluice_private_support(sluice_${name})
  if(ARGN)
    sluice_sources(sluice_${name} ${ARGN})
  endif()
  sluice_warnings(sluice_${name})
  set_property(GLOBAL APPEND PROPERTY SLUICE_LIBRARIES sluice_${name})
endfunction()

# sluice_program(<name> SOURCES <source>... LIBRARIES <target>...)
function(sluice_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name})
  sluice_sources(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE sluice::sluice ${arg_LIBRARIES})
  sluice_private_support(${name})
  sluice_warnings(${name})
endfunction()
