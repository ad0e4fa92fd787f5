if(TARGET sluice::plot)
  sluice_test(plot SOURCES figure_test.cpp labels_test.cpp LIBRARIES sluice::plot PkgConfig::SLUICE_CAIRO)
endif()
