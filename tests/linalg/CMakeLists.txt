if(TARGET sluice::linalg)
  sluice_test(items GPU SOURCES items_test.cpp LIBRARIES sluice::linalg)
endif()
