# The script `install` runs export_test.py, and manual_test.py once more, against a package that pip has installed.
if(NOT SLUICE_BUILD_PYTHON)
  return()
endif()

function(package_test name file)
  sluice_add_test(python.${name} ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${file}_test.py ${ARGN})
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
endfunction()

foreach(suite arithmetic checkpoints files filters folds fusion gaps own_stages process runs stored streams)
  package_test(${suite} ${suite})
  package_test(${suite}.gpu ${suite} --gpu)
endforeach()
package_test(device_arrays.gpu device_arrays --gpu)
package_test(kernels kernels)
package_test(manual manual)
