# Stages for expressions that are known only at run time. They see nothing of Python, so they compile alike for every
# interpreter.

add_library(sluice_jit STATIC)
set_target_properties(sluice_jit PROPERTIES POSITION_INDEPENDENT_CODE ON)
sluice_folder_sources(sluice_jit . kernel_files.cpp nvrtc.cpp)
# NumPy's bits need each operation rounded. The other two let GCC vectorise choices and square roots.
set_source_files_properties(loops.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-fno-trapping-math;-fno-math-errno")
target_link_libraries(sluice_jit PUBLIC sluice::sluice PRIVATE Boost::headers)
include(CheckSourceCompiles)
block()
  set(CMAKE_REQUIRED_LIBRARIES mvec)
  check_source_compiles(CXX "void last() asm(\"_ZGVdN8v_atanhf\"); int main() { last(); }" SLUICE_HAS_LIBMVEC)
endblock()
if(SLUICE_HAS_LIBMVEC)
  set_source_files_properties(vector_math.cpp PROPERTIES COMPILE_DEFINITIONS SLUICE_HAS_LIBMVEC)
  target_link_libraries(sluice_jit PRIVATE mvec)
endif()
sluice_private_support(sluice_jit)
sluice_warnings(sluice_jit)
if(NOT SLUICE_HAS_CUDA)
  return()
endif()

# NVRTC gets the kernels' text from the library itself, so it needs no headers on the user's machine.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/sluice/kernels/*)
foreach(header ${headers})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/${header})
  file(READ ${PROJECT_SOURCE_DIR}/include/${header} text)
  string(APPEND names "\"${header}\",\n")
  string(APPEND texts "R\"header(${text})header\",\n")
endforeach()
string(SHA256 hash "${texts}")
file(CONFIGURE OUTPUT kernel_headers.inc @ONLY CONTENT [[
constexpr const char* header_names[] = {@names@};
constexpr const char* header_texts[] = {@texts@};
constexpr const char* headers_hash = "@hash@";
]])
target_sources(sluice_jit PRIVATE kernel_files.cpp nvrtc.cpp)
sluice_use_cuda_headers(nvrtc.cpp)
set_source_files_properties(nvrtc.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
