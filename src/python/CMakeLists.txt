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

# The stages see nothing of Python, so they compile alike for every interpreter.
add_library(python_stages STATIC)
set_target_properties(python_stages PROPERTIES POSITION_INDEPENDENT_CODE ON)
sluice_sources(python_stages
  stages/filters.cpp stages/folds.cu stages/imported.cpp stages/keys.cu stages/loops.cpp stages/map.cpp stages/moves.cu
  stages/vector_math.cpp)
# NumPy's bits need each operation rounded. The other two let GCC vectorise choices and square roots.
set_source_files_properties(stages/loops.cpp PROPERTIES
  COMPILE_OPTIONS "-ffp-contract=off;-fno-trapping-math;-fno-math-errno")
target_link_libraries(python_stages PUBLIC sluice::fft)
include(CheckSourceCompiles)
block()
  set(CMAKE_REQUIRED_LIBRARIES mvec)
  check_source_compiles(CXX "void last() asm(\"_ZGVdN8v_atanhf\"); int main() { last(); }" SLUICE_HAS_LIBMVEC)
endblock()
if(SLUICE_HAS_LIBMVEC)
  set_source_files_properties(stages/vector_math.cpp PROPERTIES COMPILE_DEFINITIONS SLUICE_HAS_LIBMVEC)
  target_link_libraries(python_stages PRIVATE mvec)
endif()
sluice_private_support(python_stages)
sluice_warnings(python_stages)
if(SLUICE_HAS_CUDA)
  target_sources(python_stages PRIVATE stages/gpu_threads.cpp stages/kernel_files.cpp stages/nvrtc.cpp)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
  set_source_files_properties(stages/gpu_threads.cpp stages/nvrtc.cpp PROPERTIES
    COMPILE_OPTIONS "-isystem${cuda_headers}")
  target_link_libraries(python_stages INTERFACE $<LINK_ONLY:CUDA::nvrtc>)
  target_compile_definitions(sluice_python INTERFACE SLUICE_PYTHON_CUDA)
  target_link_libraries(sluice_python INTERFACE ${sluice_cuda_runtime})
else()
  target_sources(python_stages PRIVATE stages/no_cuda.cpp)
endif()

nanobind_add_module(_native NB_DOMAIN sluice NB_SUPPRESS_WARNINGS
  native/arrays.cpp native/definitions.cpp native/files.cpp native/gil.cpp native/module.cpp
  native/python_stage.cpp native/runs.cpp)
target_link_libraries(_native PRIVATE python_stages sluice::inspect sluice::open)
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
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sluice sluice/*.* sluice/kernels)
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
