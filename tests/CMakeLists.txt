find_program(SLUICE_PYTHON python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin DOC "A Python with the tests' references")

add_library(test_support STATIC support/main.cpp support/devices.cpp support/threads.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC sluice::sluice doctest::doctest)
sluice_warnings(test_support)
if(SLUICE_SANITIZE)  # Or making random inputs would take a quarter of some tests' time.
  set_source_files_properties(support/devices.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()

# sluice_add_test(<name> <command>...) registers a command. Exit status 77 lists it as skipped.
function(sluice_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT
    "SLUICE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support;PYTHONDONTWRITEBYTECODE=1")
endfunction()

# sluice_test(<name> [GPU] [DATA] SOURCES <source>... LIBRARIES <target>...) builds the doctest program test-<name>.
# GPU runs it once more on the CUDA device, with its suite "gpu" in place of its suite "simulated".
# DATA runs its suite "data", which needs SLUICE_TEST_DATA.
function(sluice_test name)
  cmake_parse_arguments(arg "GPU;DATA" "" "SOURCES;LIBRARIES" ${ARGN})
  sluice_program(test-${name} SOURCES ${arg_SOURCES} LIBRARIES test_support ${arg_LIBRARIES})
  if(NOT SLUICE_SANITIZE)  # A lower level halves the time to compile.
    target_compile_options(test-${name} PRIVATE $<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-O1,-O1>)
  endif()
  sluice_add_test(${name} test-${name} --test-suite-exclude=data,gpu)
  if(arg_DATA)
    sluice_add_test(${name}.data test-${name} --test-suite=data)
  endif()
  if(arg_GPU)
    sluice_add_test(${name}.gpu test-${name} --gpu)
  endif()
endfunction()

option(SLUICE_FUZZ "Instrument the parsers and decoders for their libFuzzer targets; needs Clang" OFF)

# sluice_fuzzer(<name> LIBRARIES <target>... [INSTRUMENTS <target>...]) makes the libFuzzer program fuzz-<name> from
# fuzz.cpp. It exists in any build, so that the linter knows how to compile it, and is built only when it is named.
function(sluice_fuzzer name)
  cmake_parse_arguments(arg "" "" "LIBRARIES;INSTRUMENTS" ${ARGN})
  sluice_program(fuzz-${name} SOURCES fuzz.cpp LIBRARIES ${arg_LIBRARIES})
  set_target_properties(fuzz-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  if(SLUICE_FUZZ)
    foreach(target ${arg_INSTRUMENTS})
      target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
    endforeach()
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
