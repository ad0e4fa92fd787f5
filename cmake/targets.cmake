# How the project's own targets are declared.

include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/exports.cmake)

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
  if(NOT target STREQUAL "sluice_support")
    target_link_libraries(${target} PRIVATE sluice_support)
  endif()
endfunction()

# Compiles the C++ sources of each folder as one unit, since most of their time goes into the standard headers. A
# source with flags of its own stays apart. -DCMAKE_UNITY_BUILD=OFF turns it off.
function(sluice_compile_by_folder target)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    cmake_language(EVAL CODE "cmake_language(DEFER CALL sluice_group_sources ${target})")
  endif()
endfunction()

# CMake's own unity files hold absolute paths, so a compiler cache could not share them between checkouts.
function(sluice_group_sources target)
  get_target_property(sources ${target} SOURCES)
  set(apart "")
  set(groups "")
  foreach(source ${sources})
    set(own "")
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES SKIP_UNITY_BUILD_INCLUSION)
      get_property(value SOURCE ${source} PROPERTY ${property})
      string(APPEND own "${value}")
    endforeach()
    if(NOT own STREQUAL "" OR NOT source MATCHES "\\.cpp$")
      list(APPEND apart ${source})
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    list(APPEND groups ${group})
    string(APPEND lines_of_${group} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group ${groups})
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/${target}_units/${group}.cxx)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${lines_of_${group}}" @ONLY)
    set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS -iquote${PROJECT_SOURCE_DIR})
    list(PREPEND apart ${unit})
  endforeach()
  set_target_properties(${target} PROPERTIES SOURCES "${apart}")
endfunction()

# sluice_library(<name> [STATIC] <source>...) makes the library sluice_<name>, known to users as sluice::<name>.
function(sluice_library name)
  cmake_parse_arguments(arg STATIC "" "" ${ARGN})
  if(SLUICE_SHARED AND NOT arg_STATIC)
    add_library(sluice_${name} SHARED)
    sluice_export_public_names(sluice_${name})
  else()
    add_library(sluice_${name} STATIC)
  endif()
  add_library(sluice::${name} ALIAS sluice_${name})
  set_target_properties(sluice_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  if(NOT SLUICE_INSTALL)  # A project that embeds sluice builds only what it links.
    set_target_properties(sluice_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  sluice_private_support(sluice_${name})
  if(arg_UNPARSED_ARGUMENTS)
    sluice_sources(sluice_${name} ${arg_UNPARSED_ARGUMENTS})
  endif()
  sluice_warnings(sluice_${name})
  sluice_compile_by_folder(sluice_${name})
  set_property(GLOBAL APPEND PROPERTY SLUICE_LIBRARIES sluice_${name})
endfunction()

# sluice_folder_sources(<target> <folder> [<file to leave out>]...) adds the sources of a folder. Those named *_cuda.cpp,
# which see the toolkit's headers, and *_gpu.cu are compiled only with CUDA, and those named no_*.cpp only without.
function(sluice_folder_sources target folder)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp ${folder}/*.cu)
  list(REMOVE_ITEM sources "" ${ARGN})
  if(SLUICE_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "(^|/)no_[^/]*$")
  else()
    list(FILTER sources EXCLUDE REGEX "_(cuda\\.cpp|gpu\\.cu)$")
  endif()
  sluice_sources(${target} ${sources})
  list(FILTER sources INCLUDE REGEX "_cuda\\.cpp$")
  sluice_use_cuda_headers(${sources})
endfunction()

# Only a few C++ files see CUDA's headers, so all others compile alike with and without the toolkit.
function(sluice_use_cuda_headers)
  if(SLUICE_HAS_CUDA)
    list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS "-isystem${cuda_headers}")
  endif()
endfunction()

# sluice_link_modules(<target> <prefix>) uses what pkg_check_modules found. The installed package holds only the
# libraries' names, and looks for them again on its user's machine.
function(sluice_link_modules target prefix)
  target_include_directories(${target} SYSTEM PRIVATE ${${prefix}_INCLUDE_DIRS})
  set_property(TARGET ${target} APPEND PROPERTY SLUICE_LINK_FLAGS ${${prefix}_LDFLAGS})
  foreach(name path IN ZIP_LISTS ${prefix}_LIBRARIES ${prefix}_LINK_LIBRARIES)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${path}> $<INSTALL_INTERFACE:sluice_dependency::${name}>)
    set_property(GLOBAL APPEND PROPERTY SLUICE_DEPENDENCIES ${name})
  endforeach()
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
