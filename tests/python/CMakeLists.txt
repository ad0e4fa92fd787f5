# The script `install` runs export_test.py, and manual_test.py once more, against a package that pip has installed.
if(NOT SLUICE_BUILD_PYTHON)
  return()
endif()

function(package_test name file)
  sluice_add_test(python.${name} ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${file}_test.py ${ARGN})
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
list(TRANSFORM suites REPLACE "_test.py$" "")
list(REMOVE_ITEM suites device_arrays export kernels manual)
foreach(suite ${suites})
  package_test(${suite} ${suite})
  package_test(${suite}.gpu ${suite} --gpu)
endforeach()
package_test(device_arrays.gpu device_arrays --gpu)
package_test(kernels kernels)
package_test(manual manual)
