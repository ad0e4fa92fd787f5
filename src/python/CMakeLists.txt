# The Python package. pyproject.toml installs it; in a build folder it lies under python/.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# What users' own modules link.
add_library(sluice_python INTERFACE)
add_library(sluice::python ALIAS sluice_python)
set_target_properties(sluice_python PROPERTIES EXPORT_NAME python)
target_link_libraries(sluice_python INTERFACE sluice::sluice)
set_property(GLOBAL APPEND PROPERTY SLUICE_LIBRARIES sluice_python)

find_package(Boost 1.74 CONFIG REQUIRED)
add_subdirectory(../jit jit)

file(GLOB bindings CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_DOMAIN sluice NB_SUPPRESS_WARNINGS ${bindings})
sluice_folder_sources(_native stages stages/gpu_threads.cpp)
if(SLUICE_HAS_CUDA)
  target_sources(_native PRIVATE stages/gpu_threads.cpp)
  sluice_use_cuda_headers(stages/gpu_threads.cpp)
  target_compile_definitions(sluice_python INTERFACE SLUICE_PYTHON_CUDA)
  target_link_libraries(sluice_python INTERFACE ${sluice_cuda_runtime})
endif()
target_link_libraries(_native PRIVATE sluice_jit sluice::fft sluice::inspect sluice::linalg sluice::open)
target_compile_definitions(_native PRIVATE SLUICE_HAS_CUDA=$<BOOL:${SLUICE_HAS_CUDA}>)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
sluice_private_support(_native)
sluice_warnings(_native)
sluice_compile_by_folder(_native)
# The linter gives every source the definitions of all targets, and those of nanobind's library suit it alone.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(package ${PROJECT_BINARY_DIR}/python/sluice)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
file(MAKE_DIRECTORY ${package})
file(GLOB earlier_links ${package}/*.py ${package}/*.pyi)
file(REMOVE ${earlier_links} ${package}/py.typed)
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sluice sluice/*.*)
foreach(name ${package_files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sluice/${name} ${package}/${name} SYMBOLIC)
endforeach()
if(SKBUILD)
  install(TARGETS _native DESTINATION .)
endif()

# The example of a user's own module is a project of its own. This target builds it without an installed package.
nanobind_add_module(limiter NOMINSIZE NB_SUPPRESS_WARNINGS)
sluice_sources(limiter ${PROJECT_SOURCE_DIR}/pipelines/examples/python/limiter.cu)
target_link_libraries(limiter PRIVATE sluice::python)
set_target_properties(limiter PROPERTIES EXCLUDE_FROM_ALL ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
